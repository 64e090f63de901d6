use std::ops::Range;

use radonite_device::{Error, Result};

use super::{Backend, FilterPlan};
use crate::{cpu, cuda};

impl FilterPlan {
    /// The same plan for projections that hold only these rows. The weights stay those of the whole scan.
    pub fn for_rows(self, rows: Range<usize>) -> Result<Self> {
        let Self { device, mut layout, backend } = self;
        drop(backend);
        if rows.start > layout.rows.start || !(layout.rows.end..=layout.input[0]).contains(&rows.end) {
            return Err(Error::Invalid(format!("the volume needs rows {:?}, but was given {rows:?}", layout.rows)));
        }
        layout.axis_shifts = layout.axis_shifts[rows.clone()].to_vec();
        layout.input[0] = rows.len();
        layout.rows = layout.rows.start - rows.start..layout.rows.end - rows.start;
        layout.weights.iter_mut().for_each(|weights| weights.first_ray += rows.start as f64 * weights.per_row);
        let backend = match device.gpu() {
            Some(gpu) => Backend::Cuda(Box::new(cuda::Plan::new(gpu, &layout)?)),
            None => Backend::Cpu(cpu::Plan::new(&layout)),
        };
        Ok(Self { device, layout, backend })
    }
}
