//! FBP of a flat sample in a parallel beam that is tilted 30° out of the plane of rotation.

use radonite::{Angle, Detector, Device, Ellipsoid, Fbp, Phantom, Result, Scan};

fn main() -> Result<()> {
    let angles = Angle::evenly(180, Angle::degrees(360.0));
    let scan = Scan::parallel(Detector::new(72, 72), angles).tilt(Angle::degrees(30.0)).build()?;
    let beads =
        Phantom::new([Ellipsoid::ball([-9.5, 0.5, -4.0], 3.0, 1.0)?, Ellipsoid::ball([10.5, 0.5, 4.0], 3.0, 1.0)?]);

    let grid = scan.flat_sample_grid();
    let volume = Fbp::new(&Device::auto()?, &scan, &grid)?.run(beads.project(&scan)?.view())?;
    let [slices, height, width] = grid.shape();
    println!("height  bead at −4  bead at 4");
    for slice in (0..slices).filter(|&slice| grid.position_xyz([slice, 0, 0])[2].abs() < 9.0) {
        let [left, right] = [width / 2 - 10, width / 2 + 10].map(|x| volume[[slice, height / 2, x]]);
        println!("{:6.1} {left:11.2} {right:10.2}", grid.position_xyz([slice, 0, 0])[2]);
    }
    Ok(())
}
