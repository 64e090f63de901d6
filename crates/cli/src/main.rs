//! The `radonite` command.

mod bench;
mod console;
mod demo;
mod device;
mod info;
mod reconstruct;

use std::process::ExitCode;

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// X-ray tomography on CUDA GPUs and CPUs.
#[derive(Parser)]
#[command(name = "radonite", version)]
enum Command {
    /// Simulate a scan, reconstruct it, write a PNG, and print the error and the speed.
    Demo(demo::Demo),
    /// Show what a scan holds.
    Info(info::Info),
    /// Turn a scan into a volume of attenuation per unit length.
    Reconstruct(Box<reconstruct::Reconstruct>),
    /// Time the standard workloads on random data.
    Bench(bench::Bench),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Demo(command) => command.run(),
        Command::Info(command) => command.run(),
        Command::Reconstruct(command) => command.run(),
        Command::Bench(command) => command.run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console::note(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}
