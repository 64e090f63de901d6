use std::path::PathBuf;

use radonite::io::{Input, Output};
use radonite::pipeline::Trials;
use radonite_geometry::Span;

use crate::progress::{Progress, goes_on};
use crate::recipe_flags::{RecipeFlags, yields_to_recipe};
use crate::{Result, console, values};

#[derive(clap::Args)]
#[command(mut_args(yields_to_recipe))]
pub struct Sweep {
    /// A scan file (.toml), or an instrument's own.
    #[arg(required_unless_present = "recipe")]
    input: Option<PathBuf>,
    /// A labelled sheet (.png), or a stack to flip through, such as a .tif.
    #[arg(short, long)]
    output: PathBuf,
    /// Any numeric setting and its values, as in center=290:300:0.5 (LAST included) or paganin=10,100,1000.
    #[arg(long, value_name = "NAME=VALUES", value_parser = setting_and_values)]
    vary: (String, Vec<f64>),
    /// The slice to show [default: the middle one]
    #[arg(long, value_name = "N")]
    slice: Option<usize>,
    /// Replace an output that exists.
    #[arg(long)]
    overwrite: bool,
    /// Make every doubt about the data or the geometry an error.
    #[arg(long)]
    strict: bool,
    /// Print one JSON object.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: RecipeFlags,
}

fn setting_and_values(text: &str) -> Result<(String, Vec<f64>)> {
    const MOST: f64 = 1e4;
    let (name, given) = text.split_once('=').ok_or("write a setting and its values, as in center=290:300:0.5")?;
    let name = name.trim().trim_start_matches('-').into();
    if !given.contains(':') {
        return Ok((name, given.split(',').map(|value| value.trim().parse()).collect::<std::result::Result<_, _>>()?));
    }
    let [first, last, step] = values::numbers(given.trim())?;
    let steps = (last - first) / step + 1e-6;
    if !(step > 0.0 && (0.0..MOST).contains(&steps)) {
        return Err("FIRST:LAST:STEP must rise by a positive STEP, to a few hundred values at most".into());
    }
    // Without the dust that sums of decimal fractions gather.
    let digits = (9.0 - step.log10()).max(0.0) as usize;
    let value =
        |index: usize| format!("{:.digits$}", first + index as f64 * step).parse().map(|value: f64| value + 0.0);
    Ok((name, (0..=steps as usize).map(value).collect::<std::result::Result<_, _>>()?))
}

impl Sweep {
    pub fn run(&self, options: Vec<(String, String)>) -> Result {
        let ((name, values), mut recipe) = (&self.vary, self.flags.recipe(self.input.as_deref())?);
        if options.iter().any(|(flag, _)| flag.replace('-', "_") == name.replace('-', "_")) {
            return Err(format!("--{name} has no use here, since --vary gives its values").into());
        } else if let Some(slice) = self.slice {
            recipe = recipe.set("slices", Span::from(slice..slice.saturating_add(1)))?;
        }
        let output = Output::new(&self.output, values::if_exists(self.overwrite))?.options(options);
        if let Some(input) = recipe.file("input") {
            output.check_spares(Input::open(input)?.files()?)?;
        }
        let progress = Progress::new("sweeping");
        let trials = Trials::run_watched(&self.flags.device.open()?, &recipe, name, values, |status| {
            progress.show(status.share());
            goes_on()
        })?;
        drop(progress);
        console::warn_or_refuse(trials.warnings(), self.strict)?;
        trials.write(output)?;
        if self.json {
            return console::result(serde_json::json!({
                "setting": name,
                "values": values,
                "scores": trials.scores(),
                "sharpest": trials.sharpest(),
                "doubts": console::doubts(trials.warnings()),
            }));
        }
        let sharpest = trials.sharpest().map(|value| format!(", sharpest at {value}")).unwrap_or_default();
        console::result(format_args!("{}: {} values of {name}{sharpest}", self.output.display(), values.len()))
    }
}
