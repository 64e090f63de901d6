use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::{Error, Result, refuse};

/// Room for the most views that a scan can have, at 64 characters each.
const MAX_BYTES: u64 = 64 << 20;

/// A UTF-8 file, without its byte-order mark.
pub(crate) fn read(path: &Path) -> Result<String> {
    match File::open(path).and_then(|file| io::read_to_string(file.take(MAX_BYTES + 1))) {
        Ok(text) if text.len() as u64 > MAX_BYTES => refuse!(path, "is over the limit of 64 MiB for a text file"),
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
            refuse!(path, "is not UTF-8 text; save it as UTF-8")
        }
        Err(cause) => Err(Error::reading(path)(cause)),
    }
}

/// The start of a piece of text, short enough to quote in a message.
pub(crate) fn excerpt(text: &str) -> String {
    const MAX_CHARACTERS: usize = 60;
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
