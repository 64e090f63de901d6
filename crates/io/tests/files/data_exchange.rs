use ndarray::{Array3, ArrayView3};
use radonite_io::{Error, Input, Warning};
use rust_hdf5::{H5Dataset, H5File, VarLenUnicode};

use crate::folder::{Folder, assert_corrected, assert_refused, assert_round_trip, counts, degrees, line_integrals};

/// Writes `scan.h5`, with its groups in place, and opens it.
fn open(folder: &Folder, fill: impl Fn(&H5File)) -> Result<Input, Error> {
    let file = H5File::create(folder.path("scan.h5")).unwrap();
    file.create_group("exchange").unwrap();
    let acquisition = file.create_group("process").unwrap().create_group("acquisition").unwrap();
    for name in ["rotation", "flat_fields", "dark_fields"] {
        acquisition.create_group(name).unwrap();
    }
    fill(&file);
    file.close().unwrap();
    Input::open(folder.path("scan.h5"))
}

fn frames(file: &H5File, name: &str, frames: ArrayView3<f32>) -> H5Dataset {
    let shape = <[usize; 3]>::from(frames.dim()).map(|side| side as u64);
    let builder = file.new_dataset::<u16>().shape(shape).chunk(&shape.map(|side| side.div_ceil(2))).shuffle_deflate(4);
    let dataset = builder.create(&format!("exchange/{name}")).unwrap();
    dataset.write_raw(&frames.iter().map(|&value| value as u16).collect::<Vec<_>>()).unwrap();
    dataset
}

fn levels(file: &H5File, name: &str, levels: &[f32]) {
    frames(file, name, Array3::from_shape_fn((levels.len(), 3, 5), |(frame, ..)| levels[frame]).view());
}

pub fn numbers(file: &H5File, name: &str, numbers: &[f64]) -> H5Dataset {
    let dataset = file.new_dataset::<f64>().shape([numbers.len() as u64]).create(name).unwrap();
    dataset.write_raw(numbers).unwrap();
    dataset
}

pub fn set_text(dataset: &H5Dataset, name: &str, text: &str) {
    dataset.new_attr::<VarLenUnicode>().shape(()).create(name).unwrap().write_string(text).unwrap();
}

fn steps(step: f64) -> Vec<f64> {
    (0..12).map(|view| f64::from(view) * step).collect()
}

#[test]
fn compressed_data_in_either_axis_order_with_angles_in_either_unit() {
    for (axes, order, units, step) in
        [("theta:y:x", [0, 1, 2], "deg", 15.0), ("y:theta:x", [1, 0, 2], "radians", 15f64.to_radians())]
    {
        let folder = Folder::new();
        let mut input = open(&folder, |file| {
            set_text(&frames(file, "data", counts().view().permuted_axes(order)), "axes", axes);
            levels(file, "data_white", &[900.0, 1000.0, 1400.0]);
            levels(file, "data_dark", &[90.0, 110.0]);
            set_text(&numbers(file, "exchange/theta", &steps(step)), "units", units);
            numbers(file, "exchange/data_shift_x", &[0.0; 12]);
        })
        .unwrap();
        assert_eq!((input.shape(), input.flat_count(), input.dark_count(), input.center()), ([12, 3, 5], 3, 2, None));
        assert_eq!(degrees(&input), steps(15.0));
        assert_corrected(&line_integrals(&input).unwrap(), &counts(), 1100.0, 100.0);
        assert_eq!(input.warnings(), [Warning::NoCenter]);
        input.set_center(2.0).unwrap();
        assert_eq!(input.warnings(), []);
        assert_round_trip(&input);

        let named = folder.read_data("projections = 'scan.h5:/exchange/data'\nflats = 'scan.h5:/exchange/data_white'");
        assert_corrected(&named.unwrap(), &counts(), 1100.0, 0.0);
        assert_refused(folder.open_data("projections = 'scan.h5:/entry/data'"), &["scan.h5", "no dataset /entry/data"]);
    }
}

#[test]
fn flats_are_placed_by_their_angles_and_the_energy_is_read() {
    let folder = Folder::new();
    let input = open(&folder, |file| {
        frames(file, "data", counts().view());
        levels(file, "data_white", &[900.0, 1000.0, 1400.0]);
        numbers(file, "exchange/theta", &steps(15.0));
        numbers(file, "exchange/theta_white", &[0.0, 0.0, 180.0]);
        let instrument = file.create_group("measurement").unwrap().create_group("instrument").unwrap();
        instrument.create_group("monochromator").unwrap();
        set_text(&numbers(file, "measurement/instrument/monochromator/energy", &[25500.0]), "units", "eV");
    })
    .unwrap();
    let groups = input.flat_groups(1..2).unwrap().into_iter().map(|group| (group.position, group.mean[[0, 0]]));
    assert_eq!(groups.collect::<Vec<_>>(), [(Some(0.0), 950.0), (Some(11.0), 1400.0)]);
    assert_eq!(input.energy_kev(), Some(25.5));
    assert_round_trip(&input);
}

#[test]
fn acquisition_settings_stand_in_for_angles_flats_and_darks() {
    let folder = Folder::new();
    let input = open(&folder, |file| {
        frames(file, "data", counts().view());
        levels(file, "data_white", &[0.0]);
        numbers(file, "process/acquisition/flat_fields/flat_field_value", &[2000.0]);
        numbers(file, "process/acquisition/dark_fields/dark_field_value", &[30.0]);
        for (name, value) in [("rotation_start", 0.0), ("rotation_step", 7.0), ("num_angles", 12.0)] {
            numbers(file, &format!("process/acquisition/rotation/{name}"), &[value]);
        }
    })
    .unwrap();
    assert_eq!((input.flat_count(), input.dark_count(), degrees(&input)), (0, 0, steps(7.0)));
    assert_corrected(&line_integrals(&input).unwrap(), &counts(), 2000.0, 30.0);
}

#[test]
fn what_is_missing_or_not_applied_is_reported() {
    let folder = Folder::new();
    let bare = open(&folder, |file| {
        frames(file, "data", Array3::ones((3, 3, 5)).view());
        numbers(file, "exchange/data_shift_y", &[0.0, 0.5, 0.0]);
    })
    .unwrap();
    assert_eq!(degrees(&bare), [0.0, 90.0, 180.0]);
    assert_eq!(bare.warnings(), [Warning::NoCenter, Warning::NoAngles, Warning::ShiftsNotApplied, Warning::NoFlats]);
    assert_refused(line_integrals(&bare), &["scan.h5", "no /exchange/data_white"]);

    let no_darks = open(&Folder::new(), |file| {
        frames(file, "data", counts().view());
        levels(file, "data_white", &[900.0]);
    });
    assert!(no_darks.unwrap().warnings().contains(&Warning::NoDarks));
}

#[test]
fn contradictions_are_refused() {
    let refused = |fill: &dyn Fn(&H5File, &H5Dataset), phrases: &[&str]| {
        assert_refused(open(&Folder::new(), |file| fill(file, &frames(file, "data", counts().view()))), phrases);
    };
    refused(
        &|file, _| drop(numbers(file, "exchange/theta", &[0.0; 13])),
        &["scan.h5:/exchange/theta", "13 angles", "12 views"],
    );
    refused(&|file, _| set_text(&numbers(file, "exchange/theta", &steps(1.0)), "units", "mm"), &["\"mm\""]);
    refused(&|_, data| set_text(data, "axes", "z:y:x"), &["\"z:y:x\""]);
    refused(
        &|file, _| drop(frames(file, "data_white", Array3::ones((2, 3, 4)).view())),
        &["data_white", "3 × 4", "3 × 5"],
    );
    refused(&|file, _| file.create_soft_link("exchange/data_white", "/gone").unwrap(), &["data_white", "/gone"]);
    assert_refused(open(&Folder::new(), |_| {}), &["scan.h5", "no /exchange/data"]);
}

#[test]
fn sizes_past_the_limits_or_the_memory_are_errors() {
    let folder = Folder::new();
    let claim = |shape: [u64; 3]| {
        open(&folder, |file| {
            drop(
                file.new_dataset::<u16>()
                    .shape(shape)
                    .chunk(&[1, shape[1], 1 << 15])
                    .resizable()
                    .create("exchange/data")
                    .unwrap(),
            )
        })
    };
    assert_refused(claim([2, 1, 1 << 16]), &["scan.h5:/exchange/data", "past the limit"]);
    // A pebibyte is more than a process can address, however freely the system promises memory.
    claim([1 << 18, 1 << 15, 1 << 15]).unwrap();
    let read = radonite_io::read_array(folder.path("scan.h5:/exchange/data"));
    assert_refused(read, &["scan.h5", "1048576.0 GiB"]);
}

#[test]
fn flats_of_another_exposure_are_scaled_and_a_pixel_size_is_only_reported() {
    let folder = Folder::new();
    let input = open(&folder, |file| {
        frames(file, "data", counts().view());
        levels(file, "data_white", &[600.0]);
        levels(file, "data_dark", &[100.0]);
        numbers(file, "exchange/theta", &steps(15.0));
        let instrument = file.create_group("measurement").unwrap().create_group("instrument").unwrap();
        for name in ["detector", "objective"] {
            instrument.create_group(name).unwrap();
        }
        numbers(file, "process/acquisition/flat_fields/different_flat_exposure", &[1.0]);
        set_text(&numbers(file, "process/acquisition/flat_fields/flat_exposure_time", &[50.0]), "units", "ms");
        set_text(&numbers(file, "measurement/instrument/detector/exposure_time", &[0.1]), "units", "s");
        set_text(&numbers(file, "measurement/instrument/objective/resolution", &[2.0]), "units", "um");
    })
    .unwrap();
    assert_corrected(&line_integrals(&input).unwrap(), &counts(), 1100.0, 100.0);
    assert_eq!((input.pixel_size(), input.unused_pixel_m()), (Some([1.0; 2]), Some(2e-6)));
    assert_round_trip(&input);
}
