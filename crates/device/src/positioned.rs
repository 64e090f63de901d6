//! Reads and writes at an offset, which any number of threads can do on one open file.

use std::fs::File;
use std::io;

/// Fills `bytes`.
#[cfg(unix)]
pub fn read(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset)
}

/// Writes all of `bytes`.
#[cfg(unix)]
pub fn write(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}

#[cfg(windows)]
use std::os::windows::fs::FileExt;

/// Fills `bytes`.
#[cfg(windows)]
pub fn read(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    repeat(bytes.len(), io::ErrorKind::UnexpectedEof, |done| file.seek_read(&mut bytes[done..], offset + done as u64))
}

/// Writes all of `bytes`.
#[cfg(windows)]
pub fn write(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    repeat(bytes.len(), io::ErrorKind::WriteZero, |done| file.seek_write(&bytes[done..], offset + done as u64))
}

#[cfg(windows)]
fn repeat(length: usize, stall: io::ErrorKind, mut step: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
    let mut done = 0;
    while done < length {
        match step(done)? {
            0 => return Err(stall.into()),
            moved => done += moved,
        }
    }
    Ok(())
}
