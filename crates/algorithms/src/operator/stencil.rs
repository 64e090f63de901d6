//! Work that ties each slice to the next, on a volume that is on disk or divided among processes.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use radonite_device::{Array, Device, Result, runs};

/// The processes that hold the slices below and above this one's.
pub trait Neighbours: Debug + Send + Sync {
    /// Sends this one's first and last slice, and replaces them by the slices beyond. Returns which ends have any.
    fn exchange(&self, ends: [&mut [f32]; 2]) -> Result<[bool; 2]>;
}

/// Runs a stencil that reaches one slice. Each of its arrays is one or more volumes, joined along the first axis.
#[derive(Debug, Clone)]
pub(crate) struct Stencil {
    pub(crate) slices: usize,
    pub(crate) neighbours: Option<Arc<dyn Neighbours>>,
}

/// The stencil on whole arrays in memory.
type Work<'a> = &'a dyn Fn(&[&Array], &mut Array) -> Result<()>;

/// For each volume of an array, the slice below it and the slice above it.
struct Borders([Array; 2]);

fn slab_thickness(slice_voxels: usize) -> usize {
    ((1 << 15) / slice_voxels).max(2)
}

/// The most host memory that a stencil takes on disk or among processes.
pub fn stencil_bytes([slices, height, width]: [usize; 3]) -> usize {
    // A volume and its three slopes.
    const MOST_VOLUMES: usize = 4;
    size_of::<f32>() * MOST_VOLUMES * (slab_thickness(height * width).min(slices) + 4) * height * width
}

impl Stencil {
    pub(crate) fn has_several_slices(&self) -> bool {
        self.slices > 1 || self.neighbours.is_some()
    }

    pub(crate) fn run(&self, inputs: &[&Array], output: &mut Array, work: Work<'_>) -> Result<()> {
        if !output.device().is_on_disk() && (self.neighbours.is_none() || inputs.is_empty()) {
            return work(inputs, output);
        }
        let (memory, [_, height, width]) = (output.device().in_memory(), output.shape());
        let (mut borders, mut has_border) = (Vec::new(), [false; 2]);
        if let Some(neighbours) = &self.neighbours {
            for input in inputs {
                let Borders([mut first, mut last]) = self.own_ends(&memory, input)?;
                has_border =
                    neighbours.exchange([first.view_mut().into_host_slice()?, last.view_mut().into_host_slice()?])?;
                borders.push(Borders([first, last]));
            }
        }
        let [lowest, end] = [-isize::from(has_border[0]), self.slices as isize + isize::from(has_border[1])];
        let thickness = slab_thickness(height * width);
        for own in runs(0..self.slices, thickness) {
            let reach = lowest.max(own.start as isize - 1)..end.min(own.end as isize + 1);
            let stage = |(index, input): (usize, &&Array)| self.stage(&memory, input, borders.get(index), &reach);
            let staged: Vec<Array> = inputs.iter().enumerate().map(stage).collect::<Result<_>>()?;
            let mut result = self.stage(&memory, output, None, &reach)?;
            work(&staged.iter().collect::<Vec<_>>(), &mut result)?;
            for volume in 0..output.shape()[0] / self.slices {
                let from = volume * reach.len() + (own.start as isize - reach.start) as usize;
                let to = volume * self.slices + own.start;
                memory.copy(result.view().part(from..from + own.len()), output.view_mut().part(to..to + own.len()))?;
            }
        }
        Ok(())
    }

    fn own_ends(&self, memory: &Device, array: &Array) -> Result<Borders> {
        let [length, height, width] = array.shape();
        let end = |slice: usize| -> Result<Array> {
            let mut end = Array::zeros_for(memory, "a border of a slab", [length / self.slices, height, width])?;
            end.assign_views(array, &(slice..length).step_by(self.slices).collect::<Vec<_>>())?;
            Ok(end)
        };
        Ok(Borders([end(0)?, end(self.slices - 1)?]))
    }

    /// These slices of each volume of the array. Those beyond its own are its borders, or else zero.
    fn stage(&self, memory: &Device, array: &Array, borders: Option<&Borders>, reach: &Range<isize>) -> Result<Array> {
        let ([length, height, width], count) = (array.shape(), reach.len());
        let volumes = length / self.slices;
        let mut staged = Array::zeros_for(memory, "a slab of a solver's volume", [volumes * count, height, width])?;
        let inside = reach.start.max(0) as usize..self.slices.min(reach.end as usize);
        let is_beyond = [reach.start < 0, reach.end as usize > self.slices];
        for volume in 0..volumes {
            let (from, to) = (volume * self.slices + inside.start, volume * count + usize::from(is_beyond[0]));
            memory.copy(array.view().part(from..from + inside.len()), staged.view_mut().part(to..to + inside.len()))?;
            let Some(Borders(ends)) = borders else { continue };
            for side in (0..2).filter(|&side| is_beyond[side]) {
                let to = volume * count + side * (count - 1);
                memory.copy(ends[side].view().part(volume..volume + 1), staged.view_mut().part(to..to + 1))?;
            }
        }
        Ok(staged)
    }
}
