//! One slice at trial centres.

use std::ops::Range;

use ndarray::{Array3, Axis};
use radonite_algorithms::Fbp;
use radonite_device::{Device, Precision, host_array};
use radonite_geometry::Shadows;
use radonite_io::Input;
use radonite_preprocess::Sweep;

use super::inspection::sound_frames;
use crate::budget::free_memory;
use crate::error::{Result, refuse};
use crate::read::{Reading, Source};

/// Reconstructs one slice, by default the middle one, by FBP with the axis at each of these columns.
///
/// Frames that do not belong are left out.
pub fn sweep_centers(
    device: &Device,
    input: &Input,
    centers: impl IntoIterator<Item = f64>,
    slice: Option<usize>,
    precision: Precision,
) -> Result<Sweep> {
    let input = &sound_frames(device, input)?;
    let (whole, [views, all_rows, _]) = (input.grid()?, input.shape());
    let slice = slice.unwrap_or(whole.shape()[0] / 2);
    let grid = whole.slices(slice..slice.saturating_add(1))?;
    let source = Source::open(input, Reading::plain(0..all_rows), device, free_memory())?;
    let (plan, mut read) = (source.plan(device)?, None::<(Range<usize>, Array3<f32>)>);
    Sweep::run(&source.measured, centers, |scan| {
        let needed = Shadows::of_voxels(scan, &grid).rows(&(0..1));
        if needed.is_empty() {
            refuse!("slice {slice} lies outside the beam");
        }
        let kept = read.take().filter(|(rows, _)| rows.start <= needed.start && needed.end <= rows.end);
        let gather =
            || source.gather(device, &plan, [0..views, needed.clone()]).map(|(values, _)| (needed.clone(), values));
        let (rows, projections) = read.insert(kept.map_or_else(gather, Ok)?);
        let fbp = Fbp::builder(device, scan, &grid).precision(precision).build()?.for_rows(rows.clone())?;
        let mut slice = host_array("a slice", grid.shape())?;
        fbp.run_into(projections.view().try_into()?, slice.view_mut().try_into()?)?;
        Ok(slice.remove_axis(Axis(0)))
    })
}
