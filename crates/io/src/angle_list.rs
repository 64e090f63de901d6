use std::path::Path;

use crate::error::{Error, Result, refuse};
use crate::text;

/// These follow a `#`, so they would pass for comments.
const SPREADSHEET_ERRORS: [&str; 7] = ["N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"];

/// Words that mark the column of angles in a heading.
const ANGLE_WORDS: [&str; 6] = ["angle", "theta", "deg", "rad", "rot", "tilt"];

/// Reads a text file with one angle on each line, or all of them on one line.
///
/// A heading may come first. Of a table, it takes the column that the heading names as angles, or the one beside an
/// index. Others are refused: their other columns, or the halves of "0,5", would pass for angles.
pub(crate) fn read(path: &Path) -> Result<Vec<f64>> {
    parse(path, &text::read(path)?)
}

/// [`read`], for the text of the file at `path`.
pub(crate) fn parse(path: &Path, text: &str) -> Result<Vec<f64>> {
    let is_filled = |(line, _): &(&str, usize)| !line.trim().is_empty();
    let mut lines = text.lines().zip(1..).filter(is_filled).peekable();
    let mut heading = Vec::new();
    while let Some((line, _)) = lines.next_if(|(line, _)| is_comment(line)) {
        heading = heading_names(line.trim_start().trim_start_matches('#')).unwrap_or_default();
    }
    if let Some(names) = lines.peek().and_then(|(line, _)| heading_names(line)) {
        heading = names;
        lines.next();
    }
    let has_comma_columns = text.lines().any(shows_comma_columns);
    let mut rows = Vec::new();
    for (line, number) in lines {
        let found = parse_line(line, has_comma_columns);
        let found = found.map_err(|problem| Error::invalid(path, format!("line {number}: {problem}")))?;
        rows.extend((!found.is_empty()).then_some((number, found)));
    }
    let Some((number, crowded)) = rows.iter().find(|(_, row)| row.len() > 1).filter(|_| rows.len() > 1) else {
        if rows.is_empty() {
            refuse!(path, "has no angles in it");
        } else if heading.first().is_some_and(|name| name == "index") && rows[0].1.len() == 1 {
            refuse!(path, "has an index, but no angles beside it");
        }
        return Ok(rows.into_iter().flat_map(|(_, row)| row).collect());
    };
    let is_table = rows.iter().all(|(_, row)| row.len() == crowded.len());
    match is_table.then(|| angle_column(&heading, &rows)).flatten() {
        Some(column) => Ok(rows.iter().map(|(_, row)| row[column]).collect()),
        None => refuse!(
            path,
            "line {number} has {} numbers, and it is not clear which is the angle; give one angle on each line, or a \
             heading that names the column `angle`",
            crowded.len()
        ),
    }
}

fn is_comment(line: &str) -> bool {
    line.trim_start()
        .strip_prefix('#')
        .is_some_and(|rest| !SPREADSHEET_ERRORS.iter().any(|code| rest.starts_with(code)))
}

/// The columns that a line names, unless it holds a number.
fn heading_names(line: &str) -> Option<Vec<String>> {
    let has_separators = line.contains([',', ';', '\t']);
    let names: Vec<&str> =
        if has_separators { line.split([',', ';', '\t']).collect() } else { line.split_whitespace().collect() };
    let names: Vec<String> = names.iter().map(|name| name.trim().trim_matches('"').to_lowercase()).collect();
    let is_name = |name: &String| {
        !name.starts_with(|c: char| c.is_ascii_digit() || "+-−.#".contains(c)) && name.parse::<f64>().is_err()
    };
    let has_word = names.iter().any(|name| name.contains(char::is_alphabetic));
    // pandas heads a column that has no name with 0.
    (has_word && names.iter().all(is_name) || names == ["", "0"]).then_some(names)
}

/// Whether this line, as `index,angle` or `1,0.5` does, shows that the file's commas are no decimal marks.
fn shows_comma_columns(line: &str) -> bool {
    let Some((index, angle)) = line.trim().split_once(',') else { return false };
    let is_heading = heading_names(line).is_some() && !line.contains([';', '\t']) && !angle.starts_with(' ');
    is_heading || index.parse::<usize>().is_ok() && angle.contains('.') && text::finite_number(angle).is_some()
}

/// `rows` are all as long, each after the number of its line.
fn angle_column(heading: &[String], rows: &[(usize, Vec<f64>)]) -> Option<usize> {
    let width = rows[0].1.len();
    let mut named = (0..heading.len()).filter(|&at| ANGLE_WORDS.iter().any(|word| heading[at].contains(word)));
    if let (true, Some(column), None) = (heading.len() == width, named.next(), named.next()) {
        return Some(column);
    }
    let counts = |column: usize| {
        let first = rows[0].1[column];
        (first == 0.0 || first == 1.0)
            && rows.iter().zip(0..).all(|((_, row), index)| row[column] == first + f64::from(index))
    };
    // Whole degrees over half a turn or a full one count like an index.
    let could_be_degrees = [180, 181, 360, 361].contains(&rows.len()) && heading.len() != width;
    let is_turn = |column: usize| {
        let span = (rows[rows.len() - 1].1[column] - rows[0].1[column]).abs();
        [180.0, 360.0].iter().any(|turn| (span / turn - 1.0).abs() < 0.01)
    };
    (width == 2 && counts(0) && (!could_be_degrees || is_turn(1))).then_some(1)
}

fn parse_line(line: &str, commas_part_columns: bool) -> std::result::Result<Vec<f64>, String> {
    let (content, comment) = line.split_once('#').unwrap_or((line, ""));
    if let Some(code) = SPREADSHEET_ERRORS.iter().find(|code| comment.starts_with(**code)) {
        return Err(format!("`#{code}` is a spreadsheet's error, not an angle"));
    }
    let mut angles = Vec::new();
    for word in content.split(|c: char| c.is_whitespace() || c == ';' || c == '"') {
        if !commas_part_columns && may_have_decimal_comma(word) {
            return Err(format!(
                "`{}` may have a decimal comma; write decimals with a point, and one angle on each line",
                text::excerpt(word)
            ));
        }
        // Nikon ends each index with a colon.
        for field in word.trim_end_matches(':').split(',').filter(|field| !field.is_empty()) {
            angles.push(
                text::finite_number(field).ok_or_else(|| {
                    format!("`{}` is not a finite number; start a comment with #", text::excerpt(field))
                })?,
            );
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
