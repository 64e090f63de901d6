mod measure;
mod random;
mod truth;
mod workloads;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use radonite::Stage;

use self::measure::{Measurement, measure};
use self::workloads::{Place, WORKLOADS, Workload};
use crate::device::DeviceFlags;
use crate::{Result, console};

#[derive(clap::Args)]
pub struct Bench {
    /// The rows to time [default: those for the device, but a few extra ones]
    #[arg(value_name = "WORKLOAD", value_parser = workloads())]
    workloads: Vec<Workload>,
    /// Print a JSON list of name, milliseconds, gups and error.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceFlags,
}

fn workloads() -> impl TypedValueParser<Value = Workload> {
    let named = |name: String| WORKLOADS.iter().copied().find(|row| row.name == name).ok_or("no such workload");
    PossibleValuesParser::new(WORKLOADS.iter().map(|row| row.name)).try_map(named)
}

impl Bench {
    pub fn run(&self) -> Result {
        let chosen = self.device.open()?;
        let mut rows = self.workloads.clone();
        if rows.is_empty() {
            rows.extend(WORKLOADS.iter().filter(|row| !row.is_extra && (row.place != Place::Cpu) == chosen.is_gpu()));
        }
        let mut objects = Vec::new();
        for row in rows {
            let mut device = chosen.clone();
            if row.place == Place::Cpu && device.is_gpu() {
                device = self.device.builder().cpu()?;
                console::note(format_args!("{} is a CPU workload, so it runs on the {device}", row.name));
            }
            let measured = measure(&device, &row, self.device.precision())?;
            let Measurement { milliseconds, gups, error, .. } = measured;
            if self.json {
                objects.push(
                    serde_json::json!({ "name": row.name, "milliseconds": milliseconds, "gups": gups, "error": error }),
                );
            } else {
                let (name, stages) = (row.name, stages(&measured));
                console::result(format_args!(
                    "{name:<24}{milliseconds:>9.1} ms{gups:>9.1} GUPS   error {error:.1e}   {stages}"
                ))?;
            }
        }
        if self.json { console::result(serde_json::Value::from(objects)) } else { Ok(()) }
    }
}

fn stages(measured: &Measurement) -> String {
    let stages = [Stage::Upload, Stage::Filter, Stage::Project, Stage::Backproject, Stage::Download];
    let times = stages.map(|stage| (stage, measured.stages.get(stage))).into_iter().filter(|(_, time)| !time.is_zero());
    let times: Vec<_> = times.map(|(stage, time)| format!("{stage:?} {:.1}", time.as_secs_f64() * 1e3)).collect();
    times.join(", ").to_lowercase()
}
