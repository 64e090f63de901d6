//! Recipes from TOML files and from earlier outputs.

use std::path::Path;

use radonite_io::{read_record, read_toml};
use serde::Deserialize;
use toml::Table;

use super::record::Record;
use super::{Recipe, VERSION, check_name, typed_options};
use crate::error::Result;

impl Recipe {
    /// Reads a recipe's file (`.toml`), whose paths are relative to its folder, or the record in an earlier output.
    ///
    /// A record also brings the geometry and the axis that made its volume. They are used unless `input` or a
    /// setting of the geometry is changed.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let is_toml = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"));
        let recipe = if is_toml { Self::of_table(read_toml(path)?) } else { Self::of_record(&read_record(path)?) };
        let mut recipe = recipe.map_err(|problem| radonite_io::Error::invalid(path, problem))?;
        for file in recipe.files.values_mut() {
            *file = path.parent().unwrap_or(path).join(&file);
        }
        Ok(recipe)
    }

    pub(super) fn of_table(mut table: Table) -> Result<Self, String> {
        if table.contains_key("geometry") || table.contains_key("data") {
            return Err("is a scan file, not a recipe; give it as the input".into());
        }
        match table.remove("version") {
            Some(version) if version.as_integer() == Some(VERSION) => {}
            Some(version) if !version.is_integer() => {
                return Err(format!("`version` must be a whole number, with no quotes, but is {version}"));
            }
            Some(version) => {
                return Err(format!("is a recipe of version {version}, but only version {VERSION} is supported"));
            }
            None => return Err(format!("a recipe needs `version = {VERSION}`")),
        }
        let mut recipe = Self::new();
        for (key, value) in table {
            let name = key.replace('-', "_");
            check_name(&name)?;
            recipe.store(&name, Some(value)).map_err(|problem| format!("`{key}`: {problem}"))?;
            if !recipe.inherited.insert(name) {
                return Err(format!("`{key}` is given twice, with hyphens and with underscores"));
            }
        }
        Ok(recipe)
    }

    fn of_record(stored: &serde_json::Value) -> Result<Self, String> {
        if stored.get("recipe").is_none() {
            return typed_options::recipe(&stored["options"]);
        }
        let record = Record::deserialize(stored).map_err(|cause| format!("its record is damaged: {cause}"))?;
        let mut recipe = Self::of_table(record.recipe.clone())?;
        // One algorithm's defaults must not pass to another that is set later.
        let chosen = recipe.settings.table_without_defaults(record.input.shape[0]);
        recipe.settings = chosen.try_into().map_err(|cause: toml::de::Error| cause.to_string())?;
        recipe.unrecorded = record.unrecorded.iter().cloned().collect();
        recipe.record = Some(record.into());
        Ok(recipe)
    }
}
