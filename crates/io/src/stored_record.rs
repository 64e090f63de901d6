//! Finds the record in an output of any format.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::Value;

use crate::error::{Error, Result, refuse};
use crate::formats::hdf5::Hdf5File;
use crate::formats::{ending, tiff};
use crate::output::headers::{RECORD_IN_INFO, RECORD_IN_NRRD, RECORD_IN_VGI};
use crate::{pattern, text};

/// The record of an output that Radonite wrote. A stack is named by its folder, its pattern or any of its files.
pub fn read_record(path: &Path) -> Result<Value> {
    let text = match ending(path).as_str() {
        "zarr" => {
            let path = path.join(".zattrs");
            let attributes: Value =
                serde_json::from_str(&text::read(&path)?).map_err(Error::undecodable(&path, "JSON"))?;
            attributes.get("radonite").map(Value::to_string)
        }
        _ if path.is_dir() => in_tiff(&pattern::expand(&path.join("*.tif*"))?[0])?,
        "tif" | "tiff" if !path.exists() && pattern::name(path).contains("##") => {
            return read_record(pattern::folder_of(path));
        }
        "tif" | "tiff" => in_tiff(path)?,
        "h5" | "hdf5" => in_hdf5(path)?,
        "vol" => return read_record(&path.with_added_extension("info")),
        "info" => text::read(path)?.lines().find_map(|line| line.strip_prefix(RECORD_IN_INFO)).map(Into::into),
        "raw" => return read_record(&path.with_extension("vgi")),
        "vgi" => text::read(path)?.lines().find_map(|line| line.strip_prefix(RECORD_IN_VGI)).map(Into::into),
        "nrrd" => in_nrrd(path)?,
        "png" => in_png(path)?,
        "npy" => refuse!(path, "is a .npy file, which has no place for a record"),
        _ => refuse!(path, "is neither a recipe (.toml) nor an output (.h5, .tif, .zarr, .nrrd, .raw, .vol or .png)"),
    };
    let record = text.and_then(|text| serde_json::from_str::<Value>(&text).ok());
    let is_ours = |record: &Value| record["software"].as_str().is_some_and(|name| name.starts_with("Radonite "));
    record.filter(is_ours).ok_or_else(|| Error::invalid(path, "has no record, so Radonite did not write it"))
}

pub(crate) fn in_hdf5(path: &Path) -> Result<Option<String>> {
    Ok(Hdf5File::open(path)?.find("/radonite")?.and_then(|record| record.text()))
}

pub(crate) fn in_tiff(path: &Path) -> Result<Option<String>> {
    let record =
        |text: String| text.lines().find_map(|line| line.strip_prefix("radonite=")).unwrap_or(&text).to_owned();
    Ok(tiff::description(path)?.map(record))
}

/// An empty line ends its header.
fn in_nrrd(path: &Path) -> Result<Option<String>> {
    let lines = BufReader::new(File::open(path).map_err(Error::reading(path))?).lines().map_while(|line| line.ok());
    let mut header = lines.take_while(|line| !line.is_empty());
    Ok(header.find_map(|line| Some(line.strip_prefix(RECORD_IN_NRRD)?.replace("\\\\", "\\"))))
}

fn in_png(path: &Path) -> Result<Option<String>> {
    let file = BufReader::new(File::open(path).map_err(Error::reading(path))?);
    let reader = png::Decoder::new(file).read_info().map_err(Error::undecodable(path, "PNG"))?;
    let mut chunks = reader.info().uncompressed_latin1_text.iter();
    Ok(chunks.find(|chunk| chunk.keyword == "radonite").map(|chunk| chunk.text.clone()))
}
