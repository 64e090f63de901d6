//! A picture of the three middle slices, with a scale bar and a histogram.
//!
//! Slices come in any order, so what it needs of each waits in a file until the last has come.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use radonite_device::positioned;
use radonite_geometry::lettering::{label_size, rounded, write_label};

use super::format::{RESULT, STAGED};
use super::preview;
use super::record::{Encoding, Record};

/// The pixels along the volume's longest side.
const PANEL: usize = 512;

/// The values that each slice gives the histogram, along each of its sides.
const SAMPLES: usize = 48;

/// The most slices that give any.
const MOST_SLICES: usize = 2 * PANEL;

const DOT: usize = 3;
const MARGIN: usize = 12;
const LEAST_HISTOGRAM: [usize; 2] = [160, 340];

pub(super) struct Overview {
    shape: [usize; 3],
    /// The `[z, y, x]` of the volume in pixels, and the length of one.
    panel: [usize; 3],
    pixel: f64,
    /// One slice in this many is kept.
    step: usize,
}

/// The voxels, among `count`, under one of this many pixels.
fn under(pixel: usize, pixels: usize, count: usize) -> std::ops::Range<usize> {
    let first = pixel * count / pixels;
    first..((pixel + 1) * count / pixels).max(first + 1)
}

fn resized(image: ArrayView2<'_, f32>, [rows, columns]: [usize; 2]) -> Array2<f32> {
    let (height, width) = image.dim();
    let mean =
        |(row, column)| image.slice(s![under(row, rows, height), under(column, columns, width)]).mean().unwrap_or(0.0);
    Array2::from_shape_fn([rows, columns], mean)
}

impl Overview {
    pub(super) fn new(record: &Record) -> Self {
        let lengths = [0, 1, 2].map(|axis| record.shape[axis] as f64 * record.voxel_size[axis]);
        let pixel = lengths.into_iter().fold(0.0, f64::max) / PANEL as f64;
        let panel = lengths.map(|length| ((length / pixel).round() as usize).max(1));
        Self { shape: record.shape, panel, pixel, step: record.shape[0].div_ceil(MOST_SLICES) }
    }

    /// A slice's line along x, its line along y, and its samples.
    fn floats_per_slice(&self) -> usize {
        self.panel[2] + self.panel[1] + SAMPLES * SAMPLES
    }

    /// The middle slice follows those of the slices that are kept.
    fn floats(&self) -> [usize; 2] {
        [self.shape[0].div_ceil(self.step) * self.floats_per_slice(), self.panel[1] * self.panel[2]]
    }

    pub(super) fn disk_bytes(&self) -> u64 {
        (size_of::<f32>() * self.floats().iter().sum::<usize>() + 8 * PANEL * PANEL) as u64
    }

    pub(super) fn waiting_place(folder: &Path) -> PathBuf {
        folder.join(STAGED)
    }

    pub(super) fn write_slice(&self, folder: &Path, index: usize, slice: ArrayView2<'_, f32>) -> io::Result<()> {
        let file = File::options().write(true).create(true).truncate(false).open(Self::waiting_place(folder))?;
        let write =
            |place: usize, values: Vec<f32>| positioned::write(&file, 4 * place as u64, bytemuck::cast_slice(&values));
        let ([_, height, width], [_, rows, columns]) = (self.shape, self.panel);
        if index == self.shape[0] / 2 {
            write(self.floats()[0], resized(slice, [rows, columns]).into_iter().collect())?;
        }
        if !index.is_multiple_of(self.step) {
            return Ok(());
        }
        let along_x = resized(slice.slice(s![height / 2..=height / 2, ..]), [1, columns]);
        let along_y = resized(slice.slice(s![.., width / 2..=width / 2]), [rows, 1]);
        let sample = |at: usize| {
            slice[[(2 * (at / SAMPLES) + 1) * height / (2 * SAMPLES), (2 * (at % SAMPLES) + 1) * width / (2 * SAMPLES)]]
        };
        let values = along_x.into_iter().chain(along_y).chain((0..SAMPLES * SAMPLES).map(sample));
        write(index / self.step * self.floats_per_slice(), values.collect())
    }

    /// Once every slice has come.
    pub(super) fn draw(&self, folder: &Path, record: &Record) -> io::Result<()> {
        let bytes = fs::read(Self::waiting_place(folder))?;
        let floats: Vec<f32> = bytes.as_chunks().0.iter().map(|&four| f32::from_ne_bytes(four)).collect();
        let ([slices, rows, columns], per_slice) = (self.panel, self.floats_per_slice());
        let (kept, middle) = floats.split_at_checked(self.floats()[0]).ok_or(io::ErrorKind::UnexpectedEof)?;
        let kept = ArrayView2::from_shape([kept.len() / per_slice, per_slice], kept).map_err(io::Error::other)?;
        let middle = ArrayView2::from_shape([rows, columns], middle).map_err(io::Error::other)?;
        let samples = kept.slice(s![.., columns + rows..]);
        let window = record.encoding.range().unwrap_or_else(|| preview::window(samples));

        let label = DOT * label_size(0)[0];
        let [first_height, second_height] =
            [rows, slices.max(LEAST_HISTOGRAM[0])].map(|height| height + label + MARGIN);
        let [first_width, second_width] = [columns, slices].map(|width| width.max(LEAST_HISTOGRAM[1]) + MARGIN);
        let mut picture = Array2::zeros([first_height + second_height, first_width + second_width - MARGIN]);
        let [across_y, across_x] = [0..columns, columns..columns + rows]
            .map(|line| resized(kept.slice(s![.., line.clone()]), [slices, line.len()]));
        let panels = [
            ("XY", middle, [0, 0]),
            ("ZY", across_x.t(), [0, first_width]),
            ("XZ", across_y.view(), [first_height, 0]),
        ];
        for (name, image, [top, left]) in panels {
            write_label(picture.slice_mut(s![top..top + label, left..left + DOT * label_size(2)[1]]), name, DOT, false);
            let mut area = picture.slice_mut(s![top + label..top + label + image.nrows(), left..left + image.ncols()]);
            area.zip_mut_with(&image, |grey, &value| *grey = preview::grey(value, window));
        }
        self.draw_scale(picture.slice_mut(s![..label, 2 * label..first_width - MARGIN]), record);
        draw_histogram(picture.slice_mut(s![first_height.., first_width..]), samples, window, record);
        let encoding = Encoding::Integers { bits: 8, low: 0.0, high: 255.0 };
        let file = File::create(folder.join(RESULT))?;
        preview::write_as(&file, picture.mapv(f32::from).view(), encoding, record)?;
        file.sync_all()
    }

    /// A bar of a round length, and that length.
    fn draw_scale(&self, mut area: ArrayViewMut2<'_, u8>, record: &Record) {
        let most = self.pixel * PANEL as f64 / 4.0;
        let decade = 10f64.powf(most.log10().floor());
        let length =
            [5.0, 2.0].map(|factor| factor * decade).into_iter().find(|&length| length <= most).unwrap_or(decade);
        let pixels = (length / self.pixel).round() as usize;
        let unit = record.unit.map(|unit| unit.to_string()).unwrap_or_default();
        write_label(area.slice_mut(s![.., pixels + DOT..]), &format!("{} {unit}", rounded(length, 1)), DOT, false);
        area.slice_mut(s![3 * DOT..5 * DOT, ..pixels]).fill(255);
    }
}

/// Counts on a logarithmic scale over a ramp of the greys, with the values of black and of white below it.
fn draw_histogram(
    mut area: ArrayViewMut2<'_, u8>,
    samples: ArrayView2<'_, f32>,
    [black, white]: [f64; 2],
    record: &Record,
) {
    const BAR: usize = 3;
    let (label, bins) = (DOT * label_size(0)[0], area.ncols() / BAR);
    let mut counts = vec![0.0f64; bins];
    for share in samples
        .iter()
        .map(|&value| (f64::from(value) - black) / (white - black))
        .filter(|share| (0.0..=1.0).contains(share))
    {
        counts[((share * bins as f64) as usize).min(bins - 1)] += 1.0;
    }
    let (tallest, floor) = (counts.iter().copied().fold(1.0, f64::max).ln_1p(), area.nrows() - 2 * label);
    for (bin, mut bar) in area.axis_chunks_iter_mut(Axis(1), BAR).take(bins).enumerate() {
        let height = (counts[bin].ln_1p() / tallest * (floor - label) as f64) as usize;
        bar.slice_mut(s![floor - height..floor, ..]).fill(190);
        bar.slice_mut(s![floor + DOT..floor + label - DOT, ..]).fill((255 * bin / (bins - 1)) as u8);
    }
    let per_unit = record.unit.map(|unit| format!("/{unit}")).unwrap_or_default();
    let [low, high] = [rounded(black, 3), rounded(white, 3) + &per_unit];
    let right = area.ncols().saturating_sub(DOT * label_size(high.len())[1]);
    write_label(area.slice_mut(s![floor + label.., ..right]), &low, DOT, false);
    write_label(area.slice_mut(s![floor + label.., right..]), &high, DOT, false);
}
