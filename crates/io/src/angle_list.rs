use std::path::Path;

use crate::error::{Error, Result, refuse};
use crate::text;

/// These follow a `#`, so they would pass for comments.
const SPREADSHEET_ERRORS: [&str; 7] = ["N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"];

/// Reads a text file with one angle on each line, or all of them on one line.
///
/// Tables are refused: their other columns, or the halves of "0,5", would pass for angles.
pub(crate) fn read(path: &Path) -> Result<Vec<f64>> {
    let mut angles = Vec::new();
    let (mut filled_lines, mut first_crowded_line) = (0, None);
    for (line, number) in text::read(path)?.lines().zip(1..) {
        let found = parse_line(line).map_err(|problem| Error::invalid(path, format!("line {number}: {problem}")))?;
        filled_lines += usize::from(!found.is_empty());
        first_crowded_line = first_crowded_line.or((found.len() > 1).then_some((number, found.len())));
        angles.extend(found);
    }
    match first_crowded_line {
        Some((number, count)) if filled_lines > 1 => {
            refuse!(path, "line {number} has {count} numbers; give one angle on each line, or all on a single line")
        }
        _ if angles.is_empty() => refuse!(path, "has no angles in it"),
        _ => Ok(angles),
    }
}

fn parse_line(line: &str) -> std::result::Result<Vec<f64>, String> {
    let (content, comment) = line.split_once('#').unwrap_or((line, ""));
    if let Some(code) = SPREADSHEET_ERRORS.iter().find(|code| comment.starts_with(**code)) {
        return Err(format!("`#{code}` is a spreadsheet's error, not an angle"));
    }
    let mut angles = Vec::new();
    for word in content.split(|c: char| c.is_whitespace() || c == ';' || c == '"') {
        if may_have_decimal_comma(word) {
            return Err(format!(
                "`{}` may have a decimal comma; write decimals with a point, and one angle on each line",
                text::excerpt(word)
            ));
        }
        for field in word.split(',').filter(|field| !field.is_empty()) {
            angles.push(text::finite_number(field).ok_or_else(|| {
                format!("`{}` is not a finite number; start a heading or a comment with #", text::excerpt(field))
            })?);
        }
    }
    Ok(angles)
}

fn may_have_decimal_comma(word: &str) -> bool {
    word.trim_end_matches(',').split_once(',').is_some_and(|(whole, fraction)| {
        !whole.contains('.') && !fraction.contains(['.', ',']) && fraction.starts_with(|c: char| c.is_ascii_digit())
    })
}

/// `count` angles at equal steps.
pub(crate) fn even(start: f64, step: f64, count: usize) -> impl Iterator<Item = f64> {
    (0..count).map(move |view| start + step * view as f64)
}

/// The first angle and the step, if [`even`] gives every angle exactly from them.
pub(crate) fn even_steps(angles: &[f64]) -> Option<[f64; 2]> {
    let [start, second, ..] = angles[..] else { return None };
    // The difference has lost the last digits of a step that was typed, which rounding may bring back.
    let rounded = (0..17).filter_map(|digits| format!("{:.digits$e}", second - start).parse().ok());
    let mut steps = rounded.filter(|&step| step != 0.0);
    steps.find(|&step| even(start, step, angles.len()).eq(angles.iter().copied())).map(|step| [start, step])
}
