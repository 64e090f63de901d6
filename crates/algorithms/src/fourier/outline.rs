//! What is known of a Fourier inversion before it is built.

use radonite_device::Result;
use radonite_filter::FilterOutline;
use radonite_geometry::Warning;

use super::FourierBuilder;

/// The doubts and the memory of a [`Fourier`](super::Fourier) for a grid or any slab of it, on arrays that are on its
/// device.
pub struct FourierOutline {
    filter: FilterOutline,
    inversion: radonite_fourier::FourierOutline,
}

impl FourierBuilder {
    /// Makes every check that [`build`](Self::build) does, and allocates nothing on the device.
    #[doc(hidden)]
    pub fn outline(&self) -> Result<FourierOutline> {
        super::check_beam(&self.scan)?;
        let filter = FilterOutline::new(&self.device, &self.scan, &self.grid, &self.filter, &self.weighting)?;
        let geometry = (&filter.filtered_scan, &self.grid);
        let inversion = radonite_fourier::FourierOutline::new(&self.device, geometry, &self.gridding, self.precision)?;
        Ok(FourierOutline { filter, inversion })
    }
}

impl FourierOutline {
    /// As [`Fourier::warnings`](super::Fourier::warnings).
    pub fn warnings(&self) -> &[Warning] {
        &self.filter.warnings
    }

    /// The most that it takes on its device for this many slices, which fall on `rows`, `batch` of them at a time.
    pub fn on_device(&self, slices: usize, rows: usize, batch: usize) -> usize {
        let [views, _, columns] = self.filter.filtered_scan.shape();
        self.filter.memory + size_of::<f32>() * views * rows * columns + self.inversion.memory(batch.min(slices))
    }

    /// What it takes of host memory beside that, in tables and in its threads.
    pub fn on_host(&self) -> usize {
        self.filter.host_memory + self.inversion.host_memory()
    }
}
