"""Runs the code in the README and the docs, each block in a folder of its own with a small simulated scan.

Usage: run_docs.py FOLDER_OF_BINARIES CARGO_OPTION...
"""

import importlib.util
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py  # type: ignore[import-untyped]
import numpy as np
import tifffile

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# What a fragment of Rust may take for granted.
RUST_SETTING = """
    use radonite::{io::*, ndarray::{Array2, Array3, s}, pipeline::*, preprocess::*, *};
    let (device, input) = (Device::auto()?, Input::open("scan.h5")?);
    let (scan, grid) = (input.scan()?, input.grid()?);
    let projector = Projector::new(&device, &scan, &grid)?;
    let projections = read_line_integrals(&device, &input)?.projections;
    let counts = projections.mapv(|sum| 1000.0 * (-sum).exp());
    let [flat, dark] = [1000.0, 0.0].map(|level| Array2::from_elem([scan.shape()[1], scan.shape()[2]], level));
    let line_integrals_of = |view: usize, rows: std::ops::Range<usize>| -> radonite::Result<_> {
        Ok(projections.slice(s![view, rows, ..]).to_owned())
    };
"""


def blocks(*languages: str) -> Iterator[tuple[Path, str]]:
    for page in PAGES:
        for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            if language in languages:
                yield page, code


@contextmanager
def beside_a_scan() -> Iterator[None]:
    """A full turn of an off-centre ball, as Data Exchange files and as TIFFs."""
    degrees = np.arange(360.0)
    across = np.arange(64) - 32.5 - 6 * np.cos(np.radians(degrees))[:, None, None]
    chords = 2 * np.sqrt(np.maximum(400 - across**2 - (np.arange(8)[:, None] - 3.5) ** 2, 0))
    counts = np.round(1000 * np.exp(-0.02 * chords)).astype(np.uint16)
    with TemporaryDirectory() as folder, chdir(folder):
        for name in ["scan.h5", "tooth.h5"]:
            with h5py.File(name, "w") as file:
                file["exchange/data"], file["exchange/theta"] = counts, degrees
                file["exchange/data_white"] = np.full_like(counts[:2], 1000)
                file["exchange/data_dark"] = np.zeros_like(counts[:2])
        Path("views").mkdir()
        for number, view in enumerate(counts):
            tifffile.imwrite(f"views/p_{number}.tif", view)
        tifffile.imwrite("flat_0.tif", np.full_like(counts[0], 1000))
        yield


def run_commands() -> None:
    for _, code in blocks("sh", "console"):
        # Square brackets mark a synopsis.
        commands = [line for line in re.findall(r"^(?:\$ )?(radonite .*)", code, re.MULTILINE) if "[" not in line]
        with beside_a_scan():
            Path("recipe.toml").write_text(next(text for _, text in blocks("toml") if "algorithm =" in text))
            subprocess.run(["sh", "-ex"], input="\n".join(commands), text=True, check=True)


def open_scan_files() -> None:
    for text in (text for _, text in blocks("toml") if "[geometry]" in text):
        with beside_a_scan():
            Path("scan.toml").write_text(text)
            subprocess.run(["radonite", "info", "scan.toml"], check=True)


def run_python() -> None:
    names: dict[str, object] = {}
    for page, code in blocks("python"):
        packages = re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE)
        if missing := [name for name in packages if name != "radonite" and not importlib.util.find_spec(name)]:
            print(f"a block of {page.name} did not run: it needs {missing[0]}")
        elif 'device="cuda"' in code and not importlib.import_module("radonite").Device().is_gpu:
            print(f"a block of {page.name} did not run: it needs a GPU")
        else:
            with beside_a_scan():
                exec(code, names)  # noqa: S102


def run_rust(binaries: Path, cargo_options: list[str]) -> None:
    bodies = [
        f"{code} main()" if "fn main" in code else f"{RUST_SETTING} {{ {code} }} Ok(())" for _, code in blocks("rust")
    ]
    arms = "".join(f'"{number}" => {{ {body} }}\n' for number, body in enumerate(bodies))
    program = ROOT / "examples/from_the_docs.rs"
    program.write_text(f"""#![allow(unused, missing_docs)]
        fn main() -> Result<(), Box<dyn std::error::Error>> {{
            match &*std::env::args().nth(1).unwrap() {{ {arms} _ => unreachable!() }}
        }}""")
    try:
        subprocess.run(["cargo", "build", *cargo_options, "--example", program.stem], cwd=ROOT, check=True)
    finally:
        program.unlink()
    for number in range(len(bodies)):
        with beside_a_scan():
            subprocess.run([binaries / "examples" / program.stem, str(number)], check=True)


def main() -> None:
    binaries = Path(sys.argv[1]).resolve()
    os.environ["PATH"] = f"{binaries}{os.pathsep}{os.environ['PATH']}"
    open_scan_files()
    run_commands()
    run_python()
    run_rust(binaries, sys.argv[2:])


if __name__ == "__main__":
    main()
