use ndarray::{ArrayView1, ArrayViewMut1, ArrayViewMut2, Zip};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Unsigned,
    Signed,
    Float,
}

/// How a number lies in a file.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sample {
    kind: Kind,
    size: usize,
    big_endian: bool,
}

impl Sample {
    /// `None` if there is no such type of number.
    pub(super) fn new(kind: Kind, size: usize, big_endian: bool) -> Option<Self> {
        (matches!(size, 2 | 4 | 8) || (size == 1 && kind != Kind::Float)).then_some(Self { kind, size, big_endian })
    }

    pub(super) fn size(self) -> usize {
        self.size
    }

    /// Converts the window at `[row, column]` of an image that is `columns` wide.
    pub(super) fn decode_window(
        self,
        image: &[u8],
        columns: usize,
        [row, column]: [usize; 2],
        mut out: ArrayViewMut2<f32>,
    ) {
        for (out, row) in out.outer_iter_mut().zip(row..) {
            self.decode(&image[(row * columns + column) * self.size..], out, |value| value as f32);
        }
    }

    /// Converts as many numbers from the start of `bytes` as `out` holds.
    pub(super) fn decode<T>(self, bytes: &[u8], out: ArrayViewMut1<T>, narrow: impl Fn(f64) -> T) {
        macro_rules! convert {
            ($stored:ty, $widen:expr) => {{
                let stored = ArrayView1::from(&bytes.as_chunks().0[..out.len()]);
                if self.big_endian {
                    Zip::from(out).and(stored).for_each(|out, &b| *out = narrow($widen(<$stored>::from_be_bytes(b))));
                } else {
                    Zip::from(out).and(stored).for_each(|out, &b| *out = narrow($widen(<$stored>::from_le_bytes(b))));
                }
            }};
        }
        match (self.kind, self.size) {
            (Kind::Unsigned, 1) => convert!(u8, f64::from),
            (Kind::Unsigned, 2) => convert!(u16, f64::from),
            (Kind::Unsigned, 4) => convert!(u32, f64::from),
            (Kind::Unsigned, _) => convert!(u64, |value| value as f64),
            (Kind::Signed, 1) => convert!(i8, f64::from),
            (Kind::Signed, 2) => convert!(i16, f64::from),
            (Kind::Signed, 4) => convert!(i32, f64::from),
            (Kind::Signed, _) => convert!(i64, |value| value as f64),
            (Kind::Float, 2) => convert!(u16, widen_half),
            (Kind::Float, 4) => convert!(f32, f64::from),
            (Kind::Float, _) => convert!(f64, f64::from),
        }
    }
}

fn widen_half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from((bits >> 10) & 31), f64::from(bits & 1023) / 1024.0);
    let magnitude = match exponent {
        0 => fraction * 2f64.powi(-14),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1.0 + fraction) * 2f64.powi(exponent - 15),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}
