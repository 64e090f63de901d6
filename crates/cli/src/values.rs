//! Parsers of the values that flags take.

use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use radonite::io::IfExists;
use radonite::pipeline::GreyRange;
use radonite::preprocess::Hardening;

use crate::Result;

/// A size such as `2GiB`, `500MB` or `1.5G`. A prefix alone counts in 1024s.
pub fn bytes(text: &str) -> Result<usize> {
    const FORM: &str = "write a size as a number and a unit, such as 512MiB or 2GiB";
    let (number, unit) = text.split_at(text.find(|letter: char| letter.is_alphabetic()).unwrap_or(text.len()));
    let unit = unit.to_lowercase();
    let scales =
        ["k", "m", "g", "t"].into_iter().zip(1..).filter_map(|(prefix, power)| match unit.strip_prefix(prefix)? {
            "" | "ib" => Some(1024f64.powi(power)),
            "b" => Some(1000f64.powi(power)),
            _ => None,
        });
    let scale = scales.chain(matches!(&*unit, "" | "b").then_some(1.0)).next().ok_or(FORM)?;
    let number = number.trim().parse::<f64>().ok().filter(|&number| number > 0.0).ok_or(FORM)?;
    Ok((number * scale) as usize)
}

/// A count, of which a recipe holds no more than this.
pub fn count(text: &str) -> Result<usize> {
    Ok(text.parse::<usize>()?.min(isize::MAX as usize))
}

/// `N` numbers with colons between them.
pub fn numbers<const N: usize>(text: &str) -> Result<[f64; N]> {
    let numbers = text.split(':').map(str::parse).collect::<std::result::Result<Vec<f64>, _>>()?;
    Ok(numbers.try_into().map_err(|_| format!("write {N} numbers with colons between them"))?)
}

pub fn grey_range(text: &str) -> Result<GreyRange> {
    if text == "auto" { Ok(GreyRange::Auto) } else { Ok(GreyRange::Between(numbers(text)?)) }
}

/// `auto`, or one term.
pub fn hardening(text: &str) -> Result<Hardening> {
    if text == "auto" { Ok(Hardening::Auto) } else { Ok(Hardening::Terms(vec![text.parse()?])) }
}

pub fn png_path(text: &str) -> Result<PathBuf> {
    if text.to_lowercase().ends_with(".png") { Ok(text.into()) } else { Err("the name must end in .png".into()) }
}

pub fn if_exists(overwrite: bool) -> IfExists {
    if overwrite { IfExists::Overwrite } else { IfExists::Refuse }
}

/// One of these by its name. The help lists them.
pub fn one_of<T: FromStr<Err = radonite::Error> + Clone + Send + Sync + 'static>(
    choices: &[T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> + use<T> {
    PossibleValuesParser::new(choices.iter().cloned().map(name)).try_map(|name| name.parse())
}
