//! Times split and streamed reconstructions on a GPU, on data that it makes itself.
//!
//! `large_scans FOLDER [SIDE] [ROWS]`: SIDE is the width of the largest scans, 2048 by default. The scan on disk has
//! ROWS rows: by default as many as it has columns, or as the folder has room for. Use a RAM disk.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Instant;

use ndarray::{Array3, Axis, Zip, s};
use radonite_algorithms::{Fbp, reference};
use radonite_device::{Device, host_array};
use radonite_filter::Filter;
use radonite_geometry::{Angle, Detector, Scan};
use radonite_io::{IfExists, Input, Output};
use radonite_pipeline::{Job, Method};
use radonite_preprocess::{Corrections, Paganin, Rings};
use rayon::prelude::*;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Result {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let folder = tempfile::tempdir_in(arguments.first().ok_or("usage: large_scans FOLDER [SIDE] [ROWS]")?)?;
    let side = arguments.get(1).map_or(Ok(2048), |side| side.parse())?;
    let rows = arguments.get(2).map(|rows| rows.parse()).transpose()?;
    println!("{}", Device::cuda(0)?);
    let outcomes = [disk_to_disk(folder.path(), side, rows), small_budget(side / 2), past_32_bits(side + 1)];
    outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).for_each(|error| eprintln!("error: {error}"));
    if outcomes.iter().all(Result::is_ok) { Ok(()) } else { Err("a measurement failed".into()) }
}

fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    work().map(|_| start.elapsed().as_secs_f64())
}

/// The quickest of three, which leaves out the warming up.
fn quickest(mut work: impl FnMut() -> Result) -> Result<f64> {
    (0..3).try_fold(f64::MAX, |least, _| Ok(least.min(seconds(&mut work)?)))
}

/// From 0 to 1, and the same on every run.
fn noise((view, row, column): (usize, usize, usize)) -> f32 {
    let mixed = ((view << 40 | row << 20 | column) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 40) as f32 / (1 << 24) as f32
}

/// The benchmark's cone, with random line integrals.
fn cone(side: usize, views: usize) -> Result<(Scan, Array3<f32>)> {
    let scan = Scan::cone(Detector::new(side, side).pixel_size(1.5), Angle::evenly(views, Angle::degrees(360.0)));
    let scan = scan.source_to_axis(3.0 * side as f64).source_to_detector(4.5 * side as f64).build()?;
    let mut projections = host_array("the projections", scan.shape())?;
    Zip::indexed(&mut projections).par_for_each(|index, value| *value = noise(index));
    Ok((scan, projections))
}

fn small_budget(side: usize) -> Result {
    let (scan, projections) = cone(side, side)?;
    let grid = scan.default_grid();
    let (mut whole, mut split) = (host_array("a volume", grid.shape())?, host_array("a volume", grid.shape())?);
    let fbp = Fbp::new(&Device::cuda(0)?, &scan, &grid)?;
    let unsplit = quickest(|| Ok(fbp.run_into(projections.view().try_into()?, whole.view_mut().try_into()?)?))?;
    println!("{side}³ FDK, host to host, unsplit: {:.0} ms", 1e3 * unsplit);
    // Half of the volume, and at least what the transforms need.
    let budget = (2 * side.pow(3)).max(40 << 20);
    for workers in [1, 2] {
        let open = |_| Device::builder().memory_budget(budget).cuda(0);
        let devices = (0..workers).map(open).collect::<std::result::Result<Vec<_>, _>>()?;
        split.par_mapv_inplace(|_| f32::NAN);
        let run = || {
            Ok(Method::default().run_into(&devices, &scan, &grid, projections.view(), split.view_mut()).map(drop)?)
        };
        let time = quickest(run)?;
        let slices = split.outer_iter().into_par_iter().zip(whole.outer_iter());
        let errors: Vec<f32> =
            slices.map(|(split, whole)| ((&split - &whole).pow2().sum() / whole.pow2().sum()).sqrt()).collect();
        let worst = errors.into_iter().max_by(f32::total_cmp).unwrap_or(f32::NAN);
        println!(
            "  {workers} × {} MiB of the GPU, planning included: {:.0} ms, {:.2} times unsplit; worst slice off by {worst:.1e}",
            budget >> 20,
            1e3 * time,
            time / unsplit
        );
    }
    Ok(())
}

fn past_32_bits(side: usize) -> Result {
    let (scan, projections) = cone(side, side / 8)?;
    let (grid, devices) = (scan.default_grid(), [Device::cuda(0)?]);
    let mut volume = host_array("the volume", grid.shape())?;
    let time =
        seconds(|| Ok(Method::default().run_into(&devices, &scan, &grid, projections.view(), volume.view_mut())?))?;
    let pick = |sample: usize, axis: usize, count: usize| (noise((sample, axis, 0)) * count as f32) as usize;
    let voxels: Vec<_> = (0..64).map(|at| [side - 1 - at % 8, pick(at, 1, side), pick(at, 2, side)]).collect();
    let truth = reference::fbp_voxels(&scan, &grid, &Filter::default(), projections.view(), &voxels)?;
    let error: f64 = voxels.iter().zip(&truth).map(|(&voxel, truth)| (f64::from(volume[voxel]) - truth).powi(2)).sum();
    let error = (error / truth.iter().map(|truth| truth * truth).sum::<f64>()).sqrt();
    println!("{side}³ FDK of {} views: {time:.1} s; its last 8 slices are within {error:.1e} of f64", side / 8);
    Ok(())
}

/// Writes 16-bit counts near `level` as HDF5.
fn write_counts(path: &Path, shape @ [views, rows, columns]: [usize; 3], level: f32) -> Result {
    let output = Output::new(path, IfExists::Refuse)?.integers(16, [0.0, 65535.0])?;
    let partial = output.create_partial(shape, [1.0; 3], &[])?;
    let frames = Array3::from_shape_fn((1, rows + 64, columns), |index| level + 2e3 * noise(index));
    let frame = |view: usize| frames.slice(s![0, view % 64..view % 64 + rows, ..]).insert_axis(Axis(0));
    (0..views).into_par_iter().try_for_each(|view| partial.write(view, frame(view)))?;
    partial.commit()?;
    Ok(())
}

/// One scan, opened twice: as line integrals, which need no correction, and as counts between two groups of flats.
fn write_scan(folder: &Path, [views, rows, columns]: [usize; 3]) -> Result<[Input; 2]> {
    write_counts(&folder.join("scan.h5"), [views, rows, columns], 2e4)?;
    write_counts(&folder.join("flats.h5"), [20, rows, columns], 4e4)?;
    let open = |name: &str, data: &str| -> Result<Input> {
        let text = format!(
            "version = 1\n[data]\nprojections = 'scan.h5:/volume'\n{data}\n\
             [geometry]\nbeam = 'parallel'\nangles = {{ start = 0, step = {} }}\nlength_unit = 'um'",
            180.0 / views as f64
        );
        std::fs::write(folder.join(name), text)?;
        Ok(Input::open(folder.join(name))?)
    };
    let flats = format!(
        "flats = ['flats.h5:/volume[0:10]', 'flats.h5:/volume[10:20]']\nflat_positions = [-0.5, {}]\ndarks = 100",
        views as f64 - 0.5
    );
    Ok([open("integrals.toml", "values = 'line-integrals'")?, open("counts.toml", &flats)?])
}

/// Every thread reads its share of the input, and writes a file of twice as many bytes for each slice.
fn read_and_write(input: &Path, folder: &Path, slices: usize, slice_bytes: usize) -> Result {
    let buffers = || vec![1u8; slice_bytes];
    (0..slices).into_par_iter().with_min_len(slices / rayon::current_num_threads()).try_for_each_init(
        buffers,
        |bytes, slice| {
            let mut file = File::open(input)?;
            file.seek(SeekFrom::Start((slice * slice_bytes / 2) as u64))?;
            file.read_exact(&mut bytes[..slice_bytes / 2])?;
            let mut file = File::create(folder.join(slice.to_string()))?;
            file.write_all(bytes)?;
            Ok(file.sync_all()?)
        },
    )
}

fn disk_to_disk(folder: &Path, side: usize, rows: Option<usize>) -> Result {
    let room = radonite_pipeline::free_disk(folder).map_or(side, |free| free / (7 * side * side) / 64 * 64);
    let rows = rows.unwrap_or(side.min(room));
    let [integrals, counts] = write_scan(folder, [side, rows, side])?;
    let (devices, slices) = ([Device::cuda(0)?], folder.join("slices"));
    std::fs::create_dir(&slices)?;
    let clear = || std::fs::read_dir(&slices)?.par_bridge().try_for_each(|entry| std::fs::remove_file(entry?.path()));
    let emptied_output = || -> Result<Output> {
        clear()?;
        Ok(Output::new(slices.join("z_####.tif"), IfExists::Refuse)?)
    };
    let with_flats = |output| Job::new(&devices, &counts, output).interpolate_flats(true);
    let time = |job: Job| seconds(|| Ok(job.plan()?.run()?));
    // It smooths over ℓ = 7 pixels.
    let paganin =
        Paganin::new().energy_kev(25.0).propagation_distance_m(0.06).delta_over_beta(200.0).length_unit_m(1e-6);
    let all = Corrections::new().rings(Rings::new()).paganin(paganin);
    // The driver compiles each kernel the first time that a machine runs it.
    let warm_up = with_flats(Output::new(folder.join("warm.npy"), IfExists::Refuse)?).corrections(all.clone());
    warm_up.slices(..rows.min(64)).plan()?.run()?;
    println!("{side} views of {rows} × {side}, 16-bit HDF5 to float TIFF");
    let mut rounds = Vec::new();
    for _ in 0..3 {
        clear()?;
        let plain = seconds(|| read_and_write(&folder.join("scan.h5"), &slices, rows, 4 * side * side))?;
        let uncorrected = time(Job::new(&devices, &integrals, emptied_output()?))?;
        let flats = time(with_flats(emptied_output()?))?;
        rounds.push([plain, uncorrected, flats, time(with_flats(emptied_output()?).corrections(all.clone()))?]);
    }
    let [plain, uncorrected, flats, all] = [0, 1, 2, 3].map(|job| {
        rounds.sort_by(|one, other| one[job].total_cmp(&other[job]));
        (rounds[1][job], format!("{:.2} s ({:.2} to {:.2})", rounds[1][job], rounds[0][job], rounds[2][job]))
    });
    println!("  plain threaded read and write: {}", plain.1);
    println!("  uncorrected: {}, {:.2} times the plain read and write", uncorrected.1, uncorrected.0 / plain.0);
    println!("  with flats: {}, {:.2} times the plain read and write", flats.1, flats.0 / plain.0);
    println!("  with flats, rings and Paganin: {}, {:.2} times uncorrected", all.1, all.0 / uncorrected.0);
    Ok(())
}
