//! The `radonite` command.

fn main() -> std::process::ExitCode {
    radonite_cli::run(std::env::args_os()).into()
}
