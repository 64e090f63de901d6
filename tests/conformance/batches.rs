//! A batch gives what its members give one by one, which the other tests hold against `f64`.

use radonite::ndarray::{Array3, ArrayView3, Axis, concatenate};
use radonite::{Angle, Error, Grid, Precision, ProjectorModel, Scan, Store, VolumeOfInterest};

use crate::compare::{assert_close, noise, widen};
use crate::scans::{cone, grid, parallel};
use crate::targets::{self, Target};

/// More than go side by side on any device, and no multiple of that.
const MEMBERS: usize = 19;

fn geometries() -> [(Scan, Grid); 4] {
    [
        (parallel(1, 45, 23), grid([1, 37, 41], 1.0)),
        (cone(1, 45, 270), grid([1, 17, 21], 1.3)),
        (cone(7, 25, 9).detector_roll(Angle::degrees(4.0)), grid([5, 19, 18], 0.9)),
        (cone(13, 15, 6), grid([11, 12, 13], 1.0)),
    ]
    .map(|(scan, grid)| (scan.build().unwrap(), grid))
}

fn stacked([length, rows, columns]: [usize; 3]) -> [usize; 3] {
    [MEMBERS * length, rows, columns]
}

fn one_by_one(input: &Array3<f32>, run: impl Fn(ArrayView3<'_, f32>) -> radonite::Result<Array3<f32>>) -> Array3<f64> {
    each_of(MEMBERS, input, run)
}

fn each_of(
    count: usize,
    input: &Array3<f32>,
    run: impl Fn(ArrayView3<'_, f32>) -> radonite::Result<Array3<f32>>,
) -> Array3<f64> {
    let members = input.axis_chunks_iter(Axis(0), input.dim().0 / count);
    let results: Vec<_> = members.map(|member| run(member).unwrap()).collect();
    widen(&concatenate(Axis(0), &results.iter().map(|result| result.view()).collect::<Vec<_>>()).unwrap())
}

fn exactly(target: &Target) -> Target {
    Target { precision: Precision::Exact, ..target.clone() }
}

#[test]
fn projection_and_its_adjoint_take_a_batch() {
    for (scan, grid) in geometries() {
        let (x, y) = (noise(stacked(grid.shape()), 1), noise(stacked(scan.shape()), 2));
        for (target, model) in targets::all()
            .flat_map(|target| [ProjectorModel::Joseph, ProjectorModel::Planes].map(|model| (target, model)))
        {
            let rays = if model == ProjectorModel::Joseph && scan.shape()[0] < 10 { 2 } else { 1 };
            let [projector, exact] = [target, &exactly(target)].map(|target| {
                target.projector(&scan, &grid).model(model).detector_supersampling(rays).scale(2.0).build().unwrap()
            });
            let (mut projections, mut volumes) =
                (Array3::from_elem(y.dim(), f32::NAN), Array3::from_elem(x.dim(), f32::NAN));
            let (forward, transposed) = (one_by_one(&x, |x| exact.project(x)), one_by_one(&y, |y| exact.adjoint(y)));
            for (store, times) in [(Store::Set, 1.0), (Store::Add, 2.0)] {
                projector
                    .project_batch_into(x.view().try_into().unwrap(), projections.view_mut().try_into().unwrap(), store)
                    .unwrap();
                projector
                    .adjoint_batch_into(y.view().try_into().unwrap(), volumes.view_mut().try_into().unwrap(), store)
                    .unwrap();
                assert_close(&projections, &(&forward * times), target.tolerance(), (target, model, "forward", &grid));
                assert_close(&volumes, &(&transposed * times), target.tolerance(), (target, model, "adjoint", &grid));
            }
        }
    }
}

#[test]
fn one_projector_takes_batches_of_changing_sizes_and_keeps_their_members_apart() {
    let scan = parallel(1, 45, 23).center(20.3).build().unwrap();
    let level = Grid::new([1, 37, 41], [2.5, 1.1, 0.9]).unwrap().with_center_xyz([2.0, -1.0, 0.0]).unwrap();
    let raised = level.with_center_xyz([2.0, -1.0, 0.8]).unwrap();
    for (target, grid) in targets::devices().flat_map(|target| [level, raised].map(|grid| (target, grid))) {
        let [projector, exact] =
            [target, &exactly(target)].map(|target| target.projector(&scan, &grid).build().unwrap());
        for members in [70, 16, 5, 16] {
            let (x, y) = (noise([members, 37, 41], 1), noise([members * 23, 1, 45], 2));
            let (mut projections, mut volumes) = (y.clone(), x.clone());
            let (from, to) = (x.view().try_into().unwrap(), projections.view_mut().try_into().unwrap());
            projector.project_batch_into(from, to, Store::Set).unwrap();
            let (from, to) = (y.view().try_into().unwrap(), volumes.view_mut().try_into().unwrap());
            projector.adjoint_batch_into(from, to, Store::Set).unwrap();
            assert_close(
                &projections,
                &each_of(members, &x, |x| exact.project(x)),
                target.tolerance(),
                (target, members),
            );
            assert_close(&volumes, &each_of(members, &y, |y| exact.adjoint(y)), target.tolerance(), (target, members));
        }
    }
}

#[test]
fn fbp_takes_a_batch() {
    for ((scan, grid), is_masked) in geometries().into_iter().zip([true, false, false, true]) {
        let y = noise(stacked(scan.shape()), 2);
        for target in targets::all() {
            let [fbp, exact] = [target, &exactly(target)].map(|target| {
                let builder = target.fbp(&scan, &grid);
                if is_masked { builder.volume_of_interest(VolumeOfInterest::FieldOfView) } else { builder }
                    .build()
                    .unwrap()
            });
            let mut volumes = Array3::from_elem(stacked(grid.shape()), f32::NAN);
            fbp.run_batch_into(y.view().try_into().unwrap(), volumes.view_mut().try_into().unwrap()).unwrap();
            assert_close(&volumes, &one_by_one(&y, |y| exact.run(y)), target.tolerance(), (target, &grid));
        }
    }
}

#[test]
fn arrays_with_unequal_members_are_refused() {
    let [(scan, grid), ..] = geometries();
    let projector = targets::all().next().unwrap().projector(&scan, &grid).build().unwrap();
    let (x, mut y) = (noise(stacked(grid.shape()), 1), noise(scan.shape(), 2));
    let refusal =
        projector.project_batch_into(x.view().try_into().unwrap(), y.view_mut().try_into().unwrap(), Store::Set);
    assert!(matches!(refusal, Err(Error::Shape { expected, .. }) if expected == stacked(scan.shape())));
}
