//! OME-Zarr 0.4: one level with an uncompressed chunk for each slice, or a pyramid.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::format::RESULT;
use super::pyramid::{Level, Pyramid};
use super::record::Record;

pub(super) fn chunk(slice: usize) -> PathBuf {
    chunk_in_level(0, [slice, 0, 0])
}

pub(super) fn chunk_in_level(level: usize, [z, y, x]: [usize; 3]) -> PathBuf {
    Path::new(RESULT).join([level, z, y, x].map(|index| index.to_string()).iter().collect::<PathBuf>())
}

/// Whether a store that Radonite made has a file or a folder of this name. `levels` is 0 unless it is a pyramid.
pub(super) fn has_place_for(name: &Path, is_folder: bool, levels: usize) -> bool {
    let parts: Vec<_> = name.iter().map(|part| part.to_str().unwrap_or_default()).collect();
    let is_below = |part: &str, end: usize| part.parse().is_ok_and(|index: usize| index < end);
    let is_chunk =
        |(depth, part): (usize, &&str)| is_below(part, if depth == 0 || levels > 0 { usize::MAX } else { 1 });
    match parts[..] {
        [".zgroup" | ".zattrs"] => !is_folder,
        [level, ".zarray"] => !is_folder && is_below(level, levels.max(1)),
        [level, ref chunk @ ..] if chunk.len() <= 3 => {
            is_folder == (chunk.len() < 3) && is_below(level, levels.max(1)) && chunk.iter().enumerate().all(is_chunk)
        }
        _ => false,
    }
}

pub(super) fn metadata(record: &Record) -> Vec<(PathBuf, String)> {
    let level = Level { shape: record.shape, chunk: [1, record.shape[1], record.shape[2]], factors: [1; 3] };
    files(record, record.json(), &[level], &Value::Null)
}

pub(super) fn pyramid_metadata(record: &Record) -> Vec<(PathBuf, String)> {
    let (Pyramid { levels, .. }, mut own) = (Pyramid::new(record), record.json());
    own["levels"] = levels.len().into();
    files(record, own, &levels, &json!({ "id": "blosc", "cname": "zlib", "clevel": 1, "shuffle": 1, "blocksize": 0 }))
}

fn files(record: &Record, own: Value, levels: &[Level], compressor: &Value) -> Vec<(PathBuf, String)> {
    let axes = ["z", "y", "x"].map(|name| match record.unit {
        Some(unit) => json!({ "name": name, "type": "space", "unit": unit.american_name() }),
        None => json!({ "name": name, "type": "space" }),
    });
    let dataset = |(index, level): (usize, &Level)| {
        let size = [0, 1, 2].map(|axis| record.voxel_size[axis] * level.factors[axis] as f64);
        let first = [0, 1, 2].map(|axis| record.first_voxel()[axis] + (size[axis] - record.voxel_size[axis]) / 2.0);
        let mut to_world = vec![json!({ "type": "scale", "scale": size })];
        if record.center_xyz.is_some() || levels.len() > 1 {
            to_world.push(json!({ "type": "translation", "translation": first }));
        }
        json!({ "path": index.to_string(), "coordinateTransformations": to_world })
    };
    let datasets: Vec<_> = levels.iter().enumerate().map(dataset).collect();
    let attributes = json!({
        "multiscales": [{ "version": "0.4", "name": "volume", "axes": axes, "datasets": datasets }],
        "radonite": own,
    });
    let array = |(index, level): (usize, &Level)| {
        let array = json!({
            "zarr_format": 2,
            "shape": level.shape,
            "chunks": level.chunk,
            "dtype": record.encoding.numpy_type(),
            "order": "C",
            "compressor": compressor,
            "filters": null,
            "fill_value": 0,
            "dimension_separator": "/",
        });
        (format!("{index}/.zarray"), array)
    };
    let files = [(".zgroup".into(), json!({ "zarr_format": 2 })), (".zattrs".into(), attributes)];
    let files = files.into_iter().chain(levels.iter().enumerate().map(array));
    files.map(|(name, content)| (Path::new(RESULT).join(name), format!("{content:#}\n"))).collect()
}
