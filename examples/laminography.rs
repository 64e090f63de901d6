//! A parallel beam tilted 60° out of the plane of rotation. Its rays run mostly along z, and so step through z slabs.

use radonite::{
    Angle, Array, Cgls, Detector, Device, Driver, Ellipsoid, Grid, Phantom, Problem, Projector, Result, Scan, Solver,
};

fn main() -> Result<()> {
    let device = Device::auto()?;
    let angles = Angle::evenly(90, Angle::degrees(360.0));
    let scan = Scan::parallel(Detector::new(72, 72), angles).tilt(Angle::degrees(60.0)).build()?;
    let grid = Grid::new([17, 49, 49], [1.0; 3])?;
    let beads =
        Phantom::new([Ellipsoid::ball([-10.0, 0.0, -4.0], 3.0, 1.0)?, Ellipsoid::ball([10.0, 0.0, 4.0], 3.0, 1.0)?]);

    let (projector, measured) = (Projector::new(&device, &scan, &grid)?, Array::adopt(&device, beads.project(&scan)?)?);
    let mut solver = Cgls::new(&Problem::new(&projector, &measured))?;
    Driver::iterations(15).run(&mut solver)?;
    let volume = solver.into_volume().into_host()?;
    println!("height  bead at −4  bead at 4");
    for slice in (0..17).step_by(2) {
        println!("{:6} {:11.2} {:10.2}", slice as i32 - 8, volume[[slice, 24, 14]], volume[[slice, 24, 34]]);
    }
    Ok(())
}
