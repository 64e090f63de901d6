use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::cuda::{Event, Stream};
use crate::{Device, Result, lock};

/// A part of a reconstruction that is timed by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// From host memory to the GPU.
    Upload,
    /// Weighting and filtering of projections.
    Filter,
    /// Packing and forward projection.
    Project,
    /// Packing and backprojection.
    Backproject,
    /// From the GPU to host memory.
    Download,
}

/// The time spent in each stage. Stages overlap on a GPU, so their sum can exceed the time on the clock.
#[derive(Debug, Clone, Default)]
pub struct Timings(Vec<(Stage, Duration)>);

impl Timings {
    /// The total for one stage.
    pub fn get(&self, stage: Stage) -> Duration {
        self.0.iter().filter(|(of, _)| *of == stage).map(|(_, time)| *time).sum()
    }
}

enum Span {
    Host(Duration),
    Gpu([Event; 2]),
}

/// The spans recorded so far, while a measurement runs.
#[derive(Default)]
pub(crate) struct Timers(Mutex<Option<Vec<(Stage, Span)>>>);

impl Device {
    /// Runs `work` and returns what the device spent on each stage meanwhile, for any thread.
    pub fn measure<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Timings)> {
        let outer = lock(&self.0.timers.0).replace(Vec::new());
        let result = work();
        let spans = std::mem::replace(&mut *lock(&self.0.timers.0), outer).unwrap_or_default();
        let value = result?;
        self.synchronize()?;
        let times = spans.into_iter().map(|(stage, span)| match span {
            Span::Host(time) => Ok((stage, time)),
            Span::Gpu([start, end]) => Ok((stage, end.since(&start)?)),
        });
        Ok((value, Timings(times.collect::<Result<_>>()?)))
    }

    /// Counts the computing that `work` does or queues towards `stage`.
    #[doc(hidden)]
    pub fn timed(&self, stage: Stage, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.timed_on(self.gpu().map(|gpu| &*gpu.compute), stage, work)
    }

    pub(crate) fn timed_on(
        &self,
        stream: Option<&Stream>,
        stage: Stage,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if lock(&self.0.timers.0).is_none() {
            return work();
        }
        let span = if let Some(stream) = stream {
            let start = stream.mark()?;
            work()?;
            Span::Gpu([start, stream.mark()?])
        } else {
            let start = Instant::now();
            work()?;
            Span::Host(start.elapsed())
        };
        if let Some(spans) = &mut *lock(&self.0.timers.0) {
            spans.push((stage, span));
        }
        Ok(())
    }
}
