use std::ops::Range;

use cust_core::DeviceCopy;
use ndarray::{Array2, Axis};
use radonite_device::{Array, Device, Result};

use crate::corrections::Flats;
use crate::error::refuse;
use crate::flat_field;

/// The two planes of [`References`] that make one view's flat. `FlatBlend` of `correct_frames.cu`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub(super) struct FlatBlend {
    pub(super) before: u32,
    pub(super) after: u32,
    pub(super) share_of_after: f32,
}

radonite_device::twin!(FlatBlend, FLAT_BLEND);

/// The dark and the flats, on the device.
pub(super) struct References {
    /// The dark, then each flat less the dark, which is NaN at dead pixels.
    pub(super) planes: Array,
    /// The detector's rows that the planes hold.
    pub(super) rows: Range<usize>,
    /// One for each view.
    pub(super) blends: Vec<FlatBlend>,
}

impl References {
    pub(super) fn new(device: &Device, flats: &Flats, views: usize, [rows, columns]: [usize; 2]) -> Result<Self> {
        let places: Vec<f64> = flats.groups.iter().map(|(place, _)| *place).collect();
        if places.is_empty() || !places.iter().all(|place| place.is_finite()) || !places.is_sorted_by(|a, b| a < b) {
            refuse!("there must be one or more groups of flats, at rising view numbers, but they are at {places:?}");
        }
        let (height, width) = flats.dark.dim();
        let held = flats.rows.clone().unwrap_or(0..rows);
        if (height, width) != (held.len(), columns) {
            refuse!("the dark is {height} × {width} pixels, but the detector is {rows} × {columns}");
        }
        let mut planes = Array::zeros_for(device, "the flats", [places.len() + 1, height, columns])?;
        let mut store = |plane: usize, values: &Array2<f32>| {
            let values = values.as_standard_layout();
            device.copy(values.view().insert_axis(Axis(0)).try_into()?, planes.view_mut().part(plane..plane + 1))
        };
        store(0, &flats.dark)?;
        for (group, (place, flat)) in flats.groups.iter().enumerate() {
            let span = match flat_field::span(flat, &flats.dark) {
                Ok(span) => span,
                Err(cause) if places.len() == 1 => refuse!("{cause}"),
                Err(cause) => refuse!("in the group of flats at view {place}, {cause}"),
            };
            store(group + 1, &span)?;
        }
        Ok(Self { planes, rows: held, blends: (0..views).map(|view| blend_at(view as f64, &places)).collect() })
    }
}

fn blend_at(view: f64, places: &[f64]) -> FlatBlend {
    let before = places.partition_point(|&place| place <= view).saturating_sub(1);
    // A flat with no share is left out, and so are its dead pixels.
    let (after, share) = match places.get(before + 1) {
        Some(next) if view > places[before] => (before + 1, (view - places[before]) / (next - places[before])),
        _ => (before, 0.0),
    };
    FlatBlend { before: before as u32 + 1, after: after as u32 + 1, share_of_after: share as f32 }
}
