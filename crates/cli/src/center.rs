use std::path::PathBuf;

use radonite::io::{CenterChoice, CenterOrigin, Output};
use radonite::ndarray::Axis;
use radonite::pipeline::{Warning, check_scan, place_axis, refuse_doubts, sweep_centers};

use crate::device::DeviceFlags;
use crate::scan_flags::ScanFlags;
use crate::{Result, console, values};

/// The trials on each side of the centre, half a column apart, when none are named.
const TRIALS_EACH_SIDE: i32 = 6;

const BEARING_ON_THE_AXIS: [&str; 7] = [
    "unit-renamed",
    "odd-views",
    "flats-left-out",
    "darks-left-out",
    "turns-the-other-way",
    "angles-look-like-degrees",
    "angles-look-like-radians",
];

#[derive(clap::Args)]
pub struct Center {
    /// A scan file (.toml), or an instrument's own.
    input: PathBuf,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
    /// Make every doubt about the data or the geometry an error.
    #[arg(long)]
    strict: bool,
    /// Write a labelled sheet of one slice at trial centres: within 3 columns of --center, or of the one that is found.
    #[arg(long, value_name = "PNG", value_parser = values::png_path)]
    sweep: Option<PathBuf>,
    /// Try these centres instead, LAST included, and report the sharpest.
    #[arg(long, value_name = "FIRST:LAST:STEP", requires = "sweep", conflicts_with = "center", value_parser = values::numbers::<3>)]
    trials: Option<[f64; 3]>,
    /// The slice on the sheet [default: the middle one]
    #[arg(long, value_name = "N", requires = "sweep")]
    slice: Option<usize>,
    /// Replace a sheet that exists.
    #[arg(long, requires = "sweep")]
    overwrite: bool,
    #[command(flatten)]
    scan: ScanFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

impl Center {
    pub fn run(&self, options: Vec<(String, String)>) -> Result {
        let mut input = self.scan.open(&self.input)?;
        let sheet = self.sweep.as_ref().map(|path| Output::new(path, values::if_exists(self.overwrite))).transpose()?;
        if let Some(sheet) = &sheet {
            sheet.check_spares(input.files()?)?;
        }
        let given = if let Some(CenterChoice::Column(column)) = self.scan.center { Some(column) } else { None };
        if given.is_some() && sheet.is_none() {
            return Err("--center has no use here without --sweep, since this command finds the centre".into());
        } else if input.center_origin() == CenterOrigin::PerView {
            return Err("vectors or matrices place the detector in each view, so this scan has no one centre".into());
        }
        let device = self.device.open()?;
        let mut facts = serde_json::Map::new();
        let mut middle = given.unwrap_or_default();
        let mut doubts = check_scan(&device, &input)?;
        doubts.retain(|doubt| BEARING_ON_THE_AXIS.contains(&doubt.kind()));
        if given.is_none() && self.trials.is_none() {
            let found = place_axis(&device, &mut input)?;
            doubts.extend(found.doubt().map(Warning::Center));
            middle = (2.0 * found.column()).round() / 2.0;
            facts.extend([("center", found.column()), ("error_columns", found.error_columns())].map(fact));
            facts.extend(found.detector_roll().map(|roll| fact(("detector_roll", roll.to_degrees()))));
        }
        if let Some(sheet) = sheet {
            let centers: Box<dyn Iterator<Item = f64>> = match self.trials {
                None => Box::new((-TRIALS_EACH_SIDE..=TRIALS_EACH_SIDE).map(|step| middle + f64::from(step) / 2.0)),
                Some([first, last, step]) if step > 0.0 && first <= last => {
                    input.set_center(first.midpoint(last))?;
                    let centers = (0..).map(move |index| first + f64::from(index) * step);
                    Box::new(centers.take_while(move |&center| center < last + 1e-6 * step))
                }
                Some(_) => return Err("--trials must rise from FIRST to LAST by a positive STEP".into()),
            };
            let sweep = sweep_centers(&device, &input, centers, self.slice, self.device.precision())?;
            doubts.extend(sweep.doubt().map(Warning::Center));
            if self.strict {
                refuse_doubts(&doubts)?;
            }
            let picture = sweep.sheet().mapv(f32::from).insert_axis(Axis(0));
            sheet.options(options).integers(8, [0.0, 255.0])?.write(picture.view(), [1.0; 3])?;
            let sharpest = sweep.centers()[sweep.sharpest()];
            facts.extend([fact(("sharpest", sharpest))]);
            facts.entry("center").or_insert(sharpest.into());
        }
        console::warn_or_refuse(&doubts, self.strict)?;
        if self.json {
            facts.insert("doubts".into(), console::doubts(&doubts));
            return console::result(serde_json::Value::Object(facts));
        }
        let number = |value: &serde_json::Value| value.as_f64().unwrap_or(f64::NAN);
        facts.iter().try_for_each(|(name, value)| console::result(format_args!("{name:<15}{:.2}", number(value))))
    }
}

fn fact((name, value): (&str, f64)) -> (String, serde_json::Value) {
    (name.into(), value.into())
}
