use std::io::{self, Read, Write};

use radonite_device::{Array, Error, Result};

/// Its last byte is the version of the format.
const MAGIC: [u8; 8] = *b"RDNSOLV1";

/// All that a [`Solver`](super::Solver)'s steps change. Loaded into a new solver of the same kind and problem, on any
/// device, it makes that go on where the saved one stood.
///
/// ```
/// # use {radonite_algorithms::{Cgls, Driver, Problem, Solver}, radonite_projector::Projector};
/// # use {radonite_device::{Array, Device}, radonite_geometry::{Angle, Detector, Phantom, Scan}};
/// # let scan = Scan::parallel(Detector::new(1, 32), Angle::evenly(30, Angle::degrees(180.0))).build()?;
/// # let projector = Projector::new(&Device::auto()?, &scan, &scan.default_grid())?;
/// # let measured = Array::adopt(projector.device(), Phantom::shepp_logan(15.0)?.project(&scan)?)?;
/// let (problem, mut saved) = (Problem::new(&projector, &measured), Vec::new());
/// let (mut first, mut second) = (Cgls::new(&problem)?, Cgls::new(&problem)?);
/// Driver::iterations(3).run(&mut first)?;
/// first.state()?.save(&mut saved)?;
/// second.state()?.load(&mut &saved[..])?;
/// assert!((second.step()? - first.step()?).abs() < 1e-6);
/// # Ok::<(), radonite_device::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct State<'a> {
    arrays: Vec<&'a mut Array>,
    numbers: Vec<&'a mut f64>,
}

impl<'a> State<'a> {
    /// Of these arrays and numbers, which must come in the same order each time.
    pub fn new(
        arrays: impl IntoIterator<Item = &'a mut Array>,
        numbers: impl IntoIterator<Item = &'a mut f64>,
    ) -> Self {
        Self { arrays: arrays.into_iter().collect(), numbers: numbers.into_iter().collect() }
    }

    pub(crate) fn and(mut self, other: Self) -> Self {
        self.arrays.extend(other.arrays);
        self.numbers.extend(other.numbers);
        self
    }

    /// The counts and the shapes. In this machine's byte order, like the rest, so that another order is refused.
    fn header(&self) -> Vec<u8> {
        let shapes = self.arrays.iter().flat_map(|array| array.shape());
        let counts = [self.arrays.len(), self.numbers.len()].into_iter().chain(shapes);
        MAGIC.into_iter().chain(counts.flat_map(|count| (count as u64).to_ne_bytes())).collect()
    }

    /// How many bytes [`Self::save`] writes.
    pub fn bytes(&self) -> usize {
        let values: usize = self.arrays.iter().map(|array| array.shape().iter().product::<usize>()).sum();
        self.header().len() + size_of::<f64>() * self.numbers.len() + size_of::<f32>() * values
    }

    /// Writes it, a piece at a time.
    pub fn save(&self, to: &mut dyn Write) -> Result<()> {
        let failed = |cause: io::Error| Error::Device(format!("cannot save the solver's state: {cause}"));
        let mut write = |bytes: &[u8]| to.write_all(bytes).map_err(failed);
        write(&self.header())?;
        self.numbers.iter().try_for_each(|number| write(&number.to_ne_bytes()))?;
        for array in &self.arrays {
            array.device().read_pieces(array.view(), &mut |values| write(bytemuck::cast_slice(values)))?;
        }
        Ok(())
    }

    /// Overwrites it with what was saved. If that is cut short, the solver must not be used again.
    pub fn load(self, from: &mut dyn Read) -> Result<()> {
        let failed = |cause: io::Error| Error::Invalid(format!("cannot load the solver's state: {cause}"));
        let mut read = |bytes: &mut [u8]| from.read_exact(bytes).map_err(failed);
        let mut header = self.header();
        read(&mut header)?;
        if header != self.header() {
            return Err(Error::Invalid("the saved state is that of another solver, or of other shapes".into()));
        }
        self.numbers.into_iter().try_for_each(|number| read(bytemuck::bytes_of_mut(number)))?;
        for array in self.arrays {
            let device = array.device().clone();
            device.change_pieces(array.view_mut(), &mut |values| read(bytemuck::cast_slice_mut(values)))?;
        }
        Ok(())
    }
}
