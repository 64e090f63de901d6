use std::ops::Range;
use std::sync::Arc;

use ndarray::Array2;
use radonite_device::{Device, Result};
use radonite_geometry::{Fingerprint, Scan};

use crate::{CorrectionPlan, Paganin, Rings};

/// What to do to a scan's frames. The steps run in the order of the methods here, whatever the order of the calls.
///
/// Pixels with no valid value are always repaired. Without a flat, the frames are taken to be line integrals.
///
/// ```
/// # use ndarray::{Array2, Array3};
/// # use radonite_device::Device;
/// # use radonite_geometry::{Angle, Detector, Scan};
/// # use radonite_preprocess::{Corrections, Rings};
/// let scan = Scan::parallel(Detector::new(4, 64), Angle::evenly(90, Angle::degrees(180.0))).build()?;
/// let (flat, dark) = (Array2::from_elem((4, 64), 1100.0), Array2::from_elem((4, 64), 100.0));
/// let counts = Array3::from_elem(scan.shape(), 600u16);
///
/// let corrections = Corrections::new().flat(flat, dark).bin([2, 2]).rings(Rings::new());
/// let plan = corrections.plan(&Device::cpu()?, &scan)?;
/// let corrected = plan.run(counts.view())?;
/// assert_eq!(plan.scan().shape(), [90, 2, 32]);
/// assert!((corrected.projections.to_host()?[[0, 0, 0]] - 2f32.ln()).abs() < 1e-6);
/// # Ok::<(), radonite_device::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Corrections {
    pub(crate) crop: Option<[Range<usize>; 2]>,
    pub(crate) flats: Option<Arc<Flats>>,
    pub(crate) air_levels: Option<Arc<[f32]>>,
    pub(crate) zinger_threshold: Option<f32>,
    pub(crate) bin: Option<[usize; 2]>,
    pub(crate) rings: Option<Rings>,
    pub(crate) paganin: Option<Paganin>,
    pub(crate) beam_hardening: Option<Vec<f32>>,
    pub(crate) sample_width: Option<f64>,
}

#[derive(Debug, Clone)]
pub(crate) struct Flats {
    /// Each with its place among the views.
    pub(crate) groups: Vec<(f64, Array2<f32>)>,
    pub(crate) dark: Array2<f32>,
    /// The detector's rows that these hold, if not all.
    pub(crate) rows: Option<Range<usize>>,
}

impl Flats {
    fn fingerprint(&self) -> Fingerprint {
        let of_frame = |frame: &Array2<f32>| Fingerprint::of(frame.iter().copied());
        let with_group =
            |sum: Fingerprint, (view, flat): &(f64, _)| sum.with("view", view).with("flat", of_frame(flat));
        self.groups.iter().fold(of_frame(&self.dark), with_group)
    }
}

impl Corrections {
    /// Only the repair of invalid pixels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps these rows and columns of the detector, counted before binning.
    pub fn crop(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self { crop: Some([rows, columns]), ..self }
    }

    /// Takes the frames as counts, and makes them `−ln((counts − dark) / (flat − dark))`.
    pub fn flat(self, flat: Array2<f32>, dark: Array2<f32>) -> Self {
        self.flat_groups([(0.0, flat)], dark)
    }

    /// The same with a flat that changes: the mean of each group of flats, with the view at which it was taken.
    ///
    /// A group between views 99 and 100 is at 99.5. The flat is linear between groups, and constant beyond them.
    pub fn flat_groups(self, groups: impl IntoIterator<Item = (f64, Array2<f32>)>, dark: Array2<f32>) -> Self {
        Self { flats: Some(Flats { groups: groups.into_iter().collect(), dark, rows: None }.into()), ..self }
    }

    /// The same for a plan that will correct only these of the detector's rows.
    #[doc(hidden)]
    pub fn flats_of_rows(self, rows: Range<usize>, groups: Vec<(f64, Array2<f32>)>, dark: Array2<f32>) -> Self {
        Self { flats: Some(Flats { groups, dark, rows: Some(rows) }.into()), ..self }
    }

    /// Takes from each view the line integral that air has in it, which makes up for a beam that drifts.
    #[doc(hidden)]
    pub fn air_levels(self, levels: Vec<f32>) -> Self {
        Self { air_levels: Some(levels.into()), ..self }
    }

    /// Repairs a pixel whose line integral is more than `threshold` above, or below, three quarters of its neighbours.
    pub fn zingers(self, threshold: f32) -> Self {
        Self { zinger_threshold: Some(threshold), ..self }
    }

    /// Averages the line integrals of blocks of `[rows, columns]`. Leftover rows and columns are dropped.
    pub fn bin(self, rows_and_columns: [usize; 2]) -> Self {
        Self { bin: Some(rows_and_columns), ..self }
    }

    /// Removes the stripes of the sinograms, which become rings.
    pub fn rings(self, rings: Rings) -> Self {
        Self { rings: Some(rings), ..self }
    }

    #[doc(hidden)]
    pub fn without_rings(self) -> Self {
        Self { rings: None, ..self }
    }

    /// Retrieves the phase of a sample of one material.
    pub fn paganin(self, paganin: Paganin) -> Self {
        Self { paganin: Some(paganin), ..self }
    }

    /// Replaces each line integral p by `c[0]·p + c[1]·p² + …`, with up to eight terms.
    pub fn beam_hardening(self, coefficients: impl IntoIterator<Item = f32>) -> Self {
        Self { beam_hardening: Some(coefficients.into_iter().collect()), ..self }
    }

    /// Continues each row past the detector, as if the sample were a cylinder this many times as wide as the field of
    /// view, from above 1 to 16. The scan widens to match.
    pub fn extrapolate(self, sample_width: f64) -> Self {
        Self { sample_width: Some(sample_width), ..self }
    }

    #[doc(hidden)]
    pub fn extrapolates(&self) -> bool {
        self.sample_width.is_some()
    }

    /// The detector's rows and columns that are kept.
    #[doc(hidden)]
    pub fn kept(&self, detector: [usize; 2]) -> [Range<usize>; 2] {
        self.crop.clone().unwrap_or(detector.map(|count| 0..count))
    }

    #[doc(hidden)]
    pub fn has_flats(&self) -> bool {
        self.flats.is_some()
    }

    /// As resume state 1 has it. Air levels follow from the frames, and are no part of it.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> Fingerprint {
        let Self { crop, flats, air_levels: _, zinger_threshold, bin, rings, paganin, beam_hardening, sample_width } =
            self;
        Fingerprint::default()
            .with_any("crop", crop.as_ref().map(Fingerprint::of_ranges))
            .with_any("flats", flats.as_deref().map(Flats::fingerprint))
            .with_any("zingers", *zinger_threshold)
            .with_any("bin", bin.map(Fingerprint::of_counts))
            .with_any("rings", rings.map(Rings::fingerprint))
            .with_any("paganin", paganin.map(Paganin::fingerprint))
            .with_any("beam_hardening", beam_hardening.clone().map(Fingerprint::of))
            .with_any("extrapolate", *sample_width)
    }

    /// Checks the settings against the scan that the frames belong to, and plans the work on a device.
    pub fn plan(&self, device: &Device, scan: &Scan) -> Result<CorrectionPlan> {
        CorrectionPlan::new(device, scan, self)
    }
}
