use std::path::PathBuf;

use radonite::Device;
use radonite::io::CenterChoice;
use radonite::pipeline::find_axis;

use crate::scan_flags::ScanFlags;
use crate::{Result, console, values};

#[derive(clap::Args)]
pub struct Info {
    /// A scan file (.toml), or an instrument's own.
    input: PathBuf,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
    /// Write what was understood as a scan file (.toml) to edit.
    #[arg(short, long, value_name = "SCAN_FILE")]
    output: Option<PathBuf>,
    /// Replace a scan file that exists.
    #[arg(long, requires = "output")]
    overwrite: bool,
    #[command(flatten)]
    scan: ScanFlags,
}

impl Info {
    pub fn run(&self) -> Result {
        let mut input = self.scan.open(&self.input)?;
        if self.scan.center == Some(CenterChoice::Auto) {
            let axis = find_axis(&Device::cpu()?, &mut input)?;
            console::warn(&axis.warnings);
            console::note(format_args!("center: {axis}"));
        }
        let ([views, rows, columns], grid) = (input.shape(), input.grid()?);
        console::warn(input.warnings());
        console::warn(input.scan()?.warnings());
        self.output.as_ref().map(|path| input.write_scan_file(path, values::if_exists(self.overwrite))).transpose()?;
        if !self.json {
            return console::result(console::with_flags(input));
        }
        console::result(serde_json::json!({
            "views": views,
            "rows": rows,
            "columns": columns,
            "flats": input.flat_count(),
            "darks": input.dark_count(),
            "beam": input.beam().to_string(),
            "center": input.center(),
            "detector_roll": input.detector_roll().map(|roll| roll.to_degrees()),
            "pixel_size": input.pixel_size(),
            "length_unit": input.length_unit().map(|unit| unit.to_string()),
            "energy_kev": input.energy_kev(),
            "volume_shape": grid.shape(),
            "voxel_size": grid.voxel_size(),
        }))
    }
}
