//! Tells of the progress within one batch of views, which on a large volume takes seconds.

use std::ops::Range;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use radonite_backprojector::{BackprojectionPlan, Pulse};
use radonite_device::{ArrayMut, ArrayRef, Device, Error, Result, Store, runs};
use radonite_filter::FilterPlan;

use super::Watch;
use crate::progress::report;

const PAUSE: Duration = Duration::from_millis(50);

/// The voxel updates that take well under that: on a thread of a CPU, and on a GPU.
const BRIEF_UPDATES: [usize; 2] = [1 << 24, 1 << 37];

/// A pixel takes as long to filter as this many updates.
const UPDATES_PER_PIXEL: usize = 16;

fn brief_updates(device: &Device) -> usize {
    if device.is_gpu() { BRIEF_UPDATES[1] } else { BRIEF_UPDATES[0] * device.threads() }
}

/// How many views of this many pixels may be filtered between two looks at a pulse.
pub(super) fn briefly_filtered(device: &Device, pixels: usize) -> usize {
    (brief_updates(device) / (UPDATES_PER_PIXEL * pixels).max(1)).max(1)
}

/// Adds this many of a helix's wedges to a volume of this shape, and meanwhile tells how many are as good as done.
pub(super) fn watch_wedges(
    (device, shape, wedges): (&Device, [usize; 3], usize),
    work: impl FnOnce(&Pulse) -> Result<()> + Send,
    mut tell: impl FnMut(usize) -> Result<()>,
) -> Result<()> {
    let (pulse, voxels) = (&Pulse::default(), shape.iter().product::<usize>());
    // A GPU's batches are brief, as each wedge sees only a part of the volume.
    if device.is_gpu() || voxels * wedges <= brief_updates(device) {
        return work(pulse);
    }
    watch_work(|| work(pulse), pulse, |reached| tell((wedges - 1) * reached.min(voxels) / voxels))
}

/// Does the work on another thread, while this one tells of the voxels that it has reached.
fn watch_work(
    work: impl FnOnce() -> Result<()> + Send,
    pulse: &Pulse,
    mut tell: impl FnMut(usize) -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let (sender, receiver) = channel();
        let spawned = thread::Builder::new().spawn_scoped(scope, move || drop(sender.send(work())));
        spawned.map_err(|cause| Error::Device(format!("cannot start a thread: {cause}")))?;
        loop {
            match receiver.recv_timeout(PAUSE) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => tell(pulse.voxels()).inspect_err(|_| pulse.stop())?,
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Device("a working thread failed".into())),
            }
        }
    })
}

/// One batch on its way into a volume.
pub(super) struct Step<'a> {
    pub(super) device: &'a Device,
    pub(super) backprojection: &'a BackprojectionPlan,
    pub(super) views: Range<usize>,
    pub(super) all_views: usize,
    pub(super) source: Source<'a>,
}

pub(super) enum Source<'a> {
    /// With room for them when they are filtered.
    Raw(&'a FilterPlan, ArrayRef<'a>, ArrayMut<'a>),
    Filtered(ArrayRef<'a>),
}

impl Step<'_> {
    /// View 0 overwrites the volume, and the others add to it.
    pub(super) fn run(mut self, volume: ArrayMut<'_>, watch: Option<Watch<'_>>) -> Result<()> {
        let (device, plan, views, all_views) = (self.device, self.backprojection, self.views.clone(), self.all_views);
        let (store, [slices, height, width]) = (if views.start == 0 { Store::Set } else { Store::Add }, volume.shape());
        let (voxels, pixels) = (
            slices * height * width,
            if let Source::Raw(_, raw, _) = self.source { raw.shape().iter().product() } else { 0 },
        );
        let brief = brief_updates(device);
        let Some(watch) = watch.filter(|_| voxels * views.len() + UPDATES_PER_PIXEL * pixels > brief) else {
            return plan.apply_views(views.clone(), self.filter(views.len(), &Pulse::default())?, volume, store);
        };
        let mut tell = |done: usize| report(watch, views.start + (views.len() - 1) * done / voxels, all_views);
        let pulse = &Pulse::default();
        if device.is_gpu() {
            return plan.apply_in_parts(
                views.clone(),
                self.filter(views.len(), pulse)?,
                volume,
                store,
                &mut |slices| tell(slices * height * width),
            );
        }
        let (at_once, own) = (briefly_filtered(device, pixels / views.len()), views.clone());
        let work = move || plan.apply_with_pulse(own, self.filter(at_once, pulse)?, volume, store, pulse);
        watch_work(work, pulse, tell)
    }

    fn filter(&mut self, at_once: usize, pulse: &Pulse) -> Result<ArrayRef<'_>> {
        let (filter, raw, room) = match &mut self.source {
            Source::Raw(filter, raw, room) => (filter, raw, room),
            Source::Filtered(filtered) => return Ok(*filtered),
        };
        let (first_view, count) = (self.views.start, self.views.len());
        for run in runs(0..count, at_once) {
            pulse.check()?;
            filter.apply(
                first_view + run.start..first_view + run.end,
                raw.part(run.clone()),
                room.view_mut().part(run),
            )?;
        }
        Ok(room.view().part(0..count))
    }
}
