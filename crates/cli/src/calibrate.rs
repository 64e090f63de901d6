use std::path::PathBuf;
use std::time::Instant;

use radonite::pipeline::Calibration;

use crate::device::DeviceFlags;
use crate::scan_flags::ScanFlags;
use crate::{Result, console, values};

#[derive(clap::Args)]
pub struct Calibrate {
    /// A scan file (.toml), or an instrument's own.
    input: PathBuf,
    /// Write the geometry that was found as a scan file (.toml).
    #[arg(short, long, value_name = "SCAN_FILE")]
    output: Option<PathBuf>,
    /// Also find each view's own shift, as from jitter or drift.
    #[arg(long)]
    per_view: bool,
    /// Replace a scan file that exists.
    #[arg(long, requires = "output")]
    overwrite: bool,
    /// The host memory to stay within, such as 2GiB [default: four fifths of what is free]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    memory: Option<usize>,
    /// Make every doubt about the data or the geometry an error.
    #[arg(long)]
    strict: bool,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scan: ScanFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

impl Calibrate {
    pub fn run(&self) -> Result {
        let (start, input, if_exists) =
            (Instant::now(), self.scan.open(&self.input)?, values::if_exists(self.overwrite));
        if self.device.precision() != radonite::Precision::default() {
            return Err("--precision has no use here, since the pixels limit what is found".into());
        }
        self.output.iter().try_for_each(|path| input.check_scan_file(path, if_exists))?;
        let builder = Calibration::builder(&self.device.open()?, &input).per_view(self.per_view);
        let spinner = console::spinner("calibrating");
        let found = self.memory.into_iter().fold(builder, |builder, bytes| builder.memory_budget(bytes)).run()?;
        drop(spinner);
        console::warn_or_refuse(found.warnings(), self.strict)?;
        self.output.iter().try_for_each(|path| found.input().write_scan_file(path, if_exists))?;
        if !self.json {
            return console::result(found);
        }
        let mut facts = found.json();
        facts["seconds"] = start.elapsed().as_secs_f64().into();
        facts["doubts"] = console::doubts(found.warnings());
        console::result(facts)
    }
}
