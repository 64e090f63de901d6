//! A temporary folder, with writers that share no code with the crate's readers.

use std::fmt::Debug;
use std::fs::{self, File};
use std::path::PathBuf;

use ndarray::{Array3, ArrayView2, ArrayViewD};
use radonite_io::{Error, IfExists, Input};
use tiff::encoder::{TiffEncoder, colortype};

pub const HALF_TURN: &str = "beam = 'parallel'\nangles = { start = 0, step = 15 }";

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    pub fn raw_npy(&self, name: &str, descriptor: &str, fortran: bool, shape: &[usize], data: &[u8]) -> PathBuf {
        let order = if fortran { "True" } else { "False" };
        let shape: String = shape.iter().map(|side| format!("{side}, ")).collect();
        let header = format!("{{'descr': '{descriptor}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
        self.write(
            name,
            [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat(),
        )
    }

    pub fn npy(&self, name: &str, array: ArrayViewD<f32>) -> PathBuf {
        let data: Vec<u8> = array.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.raw_npy(name, "<f4", false, array.shape(), &data)
    }

    pub fn tiff<'a>(&self, name: &str, pages: impl IntoIterator<Item = ArrayView2<'a, f32>>) -> PathBuf {
        let mut encoder = TiffEncoder::new(File::create(self.path(name)).unwrap()).unwrap();
        for page in pages {
            let pixels: Vec<u16> = page.iter().map(|&value| value as u16).collect();
            encoder.write_image::<colortype::Gray16>(page.ncols() as u32, page.nrows() as u32, &pixels).unwrap();
        }
        self.path(name)
    }

    pub fn raw_png(
        &self,
        name: &str,
        [rows, columns]: [usize; 2],
        color: png::ColorType,
        depth: png::BitDepth,
        data: &[u8],
    ) -> PathBuf {
        let mut encoder = png::Encoder::new(File::create(self.path(name)).unwrap(), columns as u32, rows as u32);
        encoder.set_color(color);
        encoder.set_depth(depth);
        encoder.write_header().unwrap().write_image_data(data).unwrap();
        self.path(name)
    }

    pub fn png(&self, name: &str, image: ArrayView2<f32>) -> PathBuf {
        let data: Vec<u8> = image.iter().flat_map(|&value| (value as u16).to_be_bytes()).collect();
        self.raw_png(name, image.dim().into(), png::ColorType::Grayscale, png::BitDepth::Sixteen, &data)
    }

    pub fn edf<'a>(&self, name: &str, frames: impl IntoIterator<Item = ArrayView2<'a, f32>>) -> PathBuf {
        let mut bytes = Vec::new();
        for frame in frames {
            let (rows, columns) = frame.dim();
            let header = format!(
                "{{\nByteOrder = HighByteFirst ;\nDataType = UnsignedShort ;\nDim_1 = {columns} ;\nDim_2 = {rows} ;\n\
                 Title = {{a}} ;\nSize = {} ;\n",
                2 * frame.len()
            );
            bytes.extend(format!("{header:<254}}}\n").bytes());
            bytes.extend(frame.iter().flat_map(|&value| (value as u16).to_be_bytes()));
        }
        self.write(name, bytes)
    }

    pub fn open(&self, scan_file: &str) -> Result<Input, Error> {
        Input::open(self.write("scan.toml", scan_file))
    }

    pub fn open_data(&self, data: &str) -> Result<Input, Error> {
        self.open(&format!("version = 1\n[data]\n{data}\n[geometry]\n{HALF_TURN}"))
    }

    pub fn open_geometry(&self, geometry: &str) -> Result<Input, Error> {
        self.open(&format!("version = 1\n[geometry]\ndetector_shape = [4, 10]\n{geometry}"))
    }

    pub fn read_data(&self, data: &str) -> Result<Array3<f32>, Error> {
        line_integrals(&self.open_data(data)?)
    }
}

/// The plain formula, with no repairs: it shows that the frames, the flats and the darks were all read rightly.
pub fn line_integrals(input: &Input) -> Result<Array3<f32>, Error> {
    let ([views, rows, _], frames) = (input.shape(), input.frames()?);
    let references = input.mean_flat_and_dark(0..rows)?;
    let mut values = Array3::zeros(input.shape());
    frames.read(0..views, 0..rows, values.as_slice_mut().unwrap())?;
    Ok(match references {
        Some([flat, dark]) => ((values - &dark) / (flat - &dark)).mapv(|share: f32| -share.ln()),
        None => values,
    })
}

/// 12 views of 3 × 5 whole counts, all different.
pub fn counts() -> Array3<f32> {
    Array3::from_shape_fn((12, 3, 5), |(view, row, column)| (200 + view * 50 + row * 10 + column) as f32)
}

#[track_caller]
pub fn assert_corrected(found: &Array3<f32>, counts: &Array3<f32>, flat: f64, dark: f64) {
    assert_eq!(found.dim(), counts.dim());
    for (&found, &count) in found.iter().zip(counts) {
        let truth = -((f64::from(count) - dark) / (flat - dark)).ln();
        assert!((f64::from(found) - truth).abs() < 1e-6, "{found} against {truth}");
    }
}

/// Writes an input as a scan file in another folder, checks that it reopens to the same, and returns its text.
#[track_caller]
pub fn assert_round_trip(input: &Input) -> String {
    let folder = Folder::new();
    let path = folder.path("again.toml");
    input.write_scan_file(&path, IfExists::Refuse).unwrap();
    assert_refused(input.write_scan_file(&path, IfExists::Refuse), &["again.toml", "`overwrite`"]);
    assert_eq!(folder.names(), ["again.toml"]);
    let again = Input::open(&path).unwrap();
    let facts = |input: &Input| {
        let physics = (input.length_unit(), input.energy_kev(), input.propagation_distance_m());
        let data = line_integrals(input).ok().map(|values| values.mapv(f32::to_bits));
        (input.scan().unwrap(), input.grid().unwrap(), input.center(), physics, input.flat_positions(), data)
    };
    assert_eq!(facts(input), facts(&again));
    fs::read_to_string(path).unwrap()
}

#[track_caller]
pub fn assert_warns(input: &Input, phrases: &[&str]) {
    let warnings: Vec<_> = input.warnings().iter().map(ToString::to_string).collect();
    assert!(warnings.iter().any(|text| phrases.iter().all(|phrase| text.contains(phrase))), "{warnings:?}");
}

#[track_caller]
pub fn assert_same_rays(found: impl IntoIterator<Item = [f64; 12]>, truth: impl IntoIterator<Item = [f64; 12]>) {
    let (found, truth): (Vec<_>, Vec<_>) =
        (found.into_iter().flatten().collect(), truth.into_iter().flatten().collect());
    assert_eq!(found.len(), truth.len());
    assert!(found.iter().zip(&truth).all(|(a, b)| (a - b).abs() < 1e-9), "{found:?} against {truth:?}");
}

/// The angle of each view, from the direction of its column step.
pub fn degrees(input: &Input) -> Vec<f64> {
    input.scan().unwrap().vectors().map(|view| (view[7].atan2(view[6]).to_degrees() * 1e6).round() / 1e6).collect()
}

#[track_caller]
pub fn assert_refused<T: Debug>(outcome: Result<T, Error>, phrases: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message:?} lacks one of {phrases:?}");
    assert!(!message.contains('\n'), "{message:?} is not one line");
}
