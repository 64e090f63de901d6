use std::ops::Range;

use ndarray::{Array3, ArrayViewMut3, Axis, Zip, s};

/// The voxels that are wanted. Blocks with none of them are not computed, and every other voxel ends as zero.
#[derive(Debug, Clone)]
pub struct Region {
    /// Nothing outside these slices is wanted.
    pub slices: Range<usize>,
    /// `[z, y, x]` over the whole grid, or one slice that stands for all.
    pub mask: Array3<bool>,
}

impl Region {
    /// Whether any voxel of a `[z, y, x]` box is wanted. The box may reach past the grid.
    pub(crate) fn touches(&self, first: [usize; 3], shape: [usize; 3]) -> bool {
        let (depth, ny, nx) = self.mask.dim();
        let slices = first[0].max(self.slices.start)..(first[0] + shape[0]).min(self.slices.end);
        let (y, x) = (first[1]..ny.min(first[1] + shape[1]), first[2]..nx.min(first[2] + shape[2]));
        !slices.is_empty()
            && self.mask.slice(s![if depth == 1 { 0..1 } else { slices }, y, x]).iter().any(|&is_wanted| is_wanted)
    }

    pub(crate) fn clear_outside(&self, volume: ArrayViewMut3<'_, f32>) {
        let last = self.mask.len_of(Axis(0)) - 1;
        Zip::indexed(volume).par_for_each(|(z, y, x), value| {
            if !(self.slices.contains(&z) && self.mask[[z.min(last), y, x]]) {
                *value = 0.0;
            }
        });
    }
}
