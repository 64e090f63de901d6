//! The core of a live viewer. The views are filtered once; each drag of the centre then cancels the picture that is being
//! made, and asks for three orthogonal slices and an oblique one.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::channel;
use std::thread;
use std::time::{Duration, Instant};

use radonite::ndarray::Array3;
use radonite::{Angle, Detector, Device, Error, Fbp, Filtered, Grid, Isometry, Phantom, Result, Scan};

const SIDE: usize = 128;

fn cuts() -> Result<Vec<Grid>> {
    let level = Grid::new([1, SIDE, SIDE], [1.0; 3])?;
    let turns = [([1.0, 0.0, 0.0], 0.0), ([1.0, 0.0, 0.0], 90.0), ([0.0, 1.0, 0.0], 90.0), ([1.0, 1.0, 0.0], 40.0)];
    turns.into_iter().map(|(axis, degrees)| Ok(level.moved(&Isometry::turn(axis, Angle::degrees(degrees))?)?)).collect()
}

fn slices(views: &Filtered, is_wanted: impl Fn() -> bool) -> Result<Vec<Array3<f32>>> {
    let watch = |_| if is_wanted() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let slice = |cut: &Grid| {
        let mut slice = Array3::zeros(cut.shape());
        views.backproject_watched(cut, slice.view_mut().try_into()?, watch)?;
        Ok(slice)
    };
    cuts()?.iter().map(slice).collect()
}

fn main() -> Result<()> {
    let stated = Scan::parallel(Detector::new(SIDE, SIDE), Angle::evenly(180, Angle::degrees(180.0)));
    let projections = Phantom::shepp_logan(55.0)?.project(&stated.clone().center(66.5).build()?)?;
    let scan = stated.build()?;
    let views =
        Fbp::builder(&Device::auto()?, &scan, &scan.default_grid()).filter_views(projections.view().try_into()?)?;

    let (latest, (drags, requests)) = (&AtomicUsize::new(0), channel());
    thread::scope(|scope| {
        // It stands for the user, who drags the centre three columns along.
        scope.spawn(move || {
            for step in 0..=6 {
                latest.store(step, Relaxed);
                let _ = drags.send((step, step as f64 / 2.0));
                thread::sleep(Duration::from_millis(15));
            }
        });
        for (step, shift) in requests {
            let start = Instant::now();
            match slices(&views.with_center_shift(shift)?, || latest.load(Relaxed) == step) {
                Err(Error::Cancelled) => println!("{shift:+.1} columns: overtaken"),
                other => {
                    let darkest = other?.iter().flatten().fold(0.0, |least: f32, &value| least.min(value));
                    println!(
                        "{shift:+.1} columns: four slices in {:.0?}, whose darkest artefact is {darkest:.2}",
                        start.elapsed()
                    );
                }
            }
        }
        Ok(())
    })
}
