//! The standard scans, and the rows that are timed on them.

use radonite::{Angle, Beam, CircularScan, Detector, Grid, Interpolation, ProjectorModel, Scan};

use super::random::uniform;
use crate::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Fbp(Interpolation),
    Fourier,
    Forward,
    Adjoint,
    Sirt,
    Cgls,
    Mbir,
}

/// Where a row runs, and where its arrays start and end.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Gpu,
    GpuFromHost,
    Cpu,
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub task: Task,
    pub place: Place,
    pub model: ProjectorModel,
    /// The volumes in its batch.
    pub members: usize,
    /// It runs only when it is named.
    pub is_extra: bool,
    scan: fn() -> Result<Scan>,
    /// Voxels along x and y, as a multiple of the detector's columns, and their width.
    voxels: (f64, f64),
    /// Before that multiple, if not as many as the rows.
    slices: Option<usize>,
}

pub const WORKLOADS: &[Workload] = {
    use {Place::*, Task::*};
    const LINEAR: Task = Fbp(Interpolation::Linear);
    const fn row(name: &'static str, task: Task, place: Place, scan: fn() -> Result<Scan>) -> Workload {
        Workload {
            name,
            task,
            place,
            scan,
            model: ProjectorModel::Joseph,
            members: 1,
            is_extra: false,
            voxels: (1.0, 1.0),
            slices: None,
        }
    }
    const fn extra(row: Workload) -> Workload {
        Workload { is_extra: true, ..row }
    }
    const fn fine(row: Workload) -> Workload {
        Workload { voxels: (1.0, 0.5), ..row }
    }
    const fn coarse(row: Workload) -> Workload {
        Workload { voxels: (0.5, 2.0), ..row }
    }
    const fn planes(row: Workload) -> Workload {
        Workload { model: ProjectorModel::Planes, ..row }
    }
    const fn fourier(row: Workload) -> Workload {
        Workload { model: ProjectorModel::Fourier, ..row }
    }
    const fn batch(row: Workload) -> Workload {
        Workload { members: 32, ..row }
    }
    &[
        row("P-fbp", LINEAR, Gpu, || parallel(2048, 64)),
        row("P-fbp-host", LINEAR, GpuFromHost, || parallel(2048, 64)),
        extra(row("P-nearest", Fbp(Interpolation::Nearest), Gpu, || parallel(2048, 64))),
        extra(row("P-oversampled", Fbp(Interpolation::OversampledNearest), Gpu, || parallel(2048, 64))),
        row("P-fourier", Fourier, Gpu, || parallel(2048, 64)),
        row("P-forward", Forward, Gpu, || parallel(2048, 64)),
        row("P-adjoint", Adjoint, Gpu, || parallel(2048, 64)),
        row("C-fbp", LINEAR, Gpu, || cone(1024, 0.0)),
        row("C-fbp-host", LINEAR, GpuFromHost, || cone(1024, 0.0)),
        row("T-fbp", LINEAR, Gpu, || cone(1024, 1.0)),
        row("J-fbp", LINEAR, Gpu, jittered),
        row("C-forward", Forward, Gpu, || cone(1024, 0.0)),
        row("J-forward", Forward, Gpu, jittered),
        row("C-adjoint", Adjoint, Gpu, || cone(1024, 0.0)),
        row("IP-sirt", Sirt, GpuFromHost, || parallel(512, 512)),
        row("IC-sirt", Sirt, GpuFromHost, || cone(512, 0.0)),
        row("P-odd-fbp", LINEAR, Gpu, odd),
        row("P-odd-forward", Forward, Gpu, odd),
        row("P-slice-fbp", LINEAR, Gpu, || parallel(2048, 1)),
        row("P-slice-forward", Forward, Gpu, || parallel(2048, 1)),
        fine(row("P-fine-fbp", LINEAR, Gpu, || parallel(2048, 64))),
        coarse(row("P-coarse-fbp", LINEAR, Gpu, || parallel(2048, 128))),
        row("C-short-fbp", LINEAR, Gpu, short),
        row("C-short-forward", Forward, Gpu, short),
        fine(row("C-fine-fbp", LINEAR, Gpu, || cone(1024, 0.0))),
        coarse(row("C-coarse-fbp", LINEAR, Gpu, || cone(1024, 0.0))),
        row("R-forward", Forward, Gpu, || laboratory(1024, 1023)),
        row("R-adjoint", Adjoint, Gpu, || laboratory(1024, 1023)),
        planes(row("R-forward-planes", Forward, Gpu, || laboratory(1024, 1023))),
        planes(row("R-adjoint-planes", Adjoint, Gpu, || laboratory(1024, 1023))),
        planes(row("X-forward-planes", Forward, Gpu, helix)),
        planes(row("X-adjoint-planes", Adjoint, Gpu, helix)),
        Workload { slices: Some(1024), ..row("X-fbp", LINEAR, Gpu, || long_helix(1024)) },
        planes(row("L-forward-planes", Forward, Gpu, laminography)),
        planes(row("L-adjoint-planes", Adjoint, Gpu, laminography)),
        extra(row("L-adjoint", Adjoint, Gpu, laminography)),
        planes(row("IR-cgls-planes", Cgls, Gpu, || laboratory(512, 512))),
        planes(row("IR-mbir", Mbir, Gpu, || laboratory(512, 512))),
        fourier(row("P-forward-fourier", Forward, Gpu, || parallel(2048, 64))),
        fourier(row("P-adjoint-fourier", Adjoint, Gpu, || parallel(2048, 64))),
        fourier(row("P-slice-forward-fourier", Forward, Gpu, || parallel(2048, 1))),
        fourier(row("P-slice-adjoint-fourier", Adjoint, Gpu, || parallel(2048, 1))),
        batch(row("BP-forward", Forward, Gpu, || parallel(512, 1))),
        batch(row("BP-adjoint", Adjoint, Gpu, || parallel(512, 1))),
        batch(row("BP-fbp", LINEAR, Gpu, || parallel(512, 1))),
        batch(row("BF-forward", Forward, Gpu, fan)),
        batch(row("BF-adjoint", Adjoint, Gpu, fan)),
        batch(row("BF-fbp", LINEAR, Gpu, fan)),
        extra(row("C-large-fbp-host", LINEAR, GpuFromHost, large)),
        row("H-fbp", LINEAR, Cpu, || parallel(1024, 64)),
        extra(row("H-nearest", Fbp(Interpolation::Nearest), Cpu, || parallel(1024, 64))),
        extra(row("H-oversampled", Fbp(Interpolation::OversampledNearest), Cpu, || parallel(1024, 64))),
        row("H-fourier", Fourier, Cpu, || parallel(1024, 64)),
        extra(row("H-wide-fbp", LINEAR, Cpu, || parallel(2048, 64))),
        extra(row("H-wide-fourier", Fourier, Cpu, || parallel(2048, 64))),
        row("H-forward", Forward, Cpu, || parallel(1024, 64)),
        row("K-fbp", LINEAR, Cpu, || cone(256, 0.0)),
        Workload { slices: Some(256), ..row("KX-fbp", LINEAR, Cpu, || long_helix(256)) },
        row("K-forward", Forward, Cpu, || cone(256, 0.0)),
        row("KR-forward", Forward, Cpu, || cone(256, 0.4)),
        row("KR-adjoint", Adjoint, Cpu, || cone(256, 0.4)),
        planes(row("KR-forward-planes", Forward, Cpu, || cone(256, 0.4))),
        planes(row("KR-adjoint-planes", Adjoint, Cpu, || cone(256, 0.4))),
        extra(planes(row("KR-mbir", Mbir, Cpu, || laboratory(128, 128)))),
        fourier(row("H-forward-fourier", Forward, Cpu, || parallel(1024, 64))),
        fourier(row("H-adjoint-fourier", Adjoint, Cpu, || parallel(1024, 64))),
    ]
};

impl Workload {
    pub fn geometry(&self) -> Result<(Scan, Grid)> {
        let scan = (self.scan)()?;
        let [_, rows, columns] = scan.shape();
        let (share, size) = self.voxels;
        Ok((
            scan,
            Grid::new(
                [self.slices.unwrap_or(rows), columns, columns].map(|count| (share * count as f64) as usize),
                [size; 3],
            )?,
        ))
    }
}

fn parallel(side: usize, rows: usize) -> Result<Scan> {
    Ok(Scan::parallel(Detector::new(rows, side), Angle::evenly(side, Angle::degrees(180.0))).build()?)
}

fn odd() -> Result<Scan> {
    Ok(Scan::parallel(Detector::new(50, 2560), Angle::evenly(1801, Angle::degrees(180.1)))
        .center(1279.5 + 37.3)
        .build()?)
}

fn short() -> Result<Scan> {
    cone_at(1024, 0.0, Angle::evenly(1024, Angle::degrees(200.0)))
}

fn large() -> Result<Scan> {
    cone_at(2000, 0.0, Angle::evenly(3142, Angle::degrees(360.0)))
}

fn cone(side: usize, roll_degrees: f64) -> Result<Scan> {
    cone_at(side, roll_degrees, Angle::evenly(side, Angle::degrees(360.0)))
}

fn cone_at(side: usize, roll_degrees: f64, angles: impl Iterator<Item = Angle>) -> Result<Scan> {
    Ok(circle([side; 2], angles).detector_roll(Angle::degrees(roll_degrees)).build()?)
}

fn circle([rows, columns]: [usize; 2], angles: impl Iterator<Item = Angle>) -> CircularScan {
    let scan = Scan::cone(Detector::new(rows, columns).pixel_size(1.5), angles);
    scan.source_to_axis(3.0 * columns as f64).source_to_detector(4.5 * columns as f64)
}

fn full_turn(views: usize) -> impl Iterator<Item = Angle> {
    Angle::evenly(views, Angle::degrees(360.0))
}

fn laboratory(side: usize, views: usize) -> Result<Scan> {
    let center = (side - 1) as f64 / 2.0 + 6.8;
    Ok(circle([side; 2], full_turn(views)).center(center).detector_roll(Angle::degrees(0.4)).build()?)
}

fn helix() -> Result<Scan> {
    Ok(circle([1024; 2], full_turn(1024)).rise_per_turn(300.0).build()?)
}

/// Four turns, with a pitch of 0.78.
fn long_helix(side: usize) -> Result<Scan> {
    let angles = Angle::evenly(4 * side, Angle::degrees(4.0 * 360.0));
    Ok(circle([side / 4, side], angles).rise_per_turn(200.0 * side as f64 / 1024.0).build()?)
}

fn laminography() -> Result<Scan> {
    Ok(Scan::parallel(Detector::new(1024, 1024), full_turn(1024)).tilt(Angle::degrees(30.0)).build()?)
}

fn fan() -> Result<Scan> {
    Ok(circle([1, 512], full_turn(512)).build()?)
}

/// Each angle is off by up to a step, and each detector by up to a pixel.
fn jittered() -> Result<Scan> {
    const SIDE: usize = 1024;
    let jitter = |view: usize, which: usize| 2.0 * uniform(3 * view + which) - 1.0;
    let angles = (0..SIDE).map(|view| Angle::degrees((view as f64 + jitter(view, 0)) * 360.0 / SIDE as f64));
    let scan = cone_at(SIDE, 1.0, angles)?;
    let shifted = scan.vectors().enumerate().map(|(view, mut numbers)| {
        (3..6).for_each(|at| numbers[at] += jitter(view, 1) * numbers[at + 3] + jitter(view, 2) * numbers[at + 6]);
        numbers
    });
    Ok(Scan::from_vectors(Beam::Cone, [SIDE; 2], shifted)?)
}
