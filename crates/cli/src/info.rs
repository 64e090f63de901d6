use std::path::PathBuf;

use radonite::Device;
use radonite::io::CenterChoice;
use radonite::pipeline::Inspection;

use crate::scan_flags::ScanFlags;
use crate::{Result, console, values};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("written").multiple(true))]
pub struct Info {
    /// A scan file (.toml), or an instrument's own.
    input: PathBuf,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
    /// Make every doubt about the data or the geometry an error.
    #[arg(long)]
    strict: bool,
    /// Write what was understood as a scan file (.toml) to edit.
    #[arg(short, long, value_name = "SCAN_FILE", group = "written")]
    output: Option<PathBuf>,
    /// Draw the scan and its volume into this SVG.
    #[arg(long, value_name = "SVG", group = "written")]
    draw: Option<PathBuf>,
    /// Replace a scan file or a drawing that exists.
    #[arg(long, requires = "written")]
    overwrite: bool,
    #[command(flatten)]
    scan: ScanFlags,
}

impl Info {
    pub fn run(&self) -> Result {
        let finds_axis = self.scan.center == Some(CenterChoice::Auto);
        let Inspection { input, warnings, axis, .. } =
            Inspection::new(&Device::cpu()?, &self.scan.open(&self.input)?, None, finds_axis)?;
        axis.inspect(|axis| console::note(format_args!("center: {axis}")));
        // That `reconstruct` will find the axis is no doubt.
        let doubts: Vec<_> = warnings.iter().filter(|warning| warning.kind() != "no-center").cloned().collect();
        console::warn_or_refuse(if self.strict { &doubts } else { &warnings }, self.strict)?;
        let ([views, rows, columns], grid) = (input.shape(), input.grid()?);
        self.output.as_ref().map(|path| input.write_scan_file(path, values::if_exists(self.overwrite))).transpose()?;
        if let Some(path) = &self.draw {
            if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("svg")) {
                return Err("--draw needs a name that ends in .svg".into());
            }
            radonite::io::write_text(path, &input.scan()?.to_svg(&grid), self.overwrite)?;
        }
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
            "unused_pixel_size_m": input.unused_pixel_m().filter(|_| input.length_unit().is_none()),
            "doubts": console::doubts(&doubts),
        }))
    }
}
