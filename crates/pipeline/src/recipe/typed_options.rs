//! The recipe in a record that has only the command's flags as they were typed, as those of version 0.1 do.

use serde::Deserialize;
use toml::Value;

use super::{FILES, Recipe, check_name};

pub(super) fn recipe(options: &serde_json::Value) -> Result<Recipe, String> {
    let options = Vec::<(String, String)>::deserialize(options).unwrap_or_default();
    if !options.iter().any(|(name, _)| name == "algorithm") {
        return Err("its record holds no recipe, since no reconstruction from disk to disk wrote it".into());
    }
    let mut recipe = Recipe::new();
    for (flag, text) in options {
        let name = flag.replace('-', "_");
        if FILES.contains(&&*name) {
            // Files were recorded without their folders.
            recipe.unrecorded.insert(name);
        } else if !matches!(&*flag, "center-found" | "detector-roll-used") {
            // Those two are left out: the input must be named again, and may be another scan.
            check_name(&name)?;
            if !readings(&text).any(|value| recipe.store(&name, Some(value)).is_ok()) {
                return Err(format!("its record has {text:?} for `{flag}`, which cannot be read"));
            }
            recipe.inherited.insert(name);
        }
    }
    Ok(recipe)
}

/// What a flag's text can stand for. The setting's type picks one.
fn readings(text: &str) -> impl Iterator<Item = Value> {
    let number = |text: &str| text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::Float)).ok();
    let list = text.split([',', ':']).map(number).collect::<Option<Vec<_>>>();
    [text.parse().ok().map(Value::Boolean), number(text), list.map(Value::Array), Some(text.into())]
        .into_iter()
        .flatten()
}
