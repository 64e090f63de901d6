//! Measured scans, from the folder that `RADONITE_SCANS` names, against slices that other programs made.

use std::path::PathBuf;

use radonite::io::{Input, read_array};
use radonite::ndarray::{Array2, Array3, Axis, s};
use radonite::{Cgls, Driver, Grid, Problem, ProjectorModel, Scan, Solver};

use crate::compare::{assert_within, correlation, means, norm, pairs_in_view, widen};
use crate::targets::{self, Target, say};

pub struct RealScan {
    pub folder: PathBuf,
    pub scan: Scan,
    pub grid: Grid,
    pub projections: Array3<f32>,
}

impl RealScan {
    pub fn open(name: &str, center: Option<f64>) -> Option<Self> {
        let Some(scans) = std::env::var_os("RADONITE_SCANS") else {
            say(&format!("a test of {name} did not run: RADONITE_SCANS is not set"));
            return None;
        };
        let path = PathBuf::from(scans).join(name);
        let mut input = Input::open(&path).unwrap();
        center.inspect(|&column| input.set_center(column).unwrap());
        let projections =
            radonite::pipeline::read_line_integrals(&radonite::Device::cpu().unwrap(), &input).unwrap().projections;
        Some(Self {
            folder: path.parent()?.into(),
            scan: input.scan().unwrap(),
            grid: input.grid().unwrap(),
            projections,
        })
    }

    pub fn expected(&self, name: &str) -> Array2<f32> {
        read_array(self.folder.join(name)).unwrap().remove_axis(Axis(0))
    }

    /// The disc's published slice is upside down, and per pixel of 0.148322 mm.
    pub fn published_disc(&self) -> Array2<f32> {
        self.expected("published_fbp.tif").slice(s![..;-1, ..]).mapv(|value| value / 0.148322)
    }

    fn slice(&self, target: &Target, index: usize) -> Array2<f32> {
        target.run_fbp(&self.scan, &self.grid, &self.projections).index_axis_move(Axis(0), index)
    }

    fn check(&self, index: usize, expected: &Array2<f32>, least_correlation: f64, mean_share: f64) {
        for target in targets::devices() {
            let pairs = pairs_in_view(self.slice(target, index).view(), expected.view());
            let ([found, truth], correlation) = (means(&pairs), correlation(&pairs));
            println!("{:?} on {target:?}: correlation {correlation:.5}, mean ratio {:.4}", self.folder, found / truth);
            assert!(correlation >= least_correlation, "{target:?}: correlation {correlation}");
            assert_within(found, truth, mean_share, target);
        }
    }
}

#[test]
fn tooth() {
    let Some(tooth) = RealScan::open("tooth/tooth.h5", Some(295.75)) else { return };
    tooth.check(0, &tooth.expected("expected_slice_0.npy"), 0.99, 0.01);
}

#[test]
fn cylinder() {
    let Some(cylinder) = RealScan::open("cylinder/scan.toml", None) else { return };
    cylinder.check(40, &cylinder.expected("expected_slice_40.npy"), 0.98, 0.01);
}

/// Views that were left out are the truth here: each model must foretell them as well as Joseph's does.
#[test]
fn cgls_does_as_well_in_each_model_as_in_josephs() {
    let scans = [
        (RealScan::open("cylinder/scan.toml", None), ProjectorModel::Planes),
        (RealScan::open("tooth/tooth.h5", Some(295.75)), ProjectorModel::Fourier),
    ];
    for (real, model) in scans {
        let Some(RealScan { folder, scan, grid, projections }) = real else { continue };
        let (left_out, used): (Vec<usize>, Vec<usize>) = (0..scan.shape()[0]).partition(|view| view % 8 == 3);
        let unseen = widen(&projections.select(Axis(0), &left_out));
        for target in targets::devices() {
            let measured = target.upload(&projections.select(Axis(0), &used));
            let [(own, own_sum, own_miss), (josephs, _, josephs_miss)] = [model, ProjectorModel::Joseph].map(|model| {
                let whole = target.projector(&scan, &grid).model(model).build().unwrap();
                let projector = whole.select(used.clone()).unwrap();
                let mut cgls = Cgls::new(&Problem::new(&projector, &measured)).unwrap();
                Driver::iterations(10).run(&mut cgls).unwrap();
                let volume = cgls.into_volume().into_host().unwrap();
                let foretold = whole.select(left_out.clone()).unwrap().project(volume.view()).unwrap();
                (volume, widen(&foretold).sum(), norm(&(widen(&foretold) - &unseen)) / norm(&unseen))
            });
            let slices = own.outer_iter().zip(josephs.outer_iter());
            let pairs: Vec<_> = slices.flat_map(|(own, josephs)| pairs_in_view(own, josephs)).collect();
            let correlation = correlation(&pairs);
            println!(
                "{folder:?}, {model}, {target:?}: misses by {own_miss:.4}, Joseph's by {josephs_miss:.4}; correlation {correlation:.4}"
            );
            assert!(own_miss < 1.05 * josephs_miss && correlation > 0.98, "{target:?}");
            assert_within(own_sum, unseen.sum(), 0.005, target);
        }
    }
}

#[test]
fn disc() {
    let Some(disc) = RealScan::open("disc/scan.toml", None) else { return };
    disc.check(0, &disc.published_disc(), 0.999, 0.01);
}

/// A wrong centre draws dark arcs beside each feature of a half turn, so the right one has the least negative mass.
#[test]
fn tiff_stack_is_finite_and_cleanest_at_its_centre() {
    let centers = [83.0, 86.0, 89.0].map(|center| RealScan::open("tiff-stack/scan.toml", Some(center)));
    let [Some(left), Some(stated), Some(right)] = centers else { return };
    for target in targets::devices() {
        let [left, stated, right] = [&left, &stated, &right].map(|stack| {
            let volume = target.run_fbp(&stack.scan, &stack.grid, &stack.projections);
            assert!(volume.iter().all(|value| value.is_finite()));
            let slices = volume.outer_iter().flat_map(|slice| pairs_in_view(slice, slice));
            slices.map(|[value, _]| value.min(0.0).powi(2)).sum::<f64>()
        });
        assert!(stated < left && stated < right, "{target:?}: {left}, {stated}, {right}");
    }
}
