//! A few rows of a scan's views, read once for all the checks.

use std::ops::Range;

use ndarray::{Array2, Array3, Axis, s};
use radonite_device::{Device, Error};
use radonite_geometry::{Numbers, Vector};
use radonite_io::{Input, LeftOut};
use radonite_preprocess::Corrections;
use radonite_preprocess::survey::{Lighting, Profiles, odd_views};

use super::beam::Normalization;
use super::{frames, sampling};
use crate::budget::{ALLOWANCE, check_room};
use crate::error::Result;
use crate::read::decoders;

/// The most views, and values, of the sinogram that is kept whole.
const SINOGRAM_VIEWS: usize = 360;
const SINOGRAM_VALUES: usize = 1 << 19;

/// What a survey must know of the job.
#[derive(Clone, Copy)]
pub(crate) struct Surveying<'a> {
    /// It lends its threads.
    pub(crate) device: &'a Device,
    pub(crate) memory: usize,
    pub(crate) corrections: &'a Corrections,
    pub(crate) interpolate_flats: bool,
    pub(crate) normalize: Option<&'a Normalization>,
    /// Whether to look for frames that do not belong.
    pub(crate) sifts: bool,
}

pub(crate) struct Survey {
    pub(super) cpu: Device,
    /// The file's own numbers of the views that the profiles hold.
    numbers: Vec<usize>,
    pub(super) rows: Vec<usize>,
    /// The columns that cropping keeps, and their profiles.
    pub(super) columns: Range<usize>,
    pub(super) kept: Profiles,
    /// Of each run of columns that was given as air; or of the whole detector, if it is cropped.
    pub(super) others: Vec<Profiles>,
    pub(super) sinogram: Sinogram,
    pub(super) has_flats: bool,
    /// The frames that do not belong. The survey is without them.
    pub(crate) odd: LeftOut,
    /// Whether every view was read.
    pub(crate) is_complete: bool,
}

/// The central row of some views, with every column.
pub(super) struct Sinogram {
    pub(super) row: usize,
    /// The file's own.
    pub(super) numbers: Vec<usize>,
    pub(super) values: Array2<f32>,
}

impl Survey {
    pub(crate) fn read(input: &Input, job: Surveying<'_>) -> Result<Self> {
        let frames = input.frames()?;
        let per_thread = sampling::bytes_per_thread(&frames);
        check_room("checking the frames", per_thread, job.memory)?;
        let threads = ((ALLOWANCE / 2).max(job.memory / 2) / per_thread)
            .clamp(1, decoders(&frames, job.device, job.memory)?.threads());
        let cpu = Device::builder().threads(threads).cpu()?;
        cpu.in_threads(|| Self::read_on(cpu.clone(), input, job))
    }

    fn read_on(cpu: Device, input: &Input, job: Surveying<'_>) -> Result<Self> {
        let (frames, [all_views, all_rows, all_columns]) = (input.frames()?, input.shape());
        let [kept_rows, columns] = job.corrections.kept([all_rows, all_columns]);
        let scan = input.scan()?;
        let origin = scan.locate(&scan.views()[all_views / 2], Vector::zeros());
        let central = (origin[1].round() as usize).clamp(kept_rows.start, kept_rows.end - 1);
        let rows = sampling::rows(&kept_rows, central, all_views);
        // What a record has left out already is not sifted again.
        let LeftOut { views: gone_views, flats: gone_flats, darks: gone_darks } = input.left_out();
        let sifts_references = job.sifts && gone_flats.is_empty() && gone_darks.is_empty();
        let (lighting, mut odd) = match Lighting::of_corrections(job.corrections, &rows) {
            Some(own) => (own, LeftOut::default()),
            None => frames::lighting(input, &rows, job.interpolate_flats, sifts_references)?,
        };
        if !lighting.has_beam() {
            return Err(
                Error::Invalid("the flat is not brighter than the dark in the rows that are checked".into()).into()
            );
        }
        let needs_all = job.normalize.is_some_and(Normalization::reads_air);
        let views = if needs_all { (0..all_views).collect() } else { sampling::views(&frames, &rows) };
        let in_sinogram = sinogram_places(views.len(), all_columns, input.unchecked_shifts().is_some());

        let profiles = |columns: Range<usize>| Profiles::new([views.len(), rows.len()], columns);
        let given = job.normalize.map(|normalize| normalize.air_columns(all_columns)).transpose()?.flatten();
        let others = given.unwrap_or_else(|| Vec::from_iter((columns.len() < all_columns).then_some(0..all_columns)));
        let (mut kept, mut others): (_, Vec<_>) =
            (profiles(columns.clone()), others.into_iter().map(profiles).collect());
        let (mut sinogram, place_of_central) =
            (Array2::zeros((in_sinogram.len(), all_columns)), rows.partition_point(|&row| row < central));
        let mut take = |first: usize, run: &Array3<f32>| {
            let own = &views[first..first + run.dim().0];
            others.iter_mut().chain([&mut kept]).for_each(|profiles| profiles.fill(first, own, run.view(), &lighting));
            for (line, &place) in sinogram
                .outer_iter_mut()
                .zip(&in_sinogram)
                .filter(|(_, place)| (first..first + own.len()).contains(place))
            {
                let values = lighting.line_integrals(
                    views[place],
                    place_of_central,
                    run.slice(s![place - first, place_of_central, ..]),
                );
                line.into_iter().zip(values).for_each(|(to, from)| *to = from);
            }
        };
        sampling::read(&frames, &views, &rows, &mut take)?;

        let (has_flats, all_numbers) = (lighting.has_flats(), input.view_numbers());
        let number = |place: &usize| all_numbers[views[*place]];
        let odd_places = if job.sifts && gone_views.is_empty() {
            odd_views([&kept.quantiles(0.1), &kept.means(), &kept.quantiles(1.0)], has_flats)
        } else {
            Vec::new()
        };
        odd.views = Numbers::of(odd_places.iter().map(number));
        let is_sound = |place: &usize| odd_places.binary_search(place).is_err();
        let sound: Vec<usize> = (0..views.len()).filter(is_sound).collect();
        others.iter_mut().chain([&mut kept]).for_each(|profiles| profiles.keep(&sound));
        let lines: Vec<usize> = (0..in_sinogram.len()).filter(|&line| is_sound(&in_sinogram[line])).collect();
        let numbers = lines.iter().map(|&line| number(&in_sinogram[line])).collect();
        Ok(Self {
            cpu,
            numbers: sound.iter().map(number).collect(),
            rows,
            columns,
            kept,
            others,
            sinogram: Sinogram { row: central, numbers, values: sinogram.select(Axis(0), &lines) },
            has_flats,
            odd,
            is_complete: views.len() == all_views,
        })
    }

    /// The places among the input's views of those that the profiles hold.
    pub(super) fn views(&self, input: &Input) -> Vec<usize> {
        places(input, &self.numbers)
    }
}

/// Where the views with these numbers in the file come among those in use.
pub(super) fn places(input: &Input, numbers: &[usize]) -> Vec<usize> {
    let all = input.view_numbers();
    numbers.iter().filter_map(|number| all.binary_search(number).ok()).collect()
}

/// Evenly spread among so many views, with a few at each end, and with the one after each if `in_pairs`.
fn sinogram_places(views: usize, columns: usize, in_pairs: bool) -> Vec<usize> {
    const AT_EACH_END: usize = 4;
    let step = views.div_ceil((SINOGRAM_VALUES / columns).min(SINOGRAM_VIEWS));
    let is_chosen = |&place: &usize| place % step <= in_pairs.into() || place.min(views - 1 - place) < AT_EACH_END;
    (0..views).filter(is_chosen).collect()
}
