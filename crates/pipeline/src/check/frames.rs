//! Flats, darks and views that do not belong.

use ndarray::Array2;
use radonite_geometry::{Numbers, Setting};
use radonite_io::{Frames, Input, LeftOut, ReferenceFrames};
use radonite_preprocess::survey::{Lighting, mean, odd_references};

use super::sampling;
use crate::error::Result;
use crate::warning::Warning;

/// Some rows of each flat or dark, or of the one that a constant stands for.
fn read(reference: &Result<Frames, f32>, rows: &[usize], columns: usize) -> Result<Vec<Array2<f32>>> {
    let frames = match reference {
        Ok(frames) => frames,
        Err(counts) => return Ok(vec![Array2::from_elem((rows.len(), columns), *counts)]),
    };
    let (mut all, every): (_, Vec<_>) = (Vec::new(), (0..frames.shape()[0]).collect());
    sampling::read(frames, &every, rows, &mut |_, run| all.extend(run.outer_iter().map(|frame| frame.to_owned())))?;
    Ok(all)
}

fn mean_frame<'a>(frames: impl ExactSizeIterator<Item = &'a Array2<f32>>) -> Array2<f32> {
    let count = frames.len() as f32;
    frames.cloned().reduce(|sum, frame| sum + frame).unwrap_or_default() / count
}

/// The lighting of these rows, and the flats and darks that it is made without if `sifts`.
pub(super) fn lighting(input: &Input, rows: &[usize], interpolates: bool, sifts: bool) -> Result<(Lighting, LeftOut)> {
    let Some(ReferenceFrames { flats, darks, places, flat_scale }) = input.references_apart()? else {
        return Ok(Default::default());
    };
    let columns = input.shape()[2];
    let (flats, darks) = (read(&flats, rows, columns)?, read(&darks, rows, columns)?);
    let (level, place) =
        (|frame: &Array2<f32>| mean(frame.iter().copied()), |flat: usize| places.get(flat).copied().flatten());
    let of_flats: Vec<_> = flats.iter().enumerate().map(|(index, flat)| (level(flat), place(index))).collect();
    let [odd_flats, odd_darks] = if sifts {
        odd_references(&of_flats, &darks.iter().map(level).collect::<Vec<_>>())
    } else {
        Default::default()
    };

    let kept = |count: usize, odd: &[usize]| (0..count).filter(|frame| !odd.contains(frame)).collect::<Vec<_>>();
    let dark = mean_frame(kept(darks.len(), &odd_darks).iter().map(|&frame| &darks[frame]));
    let kept_flats = kept(flats.len(), &odd_flats);
    let groups = kept_flats.chunk_by(|&flat, &next| !interpolates || place(flat) == place(next));
    let groups =
        groups.map(|group| (place(group[0]).unwrap_or(0.0), mean_frame(group.iter().map(|&frame| &flats[frame]))));
    let left_out = LeftOut { flats: Numbers::of(odd_flats), darks: Numbers::of(odd_darks), ..LeftOut::default() };
    Ok((Lighting::new(groups, dark, flat_scale), left_out))
}

const ODD_VIEW: &str = "have no beam, no sample, or another exposure than their neighbours";

pub(crate) fn left_out_warnings(left_out: &LeftOut) -> Vec<Warning> {
    let kinds = [
        ("views-left-out", "views", &left_out.views, ODD_VIEW),
        ("flats-left-out", "flats", &left_out.flats, "are much darker or brighter than the others"),
        ("darks-left-out", "darks", &left_out.darks, "are lit, or otherwise unlike the others"),
    ];
    let warning = |(kind, name, numbers, cause)| {
        let keep = Setting("keep_bad_frames");
        Warning::data(kind, format!("{name} {numbers} are left out, since they {cause}; {keep} keeps them"))
    };
    kinds.into_iter().filter(|(_, _, numbers, _)| !numbers.is_empty()).map(warning).collect()
}

/// For those that are used all the same.
pub(crate) fn odd_views_warning(views: &Numbers) -> Option<Warning> {
    let [drop, weights] = ["drop_views", "weights"].map(Setting);
    let message =
        format!("views {views} {ODD_VIEW}, and spoil the volume; give them to {drop}, and cut them from any {weights}");
    (!views.is_empty()).then(|| Warning::data("odd-views", message))
}
