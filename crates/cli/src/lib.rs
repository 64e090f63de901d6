//! The `radonite` command, as a function that Python's wheel can call too. It is no interface for other programs.

mod batch;
mod bench;
mod calibrate;
mod center;
mod console;
mod correction_flags;
mod demo;
mod device;
mod info;
mod interrupt;
mod method_flags;
mod progress;
mod project;
mod recipe_flags;
mod reconstruct;
mod record;
mod scan_flags;
mod sweep;
mod values;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// X-ray tomography on CUDA GPUs and CPUs.
#[derive(Parser)]
#[command(name = "radonite", version)]
enum Command {
    /// Simulate a scan, reconstruct it, write a PNG, and print the error and the speed.
    Demo(demo::Demo),
    /// Show what a scan holds.
    Info(info::Info),
    /// Find the axis of rotation and the roll of the detector.
    Center(center::Center),
    /// Find the geometry that the projections show, and write it as a scan file.
    Calibrate(calibrate::Calibrate),
    /// Turn scans into volumes of attenuation per unit length.
    Reconstruct(Box<reconstruct::Reconstruct>),
    /// Reconstruct one slice with several values of one setting.
    Sweep(Box<sweep::Sweep>),
    /// Turn a volume into the line integrals that a scan would measure.
    Project(project::Project),
    /// Time the standard workloads on random data.
    Bench(bench::Bench),
}

/// Takes the program's name and its arguments, and gives its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let mut commands = Command::command();
    let matches = commands.try_get_matches_from_mut(arguments).unwrap_or_else(|error| error.exit());
    let chosen = matches.subcommand().and_then(|(name, flags)| Some((commands.find_subcommand(name)?, flags)));
    let options = chosen.map(|(command, flags)| record::options(command, flags)).unwrap_or_default();
    let outcome = match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Demo(command) => command.run(),
        Command::Info(command) => command.run(),
        Command::Center(command) => command.run(options),
        Command::Calibrate(command) => command.run(),
        Command::Reconstruct(command) => command.run(options),
        Command::Sweep(command) => command.run(options),
        Command::Project(command) => command.run(options),
        Command::Bench(command) => command.run(),
    };
    if radonite_device::cuda::has_missed_cufft() {
        console::note(
            "note: found no cuFFT that the driver can run; with one, the GPU's Fourier transforms are quicker",
        );
    }
    match outcome {
        Ok(()) => 0,
        Err(error) => {
            console::note(console::with_flags(format_args!("error: {error}")));
            1
        }
    }
}
