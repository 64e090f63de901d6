//! The FBP that MBIR starts from, of arrays that may be larger than the device that computes it.

use std::ops::Range;

use radonite_device::{Array, Device, Error, Result, Store, Transfer, runs};
use radonite_filter::Window;
use radonite_geometry::{Grid, MAX_SIDE, Orbit, Scan, Shadows};

use crate::{Fbp, FbpBuilder, VolumeOfInterest};

/// The most for the views on their way to the worker.
const STAGED_BYTES: usize = 128 << 20;

fn builder(worker: &Device, scan: &Scan, grid: &Grid) -> FbpBuilder {
    Fbp::builder(worker, scan, grid).filter(Window::Hann).volume_of_interest(VolumeOfInterest::FieldOfView)
}

/// From these views alone. The volume is left as it is if the scan has no FBP, or the worker no room for one slice of it.
pub(super) fn start_from_fbp(
    worker: &Device,
    (scan, grid): (&Scan, &Grid),
    measured: &Array,
    views: &[usize],
    volume: &mut Array,
) -> Result<()> {
    let in_beam = worker.in_threads(|| Shadows::of_rays(scan, grid, 1.0)).slices_in_beam();
    // The end rows are repeated, or voxels that only some views see would start far too low. A helix has other
    // views for those.
    let [_, own_rows, columns] = scan.shape();
    let is_helical = Orbit::fit(scan).climbs(scan);
    let added = if own_rows > 1 && !is_helical { own_rows.min((MAX_SIDE - own_rows) / 2) } else { 0 };
    let scan =
        &scan.with_views([own_rows + 2 * added, columns], scan.views().to_vec()).select(views.iter().copied())?;
    let Ok(outline) = builder(worker, scan, grid).outline() else { return Ok(()) };
    let (shadows, [slices, height, width]) = (worker.in_threads(|| Shadows::of_voxels(scan, grid)), grid.shape());
    let fits = |&(thickness, batch): &(usize, usize)| {
        let rows = shadows.most_rows(thickness);
        let [slab, staged] = [thickness * height * width, batch * rows * columns].map(|count| 4 * count);
        let needed = outline.on_device(thickness, rows, batch) + slab + 3 * staged;
        needed <= worker.available_memory() / 4 * 3 && (staged <= STAGED_BYTES || batch == 1)
    };
    let halves = |most: usize| std::iter::successors(Some(most), |&count| (count > 1).then(|| count.div_ceil(2)));
    let with_batches = |least: usize| {
        halves(slices).flat_map(move |thickness| {
            halves(128).filter(move |&batch| batch >= least).map(move |batch| (thickness, batch))
        })
    };
    let Some((thickness, batch)) = with_batches(16).chain(with_batches(1)).find(fits) else { return Ok(()) };
    for own in runs(in_beam.clone(), thickness) {
        let (slab, rows) = (grid.slices(own.clone())?, shadows.rows(&own));
        let fbp = match builder(worker, scan, &slab).batch(batch).build() {
            Err(Error::OutsideBeam) => continue,
            _ if rows.is_empty() => continue,
            other => other?.for_rows(rows.clone())?,
        };
        let mut result = Array::zeros_for(worker, "a slab to start from", slab.shape())?;
        add_views(&fbp, measured, views.chunks(batch), (rows, added), &mut result)?;
        worker.copy(result.view(), volume.view_mut().part(own))?;
    }
    Ok(())
}

/// The rows are those of a detector with `added` more at each end.
fn add_views<'a>(
    fbp: &Fbp,
    measured: &Array,
    batches: impl Iterator<Item = &'a [usize]>,
    (rows, added): (Range<usize>, usize),
    result: &mut Array,
) -> Result<()> {
    let (device, [_, own_rows, columns], mut done) = (result.device().clone(), measured.shape(), 0);
    let nearest = |row: usize| row.saturating_sub(added).min(own_rows - 1);
    let read = nearest(rows.start)..nearest(rows.end - 1) + 1;
    let first_place = (read.start + added).saturating_sub(rows.start).min(rows.len() - 1);
    let places = first_place..first_place + read.len();
    for views in batches {
        let mut staged = Array::zeros_for(&device, "views to start from", [views.len(), rows.len(), columns])?;
        for (index, &view) in views.iter().enumerate() {
            let (from, to) = ([view, read.start, 0], [index, places.start, 0]);
            let window = Transfer { shape: [1, read.len(), columns], from, to, store: Store::Set };
            device.transfer(measured.view(), staged.view_mut(), window)?;
        }
        for (end, beyond) in [(places.start, 0..places.start), (places.end - 1, places.end..rows.len())] {
            let end_row = staged.region([0..views.len(), end..end + 1, 0..columns])?;
            beyond.into_iter().try_for_each(|place| staged.set_region([0, place, 0], &end_row))?;
        }
        fbp.add_run(done, staged.view(), result.view_mut())?;
        done += views.len();
    }
    Ok(())
}
