//! `key = value` files, whose keys match whatever their case and spacing.

use std::cell::Cell;
use std::path::Path;

use radonite_geometry::{MAX_SIDE, MAX_VIEWS};

use crate::Warning;
use crate::error::{Error, Result, refuse};
use crate::text::{self, excerpt};

pub(super) struct Setting {
    key: String,
    folded_key: String,
    /// `None` for an expression that would have to be executed.
    value: Option<String>,
    line: usize,
    was_read: Cell<bool>,
}

impl Setting {
    pub(super) fn new(key: &str, value: Option<String>, line: usize) -> Self {
        Self { key: key.trim().into(), folded_key: fold(key), value, line, was_read: Cell::new(false) }
    }

    /// Whether the value is empty, zero or off.
    fn is_idle(&self) -> bool {
        let is_idle = |value: &String| value.is_empty() || parse_flag(value) == Some(false);
        self.value.as_ref().is_some_and(is_idle)
    }
}

pub(super) struct Settings<'a> {
    pub(super) path: &'a Path,
    settings: Vec<Setting>,
    /// Whether a key may be given again with a new value, as in a program.
    last_wins: bool,
}

impl<'a> Settings<'a> {
    pub(super) fn from_program(path: &'a Path, settings: Vec<Setting>) -> Self {
        Self { path, settings, last_wins: true }
    }

    /// Reads the named sections of an INI file. The first must be there, or the file is not of this `format`.
    pub(super) fn from_ini(path: &'a Path, format: &str, sections: &[&str]) -> Result<Self> {
        let (mut settings, mut section, mut has_first) = (Vec::new(), None, false);
        for (line, number) in text::read_settings(path)?.lines().map(str::trim).zip(1..) {
            if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                section = sections.iter().position(|wanted| fold(wanted) == fold(name));
                has_first |= section == Some(0);
            } else if let Some((key, value)) =
                line.split_once('=').filter(|_| section.is_some() && !line.starts_with([';', '#']))
            {
                settings.push(Setting::new(key, Some(value.trim().trim_matches('"').into()), number));
            }
        }
        if !has_first {
            refuse!(path, "has no [{}] section, so it is not a {format} file in ASCII or UTF-8", sections[0]);
        }
        Ok(Self { path, settings, last_wins: false })
    }

    /// `None` if the key is absent or empty.
    pub(super) fn parsed<T>(&self, key: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let (folded, mut last) = (fold(key), None::<&Setting>);
        for setting in self.settings.iter().filter(|setting| setting.folded_key == folded) {
            setting.was_read.set(true);
            if let Some(earlier) = last.filter(|earlier| !self.last_wins && earlier.value != setting.value) {
                refuse!(self.path, "line {}: {key} was given another value on line {}", setting.line, earlier.line);
            }
            last = Some(setting);
        }
        let Some(Setting { value, line, .. }) = last else { return Ok(None) };
        match value.as_deref() {
            None => {
                refuse!(self.path, "line {line}: {key} must be set to a plain value, since the file is not executed")
            }
            Some("") => Ok(None),
            Some(value) => match parse(value) {
                None => refuse!(self.path, "line {line}: {key} must be {expected}, but is {:?}", excerpt(value)),
                parsed => Ok(parsed),
            },
        }
    }

    pub(super) fn text(&self, key: &str) -> Result<Option<String>> {
        self.parsed(key, "text", |value| Some(value.to_owned()))
    }

    pub(super) fn number(&self, key: &str) -> Result<Option<f64>> {
        self.parsed(key, "a number, with a point before any decimals", text::finite_number)
    }

    pub(super) fn length(&self, key: &str) -> Result<Option<f64>> {
        let positive = |value: &str| text::finite_number(value).filter(|&length| length > 0.0);
        self.parsed(key, "a positive number, with a point before any decimals", positive)
    }

    pub(super) fn step(&self, key: &str) -> Result<Option<f64>> {
        let turning = |value: &str| text::finite_number(value).filter(|&step| step != 0.0);
        self.parsed(key, "a number other than 0, with a point before any decimals", turning)
    }

    pub(super) fn whole(&self, key: &str, least: usize, most: usize) -> Result<Option<usize>> {
        let is_allowed = |number: &f64| number.fract() == 0.0 && (least as f64..=most as f64).contains(number);
        let whole = |value: &str| text::finite_number(value).filter(is_allowed).map(|number| number as usize);
        self.parsed(key, &format!("a whole number from {least} to {most}"), whole)
    }

    pub(super) fn side(&self, key: &str) -> Result<Option<usize>> {
        self.whole(key, 1, MAX_SIDE)
    }

    pub(super) fn views(&self, key: &str) -> Result<Option<usize>> {
        self.whole(key, 1, MAX_VIEWS)
    }

    pub(super) fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.parsed(key, "YES or NO", parse_flag)
    }

    /// Makes one of the readers above an error when its key is absent.
    pub(super) fn require<T>(&self, read: impl Fn(&Self, &str) -> Result<Option<T>>, key: &str) -> Result<T> {
        read(self, key)?.ok_or_else(|| Error::invalid(self.path, format!("has no value for {key}")))
    }

    /// Lists those of these keys that are set to anything but the number beside them.
    pub(super) fn unless_neutral(&self, keys: &[(&str, f64)]) -> Option<Warning> {
        not_honoured(self.settings.iter().filter(|setting| {
            keys.iter().any(|&(key, neutral)| {
                let number = setting.value.as_deref().and_then(text::finite_number);
                setting.folded_key == fold(key) && number.map_or(!setting.is_idle(), |number| number != neutral)
            })
        }))
    }

    /// Lists the keys that have a value and were never read, but for those that `is_moot` names.
    pub(super) fn unread(&self, is_moot: impl Fn(&str) -> bool) -> Option<Warning> {
        let matters =
            |setting: &&Setting| setting.value.as_deref() != Some("") && !is_moot(&setting.key.to_ascii_uppercase());
        not_honoured(self.settings.iter().filter(|setting| !setting.was_read.get()).filter(matters))
    }
}

fn not_honoured<'a>(settings: impl Iterator<Item = &'a Setting>) -> Option<Warning> {
    let mut seen = std::collections::HashSet::new();
    let keys: Vec<_> =
        settings.filter(|setting| seen.insert(&setting.folded_key)).map(|setting| excerpt(&setting.key)).collect();
    (!keys.is_empty()).then_some(Warning::NotHonoured { keys })
}

fn fold(key: &str) -> String {
    key.chars().filter(|c| !c.is_whitespace()).map(|c| c.to_ascii_lowercase()).collect()
}

fn parse_flag(value: &str) -> Option<bool> {
    match value.to_ascii_lowercase().as_str() {
        "yes" | "y" | "true" | "on" => Some(true),
        "no" | "n" | "false" | "off" => Some(false),
        number => text::finite_number(number).map(|number| number != 0.0),
    }
}
