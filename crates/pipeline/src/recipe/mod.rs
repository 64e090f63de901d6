//! A job's settings as plain data. Flags, Python's keywords, TOML files and the outputs' records all spell this.

mod reading;
mod record;
mod settings;
mod typed_options;
mod writing;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use radonite_geometry::Setting;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use toml::{Table, Value};

pub(crate) use self::record::{Doubt, Found, InputFacts, Record};
pub use self::settings::{GreyRange, Settings};
use crate::compute::Method;
use crate::error::{Result, refuse};
use crate::warning::Warning;

const VERSION: i64 = 1;

/// The settings that name files.
const FILES: [&str; 4] = ["input", "mask", "weights", "start"];

/// The settings of which a job can have one.
pub(crate) const VOLUMES_OF_INTEREST: [&str; 3] = ["field_of_view", "box", "mask"];

/// All the settings of a [`Job`](crate::Job), under the names of the command's flags: its input, what replaces the
/// input's geometry, the corrections, the method, and the part and form of the output.
///
/// It displays as TOML, and serde stores it in the same form.
///
/// ```
/// # use radonite_pipeline::Recipe;
/// let recipe = Recipe::new().set("input", "tooth.h5")?.set("algorithm", "cgls")?.set("bin", [1, 2])?;
/// assert_eq!(recipe.to_string(), "version = 1\nalgorithm = \"cgls\"\nbin = [1, 2]\ninput = \"tooth.h5\"\n");
/// assert!(recipe.set("iterations", "many").is_err());
/// # Ok::<(), radonite_pipeline::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Recipe {
    settings: Settings,
    files: BTreeMap<String, PathBuf>,
    /// The names that were read, and not set since. They give way to what is set.
    inherited: BTreeSet<String>,
    /// What the recorded job had that its record could not hold.
    pub(crate) unrecorded: BTreeSet<String>,
    /// The record that it was read from.
    pub(crate) record: Option<Box<Record>>,
    pub(crate) warnings: Vec<Warning>,
}

impl Recipe {
    /// FBP with every default, and no input yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a setting a number, a word, a switch or a list. A name or a type that is wrong is an error.
    ///
    /// What was [read](Self::read) gives way: an algorithm drops the settings that it has no use for, which the plan
    /// warns of, and one volume of interest replaces another.
    pub fn set(self, name: &str, value: impl Serialize) -> Result<Self> {
        match Value::try_from(value) {
            Ok(value) => self.change(name, Some(value)),
            Err(cause) => refuse!("{}: {cause}", Setting(name)),
        }
    }

    /// Returns a setting to its default.
    pub fn unset(self, name: &str) -> Result<Self> {
        self.change(name, None)
    }

    fn change(mut self, spelled: &str, value: Option<Value>) -> Result<Self> {
        let name = &spelled.replace('-', "_");
        if self.unrecorded.remove(name) && value.is_none() {
            return Ok(self);
        } else if let Err(problem) = check_name(name) {
            refuse!("{problem}");
        } else if let Err(problem) = self.store(name, value) {
            refuse!("{}: {problem}", Setting(name));
        }
        self.give_way_to(name)
    }

    /// The name must be known. The error says what is wrong with the value.
    fn store(&mut self, name: &str, value: Option<Value>) -> Result<(), String> {
        match value {
            _ if !FILES.contains(&name) => self.settings = self.settings.with(name, value)?,
            Some(Value::String(path)) if !path.is_empty() => drop(self.files.insert(name.into(), path.into())),
            Some(_) => return Err("expected the name of a file".into()),
            None => drop(self.files.remove(name)),
        }
        Ok(())
    }

    /// Drops what was inherited and cannot stand beside this setting.
    fn give_way_to(mut self, name: &str) -> Result<Self> {
        self.inherited.remove(name);
        let given = self.table();
        if name == "algorithm" {
            let (algorithm, Settings { direct, solver, .. }) =
                (self.settings.algorithm.unwrap_or_default(), &self.settings);
            let parts = Method::unused_parts(algorithm, |part| given.contains_key(part));
            for unused in [direct.unused(algorithm), solver.unused(algorithm), parts].concat() {
                if self.inherited.contains(unused) {
                    self = self.unset(unused)?;
                    self.warnings.push(Warning::SettingDropped { name: unused.into(), algorithm });
                }
            }
        } else if VOLUMES_OF_INTEREST.contains(&name) && given.contains_key(name) {
            for other in VOLUMES_OF_INTEREST {
                if self.inherited.contains(other) || self.unrecorded.contains(other) {
                    self = self.unset(other)?;
                }
            }
        }
        Ok(self)
    }

    pub(crate) fn is_inherited(&self, name: &str) -> bool {
        self.inherited.contains(name)
    }

    /// Whether it differs from its record only in what has no bearing on a solver's choices.
    pub(crate) fn poses_recorded_problem(&self) -> bool {
        const FREE: &str =
            "strength tv_strength iterations tolerance halo slices region bits range pyramid number_in_volume";
        let (given, Some(record)) = (self.table(), &self.record) else { return false };
        let mut names = given.keys().chain(record.recipe.keys());
        names.all(|name| name == "version" || FREE.split(' ').any(|free| free == name) || self.inherited.contains(name))
    }

    /// All that is given, without the version.
    fn table(&self) -> Table {
        let mut table = self.settings.table();
        table.extend(self.files.iter().map(|(name, path)| (name.clone(), path.to_string_lossy().into_owned().into())));
        table
    }
}

/// For the front ends.
#[doc(hidden)]
impl Recipe {
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn file(&self, name: &str) -> Option<&Path> {
        self.files.get(name).map(AsRef::as_ref)
    }

    pub fn names_a_file(name: &str) -> bool {
        FILES.contains(&name)
    }

    /// As [`Self::set`], for a path that need not be text.
    pub fn set_file(self, name: &str, path: &Path) -> Result<Self> {
        let mut recipe = self.set(name, path.to_string_lossy())?;
        recipe.files.insert(name.into(), path.into());
        Ok(recipe)
    }

    /// Sets each field of a struct that is neither `None` nor false.
    pub fn set_all(self, fields: &impl Serialize) -> Result<Self> {
        let fields = match Table::try_from(fields) {
            Ok(fields) => fields.into_iter().filter(|(_, value)| value.as_bool() != Some(false)),
            Err(cause) => refuse!("a setting is too large: {cause}"),
        };
        fields.into_iter().try_fold(self, |recipe, (name, value)| recipe.change(&name, Some(value)))
    }
}

fn check_name(name: &str) -> Result<(), String> {
    let mut names = Settings::names();
    names.extend(FILES.map(String::from));
    if names.iter().any(|known| known == name) {
        return Ok(());
    }
    names.sort();
    let name: String = name.escape_debug().take(60).collect();
    Err(format!("a recipe has no setting `{name}`; it has {}", names.join(", ")))
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "version = {VERSION}\n{}", self.table())
    }
}

impl Serialize for Recipe {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        record::storable(self.table()).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Recipe {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::of_table(Table::deserialize(from)?).map_err(serde::de::Error::custom)
    }
}
