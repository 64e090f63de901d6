//! Reconstructs a C-arm's short scan while a detector thread is still delivering it.

use std::thread;
use std::time::Duration;

use radonite::{Angle, Detector, Device, Ellipsoid, Fbp, Phantom, Result, Scan, VolumeOfInterest};

fn main() -> Result<()> {
    let circle = Scan::cone(Detector::new(64, 64).pixel_size(2.4), Angle::evenly(200, Angle::degrees(200.0)));
    let circle = circle.source_to_axis(750.0).source_to_detector(1200.0).build()?;
    // A real arm's matrices come from its calibration.
    let scan = Scan::from_matrices([64, 64], circle.matrices())?;
    let projections = Phantom::new([Ellipsoid::ball([0.0; 3], 30.0, 0.02)?]).project(&scan)?;

    let plan =
        Fbp::builder(&Device::auto()?, &scan, &scan.default_grid()).volume_of_interest(VolumeOfInterest::FieldOfView);
    let stream = plan.build()?.stream(16)?;
    thread::scope(|threads| {
        let detector = threads.spawn(|| {
            projections.outer_iter().enumerate().try_for_each(|(view, image)| {
                thread::sleep(Duration::from_millis(5));
                stream.push(view, image)
            })
        });
        while !detector.is_finished() {
            println!("so far: {:.4} per mm", stream.snapshot()?[[32, 32, 32]]);
            thread::sleep(Duration::from_millis(200));
        }
        detector.join().expect("the detector thread does not panic")
    })?;
    println!("finished: {:.4} per mm", stream.finish()?[[32, 32, 32]]);
    Ok(())
}
