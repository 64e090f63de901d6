//! The checks and the search for the axis, for callers that run no job.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::s;
use radonite_device::{Device, host_array};
use radonite_io::Input;
use radonite_preprocess::{Center, Corrections};

use super::axis::search;
use super::checking::Checking;
use super::found_axis::FoundAxis;
use super::request::Request;
use crate::budget::free_memory;
use crate::check::{Normalization, Survey, Surveying, odd_views_warning};
use crate::error::{Result, refuse};
use crate::ranks::Ranks;
use crate::read::{LineIntegrals, Reading, Source};
use crate::warning::Warning;

/// Every doubt about a scan: those of its file and its geometry, and those that a few rows of its frames raise.
///
/// A [`Job`](crate::Job) makes the same checks, and leaves out the frames that do not belong.
pub fn check_scan(device: &Device, input: &Input) -> Result<Vec<Warning>> {
    Ok(Inspection::new(device, input, None, false)?.warnings)
}

/// Reads all projections into host memory as line integrals, corrected with the mean flat and the mean dark.
///
/// Flats and darks that do not belong are left out of those. Such views stay, and a warning names them.
pub fn read_line_integrals(device: &Device, input: &Input) -> Result<LineIntegrals> {
    let inspection = Inspection::new(device, input, None, false)?;
    let mut read = inspection.read(device)?;
    let is_of_data = |warning: &&Warning| matches!(warning, Warning::Data { .. });
    read.warnings.splice(..0, inspection.warnings.iter().filter(is_of_data).cloned());
    Ok(read)
}

/// Finds the axis from a few of the views, and puts it in `input`. The detector's roll goes with it, where that is found
/// and moves a pixel by half of its width or more. Frames that do not belong play no part.
///
/// It uses as many threads as `device` has, but always on the CPU, so that every device finds the same column.
pub fn place_axis(device: &Device, input: &mut Input) -> Result<Center> {
    let sound = sound_frames(device, input)?;
    let (found, roll) = search(device, &sound, free_memory())?;
    let views = input.clone();
    *input = sound;
    input.take_views_of(&views);
    input.set_found_axis(found.column(), roll)?;
    Ok(found)
}

/// The input without the frames that do not belong, and with its shifts settled, if it can be surveyed.
pub(super) fn sound_frames(device: &Device, input: &Input) -> Result<Input> {
    let (mut sound, corrections) = (input.clone(), &Corrections::new());
    let surveying = Surveying {
        device,
        memory: free_memory(),
        corrections,
        interpolate_flats: false,
        normalize: None,
        sifts: true,
    };
    if let Ok(survey) = Survey::read(input, surveying) {
        sound.leave_out(survey.odd.clone())?;
        survey.check_shifts(&mut sound)?;
    }
    Ok(sound)
}

/// An input that has been checked against its data.
#[allow(missing_docs, reason = "for the front ends")]
pub struct Inspection {
    /// With all its views, but without the flats and darks that do not belong, and with its axis settled.
    pub input: Input,
    pub warnings: Vec<Warning>,
    /// The axis, if it came from the data.
    pub axis: Option<FoundAxis>,
    corrections: Corrections,
    watches_views: bool,
}

impl Inspection {
    /// If `finds_axis`, an axis that the input leaves open or asks to have found is found.
    pub fn new(device: &Device, input: &Input, normalize: Option<Normalization>, finds_axis: bool) -> Result<Self> {
        let mut request = Request {
            normalize,
            keeps_every_view: true,
            is_from_recipe: finds_axis,
            ..Request::new(Cow::Borrowed(input))
        };
        let memory = free_memory();
        let search = |input: &Input| FoundAxis::search(device, input, memory);
        request.resolve(Checking { device, memory, ranks: Ranks::default(), search: &search })?;
        let scan = request.input.scan()?;
        let mut of_scan = scan.warnings().to_vec();
        of_scan.extend(
            radonite_geometry::Warning::angles_all_alike(&scan).filter(|alike| !scan.warnings().contains(alike)),
        );
        of_scan.extend(radonite_geometry::Warning::source_inside_volume(&scan, &request.input.grid()?));
        let warnings = request.all_warnings().into_iter().chain(of_scan.into_iter().map(Warning::Scan)).collect();
        let watches_views = request.checked == Some(super::Checked::SomeViews);
        Ok(Self {
            input: request.input.into_owned(),
            warnings,
            axis: request.axis,
            corrections: request.corrections,
            watches_views,
        })
    }

    /// Its warnings are only those that reading every view adds.
    pub fn read(&self, device: &Device) -> Result<LineIntegrals> {
        let [views, rows, _] = self.input.shape();
        self.read_part(device, &(0..views).collect::<Vec<_>>(), 0..rows)
    }

    /// The views are counted among the input's, and may come in any order.
    pub fn read_part(&self, device: &Device, views: &[usize], rows: Range<usize>) -> Result<LineIntegrals> {
        let shape @ [all_views, all_rows, columns] = self.input.shape();
        if views.is_empty() || views.iter().any(|&view| view >= all_views) || rows.is_empty() || rows.end > all_rows {
            refuse!("the views and rows to read must be some of the input's, whose shape is {shape:?}");
        }
        let watches_views = self.watches_views && [views.len(), rows.len()] == [all_views, all_rows];
        let needed = self.corrections.plan(device, &self.input.scan()?)?.input_rows(rows.clone())?;
        let reading = Reading { corrections: self.corrections.clone(), watches_views, ..Reading::plain(needed) };
        let source = Source::open(&self.input, reading, device, free_memory())?;
        let (plan, mut projections) =
            (source.plan(device)?, host_array("projections", [views.len(), rows.len(), columns])?);
        let (mut repaired, mut done) = (0, 0);
        for run in views.chunk_by(|view, next| view + 1 == *next) {
            let part = projections.slice_mut(s![done..done + run.len(), .., ..]).try_into()?;
            repaired +=
                source
                    .gather_into(device, &plan, [run[0]..run[0] + run.len(), rows.clone()], part, &mut |_, _| Ok(()))?;
            done += run.len();
        }
        let warnings = odd_views_warning(&radonite_geometry::Numbers::of(source.odd_views())).into_iter().collect();
        Ok(LineIntegrals { projections, repaired, warnings })
    }
}
