//! Many volumes with one geometry.

use radonite_device::{ArrayMut, ArrayRef, Result, Stage, Store, batch_size};

use super::{Model, Projector};

impl Projector {
    /// [`Self::project_into`] for a batch of volumes. Both arrays hold their members one after another along the first
    /// axis, so n volumes are `[n · z, y, x]` and their projections `[n · view, row, column]`.
    ///
    /// In Joseph's model, volumes of up to eight slices go side by side and share each ray's weights, which is many
    /// times quicker than one after another.
    ///
    /// ```
    /// # use {ndarray::Array3, radonite_device::{Device, Store}, radonite_projector::Projector};
    /// # use radonite_geometry::{Angle, Detector, Scan};
    /// let scan = Scan::parallel(Detector::new(1, 32), Angle::evenly(10, Angle::degrees(180.0))).build()?;
    /// let projector = Projector::new(&Device::auto()?, &scan, &scan.default_grid())?;
    /// let images = Array3::from_shape_fn([5, 32, 32], |(member, _, _)| member as f32);
    /// let mut sinograms = Array3::zeros([5 * 10, 1, 32]);
    /// projector.project_batch_into(images.view().try_into()?, sinograms.view_mut().try_into()?, Store::Set)?;
    /// assert!((sinograms[[3 * 10, 0, 16]] - 3.0 * 32.0).abs() < 0.01);
    /// # Ok::<(), radonite_device::Error>(())
    /// ```
    pub fn project_batch_into(&self, volumes: ArrayRef<'_>, mut projections: ArrayMut<'_>, store: Store) -> Result<()> {
        let (device, members) = (self.device(), self.members(volumes, projections.view())?);
        match &self.0.model {
            Model::Joseph(model) if model.shares_weights_among(members) => device.with_input(volumes, |volumes| {
                device.with_output(projections, store, |mut projections| {
                    device.prepare_to_add(projections.view_mut(), store)?;
                    device.timed(Stage::Project, || model.project_members(volumes, projections))
                })
            }),
            Model::Faceted(faceting, flat) => {
                faceting.store(projections, store, |to| flat.project_batch_into(volumes, to, Store::Set))
            }
            _ => (0..members).try_for_each(|member| {
                self.project_into(
                    volumes.member(member, members),
                    projections.view_mut().member(member, members),
                    store,
                )
            }),
        }
    }

    /// [`Self::adjoint_into`] for a batch, laid out as for [`Self::project_batch_into`].
    pub fn adjoint_batch_into(&self, projections: ArrayRef<'_>, mut volumes: ArrayMut<'_>, store: Store) -> Result<()> {
        let (device, members) = (self.device(), self.members(volumes.view(), projections)?);
        match &self.0.model {
            Model::Joseph(model) if model.shares_weights_among(members) => {
                device.with_input(projections, |projections| {
                    device.with_output(volumes, store, |mut volumes| {
                        device.prepare_to_add(volumes.view_mut(), store)?;
                        model.transpose_members(projections, volumes)
                    })
                })
            }
            Model::Faceted(faceting, flat) => {
                faceting.read(projections, |from| flat.adjoint_batch_into(from, volumes, store))
            }
            _ => (0..members).try_for_each(|member| {
                self.adjoint_into(
                    projections.member(member, members),
                    volumes.view_mut().member(member, members),
                    store,
                )
            }),
        }
    }

    fn members(&self, volumes: ArrayRef<'_>, projections: ArrayRef<'_>) -> Result<usize> {
        batch_size((volumes, self.grid().shape()), (projections, self.scan().shape()))
    }
}
