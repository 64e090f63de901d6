//! PyHST runs its `.par` files as Python. This reads the plain assignments, and only notes the rest.

use std::path::Path;

use super::settings::{Setting, Settings};
use crate::error::{Result, refuse};
use crate::text;

pub(super) fn read(path: &Path) -> Result<Settings<'_>> {
    let (mut settings, mut block_indent) = (Vec::new(), None);
    let mut statement = Statement::default();
    for (line, number) in text::read_settings(path)?.lines().zip(1..) {
        if !statement.add(line, number) {
            continue;
        }
        let Statement { code, first_line, .. } = std::mem::take(&mut statement);
        let (indent, code) = (code.len() - code.trim_start().len(), code.trim());
        if code.is_empty() {
            continue;
        } else if code.contains("\"\"\"") || code.contains("'''") {
            refuse!(path, "line {first_line}: text in triple quotes could pass for settings; put # before its lines");
        }
        // Whether the body of an `if` or a loop runs cannot be known.
        block_indent = block_indent.filter(|&outer| indent > outer);
        settings.extend(settings_of(code, first_line, block_indent.is_some()));
        block_indent = block_indent.or(code.ends_with(':').then_some(indent));
    }
    if statement.depth > 0 {
        refuse!(path, "line {}: a bracket is never closed", statement.first_line);
    }
    settings.extend(settings_of(statement.code.trim(), statement.first_line, true));
    Ok(Settings::from_program(path, settings))
}

/// Lines joined while a bracket is open, without their comments.
#[derive(Default)]
struct Statement {
    code: String,
    first_line: usize,
    depth: usize,
}

impl Statement {
    /// Returns whether the statement is complete.
    fn add(&mut self, line: &str, number: usize) -> bool {
        if self.code.is_empty() {
            self.first_line = number;
        }
        let mut quote = None;
        for c in line.chars() {
            match (quote, c) {
                (Some(open), _) if c == open => quote = None,
                (None, '#' | '!') => break,
                (None, '"' | '\'') => quote = Some(c),
                (None, '(' | '[' | '{') => self.depth += 1,
                (None, ')' | ']' | '}') => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            self.code.push(c);
        }
        let is_continued = self.code.ends_with('\\');
        self.code.truncate(self.code.len() - usize::from(is_continued));
        self.depth == 0 && !is_continued
    }
}

fn settings_of(code: &str, line: usize, is_conditional: bool) -> Vec<Setting> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (key, rest) = code.split_at(code.find(|c| !is_name(c)).unwrap_or(code.len()));
    let value = rest.trim_start().strip_prefix('=').filter(|_| !key.is_empty() && !is_conditional);
    if let Some(value) = value.and_then(|value| literal(key, value.trim_end_matches(';').trim())) {
        return vec![Setting::new(key, Some(value), line)];
    }
    // Any name that such a statement assigns to, as in `A += 1`, `A[0] = 1` or `if b: A = 1`, becomes unknown.
    let mut targets: Vec<_> =
        code.split('=').map(|before| before.trim_end_matches([' ', '\t', '+', '-', '*', '/'])).collect();
    targets.pop();
    let names = targets.into_iter().filter_map(|target| target.split('[').next()?.rsplit(|c| !is_name(c)).next());
    let unknown: Vec<_> = names.filter(|name| !name.is_empty()).map(|name| Setting::new(name, None, line)).collect();
    if unknown.is_empty() && !code.is_empty() {
        vec![Setting::new(&format!("line {line}"), None, line)]
    } else {
        unknown
    }
}

/// The text of a number, a switch or a string; empty for a placeholder.
fn literal(key: &str, value: &str) -> Option<String> {
    let key = key.to_ascii_uppercase();
    let may_be_bare = key.ends_with("FILE") || ["PREFIX", "POSTFIX", "DS_NAME"].iter().any(|part| key.contains(part));
    let unquoted = ['"', '\''].into_iter().find_map(|quote| {
        value.strip_prefix(quote)?.strip_suffix(quote).filter(|inside| !inside.contains([quote, '\\']))
    });
    let is_word = |word: &str| value.eq_ignore_ascii_case(word);
    let is_plain = may_be_bare && !value.contains(['"', '\'', '[', ';', '='])
        || value.parse::<f64>().is_ok()
        || ["YES", "NO", "True", "False", ""].into_iter().any(is_word);
    match unquoted.or(is_plain.then_some(value)) {
        _ if is_word("N.A.") || is_word("None") => Some(String::new()),
        Some("N.A.") => Some(String::new()),
        text => text.map(str::to_owned),
    }
}
