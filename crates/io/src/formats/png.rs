use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use ndarray::{ArrayViewMut3, Axis};
use png::{ColorType, Decoder, Reader};

use super::samples::{Kind, Pixel, Sample};
use super::{Storage, StoredArray, check_claimed_size, open_file};
use crate::error::{Error, Result, refuse};
use crate::memory;

pub(super) fn open(path: &Path) -> Result<StoredArray> {
    let (_, [rows, columns], sample) = read_header(path)?;
    Ok(StoredArray { block: [1, rows, columns], ..StoredArray::new(path, &[rows, columns], sample, Storage::Png)? })
}

pub(super) fn read<T: Pixel>(array: &StoredArray, [_, row, column]: [usize; 3], out: ArrayViewMut3<T>) -> Result<()> {
    let path = &array.path;
    let (mut reader, [rows, columns], sample) = read_header(path)?;
    if [1, rows, columns] != array.shape {
        refuse!(path, "has changed its shape since it was opened");
    }
    let mut bytes = memory::bytes(path, rows * sample.bytes(columns))?;
    reader.next_frame(&mut bytes).map_err(Error::undecodable(path, "PNG"))?;
    sample.decode_window(&bytes, columns, [row, column], out.index_axis_move(Axis(0), 0));
    Ok(())
}

fn read_header(path: &Path) -> Result<(Reader<BufReader<File>>, [usize; 2], Sample)> {
    let (file, length) = open_file(path)?;
    let reader = Decoder::new(file).read_info().map_err(Error::undecodable(path, "PNG"))?;
    let info = reader.info();
    if info.color_type != ColorType::Grayscale {
        refuse!(Unsupported: path, "is a colour, palette or transparent image; only grey images hold measurements");
    }
    let bits = info.bit_depth as usize;
    let Some(sample) = Sample::new(Kind::Unsigned, bits, true).filter(|_| bits >= 8) else {
        refuse!(Unsupported: path, "has {bits}-bit pixels; only 8 and 16 bits are supported");
    };
    let shape = [info.height as usize, info.width as usize];
    check_claimed_size(path, shape, sample, length)?;
    Ok((reader, shape, sample))
}
