//! FBP's exact transpose, which a gradient through it needs.

use ndarray::{Array3, AsArray, Ix3};
use radonite_device::{Array, ArrayMut, ArrayRef, Result, Store, batch_size, host_array, runs};

use super::{Circle, Fbp, Route};

/// The floats of filtered views that are made at once.
const MOST_FLOATS: usize = 1 << 26;

impl Fbp {
    /// The exact transpose of [`Self::run`]: from a volume in host memory to projections there.
    ///
    /// Nearest interpolation has none.
    pub fn adjoint<'a>(&self, volume: impl AsArray<'a, f32, Ix3>) -> Result<Array3<f32>> {
        let (volume, mut projections) = (volume.into(), host_array("the projections", self.projection_shape)?);
        let volume = volume.as_standard_layout();
        ArrayRef::try_from(volume.view())?.expect_shape("volume", self.volume_shape)?;
        self.adjoint_into(volume.view().try_into()?, projections.view_mut().try_into()?)?;
        Ok(projections)
    }

    /// Overwrites `projections`. Either array may be in host memory or on the plan's device, and both may hold a batch, as
    /// in [`Self::run_batch_into`].
    pub fn adjoint_into(&self, volumes: ArrayRef<'_>, projections: ArrayMut<'_>) -> Result<()> {
        let (device, members) =
            (&self.device, batch_size((volumes, self.volume_shape), (projections.view(), self.projection_shape))?);
        let clearing = match &self.route {
            Route::Circle(circle) => circle.backprojection.clearing(),
            Route::Helix(helix) => helix.clearing.as_ref(),
        };
        let mut cleared = None;
        if let Some(clearing) = clearing {
            let cleared = cleared.insert(Array::zeros_for(device, "the volume of interest", volumes.shape())?);
            device.copy(volumes, cleared.view_mut())?;
            (0..members).try_for_each(|member| clearing.apply(cleared.view_mut().member(member, members)))?;
        }
        device.with_input(cleared.as_ref().map_or(volumes, Array::view), |volumes| {
            device.with_output(projections, Store::Set, |mut projections| {
                device.prepare_to_add(projections.view_mut(), Store::Set)?;
                match &self.route {
                    Route::Circle(circle) => circle.add_transposed(members, volumes, projections),
                    Route::Helix(helix) => (0..members).try_for_each(|member| {
                        helix.add_transposed(
                            volumes.member(member, members),
                            projections.view_mut().member(member, members),
                        )
                    }),
                }
            })
        })
    }
}

impl Circle {
    fn add_transposed(&self, members: usize, volumes: ArrayRef<'_>, mut projections: ArrayMut<'_>) -> Result<()> {
        const MOST_VIEWS: usize = 1 << 15;
        let [all_views, rows, columns] = self.filter.filtered_scan().shape();
        let room = MOST_FLOATS.min(self.device.available_memory() / (4 * size_of::<f32>()));
        let updates = volumes.shape().iter().product::<usize>().saturating_mul(16);
        let at_once = self.device.gpu().map_or(MOST_VIEWS, |gpu| gpu.views_per_launch(updates).min(MOST_VIEWS));
        let batch = (room / (members * rows * columns)).min(at_once).clamp(1, all_views);
        let mut spread = Array::zeros_for(&self.device, "filtered projections", [members * batch, rows, columns])?;
        for views in runs(0..all_views, batch) {
            let mut spread = spread.view_mut().part(0..members * views.len());
            self.backprojection.spread(views.clone(), volumes, spread.view_mut())?;
            for member in 0..members {
                let own = projections.view_mut().member(member, members).part(views.clone());
                self.filter.add_transposed(views.clone(), spread.view().member(member, members), own)?;
            }
        }
        Ok(())
    }
}
