//! Solvers: on the whole volume, or slab by slab where each slice has a detector row to itself.

use std::ops::{ControlFlow, Range};

use ndarray::Array3;
use radonite_algorithms::{Cgls, Driver, LinearOperator, Mlem, OsSart, Problem, Sirt, Solver, Tv};
use radonite_device::{Array, Device, Store};
use radonite_geometry::{Grid, Scan};
use radonite_projector::Projector;

use crate::crew::{Shift, Worker, cpu_like};
use crate::plan::{Mode, Work};
use crate::rank_share::RankShare;
use crate::shadows::{Shadows, window};
use crate::sink::check_finite;
use crate::split::{Bytes, Split, runs, share, shortfall};
use crate::split_projector::{STAGING_BYTES, projector_bytes};
use crate::{Algorithm, Method, Result, SplitProjector};

/// The slices that TV solves beyond each end of a slab, and then drops.
const TV_HALO: usize = 8;

impl Method {
    pub(crate) fn steps(&self) -> usize {
        self.iterations.unwrap_or(match self.algorithm {
            Algorithm::OsSart => 10,
            Algorithm::Cgls => 20,
            Algorithm::Mlem => 50,
            _ => 100,
        })
    }

    /// The volumes and the sets of projections that the solver holds, the measured ones included.
    fn arrays(&self) -> [usize; 2] {
        match self.algorithm {
            Algorithm::Sirt => [2, 3],
            Algorithm::OsSart => [2, 4],
            Algorithm::Cgls => [3, 3],
            Algorithm::Mlem => [3, 4],
            _ => [6, 2],
        }
    }

    fn halo(&self) -> usize {
        if self.algorithm == Algorithm::Tv { TV_HALO } else { 0 }
    }

    /// Whether a slice comes out the same whichever others are solved with it.
    pub(crate) fn treats_slices_apart(&self) -> bool {
        matches!(self.algorithm, Algorithm::Sirt | Algorithm::OsSart) && self.tolerance.is_none()
    }

    /// The row of each slice, if the volume can be solved in slabs.
    pub(crate) fn own_rows(&self, scan: &Scan, grid: &Grid) -> Option<Shadows> {
        let is_in_beam = |shadows: &Shadows| shadows.rows(&(0..grid.shape()[0])).len() == grid.shape()[0];
        Shadows::one_to_one(scan, grid)
            .filter(|shadows| self.detector_supersampling.unwrap_or(1) == 1 && is_in_beam(shadows))
    }

    /// The slices that must be solved to get these. Unless they are `separable`, rays tie them to all the others.
    pub(crate) fn solved(&self, slices: &Range<usize>, grid: &Grid, separable: bool) -> Range<usize> {
        let (all, halo) = (grid.shape()[0], if separable { self.halo() } else { grid.shape()[0] });
        slices.start.saturating_sub(halo)..all.min(slices.end + halo)
    }

    fn solver<'a>(
        &self,
        problem: &Problem<'a>,
        views: usize,
        grid: &Grid,
        tv_factor: f32,
    ) -> Result<Box<dyn Solver + 'a>> {
        Ok(match self.algorithm {
            Algorithm::Sirt => Box::new(Sirt::new(problem)?),
            Algorithm::OsSart => {
                let new = if self.row_normalized { OsSart::row_normalized } else { OsSart::new };
                Box::new(new(problem, self.subsets.unwrap_or(views.min(10)))?)
            }
            Algorithm::Cgls => Box::new(Cgls::new(problem)?),
            Algorithm::Mlem => Box::new(Mlem::new(problem, self.subsets.unwrap_or(1))?),
            _ => {
                let strength = self.tv_strength.unwrap_or(1.0) * tv_factor;
                Box::new(Tv::new(problem)?.strength(strength)?.voxel_size(grid.voxel_size())?)
            }
        })
    }
}

impl Work<'_> {
    pub(crate) fn solved(&self, slices: &Range<usize>) -> Range<usize> {
        self.method.solved(slices, &self.grid, self.is_separable)
    }

    /// The slices whose voxels this rank alone holds, if the ranks divide a solver's volume. TV ties neighbouring slices
    /// together, and MLEM starts from their mean, so for those every rank holds them all.
    pub(crate) fn own_slab(&self) -> Option<Range<usize>> {
        let (solved, count) = (self.solved(&self.slices), self.ranks.count());
        let divides = matches!(self.method.algorithm, Algorithm::Sirt | Algorithm::OsSart | Algorithm::Cgls);
        if divides && (2..=solved.len()).contains(&count) {
            share(&[solved], self.ranks.rank(), count).pop()
        } else {
            None
        }
    }

    /// A solver's arrays, and one set of projections.
    fn array_bytes(&self, slices: usize, rows: usize) -> [usize; 2] {
        let ([views, _, columns], [_, height, width]) = (self.scan().shape(), self.grid.shape());
        let ([volumes, sets], rays) = (self.method.arrays(), 4 * views * rows * columns);
        [volumes * 4 * slices * height * width + sets * rays, rays]
    }

    /// For a solver whose arrays are all on the worker's device.
    fn resident_needs(&self, worker: &Worker, slices: usize, rows: usize) -> Bytes {
        let ([arrays, rays], [_, height, width]) = (self.array_bytes(slices, rows), self.grid.shape());
        let packed = projector_bytes(self.scan(), [slices, height, width], rows);
        let staged = if worker.device.is_gpu() { rays + 2 * 4 * height * width } else { 0 };
        Bytes::on(&worker.device, arrays + packed + self.source.gather_bytes(&worker.corrections, rows), staged)
    }

    /// The whole problem on one device if it fits, else with its arrays in host memory, else in slabs. Slabs come first
    /// where they give the same result.
    pub(crate) fn choose_solving(&self) -> Result<(Mode, Vec<Bytes>)> {
        let solved = self.solved(&self.slices);
        let (rows, first) = (self.shadows.rows(&solved).len(), &self.workers[0]);
        let resident = self.resident_needs(first, solved.len(), rows);
        let is_alone = self.workers.len() == 1 && self.ranks.count() == 1;
        let least_of = |worker: &Worker| {
            let rows = self.shadows.most_rows(1).max(2);
            let [_, height, width] = self.grid.shape();
            if worker.device.is_gpu() {
                STAGING_BYTES
            } else {
                2 * projector_bytes(self.scan(), [1, height, width], rows)
            }
        };
        // Every rank must come to the same choice, so each counts on the thickest share.
        let held = solved.len().div_ceil(self.own_slab().map_or(1, |_| self.ranks.count()));
        let arrays = self.array_bytes(held, rows)[0] + self.source.gather_bytes(&first.corrections, rows);
        let in_host = Bytes { gpu: 0, host: arrays + self.workers.iter().map(least_of).sum::<usize>() };
        let host = Bytes { gpu: 0, host: self.workers.iter().map(|worker| worker.budget.host).sum() };
        if self.is_separable && self.method.treats_slices_apart() {
            self.choose_slabs()
        } else if is_alone && resident.fits(first.budget) {
            Ok((Mode::Whole, vec![resident]))
        } else if in_host.fits(host) {
            let spare = ((host.host - arrays) / self.workers.len()).min(STAGING_BYTES.max(least_of(first)));
            let of_worker = |(index, worker): (usize, &Worker)| Bytes {
                gpu: worker.budget.gpu.min(resident.gpu),
                host: spare + if index == 0 { arrays } else { 0 },
            };
            Ok((Mode::WholeInHost { spare }, self.workers.iter().enumerate().map(of_worker).collect()))
        } else if self.is_separable {
            self.choose_slabs()
        } else {
            let purpose = format!(
                "{}, which must hold all of this scan at once because its rays cross between slices",
                self.method.algorithm
            );
            let least = if is_alone && !first.device.is_gpu() { in_host.host.min(resident.host) } else { in_host.host };
            Err(shortfall(&purpose, Bytes { gpu: 0, host: least }, host).into())
        }
    }

    fn choose_slabs(&self) -> Result<(Mode, Vec<Bytes>)> {
        let ([_, height, width], halos) = (self.grid.shape(), 2 * self.method.halo());
        let slices = Split::ideal_slices([self.slices.len(), height, width], halos, self.workers.len());
        let choose = |worker: &Worker| {
            let needs = |split: Split| {
                let slices = (split.slices + halos).min(self.grid.shape()[0]);
                self.resident_needs(worker, slices, slices)
            };
            let split = Split::choose(Split { slices, views: self.scan().shape()[0] }, true, worker.budget, needs)?;
            Ok((split, needs(split)))
        };
        let (splits, needs) = self.workers.iter().map(choose).collect::<Result<_>>()?;
        Ok((Mode::SolvedSlabs(splits), needs))
    }

    /// The geometry and the line integrals of slices that are solved together.
    fn pose(&self, worker: &Worker, solved: &Range<usize>) -> Result<(Scan, Grid, Array3<f32>, usize)> {
        let (rows, views) = (self.shadows.rows(solved), 0..self.scan().shape()[0]);
        let (measured, repaired) =
            self.source.gather(&worker.device, &worker.corrections, [views.clone(), rows.clone()])?;
        Ok((window(self.scan(), views, &rows), self.grid.slices(solved.clone())?, measured, repaired))
    }

    fn projector(&self, device: &Device, scan: &Scan, grid: &Grid) -> Result<Projector> {
        let builder = Projector::builder(device, scan, grid).precision(self.method.precision);
        Ok(builder.detector_supersampling(self.method.detector_supersampling.unwrap_or(1)).build()?)
    }

    pub(crate) fn solve_slabs(&self, splits: &[Split], shift: &Shift<'_>) -> Result<()> {
        // TV's weight follows the steepest slope of the data term. Every slab must use that of all the slices.
        let mut steepest = None;
        if self.method.algorithm == Algorithm::Tv {
            for slices in runs(self.solved(&self.slices), splits[0].slices) {
                let (scan, grid, measured, _) = self.pose(&self.workers[0], &slices)?;
                let projector = self.projector(&self.workers[0].device, &scan, &grid)?;
                let slope = steepest_slope(&projector, &Array::adopt(projector.device(), measured)?)?;
                steepest = Some(slope.max(steepest.unwrap_or(0.0)));
                shift.advance(0, self.method.steps())?;
            }
        }
        shift.in_parallel(splits.len(), |index| {
            let mut slabs = std::iter::from_fn(|| shift.queue.take(splits[index].slices));
            slabs.try_for_each(|slices| {
                self.solve_on(&self.workers[index], &slices, [slices.clone()].into(), steepest, shift)
            })
        })
    }

    fn solve_on(
        &self,
        worker: &Worker,
        slices: &Range<usize>,
        wanted: Vec<Range<usize>>,
        steepest: Option<f32>,
        shift: &Shift<'_>,
    ) -> Result<()> {
        let solved = self.solved(slices);
        let (scan, grid, measured, repaired) = self.pose(worker, &solved)?;
        shift.count_repairs(repaired);
        self.solve(&self.projector(&worker.device, &scan, &grid)?, measured, (solved, wanted), steepest, shift)
    }

    /// `spare` is the host memory for each worker's pieces, if the solver's arrays stay in host memory.
    pub(crate) fn solve_whole(&self, spare: Option<usize>, shift: &Shift<'_>) -> Result<()> {
        let wanted = std::iter::from_fn(|| shift.queue.take(self.slices.len())).collect();
        let Some(spare) = spare else { return self.solve_on(&self.workers[0], &self.slices, wanted, None, shift) };
        let solved = self.solved(&self.slices);
        let (scan, grid, measured, repaired) = self.pose(&self.workers[0], &solved)?;
        shift.count_repairs(if self.ranks.rank() == 0 { repaired } else { 0 });
        let device = |worker: &Worker| {
            if worker.device.is_gpu() { Ok(worker.device.clone()) } else { cpu_like(&worker.device, spare) }
        };
        let devices: Vec<_> = self.workers.iter().map(device).collect::<Result<_, _>>()?;
        let projector = |grid: &Grid| {
            let builder = SplitProjector::builder(&devices, &scan, grid).precision(self.method.precision);
            builder.detector_supersampling(self.method.detector_supersampling.unwrap_or(1))
        };
        let Some(own) = self.own_slab() else {
            return self.solve(&projector(&grid).ranks(self.ranks).build()?, measured, (solved, wanted), None, shift);
        };
        let share = RankShare { own: Box::new(projector(&self.grid.slices(own.clone())?).build()?), ranks: self.ranks };
        self.solve(&share, measured, (own, wanted), None, shift)
    }

    /// Solves for the `solved` slices, and stores those that are `wanted`.
    fn solve(
        &self,
        operator: &dyn LinearOperator,
        measured: Array3<f32>,
        (solved, wanted): (Range<usize>, Vec<Range<usize>>),
        steepest: Option<f32>,
        shift: &Shift<'_>,
    ) -> Result<()> {
        let (device, method) = (operator.device(), &self.method);
        let measured = Array::adopt(device, measured)?;
        let tv_factor = match steepest {
            Some(steepest) => {
                steepest / steepest_slope(operator, &measured)?.max(1e-12 * steepest).max(f32::MIN_POSITIVE)
            }
            None => 1.0,
        };
        let problem = Problem::new(operator, &measured);
        let problem = method.bounds.map_or(problem, |[low, high]| problem.bounds(low, high));
        let mut solver = method.solver(&problem, operator.range()[0], &self.grid, tv_factor)?;
        let (count, mut reported) = (wanted.iter().map(Range::len).sum(), Ok(()));
        Driver::iterations(method.steps()).tolerance(method.tolerance.unwrap_or(0.0)).run_watched(
            &mut *solver,
            |_, _| {
                reported = shift.advance(count, method.steps());
                if reported.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            },
        )?;
        reported?;
        let [_, height, width] = self.grid.shape();
        let mut landings = shift.sink.landings(device, 2, height * width)?;
        check_finite(solver.volume())?;
        let volume = solver.volume().view();
        wanted.into_iter().try_for_each(|slices| {
            let part = volume.part(slices.start - solved.start..slices.end - solved.start);
            shift.sink.store([device; 2], slices, part, &mut landings)
        })
    }
}

fn steepest_slope(operator: &dyn LinearOperator, measured: &Array) -> Result<f32> {
    let mut slopes = Array::zeros_for(operator.device(), "a solver's volume", operator.domain())?;
    operator.apply_adjoint(measured, &mut slopes, Store::Set)?;
    Ok(slopes.largest_magnitude()?)
}
