//! What an output's record says of its input, and the way back from it.

use std::path::PathBuf;

use super::Input;
use crate::error::{Error, Result};
use crate::scan_file;

#[doc(hidden)]
impl Input {
    /// The name that opens it from any working folder.
    pub fn full_name(&self) -> Result<PathBuf> {
        let mut name = std::path::absolute(&self.path).map_err(Error::reading(&self.path))?.into_os_string();
        name.push(self.entry.as_ref().map(|entry| format!(":{entry}")).unwrap_or_default());
        Ok(name.into())
    }

    /// All the tables of its scan file but `[data]`.
    pub fn setup_tables(&self) -> Result<toml::Table> {
        scan_file::setup_tables(&self.contents, &self.path)
    }

    /// Takes the geometry, the volume and the physics from [such tables](Self::setup_tables), in place of its own.
    pub fn restore_setup(&mut self, tables: toml::Table) -> Result<()> {
        let restored = scan_file::restore(&self.contents, &self.path, tables)?;
        let scan = restored.trajectory.scan().map_err(Error::impossible(&self.path))?;
        restored.volume.grid(&scan).map_err(Error::impossible(&self.path))?;
        (self.contents, self.shape) = (restored, scan.shape());
        if self.center().is_some() {
            self.confirm_center();
        }
        Ok(())
    }
}
