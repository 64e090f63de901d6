//! The text that describes a plain run of voxels: PyHST's `.info`, VGStudio's `.vgi`, and the start of an NRRD file.

use super::record::{Encoding, Record};
use crate::LengthUnit;

/// How each header that stands beside its volume starts.
pub(super) const VOL_INFO_START: &str = "! PyHST";
pub(super) const VGI_START: &str = "{volume1}";

/// What stands before the record in its line.
pub(crate) const RECORD_IN_INFO: &str = "! radonite ";
pub(crate) const RECORD_IN_VGI: &str = "text = radonite ";
pub(crate) const RECORD_IN_NRRD: &str = "radonite:=";

pub(super) fn vol_info(record: &Record) -> String {
    let [z, y, x] = record.shape;
    let size = record.voxel_size_in(LengthUnit::Micrometre).unwrap_or(record.voxel_size)[2];
    format!(
        "{VOL_INFO_START}_SLAVE VOLUME INFO FILE\nNUM_X = {x}\nNUM_Y = {y}\nNUM_Z = {z}\nvoxelSize = {size}\n\
         BYTEORDER = LOWBYTEFIRST\n{RECORD_IN_INFO}{}\n",
        record.line()
    )
}

/// `name` is that of the file of voxels. A range of `0 -1` leaves it to the reader.
pub(super) fn vgi(record: &Record, name: &str) -> String {
    let ([z, y, x], bits) = (record.shape, 8 * record.encoding.size());
    let kind = if record.encoding == Encoding::Float { "float" } else { "unsigned integer" };
    let [dz, dy, dx] = record.voxel_size_in(LengthUnit::Millimetre).unwrap_or(record.voxel_size);
    let unit = if record.unit.is_some() { "unit = mm\n" } else { "" };
    let last = [x, y, z].map(|count| (count - 1).to_string()).join(" ");
    format!(
        "{VGI_START}\n[representation]\nsize = {x} {y} {z}\ndatatype = {kind}\ndatarange = 0 -1\nbitsperelement = {bits}\n\
         [file1]\nRegionOfInterestStart = 0 0 0\nRegionOfInterestEnd = {last}\nFileFormat = raw\nSkipHeader = 0\n\
         Size = {x} {y} {z}\nName = {name}\nDatatype = {kind}\ndatarange = 0 -1\nBitsPerElement = {bits}\n\
         {{volumeprimitive1}}\n[geometry]\nstatus = visible\nresolution = {dx} {dy} {dz}\n{unit}\
         [volume]\nvolume = volume1\n[description]\n{RECORD_IN_VGI}{}\n",
        record.line()
    )
}

pub(super) fn nrrd(record: &Record) -> String {
    let ([z, y, x], [dz, dy, dx], [first_z, first_y, first_x]) =
        (record.shape, record.voxel_size, record.first_voxel());
    let kind = ["uint8", "uint16", "", "float"][record.encoding.size() - 1];
    let units = record.unit.map(|unit| format!("space units: \"{unit}\" \"{unit}\" \"{unit}\"\n")).unwrap_or_default();
    let range =
        record.encoding.range().map(|[low, high]| format!("old min: {low:?}\nold max: {high:?}\n")).unwrap_or_default();
    format!(
        "NRRD0004\ntype: {kind}\ndimension: 3\nspace: left-posterior-superior\nsizes: {x} {y} {z}\n\
         space directions: ({dx:?},0,0) (0,{dy:?},0) (0,0,{dz:?})\nspace origin: ({first_x:?},{first_y:?},{first_z:?})\n{units}\
         kinds: domain domain domain\nendian: little\nencoding: raw\n{range}{RECORD_IN_NRRD}{}\n\n",
        record.line().replace('\\', "\\\\")
    )
}
