//! Chunks as Blosc frames of one block: their bytes are sorted by place in a number, and deflated.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;

/// The header, the block's offset and its length.
const START: usize = 24;

/// Shuffled, not split into a stream for each byte, and compressed by zlib.
const FLAGS: u8 = 0x01 | 0x10 | 3 << 5;

pub(super) fn compress(bytes: &[u8], size: usize) -> io::Result<Vec<u8>> {
    let mut shuffled = Vec::with_capacity(bytes.len());
    (0..size).for_each(|place| shuffled.extend(bytes[place..].iter().step_by(size)));
    let mut encoder = ZlibEncoder::new(vec![0; START], Compression::new(2));
    encoder.write_all(&shuffled)?;
    let mut frame = encoder.finish()?;
    // A block of the whole length is taken to be stored as it is.
    if frame.len() - START >= bytes.len() {
        frame.truncate(START);
        frame.extend(shuffled);
    }
    let lengths = [bytes.len(), bytes.len(), frame.len(), START - 4, frame.len() - START];
    frame[..4].copy_from_slice(&[2, 1, FLAGS, size as u8]);
    frame[4..START].copy_from_slice(lengths.map(|length| (length as u32).to_le_bytes()).as_flattened());
    Ok(frame)
}

/// Of a frame that [`compress`] made of `length` bytes.
pub(super) fn expand(frame: &[u8], size: usize, length: usize) -> io::Result<Vec<u8>> {
    let (block, mut shuffled) = (frame.get(START..).unwrap_or_default(), vec![0; length]);
    if block.len() == length {
        shuffled.copy_from_slice(block);
    } else {
        ZlibDecoder::new(block).read_exact(&mut shuffled)?;
    }
    let mut bytes = vec![0; length];
    for (place, plane) in shuffled.chunks(length / size).enumerate() {
        bytes[place..].iter_mut().step_by(size).zip(plane).for_each(|(to, from)| *to = *from);
    }
    Ok(bytes)
}
