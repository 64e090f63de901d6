use std::path::Path;

use radonite_io::{Error, IfExists, write_text};

use super::Recipe;
use crate::error::{Result, refuse};

impl Recipe {
    /// Writes it as a `.toml` file, in which files have their full names. Only a recipe is ever overwritten.
    pub fn write(&self, path: impl AsRef<Path>, if_exists: IfExists) -> Result<()> {
        let (path, mut own) = (path.as_ref(), self.clone());
        if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml")) {
            refuse!("a recipe's name must end in .toml, but is {}", path.display());
        } else if path.exists() && Self::read(path).is_err() {
            refuse!("{} exists and is no recipe, so it is not replaced", path.display());
        }
        for file in own.files.values_mut() {
            *file = std::path::absolute(&file).map_err(Error::reading(file))?;
            if file.to_str().is_none() {
                refuse!("a recipe cannot hold the name {}, which is not text", file.display());
            }
        }
        let text = own.to_string();
        let is_there = std::fs::read_to_string(path).is_ok_and(|earlier| earlier == text);
        if is_there { Ok(()) } else { Ok(write_text(path, &text, if_exists == IfExists::Overwrite)?) }
    }
}
