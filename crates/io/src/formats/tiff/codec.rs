//! The compressions of a strip or a tile.

use std::io::{self, Read};

use hayro_jpeg2000::{DecodeSettings, DecoderContext, Image};
use weezl::decode::Configuration;
use weezl::{BitOrder, LzwStatus};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Those that give back the bytes of the rows, whatever the pixels are.
#[derive(Clone, Copy)]
pub(super) enum Codec {
    Stored,
    Lzw,
    Deflate,
    PackBits,
    Lzma,
    Zstandard,
}

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Bytes(Codec),
    Jpeg,
    Jpeg2000,
}

impl Compression {
    pub(super) fn of_tag(number: u16) -> Option<Self> {
        Some(Self::Bytes(match number {
            1 => Codec::Stored,
            5 => Codec::Lzw,
            7 => return Some(Self::Jpeg),
            8 | 32946 => Codec::Deflate,
            32773 => Codec::PackBits,
            33003..=33005 | 34712 => return Some(Self::Jpeg2000),
            34925 => Codec::Lzma,
            34926 | 50000 => Codec::Zstandard,
            _ => return None,
        }))
    }
}

impl Codec {
    /// Returns how much of `bytes` it filled.
    pub(super) fn decode(self, coded: &[u8], bytes: &mut [u8]) -> Result<usize> {
        /// The strongest preset of xz has a dictionary of 64 MiB.
        const MOST_LZMA_KIB: u32 = 128 << 10;
        match self {
            Self::Stored => fill(coded, bytes),
            Self::Lzw => lzw(coded, bytes),
            Self::Deflate => fill(flate2::bufread::ZlibDecoder::new(coded), bytes),
            Self::PackBits => Ok(unpack_runs(coded, bytes)),
            Self::Lzma => fill(lzma_rust2::XzReader::new_mem_limit(coded, false, MOST_LZMA_KIB), bytes),
            Self::Zstandard => Ok(rust_zstd::Decompressor::new().decompress_to_slice(coded, bytes)?),
        }
    }
}

fn fill(mut decoder: impl Read, bytes: &mut [u8]) -> Result<usize> {
    let filled = io::copy(&mut decoder.by_ref().take(bytes.len() as u64), &mut &mut *bytes)?;
    // A checksum is compared only at the stream's end, and some writers pad a strip.
    let most_padding = bytes.len() as u64;
    if io::copy(&mut decoder.take(most_padding + 1), &mut io::sink())? > most_padding {
        return Err("a strip or tile has too many pixels".into());
    }
    Ok(filled as usize)
}

fn lzw(mut coded: &[u8], bytes: &mut [u8]) -> Result<usize> {
    // Some writers leave out the code that ends the stream.
    let mut decoder = Configuration::with_tiff_size_switch(BitOrder::Msb, 8).with_yield_on_full_buffer(true).build();
    let mut filled = 0;
    loop {
        let step = decoder.decode_bytes(coded, &mut bytes[filled..]);
        (coded, filled) = (&coded[step.consumed_in..], filled + step.consumed_out);
        if filled == bytes.len() || !matches!(step.status?, LzwStatus::Ok) {
            return Ok(filled);
        }
    }
}

/// Each run begins with a signed count: n for n + 1 bytes as they are, and −n for n + 1 copies of one.
fn unpack_runs(coded: &[u8], bytes: &mut [u8]) -> usize {
    let (mut coded, mut filled) = (coded.iter().copied(), 0);
    while let Some(count) = coded.find(|&count| count != 0x80).map(u8::cast_signed) {
        let repeated = if count < 0 { coded.next() } else { None };
        for byte in bytes[filled..].iter_mut().take(usize::from(count.unsigned_abs()) + 1) {
            let Some(value) = repeated.or_else(|| coded.next()) else { return filled };
            (*byte, filled) = (value, filled + 1);
        }
    }
    filled
}

/// Fills `bytes` with 16-bit counts in the machine's order, in rows of `columns`, and returns how much it filled.
pub(super) fn decode_jpeg_2000(coded: &[u8], columns: usize, bytes: &mut [u8]) -> Result<usize> {
    let image = Image::new(coded, &DecodeSettings { strict: true, ..DecodeSettings::default() })?;
    let (filled, bits) = (2 * columns * image.height() as usize, image.original_bit_depth());
    let is_grey = image.color_space().num_channels() == 1 && !image.has_alpha();
    if image.width() as usize != columns || filled > bytes.len() || bits > 16 || !is_grey {
        return Err("its JPEG 2000 picture has another size, depth or number of channels than its tags state".into());
    }
    let (mut context, largest) = (DecoderContext::default(), ((1u32 << bits) - 1) as f32);
    let decoded = image.decode(&mut context)?;
    let counts = decoded.components().first().map_or(&[][..], |grey| grey.samples());
    for (to, count) in bytes.as_chunks_mut().0.iter_mut().zip(counts) {
        *to = (count.round().clamp(0.0, largest) as u16).to_ne_bytes();
    }
    Ok(filled.min(2 * counts.len()))
}
