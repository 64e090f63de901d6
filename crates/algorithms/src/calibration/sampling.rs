//! How much of a scan calibration looks at.

use std::f64::consts::TAU;

use ndarray::{Array3, Zip, s};
use radonite_device::{Device, Error, Result};
use radonite_geometry::{CircularScan, Scan, extremes};

/// No level has fewer columns than this, nor fewer rows unless the detector has.
const FEWEST_PIXELS: usize = 16;

/// The views in a turn that a level needs, for each of its columns.
const VIEWS_PER_COLUMN: f64 = 1.5;
const FEWEST_VIEWS: usize = 48;

/// A longer helix adds nothing to what this many turns show.
const MOST_TURNS: f64 = 4.0;

/// Voxels times views at the finest level: on a GPU, and for each thread of a CPU. It then takes some seconds.
const MOST_UPDATES: [f64; 2] = [3e10, 4e8];

/// The views and the binning of the finest level.
#[derive(Debug, Clone)]
pub struct Sampling {
    /// Among the scan's own, rising.
    pub views: Vec<usize>,
    /// `[rows, columns]`.
    pub bin: [usize; 2],
    pub(super) is_per_view: bool,
}

/// A level's binning and its views.
pub(super) type Binned = ([usize; 2], Array3<f32>);

impl Sampling {
    /// The finest that is quick on the device, and fits it and `memory` bytes of the host's. It takes only `usable` views.
    pub fn new(
        device: &Device,
        scan: &CircularScan,
        usable: &[usize],
        is_per_view: bool,
        memory: usize,
    ) -> Result<Self> {
        let [rows, columns] = scan.detector.shape;
        if columns < FEWEST_PIXELS || usable.len() < 8 {
            return Err(Error::unsupported(format!(
                "calibration needs at least 8 views of {FEWEST_PIXELS} columns, but the scan has {} of {columns}",
                usable.len()
            )));
        }
        let middle = scan.angles[usable[usable.len() / 2]].to_radians();
        let is_near = |view: &usize| (scan.angles[*view].to_radians() - middle).abs() <= MOST_TURNS * TAU / 2.0;
        let near: Vec<usize> =
            usable.iter().copied().filter(|view| is_per_view || scan.rise_per_turn == 0.0 || is_near(view)).collect();
        let whole = scan.build()?;
        let most_updates = if device.is_gpu() { MOST_UPDATES[0] } else { MOST_UPDATES[1] * device.threads() as f64 };
        let mut needed = 0;
        for side in 1..=columns / FEWEST_PIXELS {
            let bin = [side.min(rows / FEWEST_PIXELS).max(1), side];
            let views = if is_per_view {
                near.clone()
            } else {
                thinned(scan, &near, columns / side).map(|place| near[place]).collect()
            };
            let level = binned(&whole.select(views.iter().copied())?, bin);
            let [rays, voxels] =
                [level.shape(), level.default_grid().shape()].map(|shape| shape.iter().product::<usize>());
            // A voxel of a helix is in the beam for only some of the views.
            let updates = (rays * (columns / side)) as f64;
            needed = size_of::<f32>() * (12 * rays + 8 * voxels);
            let room = if device.is_gpu() {
                device.available_memory().min(4 * memory)
            } else {
                device.available_memory().min(memory)
            };
            if needed <= room && (updates <= most_updates || columns / side < 4 * FEWEST_PIXELS) {
                return Ok(Self { views, bin, is_per_view });
            }
        }
        Err(Error::not_enough("memory for calibration", needed, memory.min(device.available_memory())))
    }

    /// From the coarsest level to these projections themselves.
    pub(super) fn pyramid(&self, device: &Device, projections: Array3<f32>) -> Vec<Binned> {
        let halved = |(bin, finer): &Binned| {
            let (views, rows, columns) = finer.dim();
            let tall = if rows >= 2 * FEWEST_PIXELS { 2 } else { 1 };
            let mut coarser = Array3::zeros([views, rows / tall, columns / 2]);
            Zip::indexed(&mut coarser).par_for_each(|(view, row, column), mean| {
                *mean = finer.slice(s![view, tall * row..tall * (row + 1), 2 * column..2 * column + 2]).sum()
                    / (2 * tall) as f32;
            });
            ([tall * bin[0], 2 * bin[1]], coarser)
        };
        let mut levels = vec![(self.bin, projections)];
        while levels[0].1.dim().2 >= 2 * FEWEST_PIXELS {
            levels.insert(0, device.in_threads(|| halved(&levels[0])));
        }
        levels
    }
}

/// The places among these views of as many as a level of so many columns needs, evenly spread.
pub(super) fn thinned(scan: &CircularScan, views: &[usize], columns: usize) -> impl Iterator<Item = usize> + use<> {
    let [least, most] = extremes(views.iter().map(|&view| scan.angles[view].to_radians()));
    let turns = (most - least) / TAU;
    let turns = if scan.rise_per_turn == 0.0 { turns.min(1.0) } else { turns };
    evenly(views.len(), ((VIEWS_PER_COLUMN * columns as f64 * turns) as usize).max(FEWEST_VIEWS))
}

/// Up to `most` of `count` places, with the first and the last.
pub(super) fn evenly(count: usize, most: usize) -> impl Iterator<Item = usize> {
    let kept = count.min(most);
    (0..kept).map(move |index| (index * (count - 1) + (kept - 1) / 2) / (kept - 1).max(1))
}

/// Leftover rows and columns are dropped.
pub(super) fn binned(scan: &Scan, bin: [usize; 2]) -> Scan {
    let shape = scan.detector_shape();
    scan.binned([0; 2], bin, [shape[0] / bin[0], shape[1] / bin[1]])
}
