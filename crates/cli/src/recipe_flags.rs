//! The flags that make a recipe.

use std::path::{Path, PathBuf};

use clap::builder::{ArgPredicate, Resettable};
use radonite::pipeline::Recipe;
use radonite_geometry::VoxelRegion;

use crate::Result;
use crate::correction_flags::CorrectionFlags;
use crate::device::DeviceFlags;
use crate::method_flags::MethodFlags;
use crate::scan_flags::ScanFlags;

#[derive(clap::Args)]
pub struct RecipeFlags {
    /// Take the settings from a recipe (.toml), or from an earlier output. INPUT and other flags replace its own.
    #[arg(long, value_name = "FILE")]
    recipe: Option<PathBuf>,
    /// Return these settings of the recipe to their defaults.
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', requires = "recipe")]
    unset: Vec<String>,
    /// Only this part of each slice, in voxels. Any end may be left out.
    #[arg(long, value_name = "Y0:Y1,X0:X1")]
    region: Option<VoxelRegion>,
    #[command(flatten)]
    method: MethodFlags,
    #[command(flatten)]
    scan: ScanFlags,
    #[command(flatten)]
    corrections: CorrectionFlags,
    #[command(flatten)]
    pub device: DeviceFlags,
}

pub fn yields_to_recipe(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "algorithm" | "precision" => flag.default_value_if("recipe", ArgPredicate::IsPresent, Resettable::Reset),
        _ => flag,
    }
}

impl RecipeFlags {
    pub fn recipe(&self, input: Option<&Path>) -> Result<Recipe> {
        let mut recipe = self.recipe.as_ref().map(Recipe::read).transpose()?.unwrap_or_default();
        for name in &self.unset {
            recipe = recipe.unset(name)?;
        }
        recipe = recipe.set_all(&self.scan)?.set_all(&self.corrections)?.set_all(&self.method)?;
        if let Some(precision) = self.device.precision {
            recipe = recipe.set("precision", precision)?;
        }
        if let Some(region) = self.region {
            recipe = recipe.set("region", region)?;
        }
        for (name, path) in [("input", input)].into_iter().chain(self.method.files()) {
            if let Some(path) = path {
                recipe = recipe.set_file(name, path)?;
            }
        }
        Ok(recipe)
    }
}
