//! The planes model with SIMD and threads.

mod detector;
mod frames;
mod rescale;

use ndarray::{ArrayViewMut2, ArrayViewMut3, Axis, Slice, s};
use radonite_device::{ArrayMut, ArrayRef, Device, HostBuffer, Result, Scratch, Store};
use rayon::prelude::*;

use self::frames::Frame;
use self::rescale::{Sum, sum_rescaled};
use super::layout::{Lengths, Run, Sizes};
use super::plane::Plane;
use crate::settings::Settings;

pub(crate) struct Plan {
    runs: Vec<Run>,
    scale: f32,
    lengths: Lengths,
    batch: usize,
    /// The packed slabs, the planes and the lines.
    memory: Scratch<[HostBuffer; 3]>,
}

/// Each batch costs a pass over a run, which is little beside this many views.
pub(super) fn most_views(device: &Device) -> usize {
    (2 * device.threads()).clamp(64, 256)
}

pub(super) fn lengths(sizes: Sizes) -> Lengths {
    Lengths {
        slabs: sizes.slabs * Frame::around(sizes.slab).length(),
        plane: Frame::around(sizes.plane).length(),
        lines: sizes.plane[0] * detector::pitch(sizes.lines),
    }
}

impl Plan {
    pub(super) fn new(settings: &Settings, runs: Vec<Run>) -> Self {
        let (device, lengths) = (&settings.device, Lengths::most(runs.iter().map(|run| lengths(run.sizes()))));
        let most = most_views(device).min(settings.scan.shape()[0]);
        let batch = lengths.batch(settings.batch, device.available_memory(), most);
        Self { runs, scale: settings.scale, lengths, batch, memory: Scratch::default() }
    }

    pub(super) fn select(&self, runs: Vec<Run>) -> Self {
        Self { runs, memory: self.memory.clone(), ..*self }
    }

    fn allocate(&self, device: &Device) -> Result<[HostBuffer; 3]> {
        Ok([
            device.host_buffer("a run of slabs", self.lengths.slabs)?,
            device.host_buffer("the views' planes", self.batch * self.lengths.plane)?,
            device.host_buffer("the views' lines", self.batch * self.lengths.lines)?,
        ])
    }

    pub(super) fn project(
        &self,
        device: &Device,
        volume: ArrayRef<'_>,
        mut to: ArrayMut<'_>,
        store: Store,
    ) -> Result<()> {
        device.prepare_to_add(to.view_mut(), store)?;
        let [slabs, planes, lines] = &mut *self.memory.take(|| self.allocate(device))?;
        let (simd, volume, mut projections) = (device.simd(), volume.as_host()?, to.into_host_view()?);
        device.in_threads(|| {
            for run in &self.runs {
                let (slab_frame, plane_frame) = (Frame::around(run.sides), Frame::around(run.sizes().plane));
                let in_run =
                    volume.permuted_axes(image_axes(run)).slice_axis_move(Axis(0), Slice::from(run.slabs.clone()));
                let slabs = slab_frame.pack(in_run, slabs);
                for batch in run.planes.chunks(self.batch) {
                    let mut images = plane_frame.insides(batch.len(), planes);
                    let sum = Sum {
                        frame: slab_frame,
                        sources: slabs,
                        source_size: &|_| run.sides,
                        image_size: &|view| size_of_plane(&batch[view]),
                        rescaling: &|view, slab| batch[view].reading_slab(run.offset(slab)),
                        scale: self.scale,
                        store: Store::Set,
                    };
                    sum_rescaled(simd, &sum, images.view_mut());
                    let own = images.outer_iter().zip(lines.chunks_mut(self.lengths.lines));
                    let views: Vec<_> = batch.iter().zip(own).zip(images_of(batch, projections.view_mut())).collect();
                    views.into_par_iter().for_each(|((plane, (image, lines)), pixels)| {
                        let [width, height] = size_of_plane(plane);
                        detector::average(simd, plane, image.slice_move(s![..height, ..width]), lines, pixels);
                    });
                }
            }
        });
        Ok(())
    }

    pub(super) fn transpose(
        &self,
        device: &Device,
        from: ArrayRef<'_>,
        mut volume: ArrayMut<'_>,
        store: Store,
    ) -> Result<()> {
        device.prepare_to_add(volume.view_mut(), store)?;
        let [_, planes, lines] = &mut *self.memory.take(|| self.allocate(device))?;
        let (simd, projections, mut volume) = (device.simd(), from.as_host()?, volume.into_host_view()?);
        device.in_threads(|| {
            for run in &self.runs {
                let frame = Frame::around(run.sizes().plane);
                let in_slabs = volume.view_mut().permuted_axes(image_axes(run));
                let mut in_run = in_slabs.slice_axis_move(Axis(0), Slice::from(run.slabs.clone()));
                for batch in run.planes.chunks(self.batch) {
                    let own = planes.par_chunks_mut(frame.length()).zip(lines.par_chunks_mut(self.lengths.lines));
                    own.zip(batch).for_each(|((framed, lines), plane)| {
                        framed.fill(0.0);
                        let [width, height] = size_of_plane(plane);
                        let image = frame.insides(1, framed).slice_move(s![0, ..height, ..width]);
                        detector::spread(
                            simd,
                            plane,
                            projections.index_axis(Axis(0), plane.image as usize),
                            lines,
                            image,
                        );
                    });
                    let sum = Sum {
                        frame,
                        sources: &planes[..batch.len() * frame.length()],
                        source_size: &|view| size_of_plane(&batch[view]),
                        image_size: &|_| run.sides,
                        rescaling: &|slab, view| batch[view].read_by_slab(run.offset(slab)),
                        scale: self.scale,
                        store: Store::Add,
                    };
                    sum_rescaled(simd, &sum, in_run.view_mut());
                }
            }
        });
        Ok(())
    }

    pub(crate) fn release_memory(&self) {
        self.memory.release();
    }
}

/// The axes of a `[z, y, x]` volume as `[slab, up, across]`.
fn image_axes(run: &Run) -> [usize; 3] {
    [0, 2, 1].map(|at| 2 - run.axes[at])
}

fn size_of_plane(plane: &Plane) -> [usize; 2] {
    plane.size.map(|count| count as usize)
}

/// Each plane's own projection.
fn images_of<'a>(planes: &[Plane], projections: ArrayViewMut3<'a, f32>) -> Vec<ArrayViewMut2<'a, f32>> {
    let mut order: Vec<usize> = (0..planes.len()).collect();
    order.sort_by_key(|&index| planes[index].image);
    let (mut images, mut rest, mut passed) = (Vec::new(), projections, 0);
    for index in order {
        let skipped = planes[index].image as usize - passed;
        let (head, tail) = rest.split_at(Axis(0), skipped + 1);
        images.push((index, head.index_axis_move(Axis(0), skipped)));
        (rest, passed) = (tail, passed + skipped + 1);
    }
    images.sort_by_key(|(index, _)| *index);
    images.into_iter().map(|(_, image)| image).collect()
}
