//! Data terms, priors, and the methods over them.

use radonite::data_terms::{DataTerm, Huber, LeastSquares, Poisson};
use radonite::ndarray::{Array3, Zip, indices};
use radonite::priors::{Bounds, Denoiser, HuberVariation, Prior, Tikhonov, TotalVariation};
use radonite::*;

use crate::compare::{assert_close, assert_within, noise, tabulate, widen};
use crate::scans::{disc, evenly};
use crate::targets::{self, Target};

const SHAPE: [usize; 3] = [5, 9, 131];

fn diagonal(target: &Target, values: &Array3<f32>) -> Diagonal {
    Diagonal::new(target.upload(values))
}

#[test]
fn each_data_term_has_the_cost_gradient_and_proximal_step_of_its_formula() {
    type Formula = fn(f64, f64, f64) -> f64;
    let huber: Formula = |p, b, w| match w.sqrt() * (p - b).abs() {
        miss if miss < 0.3 => 0.5 * miss * miss,
        miss => 0.3 * (miss - 0.15),
    };
    let [p, b, w] = [1, 2, 3].map(|seed| noise(SHAPE, seed).abs() + 0.1);
    for target in targets::devices() {
        let terms: [(Box<dyn DataTerm>, Formula); 3] = [
            (Box::new(LeastSquares::new()), |p, b, w| 0.5 * w * (p - b).powi(2)),
            (Box::new(Huber::new(0.3).unwrap()), huber),
            (Box::new(Poisson::new()), |p, b, w| w * ((-p).exp() + (-b).exp() * (p - b - 1.0))),
        ];
        let (operator, measured, weights) = (diagonal(target, &w), target.upload(&b), target.upload(&w));
        let problem = Problem::new(&operator, &measured).weights(&weights);
        for (index, (term, formula)) in terms.into_iter().enumerate() {
            let costs = |p: &Array3<f32>, shift: f64| {
                Zip::from(p).and(&b).and(&w).map_collect(|&p, &b, &w| formula(f64::from(p) + shift, b.into(), w.into()))
            };
            let slopes = |p: &Array3<f32>| (costs(p, 1e-6) - costs(p, -1e-6)) / 2e-6;
            let mut rays = target.upload(&p);
            assert_within(term.cost(&problem, &rays).unwrap(), costs(&p, 0.0).sum(), 1e-4, (target, index));
            term.gradient(&problem, &mut rays).unwrap();
            assert_close(&rays.to_host().unwrap(), &slopes(&p), 1e-5, (target, index));

            let mut rays = target.upload(&p);
            assert_eq!(term.proximal(&problem, 0.7, &mut rays).is_err(), index == 2);
            if index < 2 {
                let nearest = rays.to_host().unwrap();
                assert_close(&p, &(widen(&nearest) + 0.7 * slopes(&nearest)), 1e-5, (target, index));
            }
        }
    }
}

#[test]
fn the_huber_variation_is_the_sum_over_eighteen_neighbours_that_it_states() {
    const EDGE: f64 = 0.2;
    let (x, pulls, sizes) = (noise(SHAPE, 1), noise(SHAPE, 2).abs(), [3.0, 1.0, 2.0]);
    let over_neighbours = |term: fn(f64) -> f64| {
        tabulate(SHAPE, |own| {
            let of_neighbour = |(z, y, column): (usize, usize, usize)| {
                let offsets = [z, y, column].map(|step| step as f64 - 1.0);
                let other = [own[0] + z, own[1] + y, own[2] + column].map(|index| index.wrapping_sub(1));
                let axes: f64 = offsets.iter().map(|offset| offset.abs()).sum();
                let squared: f64 = offsets.iter().zip(sizes).map(|(offset, size)| (offset * size).powi(2)).sum();
                let difference = f64::from(x[own] - x.get(other)?);
                let factor = f64::from(pulls[own] + pulls[other]) / 2.0 / (axes * squared / 2.0).sqrt();
                (axes == 1.0 || axes == 2.0).then(|| 0.5 * factor * term(difference))
            };
            indices((3, 3, 3)).into_iter().filter_map(of_neighbour).sum()
        })
    };
    let cost =
        over_neighbours(|d| if d.abs() < EDGE { d * d / (2.0 * EDGE) } else { d.abs() - EDGE / 2.0 }).sum() / 2.0;
    let slopes = over_neighbours(|d| (d / EDGE).clamp(-1.0, 1.0));
    let on_disk =
        Target { device: Device::cpu().unwrap().cpu_on_disk(&std::env::temp_dir()), precision: Precision::Exact };
    for target in &targets::devices().cloned().chain([on_disk]).collect::<Vec<_>>() {
        let (operator, volume, mut found) = (diagonal(target, &x), target.upload(&x), target.upload(&x));
        let prior = HuberVariation::new(&Problem::new(&operator, &volume), EDGE as f32).unwrap();
        let prior = prior.voxel_size(sizes).unwrap().local_weights(target.upload(&pulls)).unwrap();
        assert_within(prior.cost(&volume, 0.5).unwrap(), cost, 1e-5, target);
        prior.gradient(&volume, 0.5, &mut found).unwrap();
        assert_close(&found.to_host().unwrap(), &slopes, 1e-5, target);
    }
}

#[test]
fn every_method_finds_the_known_minimum_and_follows_a_new_weight() {
    let (a, b) = (noise(SHAPE, 1).abs() + 0.5, noise(SHAPE, 2));
    let minimum = |weight: f32| widen(&(&a * &b / (&a * &a + weight)));
    for target in targets::devices() {
        let (operator, measured) = (diagonal(target, &a), target.upload(&b));
        let (problem, data) = (Problem::new(&operator, &measured), LeastSquares::new);
        let shrink =
            |noisy: &Array, variance: f32, clean: &mut Array| clean.combine(0.0, 1.0 / (1.0 + variance), noisy);
        let inverse = diagonal(target, &(1.0 / (&a * &a + 0.3)));
        let solvers: [Box<dyn Solver + Send>; 6] = [
            Box::new(Fista::new(&problem, data(), Tikhonov, 0.3).unwrap()),
            Box::new(PrimalDual::new(&problem, data(), Tikhonov, 0.3).unwrap()),
            Box::new(ConjugateGradient::new(&problem, data(), Tikhonov, 0.3).unwrap()),
            Box::new(ConjugateGradient::new(&problem, data(), Tikhonov, 0.3).unwrap().preconditioner(inverse).unwrap()),
            Box::new(Cgls::new(&problem).unwrap().damping(0.3).unwrap()),
            Box::new(Fista::new(&problem, data(), Denoiser(shrink), 0.3).unwrap()),
        ];
        for (index, mut solver) in solvers.into_iter().enumerate() {
            for weight in [0.3, 2.0] {
                solver.set_weight(weight).unwrap();
                Driver::iterations(if index == 3 && weight < 1.0 { 1 } else { 150 }).run(&mut *solver).unwrap();
                assert_close(&solver.volume().to_host().unwrap(), &minimum(weight), 1e-4, (target, index, weight));
                let least_cost = 0.5 * widen(&(weight * &b * &b / (&a * &a + weight))).sum();
                match solver.cost() {
                    Ok(cost) => assert_within(cost, least_cost, 1e-4, (target, index)),
                    Err(_) => assert_eq!(index, 5),
                }
            }
        }
        let mut bounded = PrimalDual::new(&problem, data(), Bounds(0.1, 0.4), 1.0).unwrap();
        Driver::iterations(300).run(&mut bounded).unwrap();
        assert_close(&bounded.volume().to_host().unwrap(), &minimum(0.0).clamp(0.1, 0.4), 1e-4, target);
    }
}

fn few_views(target: &Target) -> (Projector, Array) {
    let scan = Scan::parallel(Detector::new(3, 32), evenly(12, 180.0)).build().unwrap();
    let measured = disc(1.5, -1.0, 11.0).project(&scan).unwrap() + noise(scan.shape(), 1);
    (target.projector(&scan, &scan.default_grid()).build().unwrap(), target.upload(&measured))
}

#[test]
fn different_methods_agree_on_the_least_cost_of_a_scan() {
    for target in targets::devices() {
        let (projector, measured) = few_views(target);
        let problem = Problem::new(&projector, &measured);
        let (data, tv) = (|| Huber::new(0.5).unwrap(), || TotalVariation::new(&problem).unwrap());
        let smooth = || HuberVariation::new(&problem, 0.1).unwrap();
        let cost = |solver: &mut dyn Solver| Driver::iterations(600).run(solver).and_then(|_| solver.cost()).unwrap();
        let of_fista = cost(&mut Fista::new(&problem, data(), tv(), 0.5).unwrap());
        assert_within(cost(&mut PrimalDual::new(&problem, data(), tv(), 0.5).unwrap()), of_fista, 5e-3, target);
        let of_fista = cost(&mut Fista::new(&problem, data(), smooth(), 0.2).unwrap());
        assert_within(
            cost(&mut ConjugateGradient::new(&problem, data(), smooth(), 0.2).unwrap()),
            of_fista,
            1e-3,
            target,
        );
    }
}

#[test]
fn a_restarted_cgls_solves_the_new_problem_in_its_own_memory() {
    let [a, first, second, center] = [1, 2, 3, 4].map(|seed| noise(SHAPE, seed).abs() + 0.5);
    for target in targets::devices() {
        let device = if target.device.is_gpu() { targets::gpu() } else { Device::cpu() }.unwrap();
        let target = Target { device, precision: target.precision };
        let (operator, arrays) =
            (diagonal(&target, &a), [&first, &second, &center].map(|values| target.upload(values)));
        let mut solver = Cgls::new(&Problem::new(&operator, &arrays[0])).unwrap().damping(0.5).unwrap();
        Driver::iterations(3).run(&mut solver).unwrap();
        let before = target.device.memory_usage().allocations;
        solver.restart(&arrays[1], Some(&arrays[2])).unwrap();
        Driver::iterations(20).run(&mut solver).unwrap();
        assert_eq!(target.device.memory_usage().allocations, before);
        let truth = (&a * &second + 0.5 * &center) / (&a * &a + 0.5);
        assert_close(&solver.volume().to_host().unwrap(), &widen(&truth), 1e-5, &target);
    }
}

#[test]
fn every_solver_goes_on_from_its_saved_state() {
    for target in targets::devices() {
        let (projector, measured) = few_views(target);
        let problem = Problem::new(&projector, &measured);
        let mbir = Mbir::builder(&problem, projector.scan(), projector.grid()).robust(true).ring_offsets(true);
        let mbir = mbir.clone().choices(mbir.build().unwrap().choices());
        let solvers = || -> [Box<dyn Solver>; 6] {
            [
                Box::new(OsSart::new(&problem, 3).unwrap()),
                Box::new(Cgls::new(&problem).unwrap()),
                Box::new(Mlem::new(&problem, 2).unwrap()),
                Box::new(Tv::new(&problem).unwrap()),
                Box::new(PrimalDual::new(&problem, LeastSquares::new(), Tikhonov, 1.0).unwrap()),
                Box::new(mbir.build().unwrap()),
            ]
        };
        for (index, (mut first, mut second)) in solvers().into_iter().zip(solvers()).enumerate() {
            let mut saved = Vec::new();
            Driver::iterations(3).run(&mut *first).unwrap();
            first.state().unwrap().save(&mut saved).unwrap();
            assert_eq!(saved.len(), first.state().unwrap().bytes());
            assert!(second.state().unwrap().load(&mut &saved[..saved.len() - 1]).is_err());
            second.state().unwrap().load(&mut &saved[..]).unwrap();
            let [whole, resumed] = [first, second].map(|mut solver| {
                Driver::iterations(3).run(&mut *solver).unwrap();
                solver.volume().to_host().unwrap()
            });
            assert_close(&resumed, &widen(&whole), target.tolerance(), (target, index));
        }
    }
}

#[test]
fn a_stronger_total_variation_never_gives_a_rougher_slice() {
    for target in targets::devices() {
        let (projector, measured) = few_views(target);
        let problem = Problem::new(&projector, &measured);
        let variations = [0.1, 1.0, 1e2, 1e4].map(|strength| {
            let mut solver = Tv::new(&problem).unwrap().strength(strength).unwrap();
            Driver::iterations(100).run(&mut solver).unwrap();
            TotalVariation::new(&problem).unwrap().cost(solver.volume(), 1.0).unwrap()
        });
        assert!(variations.is_sorted_by(|weaker, stronger| weaker > stronger), "{target:?}: {variations:?}");
    }
}
