//! Resamples views along other rays: those of a flat detector in place of a curved one, or the wedges of a helix.

mod cpu;
mod cuda;

use std::ops::Range;

use radonite_device::{ArrayMut, ArrayRef, Device, Result, Stage};
use radonite_geometry::{Scan, Sight, Vector, View, Wedge};

/// The rays of one column that is made, as points in the frame of the view that they are read from. `Lane` of `rebin.cu`.
#[derive(Debug, Clone, Copy, cust_core::DeviceCopy)]
#[repr(C)]
struct Lane {
    across: f64,
    ahead: f64,
    first_height: f64,
    height_per_row: f64,
    /// A ray's slope over its height. Its value is multiplied by the cosine of that slope.
    steepness: f64,
    /// By how much the angle of the view that is read is ahead of the one that is made.
    turn: f64,
}

radonite_device::twin!(Lane, LANE);

/// Neighbouring columns, with their weights.
type Taps = [(usize, f64); 4];

/// What is read for each pixel that is made. Each view that is made has the number and the angle of a measured one.
#[derive(Debug, Clone)]
pub struct Rebinning {
    sights: Vec<Sight>,
    angles: Vec<f64>,
    lanes: Vec<Lane>,
    rows: usize,
    /// The detector's rows that the measured views hold, and its columns.
    held_rows: Range<usize>,
    held_columns: usize,
}

impl Rebinning {
    /// From a curved detector to these rows of its flattened one.
    pub(crate) fn flattening(curved: &Scan, flat: &Scan, rows: &Range<usize>) -> Self {
        let shape = flat.detector_shape();
        let sight = |(view, flat): (&View, &View)| {
            let frame = (flat.pixel(shape, 0.0, 0.0), [flat.u, Vector::zeros(), flat.v]);
            Sight::new(view, curved.beam(), curved.detector_shape(), frame)
        };
        let lane = |column: usize| Lane {
            across: column as f64,
            ahead: 0.0,
            first_height: rows.start as f64,
            height_per_row: 1.0,
            steepness: 0.0,
            turn: 0.0,
        };
        Self {
            sights: curved.views().iter().zip(flat.views()).map(sight).collect(),
            angles: (0..curved.shape()[0]).map(|view| view as f64).collect(),
            lanes: (0..shape[1]).map(lane).collect(),
            rows: rows.len(),
            held_rows: 0..shape[0],
            held_columns: curved.shape()[2],
        }
    }

    /// From a helix to its wedges. Each ray is read where it passes the axis, which takes up a source that strays.
    pub fn wedges(scan: &Scan, wedge: &Wedge) -> Self {
        let (helix, shape @ [rows, held_columns]) = (&wedge.helix, scan.detector_shape());
        let sight = |(view, &angle): (&View, &f64)| Sight::new(view, scan.beam(), shape, helix.gantry(angle));
        let lane = |column: usize| {
            let (lateral, slant) = (wedge.lateral(column), wedge.slant(wedge.lateral(column)));
            Lane {
                across: lateral * slant.reach,
                ahead: -lateral * slant.turn.sin(),
                first_height: wedge.first[0] / slant.magnification(0.0),
                height_per_row: wedge.steps[0] / slant.magnification(0.0),
                steepness: helix.curvature / slant.reach,
                turn: slant.turn,
            }
        };
        Self {
            sights: scan.views().iter().zip(&helix.angles).map(sight).collect(),
            angles: helix.angles.clone(),
            lanes: (0..wedge.shape[1]).map(lane).collect(),
            rows: wedge.shape[0],
            held_rows: 0..rows,
            held_columns,
        }
    }

    /// The same for views that hold only these rows.
    pub(crate) fn of_rows(self, held_rows: Range<usize>) -> Self {
        Self { held_rows, ..self }
    }

    /// What its tables take, in host memory and again on a GPU.
    pub fn table_bytes(views: usize, columns: usize) -> usize {
        views * (size_of::<Sight>() + size_of::<f64>()) + columns * size_of::<Lane>()
    }

    /// The `[rows, columns]` of a view that is made, and of one that is read.
    pub fn shapes(&self) -> [[usize; 2]; 2] {
        [[self.rows, self.lanes.len()], [self.held_rows.len(), self.held_columns]]
    }

    /// One pixel in `f64`. `pixel` takes `[view, row, column]` among the rows that are held.
    pub fn sample(&self, [view, row, column]: [usize; 3], pixel: impl Fn([usize; 3]) -> f64) -> f64 {
        let (lane, mut sum) = (&self.lanes[column], 0.0);
        for (source, share) in self.sources(view, lane) {
            let (place, gain) = lane.ray(&self.sights[source], row);
            let (rows, columns) = (self.row_taps(place[1]), self.column_taps(place[0]));
            for (row, row_weight) in rows {
                let along_row = columns.iter().map(|&(column, weight)| weight * pixel([source, row, column]));
                sum += share * gain * row_weight * along_row.sum::<f64>();
            }
        }
        sum
    }

    /// The one or two views that a lane of this view is read from, with their shares.
    fn sources(&self, view: usize, lane: &Lane) -> impl Iterator<Item = (usize, f64)> + use<> {
        let (angles, angle) = (&self.angles, self.angles[view] + lane.turn);
        let before = angles.partition_point(|&other| other <= angle).saturating_sub(1);
        let next = angles.get(before + 1).filter(|_| angle > angles[before]);
        let later = next.map_or(0.0, |next| (angle - angles[before]) / (next - angles[before]));
        [(before, 1.0 - later), (before + 1, later)].into_iter().filter(|&(_, share)| share > 0.0)
    }

    /// Linear between rows. The detector's edges go on for ever.
    #[inline]
    fn row_taps(&self, row: f64) -> [(usize, f64); 2] {
        let last = self.held_rows.len() - 1;
        let row = (row - self.held_rows.start as f64).clamp(0.0, last as f64);
        let (below, up) = (row as usize, row - f64::from(row as u32));
        [(below, 1.0 - up), (last.min(below + 1), up)]
    }

    /// Catmull and Rom's cubic along a row, since backprojection blurs it again.
    #[inline]
    fn column_taps(&self, column: f64) -> Taps {
        let last = self.held_columns - 1;
        let column = column.clamp(0.0, last as f64);
        let (left, past) = (column as usize, column - f64::from(column as u32));
        let [near, far] = [|t: f64| 1.0 + t * t * (1.5 * t - 2.5), |t: f64| -0.5 * t * (1.0 - t) * (1.0 - t)];
        let places = [left.saturating_sub(1), left, last.min(left + 1), last.min(left + 2)];
        let weights = [far(past), near(past), near(1.0 - past), far(1.0 - past)];
        std::array::from_fn(|tap| (places[tap], weights[tap]))
    }
}

impl Lane {
    /// The `[column, row]` at which a view sees the ray of this row, and the factor on its value.
    #[inline]
    fn ray(&self, sight: &Sight, row: usize) -> ([f64; 2], f64) {
        let height = self.first_height + row as f64 * self.height_per_row;
        let [column, row, _] = sight.locate([self.across, self.ahead, height]);
        ([column, row], self.gain(height))
    }

    #[inline]
    fn gain(&self, height: f64) -> f64 {
        (1.0 + (height * self.steepness).powi(2)).sqrt().recip()
    }
}

/// A [`Rebinning`] on a device.
pub struct RebinningPlan {
    device: Device,
    rebinning: Rebinning,
    on_gpu: Option<cuda::Tables>,
}

impl RebinningPlan {
    /// Uploads its tables.
    pub fn new(device: &Device, rebinning: Rebinning) -> Result<Self> {
        let on_gpu = device.gpu().map(|gpu| cuda::Tables::new(gpu, &rebinning)).transpose()?;
        Ok(Self { device: device.clone(), rebinning, on_gpu })
    }

    /// Makes the views from `first_made` on. Both arrays are on the device.
    ///
    /// `held` must have all that they are made from, each view as far along as it is past `first_slot_view`, wrapping round.
    pub fn apply(
        &self,
        first_made: usize,
        (first_slot_view, held): (usize, ArrayRef<'_>),
        made: ArrayMut<'_>,
    ) -> Result<()> {
        let (device, window) = (&self.device, self.window(first_made, first_slot_view, held, made.view())?);
        device.timed(Stage::Filter, || match &self.on_gpu {
            Some(tables) => tables.launch(device, &self.rebinning, window, [held, made.view()], false),
            None => {
                let (held, made) = (held.host_slice()?, made.into_host_slice()?);
                device.in_threads(|| cpu::rebin(&self.rebinning, window, held, made));
                Ok(())
            }
        })
    }

    /// The transpose of [`Self::apply`], which adds to `held`.
    pub fn add_transposed(
        &self,
        first_made: usize,
        made: ArrayRef<'_>,
        (first_slot_view, held): (usize, ArrayMut<'_>),
    ) -> Result<()> {
        let (device, window) = (&self.device, self.window(first_made, first_slot_view, held.view(), made)?);
        match &self.on_gpu {
            Some(tables) => tables.launch(device, &self.rebinning, window, [held.view(), made], true),
            None => {
                cpu::add_transposed(&self.rebinning, window, made.host_slice()?, held.into_host_slice()?);
                Ok(())
            }
        }
    }

    fn window(
        &self,
        first_made: usize,
        first_slot_view: usize,
        held: ArrayRef<'_>,
        made: ArrayRef<'_>,
    ) -> Result<Window> {
        let ([[rows, columns], [held_rows, held_columns]], slots) = (self.rebinning.shapes(), held.shape()[0].max(1));
        let count = made.shape()[0].min(self.rebinning.angles.len().saturating_sub(first_made));
        held.expect_shape("projections", [slots, held_rows, held_columns])?;
        made.expect_shape("rebinned projections", [count, rows, columns])?;
        Ok(Window { first_made, first_slot_view, slots })
    }
}

/// Which views two arrays hold.
#[derive(Clone, Copy)]
struct Window {
    first_made: usize,
    first_slot_view: usize,
    slots: usize,
}

impl Window {
    fn slot(&self, view: usize) -> usize {
        (view - self.first_slot_view) % self.slots
    }
}
