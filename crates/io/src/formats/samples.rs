use ndarray::{ArrayView1, ArrayViewMut1, ArrayViewMut2, Zip};

/// A type that frames are read as: `u16` or `f32`.
#[doc(hidden)]
pub trait Pixel: Number + rust_hdf5::H5Type {}

impl Pixel for u16 {}
impl Pixel for f32 {}
impl Pixel for f64 {}

/// Unnameable outside the crate, which closes the list of pixel types.
pub trait Number: bytemuck::Pod + Send + Sync {
    /// How this type lies in memory.
    const SAMPLE: Sample;

    fn narrow(value: f64) -> Self;
}

macro_rules! number {
    ($($number:ty: $kind:ident),+) => {$(
        impl Number for $number {
            const SAMPLE: Sample =
                Sample { kind: Kind::$kind, bits: 8 * size_of::<Self>(), big_endian: cfg!(target_endian = "big") };

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }
        }
    )+};
}
number!(u16: Unsigned, f32: Float, f64: Float);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Unsigned,
    Signed,
    Float,
}

/// How a number lies in a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sample {
    kind: Kind,
    bits: usize,
    big_endian: bool,
}

impl Sample {
    /// `None` if there is no such type of number. Depths between whole bytes are packed, highest bit first.
    pub(super) fn new(kind: Kind, bits: usize, big_endian: bool) -> Option<Self> {
        let exists = matches!((kind, bits), (_, 16 | 32 | 64) | (Kind::Signed, 8) | (Kind::Unsigned, 1..16));
        exists.then_some(Self { kind, bits, big_endian })
    }

    pub(super) fn in_native_order(self) -> Self {
        Self { big_endian: cfg!(target_endian = "big"), ..self }
    }

    pub(crate) fn bits(self) -> usize {
        self.bits
    }

    /// Whether both hold the same numbers, in whichever byte order.
    pub(crate) fn is_like(self, other: Self) -> bool {
        self.in_native_order() == other.in_native_order()
    }

    pub(super) fn kind(self) -> Kind {
        self.kind
    }

    /// The size of a row of `count` numbers.
    pub(crate) fn bytes(self, count: usize) -> usize {
        count.saturating_mul(self.bits).div_ceil(8)
    }

    pub(crate) fn fits_u16(self) -> bool {
        self.kind == Kind::Unsigned && self.bits <= 16
    }

    /// Converts the window at `[row, column]` of an image that is `columns` wide.
    pub(super) fn decode_window<T: Pixel>(
        self,
        image: &[u8],
        columns: usize,
        [row, column]: [usize; 2],
        mut out: ArrayViewMut2<T>,
    ) {
        for (out, row) in out.outer_iter_mut().zip(row..) {
            self.decode_row(&image[row * self.bytes(columns)..], column, out);
        }
    }

    fn decode_row<T: Pixel>(self, row: &[u8], first: usize, mut out: ArrayViewMut1<T>) {
        macro_rules! convert {
            ($stored:ty, $widen:expr) => {{
                let stored = ArrayView1::from(&row.as_chunks().0[first..first + out.len()]);
                let pairs = Zip::from(out).and(stored);
                if self.big_endian {
                    pairs.for_each(|out, &bytes| *out = T::narrow($widen(<$stored>::from_be_bytes(bytes))));
                } else {
                    pairs.for_each(|out, &bytes| *out = T::narrow($widen(<$stored>::from_le_bytes(bytes))));
                }
            }};
        }
        match (self.kind, self.bits) {
            (Kind::Unsigned, 8) => convert!(u8, f64::from),
            (Kind::Unsigned, 16) => convert!(u16, f64::from),
            (Kind::Unsigned, 32) => convert!(u32, f64::from),
            (Kind::Unsigned, 64) => convert!(u64, |value| value as f64),
            (Kind::Unsigned, bits) => {
                out.iter_mut().zip(first..).for_each(|(out, index)| *out = T::narrow(unpack(row, index, bits).into()));
            }
            (Kind::Signed, 8) => convert!(i8, f64::from),
            (Kind::Signed, 16) => convert!(i16, f64::from),
            (Kind::Signed, 32) => convert!(i32, f64::from),
            (Kind::Signed, _) => convert!(i64, |value| value as f64),
            (Kind::Float, 16) => convert!(u16, widen_half),
            (Kind::Float, 32) => convert!(f32, f64::from),
            (Kind::Float, _) => convert!(f64, f64::from),
        }
    }
}

impl std::fmt::Display for Sample {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = match self.kind {
            Kind::Unsigned => "unsigned integers",
            Kind::Signed => "signed integers",
            Kind::Float => "floats",
        };
        write!(f, "{}-bit {kind}", self.bits)
    }
}

fn unpack(row: &[u8], index: usize, bits: usize) -> u32 {
    let (byte, skipped) = (index * bits / 8, index * bits % 8);
    let word = u32::from_be_bytes(std::array::from_fn(|at| row.get(byte + at).copied().unwrap_or(0)));
    (word << skipped) >> (32 - bits)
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
