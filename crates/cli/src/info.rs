use std::path::PathBuf;

use radonite::io::Input;

use crate::{Result, console};

#[derive(clap::Args)]
pub struct Info {
    /// A scan file (.toml) or a Data Exchange file.
    input: PathBuf,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
}

impl Info {
    pub fn run(&self) -> Result {
        let input = Input::open(&self.input)?;
        let ([views, rows, columns], grid) = (input.shape(), input.grid()?);
        console::warn(input.warnings());
        console::warn(input.scan()?.warnings());
        if self.json {
            return console::result(serde_json::json!({
                "views": views,
                "rows": rows,
                "columns": columns,
                "flats": input.flats(),
                "darks": input.darks(),
                "beam": input.beam().to_string(),
                "center": input.center(),
                "volume_shape": grid.shape(),
                "voxel_size": grid.voxel_size(),
            }));
        }
        let facts = [
            ("beam", input.beam().to_string()),
            ("views", views.to_string()),
            ("rows", rows.to_string()),
            ("columns", columns.to_string()),
            ("flats", input.flats().to_string()),
            ("darks", input.darks().to_string()),
            ("center", input.center().map_or("not stated".into(), |column| column.to_string())),
            ("volume", console::shape(grid.shape())),
            ("voxel size", grid.voxel_size().map(|size| (size as f32).to_string()).join(" × ")),
        ];
        facts.iter().try_for_each(|(name, value)| console::result(format_args!("{name:<11}{value}")))
    }
}
