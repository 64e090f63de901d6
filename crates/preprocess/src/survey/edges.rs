//! Whether the sample reaches past the ends of the rows.

use ndarray::{Array2, ArrayView1};

use super::{Profiles, mean};

/// A line integral below this may be an error of the flats.
pub const FAINTEST: f32 = 0.03;
/// Of the peak: a cylinder with edges this high is read about 2% too low.
const HARMLESS_SHARE: f32 = 0.15;
/// No beam is taken to have drifted to less than half.
const MOST_DRIFT: f32 = 0.7;

/// The ends of the surveyed rows, on average over the views.
pub struct Edges {
    /// `[row, side]`: the line integral at an end that the sample reaches past, and otherwise 0.
    pub(super) cut: Array2<f32>,
}

impl Edges {
    /// Which of the surveyed rows are cut off.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        (0..self.cut.nrows()).filter(|&row| self.cut.row(row).sum() > 0.0)
    }

    /// The greatest line integral at which the sample is cut off, at the first column and at the last; or 0.
    pub fn cut_at(&self) -> [f32; 2] {
        [0, 1].map(|side| self.cut.column(side).fold(0.0, |most, &value| value.max(most)))
    }
}

struct End {
    /// At the detector's very boundary, where a sample that only touches it has none.
    boundary: f32,
    /// Over the outermost 32nd of the columns, and the next.
    outer: f32,
    inner: f32,
}

impl Profiles {
    fn end(&self, profile: ArrayView1<'_, f32>, side: usize) -> End {
        // A row may begin outside the beam.
        let cells: Vec<usize> = self.inwards(side).filter(|&cell| profile[cell].is_finite()).collect();
        let [first, second] = [0, 1].map(|step| cells.get(step).map_or(f32::NAN, |&cell| profile[cell].max(0.0)));
        let columns = self.cells.iter().flat_map(Clone::clone).count();
        let width = columns.div_ceil(32).max(2);
        let by_column = || cells.iter().flat_map(|&cell| self.cells[cell].clone().map(move |_| profile[cell]));
        End {
            // Near a rim, the square of a chord is linear.
            boundary: (1.5 * first * first - 0.5 * second * second).max(0.0).sqrt(),
            outer: mean(by_column().take(width)),
            inner: mean(by_column().skip(width).take(width)),
        }
    }

    /// An end that is raised but level, like all the others, is taken for air under a beam that differs from the flats.
    pub fn edges(&self) -> Edges {
        let profiles = self.mean_view();
        let ends = Array2::from_shape_fn((profiles.nrows(), 2), |(row, side)| self.end(profiles.row(row), side));
        let least = (HARMLESS_SHARE * self.peak()).max(FAINTEST);
        let lowest = ends.fold(f32::NAN, |lowest, end| lowest.min(end.outer));
        let roughness = super::median(
            profiles.windows((1, 3)).into_iter().map(|near| (near[[0, 0]] - 2.0 * near[[0, 1]] + near[[0, 2]]).abs()),
        );
        let cut = ends.map(|&End { boundary, outer, inner }| {
            let is_raised = boundary > least && outer.midpoint(inner) > least;
            let is_sloped = inner - outer > (0.004 * outer).max(2.0 * roughness);
            if is_raised && (is_sloped || outer > MOST_DRIFT || lowest < outer - least) { outer } else { 0.0 }
        });
        Edges { cut }
    }

    /// The radius of the even cylinder about this column that best fits the rows' outer parts where they are cut off.
    ///
    /// It is infinite if they do not fall outwards.
    pub fn cylinder_radius(&self, edges: &Edges, axis: f64, sides: [bool; 2]) -> f64 {
        let profiles = self.mean_view();
        // Each cell's squared distance and squared line integral, between which a cylinder has a straight line.
        let mut points = Vec::new();
        for ((row, side), &edge) in edges.cut.indexed_iter().filter(|&((_, side), &edge)| sides[side] && edge > 0.0) {
            for cell in self.inwards(side).take(self.cells.len() / 4).filter(|&cell| profiles[[row, cell]].is_finite())
            {
                let distance = (self.cells[cell].start + self.cells[cell].end - 1) as f64 / 2.0 - axis;
                points.push([distance.powi(2), f64::from(profiles[[row, cell]] / edge).powi(2)]);
            }
        }
        let [x, y] = [0, 1].map(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64);
        let moment =
            |axis: usize| points.iter().map(|point| (point[0] - x) * (point[axis] - [x, y][axis])).sum::<f64>();
        let slope = moment(1) / moment(0);
        if slope < 0.0 { (x - y / slope).sqrt() } else { f64::INFINITY }
    }
}
