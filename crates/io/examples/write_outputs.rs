//! Writes one small volume in every format into a folder, for `.ci/check_outputs.py` to open with other readers.

use std::error::Error;
use std::path::PathBuf;

use ndarray::{Array3, s};
use radonite_geometry::Grid;
use radonite_io::{IfExists, LengthUnit, Output};

const VOXEL_SIZE: [f64; 3] = [0.02, 0.005, 0.0025];
const OPTIONS: [(&str, &str); 2] = [("filter", "hann"), ("input", "C:\\a \"b\"\nimages=1 <é&😀>\0.toml")];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: write_outputs FOLDER")?);
    std::fs::create_dir_all(&folder)?;
    let grid = Grid::new([4, 6, 7], VOXEL_SIZE)?.with_center_xyz([1.0, 2.0, 3.0])?;
    let output = |name: &str| {
        Output::new(folder.join(name), IfExists::Overwrite)
            .map(|output| output.length_unit(LengthUnit::Millimetre).placed_as(&grid).options(OPTIONS))
    };
    let volume = Array3::from_shape_fn((4, 6, 7), |(z, y, x)| (z * 42 + y * 7 + x) as f32 / 8.0 - 2.0);
    for ending in [".npy", ".tif", ".h5", ".zarr", "/z_###.tif"] {
        output(&format!("float{ending}"))?.write(volume.view(), VOXEL_SIZE)?;
        for bits in [8, 16] {
            output(&format!("{bits}{ending}"))?.integers(bits, [-1.0, 16.0])?.write(volume.view(), VOXEL_SIZE)?;
        }
    }
    output("float.vol")?.write(volume.view(), VOXEL_SIZE)?;
    output("one.tif")?.write(volume.slice(s![..1, .., ..]), VOXEL_SIZE)?;

    // Past 4 GiB. It stays partial, with only its last slice written, so that it takes almost no disk.
    let big = output("big.tif")?.create_partial([1100, 1024, 1024], VOXEL_SIZE, &[])?;
    big.write(1099, Array3::from_elem((1, 1024, 1024), 1.5).view())?;
    Ok(())
}
