//! What an output says about itself, and how its numbers are stored.

use std::borrow::Cow;

use ndarray::ArrayView2;
use serde_json::{Value, json};

use crate::LengthUnit;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Float,
    Integers { bits: u32, low: f64, high: f64 },
}

impl Encoding {
    /// The bytes of one value.
    pub(super) fn size(self) -> usize {
        match self {
            Self::Float => 4,
            Self::Integers { bits, .. } => bits as usize / 8,
        }
    }

    pub(super) fn numpy_type(self) -> &'static str {
        match self.size() {
            1 => "|u1",
            2 => "<u2",
            _ => "<f4",
        }
    }

    pub(super) fn range(self) -> Option<[f64; 2]> {
        if let Self::Integers { low, high, .. } = self { Some([low, high]) } else { None }
    }

    /// The `[offset, step]` that turn a stored integer back into a value.
    pub(super) fn scale(self) -> Option<[f64; 2]> {
        let Self::Integers { bits, low, high } = self else { return None };
        Some([low, (high - low) / f64::from((1u32 << bits) - 1)])
    }

    pub(super) fn clipped(self, values: ArrayView2<'_, f32>) -> Clipped {
        let Some(([low, high], [_, step])) = self.range().zip(self.scale()) else { return Clipped::NONE };
        let [least, most] = [low - step / 2.0, high + step / 2.0].map(|limit| limit as f32);
        values.fold(Clipped::NONE, |all, &value| {
            all.and(Clipped { counts: [value < least, value > most].map(usize::from), extremes: [value; 2] })
        })
    }

    /// The values as little-endian bytes.
    pub(super) fn encode(self, values: &[f32]) -> Cow<'_, [u8]> {
        let Some([low, step]) = self.scale() else {
            if cfg!(target_endian = "little") {
                return bytemuck::cast_slice(values).into();
            }
            return values.iter().flat_map(|value| value.to_le_bytes()).collect();
        };
        // A cast saturates, and makes NaN zero.
        let levels = values.iter().map(|&value| (f64::from(value) - low) * step.recip() + 0.5);
        match self.size() {
            1 => levels.map(|level| level as u8).collect(),
            _ => levels.map(|level| (level as u16).to_le_bytes()).collect::<Vec<_>>().into_flattened().into(),
        }
    }
}

/// The `[offset, step]` of an output's integers of this many bits, if `text` is its record.
pub(crate) fn scale_in_record(text: &str, bits: u32) -> Option<[f64; 2]> {
    let record: Value = serde_json::from_str(text).ok()?;
    record["software"].as_str()?.strip_prefix("Radonite ")?;
    Encoding::Integers { bits, low: record["range"][0].as_f64()?, high: record["range"][1].as_f64()? }.scale()
}

pub(super) const SOFTWARE: &str = concat!("Radonite ", env!("CARGO_PKG_VERSION"));

/// What a job adds to the record: all that shaped its volume.
pub type Provenance = serde_json::Map<String, Value>;

pub(super) struct Record {
    pub(super) shape: [usize; 3],
    pub(super) voxel_size: [f64; 3],
    pub(super) center_xyz: Option<[f64; 3]>,
    pub(super) unit: Option<LengthUnit>,
    pub(super) encoding: Encoding,
    pub(super) options: Vec<(String, String)>,
    pub(super) provenance: Provenance,
}

impl Record {
    pub(super) fn slice_bytes(&self) -> u64 {
        self.shape[1] as u64 * self.shape[2] as u64 * self.encoding.size() as u64
    }

    pub(super) fn voxel_size_in(&self, unit: LengthUnit) -> Option<[f64; 3]> {
        self.unit.map(|own| self.voxel_size.map(|size| own.convert(size, unit)))
    }

    /// The `[z, y, x]` of the first voxel's centre. A volume that has no place lies about the origin.
    pub(super) fn first_voxel(&self) -> [f64; 3] {
        let center = self.center_xyz.unwrap_or_default();
        [0, 1, 2].map(|axis| center[2 - axis] - (self.shape[axis] - 1) as f64 / 2.0 * self.voxel_size[axis])
    }

    pub(super) fn json(&self) -> Value {
        let mut record = json!({
            "software": SOFTWARE,
            "shape": self.shape,
            "voxel_size": self.voxel_size,
            "center_xyz": self.center_xyz,
            "length_unit": self.unit.map(|unit| unit.to_string()),
            "range": self.encoding.range(),
            "options": self.options,
        });
        for (key, value) in &self.provenance {
            record[key] = value.clone();
        }
        record
    }

    /// The JSON on one line of ASCII without `=`, which readers of `key=value` lines cannot trip over.
    pub(super) fn line(&self) -> String {
        let mut line = String::new();
        // Such characters occur only inside strings, where JSON allows any to be escaped.
        for unit in self.json().to_string().encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte @ b' '..=b'~') if byte != b'=' => line.push(byte.into()),
                _ => line += &format!("\\u{unit:04x}"),
            }
        }
        line
    }
}

/// How some values lay beside the range of an output's integers.
#[derive(Debug, Clone, Copy)]
pub struct Clipped {
    /// Of those below it, and of those above.
    pub counts: [usize; 2],
    /// The least value and the greatest.
    pub extremes: [f32; 2],
}

impl Clipped {
    pub(super) const NONE: Self = Self { counts: [0; 2], extremes: [f32::INFINITY, f32::NEG_INFINITY] };

    pub(super) fn and(self, Self { counts: [below, above], extremes: [least, most] }: Self) -> Self {
        Self {
            counts: [self.counts[0] + below, self.counts[1] + above],
            extremes: [self.extremes[0].min(least), self.extremes[1].max(most)],
        }
    }
}
