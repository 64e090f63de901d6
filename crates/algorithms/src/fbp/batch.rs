//! Many scans with one geometry.

use radonite_device::{Array, ArrayMut, ArrayRef, Result, Store, batch_size, runs};

use super::{Circle, Fbp, Route};

impl Fbp {
    /// [`Self::run_into`] for a batch of scans. Both arrays hold their members one after another along the first axis,
    /// so n scans are `[n · view, row, column]` and their volumes `[n · z, y, x]`.
    ///
    /// Volumes of up to eight slices go side by side and share each voxel's weights, which is many times quicker than
    /// one after another.
    pub fn run_batch_into(&self, projections: ArrayRef<'_>, mut volumes: ArrayMut<'_>) -> Result<()> {
        let members = batch_size((volumes.view(), self.volume_shape), (projections, self.projection_shape))?;
        if let Route::Circle(circle) = &self.route
            && let Some(lanes) = circle.lanes_for(members)
        {
            return circle.run_batch(lanes, members, projections, volumes);
        }
        (0..members).try_for_each(|member| {
            self.run_into(projections.member(member, members), volumes.view_mut().member(member, members))
        })
    }
}

impl Circle {
    fn shape_in(&self, lanes: usize) -> [usize; 3] {
        let [_, rows, columns] = self.filter.filtered_scan().shape();
        [lanes * self.backprojection.batch(), rows, columns]
    }

    /// How many members go side by side, if that is quicker and fits.
    fn lanes_for(&self, members: usize) -> Option<usize> {
        let fits = |&lanes: &usize| {
            2 * size_of::<f32>() * self.shape_in(lanes).iter().product::<usize>() <= self.device.available_memory()
        };
        self.backprojection.members_at_once(members).filter(fits)
    }

    fn run_batch(&self, lanes: usize, members: usize, projections: ArrayRef<'_>, volumes: ArrayMut<'_>) -> Result<()> {
        let [views, slices] = [projections.shape(), volumes.shape()].map(|shape| shape[0] / members);
        let allocate = || Array::zeros_for(&self.device, "a filtered batch", self.shape_in(lanes));
        let scratch = &mut *self.filtered_members.take(|| Ok([allocate()?, allocate()?]))?;
        self.device.with_input(projections, |projections| {
            self.device.with_output(volumes, Store::Set, |mut volumes| {
                self.device.prepare_to_add(volumes.view_mut(), Store::Set)?;
                for first in (0..members).step_by(lanes) {
                    let part = |length: usize| first * length..members.min(first + lanes) * length;
                    let (scans, volumes) = (projections.part(part(views)), volumes.view_mut().part(part(slices)));
                    self.add_side_by_side(lanes, scans, scratch, volumes)?;
                }
                (0..members).try_for_each(|member| {
                    self.backprojection.clear_outside(volumes.view_mut().member(member, members))
                })
            })
        })
    }

    fn add_side_by_side(
        &self,
        lanes: usize,
        scans: ArrayRef<'_>,
        [filtered, packed]: &mut [Array; 2],
        mut volumes: ArrayMut<'_>,
    ) -> Result<()> {
        let (all_views, updates) = (self.filter.filtered_scan().shape()[0], volumes.shape().iter().product());
        let at_once = self.device.gpu().map_or(usize::MAX, |gpu| gpu.views_per_launch(updates));
        let batch = self.backprojection.batch().min(at_once);
        let members = scans.shape()[0] / all_views;
        for views in runs(0..all_views, batch) {
            let mut filtered = filtered.view_mut().part(0..members * views.len());
            for member in 0..members {
                let own = scans.member(member, members).part(views.clone());
                self.filter.apply(views.clone(), own, filtered.view_mut().member(member, members))?;
            }
            let packed = packed.view_mut().part(0..lanes * views.len());
            self.backprojection.add_members(views, filtered.view(), packed, volumes.view_mut())?;
        }
        Ok(())
    }
}
