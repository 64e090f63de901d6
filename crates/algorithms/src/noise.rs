//! The noise of line integrals, and the attenuation that is usual in their sample, from a few of their lines.

use std::ops::Range;

use radonite_device::{Array, ArrayMut, Result};

use crate::Problem;

/// Noise is measured on sums of this many pixels, since a scintillator shares each photon among neighbours.
const BOX: usize = 3;
const MOST_ROWS: usize = 8;
const MOST_LINES: usize = 256;
const MOST_PLACES_PER_LINE: usize = 256;
/// Places are sorted by their line integrals into this many classes.
const CLASSES: usize = 16;
const MOST_SKIPPED_VIEWS: usize = 64;
/// Of a line's mean weight. Pixels with less may have been made up.
const LEAST_WEIGHT_SHARE: f32 = 0.1;

/// The variance of a ray is `variance` · exp(`growth` · b) / w, with b its line integral and w its weight.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Noise {
    pub(crate) variance: f64,
    /// 1 for counted photons, and 0 for noise that was added to line integrals.
    pub(crate) growth: f64,
    /// Of the rays through the sample.
    pub(crate) usual_integral: f64,
    pub(crate) usual_weight: f64,
}

impl Noise {
    /// That of a usual ray through the sample.
    pub(crate) fn usual_deviation(&self) -> f64 {
        (self.variance * (self.growth * self.usual_integral).exp() / self.usual_weight).sqrt()
    }
}

/// The same few pixels in two neighbouring views.
struct Place {
    integral: f32,
    weight: f32,
    /// Second differences along the row, less those of the other view, in which stripes and most of the sample cancel:
    /// of boxes, and of single pixels. White noise gives both its own deviation, at a weight of 1.
    deviations: [f32; 2],
}

/// Evenly spread lines of a scan, which can be gathered band by band.
pub(crate) struct Sample {
    shape: [usize; 3],
    /// The others were extrapolated, and have no noise.
    pub(crate) measured_columns: Range<usize>,
    places: Vec<Place>,
    lines: usize,
    /// Over those lines: Σ b, Σ |b|, and Σ b² without its noise.
    sums: [f64; 3],
}

/// The places of one class.
struct Class {
    integral: f64,
    variances: [f64; 2],
    count: usize,
}

fn spread(count: usize, most: usize) -> impl Iterator<Item = usize> + Clone {
    let taken = count.min(most);
    (0..taken).map(move |index| (2 * index + 1) * count / (2 * taken))
}

/// This many lines of a view, from this row on.
pub(crate) fn lines_of(array: &Array, view: usize, row: usize, count: usize) -> Result<Vec<f32>> {
    let [_, rows, columns] = array.shape();
    let (first, mut lines) = ((view * rows + row) * columns, vec![0.0; count * columns]);
    array.device().copy(array.view().flat().part(first..first + lines.len()), ArrayMut::of_slice(&mut lines))?;
    Ok(lines)
}

/// Whether each pixel of a row has a fair share of its weight.
pub(crate) fn trusted(weights: &[f32]) -> Vec<bool> {
    let least = LEAST_WEIGHT_SHARE * weights.iter().sum::<f32>() / weights.len() as f32;
    weights.iter().map(|&weight| weight > least).collect()
}

/// A row of one view, and its weights.
struct Line {
    values: Vec<f32>,
    weights: Vec<f32>,
}

impl Line {
    /// That of the first of these views to have any weight in the row, and the view's number.
    fn first_among(problem: &Problem<'_>, views: Range<usize>, row: usize) -> Result<Option<(usize, Self)>> {
        for view in views.take(MOST_SKIPPED_VIEWS) {
            let weights = problem.weights.map(|weights| lines_of(weights, view, row, 1)).transpose()?;
            if weights.as_ref().is_none_or(|weights| weights.iter().any(|&weight| weight > 0.0)) {
                let values = lines_of(problem.measured, view, row, 1)?;
                return Ok(Some((view, Self { weights: weights.unwrap_or(vec![1.0; values.len()]), values })));
            }
        }
        Ok(None)
    }

    fn select(&self, columns: &[usize]) -> Self {
        let [values, weights] =
            [&self.values, &self.weights].map(|all| columns.iter().map(|&column| all[column]).collect());
        Self { values, weights }
    }
}

impl Sample {
    pub(crate) fn new(shape: [usize; 3]) -> Self {
        Self { shape, measured_columns: 0..shape[2], places: Vec::new(), lines: 0, sums: [0.0; 3] }
    }

    /// Takes those of its lines that lie in a problem, which holds the rows from `first_row` on.
    pub(crate) fn add(&mut self, problem: &Problem<'_>, first_row: usize) -> Result<()> {
        let ([views, rows, _], held) = (self.shape, first_row..first_row + problem.measured.shape()[1]);
        for row in spread(rows, MOST_ROWS).filter(|row| held.contains(row)).map(|row| row - first_row) {
            for view in spread((views - 1).max(1), MOST_LINES / rows.min(MOST_ROWS)) {
                let Some((view, one)) = Line::first_among(problem, view..views, row)? else { continue };
                self.add_sums(&one);
                let Some((_, other)) = Line::first_among(problem, view + 1..views, row)? else { continue };
                // The sample mostly cancels between the views, so the gaps that are closed here show little of it.
                let trusted = [trusted(&one.weights), trusted(&other.weights)];
                let columns: Vec<usize> =
                    self.measured_columns.clone().filter(|&at| trusted[0][at] && trusted[1][at]).collect();
                self.add_places(&[one.select(&columns), other.select(&columns)]);
            }
        }
        Ok(())
    }

    fn add_sums(&mut self, Line { values, weights }: &Line) {
        let valid = values.iter().zip(weights).filter(|&(_, &weight)| weight > 0.0);
        let valid: Vec<f64> = valid.map(|(&value, _)| value.into()).collect();
        self.lines += usize::from(!valid.is_empty());
        self.sums[0] += valid.iter().sum::<f64>();
        self.sums[1] += valid.iter().map(|value| value.abs()).sum::<f64>();
        self.sums[2] += valid.windows(3).map(|near| near[0] * near[2]).sum::<f64>();
    }

    fn add_places(&mut self, [one, other]: &[Line; 2]) {
        for first in spread((one.values.len() + 1).saturating_sub(3 * BOX), MOST_PLACES_PER_LINE) {
            let columns = first..first + 3 * BOX;
            let mean = |of: &dyn Fn(&Line, usize) -> f32| {
                columns.clone().map(|column| of(one, column) + of(other, column)).sum::<f32>() / (6 * BOX) as f32
            };
            let weight = mean(&|line, column| line.weights[column].recip()).recip();
            let deviation = |first: usize, width: usize| {
                let change =
                    |first: usize| (first..first + width).map(|at| one.values[at] - other.values[at]).sum::<f32>();
                let bend = change(first) - 2.0 * change(first + width) + change(first + 2 * width);
                bend.abs() * (weight / (12 * width) as f32).sqrt()
            };
            let deviations = [deviation(first, BOX), deviation(first + BOX, 1)];
            self.places.push(Place { integral: mean(&|line, column| line.values[column]), weight, deviations });
        }
    }

    /// The attenuation per pixel of the even disc whose lines have the same sums; zero if they show nothing.
    pub(crate) fn level_per_pixel(&self) -> f64 {
        /// (∫ b²)² / (∫ b)³ across a disc of attenuation 1.
        const OF_DISC: f64 = 0.917;
        let [sum, magnitudes, squares] = self.sums.map(|sum| sum / self.lines as f64);
        // Where signs differ, as in phase contrast, the sum says little.
        (squares.max(0.0).powi(2) / sum.abs().max(0.25 * magnitudes).powi(3) / OF_DISC).max(0.0)
    }

    /// The growth is fitted, unless the line integrals are known to come from counts.
    pub(crate) fn noise(mut self, is_from_counts: bool) -> Noise {
        let usual = |of: fn(&Place) -> f32| {
            let share = |place: &Place| f64::from(place.integral.abs()) + f64::MIN_POSITIVE;
            let total: f64 = self.places.iter().map(share).sum();
            self.places.iter().map(|place| share(place) / total * f64::from(of(place))).sum::<f64>()
        };
        let (usual_integral, usual_weight) = (usual(|place| place.integral.max(0.0)), usual(|place| place.weight));
        let classes = self.noisy_classes();
        let growth = if is_from_counts { 1.0 } else { growth(&classes) };
        // The sample's own detail can only add to a class, so the least counts. Among few places that is low by chance.
        let in_open_beam = |class: &Class| {
            class.variances[0] * (-growth * class.integral.max(0.0)).exp() * (1.0 + 5.0 / (class.count as f64).sqrt())
        };
        let variance = classes.iter().map(in_open_beam).reduce(f64::min).unwrap_or(0.0);
        Noise { variance, growth, usual_integral, usual_weight: if usual_weight > 0.0 { usual_weight } else { 1.0 } }
    }

    fn noisy_classes(&mut self) -> Vec<Class> {
        /// The median of a normal variable's magnitude.
        const MEDIAN: f64 = 0.6745;
        self.places.sort_by(|one, other| one.integral.total_cmp(&other.integral));
        let class = |places: &[Place]| Class {
            integral: places[places.len() / 2].integral.into(),
            count: places.len(),
            variances: [0, 1].map(|scale| {
                let mut deviations: Vec<f32> = places.iter().map(|place| place.deviations[scale]).collect();
                (f64::from(*deviations.select_nth_unstable_by(places.len() / 2, f32::total_cmp).1) / MEDIAN).powi(2)
            }),
        };
        let mut classes: Vec<Class> =
            self.places.chunks(self.places.len().div_ceil(CLASSES).max(1)).map(class).collect();
        // Rays with no noise at all were computed or clipped. Beside those, only what is nearly white counts as noise.
        let zero = |place: &&Place| place.deviations[0] == 0.0 && place.deviations[1] == 0.0;
        if self.places.iter().filter(zero).count() * 100 > self.places.len() {
            classes.retain(|Class { variances: [of_boxes, of_pixels], .. }| {
                *of_boxes > 0.0 && *of_boxes < 2.5 * of_pixels
            });
        }
        classes
    }
}

/// The slope of the variance's logarithm against the line integral.
fn growth(classes: &[Class]) -> f64 {
    let points: Vec<[f64; 2]> = classes.iter().map(|class| [class.integral, class.variances[0].ln()]).collect();
    let mean = |axis: usize| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64;
    let moment =
        |axis: usize| points.iter().map(|point| (point[0] - mean(0)) * (point[axis] - mean(axis))).sum::<f64>();
    match moment(1) / moment(0) {
        // A steeper one than photons have comes from the sample's detail.
        slope if slope > 0.5 => 1.0,
        slope => slope.max(0.0),
    }
}
