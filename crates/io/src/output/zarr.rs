//! OME-Zarr 0.4: one level, with an uncompressed chunk for each slice.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::format::RESULT;
use super::record::Record;

pub(super) fn chunk(slice: usize) -> PathBuf {
    [RESULT, "0", &slice.to_string(), "0", "0"].iter().collect()
}

/// Whether a store as [`metadata`] and [`chunk`] make it has a file or a folder of this name.
pub(super) fn has_place_for(name: &Path, is_folder: bool) -> bool {
    let parts: Vec<_> = name.iter().map(|part| part.to_str().unwrap_or_default()).collect();
    let is_number = |part: &str| part.parse::<usize>().is_ok();
    match parts[..] {
        [".zgroup" | ".zattrs"] | ["0", ".zarray"] => !is_folder,
        ["0"] => is_folder,
        ["0", slice] | ["0", slice, "0"] => is_folder && is_number(slice),
        ["0", slice, "0", "0"] => !is_folder && is_number(slice),
        _ => false,
    }
}

pub(super) fn metadata(record: &Record) -> Vec<(PathBuf, String)> {
    let axes = ["z", "y", "x"].map(|name| match record.unit {
        Some(unit) => json!({ "name": name, "type": "space", "unit": unit.american_name() }),
        None => json!({ "name": name, "type": "space" }),
    });
    let mut to_world = vec![json!({ "type": "scale", "scale": record.voxel_size })];
    to_world.extend(record.center_xyz.map(|center| {
        let first = |axis: usize| center[2 - axis] - (record.shape[axis] - 1) as f64 / 2.0 * record.voxel_size[axis];
        json!({ "type": "translation", "translation": ([0, 1, 2].map(first)) })
    }));
    let level = json!({ "path": "0", "coordinateTransformations": to_world });
    let attributes = json!({
        "multiscales": [{ "version": "0.4", "name": "volume", "axes": axes, "datasets": [level] }],
        "radonite": record.json(),
    });
    let array = json!({
        "zarr_format": 2,
        "shape": record.shape,
        "chunks": [1, record.shape[1], record.shape[2]],
        "dtype": record.encoding.numpy_type(),
        "order": "C",
        "compressor": null,
        "filters": null,
        "fill_value": 0,
        "dimension_separator": "/",
    });
    let files = [(".zgroup", json!({ "zarr_format": 2 })), (".zattrs", attributes), ("0/.zarray", array)];
    files.map(|(name, content)| (Path::new(RESULT).join(name), format!("{content:#}\n"))).into()
}
