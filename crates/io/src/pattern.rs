use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, refuse};

pub(crate) fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?'])
}

/// Parts `scan.h5:/path` into the file and the path in it.
pub(crate) fn split_dataset(path: &Path) -> (&Path, Option<&str>) {
    // A colon after one letter belongs to a Windows drive.
    let colon = path.to_str().and_then(|text| Some((text, text.rfind(":/").filter(|&colon| colon > 1)?)));
    match colon {
        Some((text, colon)) if !path.is_file() => (Path::new(&text[..colon]), Some(&text[colon + 1..])),
        _ => (path, None),
    }
}

/// A name in the file at `path`, which is relative to that file.
pub(crate) fn beside(path: &Path, name: impl AsRef<Path>) -> PathBuf {
    path.parent().unwrap_or(Path::new("")).join(name)
}

/// The files, at least one, whose names fit the last part of `pattern`, in the order of their names.
pub(crate) fn expand(pattern: &Path) -> Result<Vec<PathBuf>> {
    let wanted: Vec<char> = name(pattern).chars().collect();
    let folder = folder_of(pattern);
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(Error::reading(folder))? {
        let file = pattern.with_file_name(entry.map_err(Error::reading(folder))?.file_name());
        let found: Vec<char> = name(&file).chars().collect();
        // As in a shell; macOS leaves a hidden `._` twin beside each file that it copies.
        let is_hidden = found.first() == Some(&'.') && wanted.first() != Some(&'.');
        if !is_hidden && fits(&wanted, &found) {
            files.push(file);
        }
    }
    if files.is_empty() {
        refuse!(pattern, "no file matches this pattern");
    }
    files.sort();
    Ok(files)
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Sorts a series by the first number in which its names differ. That number must rise in equal steps.
pub(crate) fn in_number_order(files: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    if files.len() < 2 {
        return Ok(files);
    }
    let first = name(&files[0]);
    let shared = files.iter().fold(first.as_str(), |shared, file| shared_start(shared, &name(file)));
    let number_start = shared.trim_end_matches(|c: char| c.is_ascii_digit()).len();

    let mut numbered = Vec::with_capacity(files.len());
    for file in files {
        let digits: String = name(&file)[number_start..].chars().take_while(char::is_ascii_digit).collect();
        let Ok(number) = digits.parse::<u128>() else {
            refuse!(
                &file,
                "matches the pattern, but its files do not share one name and numbering; narrow the pattern"
            );
        };
        numbered.push((number, file));
    }
    numbered.sort();

    let neighbours = || numbered.iter().zip(&numbered[1..]);
    let step = neighbours().map(|((low, _), (high, _))| high - low).filter(|&step| step > 0).min().unwrap_or(1);
    for ((low, before), (high, file)) in neighbours() {
        if high == low {
            refuse!(file, "has the same number, {low}, as {}; narrow the pattern", name(before));
        } else if high - low != step {
            refuse!(file, "follows {} with a gap in the numbering: {} is missing", name(before), low + step);
        }
    }
    Ok(numbered.into_iter().map(|(_, file)| file).collect())
}

pub(crate) fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn shared_start<'a>(text: &'a str, other: &str) -> &'a str {
    &text[..text.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()]
}

fn fits(pattern: &[char], name: &[char]) -> bool {
    // `reached[n]`: the pattern so far fits the first n characters.
    let mut reached = vec![false; name.len() + 1];
    reached[0] = true;
    for &wanted in pattern {
        if wanted == '*' {
            (0..name.len()).for_each(|at| reached[at + 1] |= reached[at]);
        } else {
            (0..name.len()).rev().for_each(|at| reached[at + 1] = reached[at] && (wanted == '?' || wanted == name[at]));
            reached[0] = false;
        }
    }
    reached[name.len()]
}
