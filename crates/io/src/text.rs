use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result, refuse};

/// Room for the most views that a scan can have, at 64 characters each.
const MAX_BYTES: u64 = 64 << 20;
/// Instruments write a few thousand.
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// A UTF-8 file, without its byte-order mark.
pub(crate) fn read(path: &Path) -> Result<String> {
    match str::from_utf8(&bytes(path, MAX_BYTES)?) {
        Ok(text) => Ok(tidy(text)),
        Err(_) => refuse!(path, "is not UTF-8 text; save it as UTF-8"),
    }
}

/// An instrument's settings. Their remarks are in any encoding, so bytes that are not UTF-8 are let through as U+FFFD.
pub(crate) fn read_settings(path: &Path) -> Result<String> {
    Ok(tidy(&String::from_utf8_lossy(&bytes(path, MAX_SETTINGS_BYTES)?)))
}

/// The same for an instrument's table, which has a line for each view.
pub(crate) fn read_table(path: &Path) -> Result<String> {
    Ok(tidy(&String::from_utf8_lossy(&bytes(path, MAX_BYTES)?)))
}

fn bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)).map_err(Error::reading(path))?;
    if bytes.len() as u64 > limit {
        refuse!(path, "is over the limit of {} MiB for such a file", limit >> 20);
    }
    Ok(bytes)
}

fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

pub(crate) fn finite_number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// The start of a piece of text, short enough to quote in a message.
pub(crate) fn excerpt(text: &str) -> String {
    const MAX_CHARACTERS: usize = 60;
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
