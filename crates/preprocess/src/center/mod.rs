//! Finds the axis of rotation by comparing rays with the same rays measured from the other side.

mod evidence;
mod fit;
mod focus;
mod mismatch;
mod pyramid;
mod reader;
mod sharpness;
mod sheet;
mod sweep;
mod turn;
mod wide_seam;

use std::fmt;
use std::ops::Range;

use ndarray::{Array2, Array3, ArrayView2, Axis, s};
use radonite_device::{Device, Error};
use radonite_geometry::{Angle, Beam, Scan};

pub use self::sharpness::sharpness_of;
pub use self::sheet::draw_sheet;
pub use self::sweep::Sweep;

use self::reader::Reader;
use self::turn::Turn;

const LEAST_CORRELATION: f64 = 0.3;
/// Below this, half a turn is tried again without the views at its ends.
const TRUSTED_CORRELATION: f64 = 0.6;
const LARGEST_ERROR_COLUMNS: f64 = 0.5;
/// From this error on, half a turn is worth the time of trial reconstructions.
const ERROR_TO_FOCUS_COLUMNS: f64 = 0.1;

/// Where [`find_center`] found the axis.
#[derive(Debug, Clone, Copy)]
pub struct Center {
    column: f64,
    error_columns: f64,
    detector_roll: Option<Angle>,
    correlation: f64,
    rival_column: Option<f64>,
}

/// Why a [`Center`] may be wrong.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message shows what its field means")]
pub enum Doubt {
    /// Opposite rays agree poorly even at the best centre.
    #[non_exhaustive]
    PoorMatch { correlation: f64 },
    /// Another centre fits almost as well.
    #[non_exhaustive]
    Rival { column: f64 },
    /// Parts of the data disagree about the centre.
    #[non_exhaustive]
    Imprecise { error_columns: f64 },
    /// The sharpest trial of a sweep is its first or its last.
    SweepEndsSharpest,
    /// No trial of a sweep is clearly sharper than the rest.
    SweepIsFlat,
}

impl Center {
    /// The axis's column in the scan's central row, counted from the centre of column 0.
    pub fn column(&self) -> f64 {
        self.column
    }

    /// The standard error of [`Self::column`], from how well parts of the data agree. After a poor match or a rival, it
    /// spans the other places where the axis may be.
    pub fn error_columns(&self) -> f64 {
        self.error_columns
    }

    /// The detector's whole roll, where the rows fix it. Otherwise the column was found with the scan's own roll.
    pub fn detector_roll(&self) -> Option<Angle> {
        self.detector_roll
    }

    /// How well the slopes of opposite rays agree: 1 is perfectly, and 0 is not at all.
    pub fn correlation(&self) -> f64 {
        self.correlation
    }

    /// A reason to check the result with a [`Sweep`].
    pub fn doubt(&self) -> Option<Doubt> {
        if self.correlation < LEAST_CORRELATION {
            return Some(Doubt::PoorMatch { correlation: self.correlation });
        }
        let imprecise = Doubt::Imprecise { error_columns: self.error_columns };
        let rival = self.rival_column.map(|column| Doubt::Rival { column });
        rival.or((self.error_columns > LARGEST_ERROR_COLUMNS).then_some(imprecise))
    }
}

impl Doubt {
    /// Its name in a record.
    #[doc(hidden)]
    pub fn kind(&self) -> &'static str {
        match self {
            Self::PoorMatch { .. } => "center-poor-match",
            Self::Rival { .. } => "center-rival",
            Self::Imprecise { .. } => "center-imprecise",
            Self::SweepEndsSharpest => "sweep-ends-sharpest",
            Self::SweepIsFlat => "sweep-is-flat",
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the centre is uncertain: ")?;
        match self {
            Self::PoorMatch { correlation } => write!(f, "opposite views agree poorly (correlation {correlation:.2})"),
            Self::Rival { column } => write!(f, "column {column:.1} fits almost as well"),
            Self::Imprecise { error_columns } => write!(f, "its standard error is {error_columns:.1} columns"),
            Self::SweepEndsSharpest => {
                f.write_str("the sharpest trial is at an end of the sweep; try other centres, or another slice")
            }
            Self::SweepIsFlat => {
                f.write_str("no trial is clearly sharper than the rest; try a wider sweep, or a slice with more detail")
            }
        }
    }
}

/// Finds the axis of a circular scan of at least about half a turn. The centre that `scan` has is not used.
///
/// `read(view, rows)` gives those rows of one view as line integrals. It is asked for at most 360 views, in rising
/// order, and about 128 MiB at most is kept of them. A half turn that leaves a doubt, or is noisy, is read again.
///
/// ```
/// # use {ndarray::s, radonite_device::{Device, Error}, radonite_preprocess::find_center};
/// # use radonite_geometry::{Angle, Detector, Phantom, Scan};
/// let circle = Scan::parallel(Detector::new(1, 128), Angle::evenly(180, Angle::degrees(360.0)));
/// let measured = Phantom::shepp_logan(50.0)?.project(&circle.clone().center(66.25).build()?)?;
/// let read = |view, rows| Ok::<_, Error>(measured.slice(s![view, rows, ..]).to_owned());
/// assert!((find_center(&Device::cpu()?, &circle.build()?, read)?.column() - 66.25).abs() < 0.1);
/// # Ok::<(), Error>(())
/// ```
pub fn find_center<E: From<Error>>(
    device: &Device,
    scan: &Scan,
    mut read: impl FnMut(usize, Range<usize>) -> Result<Array2<f32>, E>,
) -> Result<Center, E> {
    let read = |views: Range<usize>, rows| Ok(read(views.start, rows)?.insert_axis(Axis(0)));
    find_center_by_blocks(device, scan, [1, usize::MAX], read)
}

/// The most bytes that [`find_center`] keeps of the views.
#[doc(hidden)]
pub fn bytes_to_find_center(scan: &Scan) -> Result<usize, Error> {
    Ok(pyramid::bytes(&Turn::new(scan)?))
}

/// [`find_center`] for files that decode many views at once. Each `read(views, rows)` lies in one `block` of that shape.
#[doc(hidden)]
pub fn find_center_by_blocks<E: From<Error>>(
    device: &Device,
    scan: &Scan,
    block: [usize; 2],
    mut read: impl FnMut(Range<usize>, Range<usize>) -> Result<Array3<f32>, E>,
) -> Result<Center, E> {
    let turn = Turn::new(scan)?;
    let mut read = Reader { block, columns: turn.columns, read: &mut read };
    let mut center = match_opposites(device, &turn, &mut read);
    // Half a turn rests on its first and last views, which are the likeliest to be bad.
    for trimmed in [1, 3].into_iter().filter(|_| turn.seam > 0.0).filter_map(|count| turn.trimmed(count)) {
        if center.as_ref().is_ok_and(|center| center.correlation < TRUSTED_CORRELATION) {
            let again = match_opposites(device, &trimmed, &mut read).ok();
            center = again
                .filter(|again| again.correlation >= TRUSTED_CORRELATION && again.doubt().is_none())
                .map_or(center, Ok);
        }
    }
    let mut center = center?;
    let is_noisy_seam = turn.seam > 0.0 && center.error_columns > ERROR_TO_FOCUS_COLUMNS;
    if is_noisy_seam && scan.beam() == Beam::Parallel && center.detector_roll.is_none() {
        center = wide_seam::refine(device, &turn, center, &mut read)?;
    }
    let is_one_sinogram = scan.beam() == Beam::Parallel && !turn.may_fit_roll && turn.given_roll.abs() < 1e-6;
    let is_near = center.error_columns < f64::from(focus::REACH) / 2.0;
    if turn.seam > 0.0 && is_one_sinogram && is_near && center.error_columns > ERROR_TO_FOCUS_COLUMNS {
        return focus::refine(device, &turn, center, &mut read);
    }
    Ok(center)
}

fn match_opposites<E: From<Error>>(device: &Device, turn: &Turn, read: &mut Reader<'_, E>) -> Result<Center, E> {
    let finest = pyramid::read(turn, read)?;
    Ok(device.in_threads(|| fit::fit(turn, &pyramid::build(finest)))?)
}

/// Lends `work` a reader of a scan's one row.
fn reading<R>(sinogram: ArrayView2<'_, f32>, work: impl FnOnce(&mut Reader<'_, Error>) -> R) -> R {
    let mut read = |views: Range<usize>, _| Ok(sinogram.slice(s![views, ..]).insert_axis(Axis(1)).to_owned());
    work(&mut Reader { block: [1, 1], columns: sinogram.ncols(), read: &mut read })
}

/// A quick [`find_center`] for a scan of one row, which reconstructs nothing.
#[doc(hidden)]
pub fn center_of_sinogram(device: &Device, scan: &Scan, sinogram: ArrayView2<'_, f32>) -> Result<Center, Error> {
    reading(sinogram, |read| match_opposites(device, &Turn::new(scan)?, read))
}

/// How much the opposite rays of a scan of one row differ, as it turns and if it turned the other way: from 0 to 1.
#[doc(hidden)]
pub fn mismatch_each_way(device: &Device, scan: &Scan, sinogram: ArrayView2<'_, f32>) -> Result<[f64; 2], Error> {
    let [given, reversed] = [1.0, -1.0].map(|direction| {
        let turn = Turn::turning(scan, direction)?;
        let finest = reading(sinogram, |read| pyramid::read(&turn, read))?;
        device.in_threads(|| fit::least_mismatch(&turn, pyramid::build(finest).last().expect("there is a level")))
    });
    Ok([given?, reversed?])
}
