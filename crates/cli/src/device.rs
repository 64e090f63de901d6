//! The flags that every computing command shares.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use radonite::{Device, DeviceBuilder, Precision};

use crate::{Result, console};

#[derive(clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceFlags {
    /// auto, cpu, cuda or cuda:N. `auto` takes a GPU if one can be used; `cuda` never falls back.
    #[arg(long, default_value = "auto")]
    device: Choice,
    /// How many CPU threads to use [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// `fast` is within 1e-3 of double precision, `exact` within 5e-5.
    #[arg(long, default_value = "fast", value_parser = PossibleValuesParser::new(["fast", "exact"]).map(precision))]
    pub precision: Precision,
}

fn precision(name: String) -> Precision {
    if name == "exact" { Precision::Exact } else { Precision::Fast }
}

#[derive(Clone, Copy)]
enum Choice {
    Auto,
    Cpu,
    Cuda(usize),
}

impl FromStr for Choice {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match (text, text.strip_prefix("cuda:").map(str::parse)) {
            ("auto", _) => Ok(Self::Auto),
            ("cpu", _) => Ok(Self::Cpu),
            ("cuda", _) => Ok(Self::Cuda(0)),
            (_, Some(Ok(ordinal))) => Ok(Self::Cuda(ordinal)),
            _ => Err("the devices are auto, cpu, cuda and cuda:N"),
        }
    }
}

impl DeviceFlags {
    /// Opens the device and says which it is.
    pub fn open(&self) -> Result<Device> {
        let device = match self.device {
            Choice::Auto => self.builder().auto()?,
            Choice::Cpu => self.builder().cpu()?,
            Choice::Cuda(ordinal) => self.builder().cuda(ordinal)?,
        };
        let why = device.why_no_gpu().map(|reason| format!(", not a GPU: {reason}"));
        console::note(format_args!("device: {device}{}", why.unwrap_or_default()));
        Ok(device)
    }

    pub fn builder(&self) -> DeviceBuilder {
        self.threads.map_or_else(Device::builder, |count| Device::builder().threads(count))
    }
}
