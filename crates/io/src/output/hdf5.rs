//! The metadata of an HDF5 file that ends in one contiguous `/volume`.
//!
//! It is laid out here because the library does not tell where it puts a dataset, and other processes must know.
//! The structures are those of HDF5 1.8: superblock 2 and object header 2.

use rust_hdf5::format::checksum::checksum_metadata;

use super::format::PAGE;
use super::record::{Record, SOFTWARE};
use crate::LengthUnit;

const SUPERBLOCK_BYTES: usize = 48;
const NO_ADDRESS: [u8; 8] = [0xff; 8];

/// The types of header message.
#[derive(Clone, Copy)]
enum Message {
    Dataspace = 1,
    LinkInfo = 2,
    Datatype = 3,
    FillValue = 5,
    Link = 6,
    Layout = 8,
    GroupInfo = 10,
    Attribute = 12,
}

pub(super) fn header(record: &Record) -> Vec<u8> {
    // Addresses have a fixed width, so a first pass with any start of the voxels gives the length.
    let length = (metadata(record, 0).len() as u64).next_multiple_of(PAGE);
    let mut bytes = metadata(record, length);
    bytes.resize(length as usize, 0);
    bytes
}

fn metadata(record: &Record, first_voxel: u64) -> Vec<u8> {
    let mut bytes = vec![0; SUPERBLOCK_BYTES];
    let mut append = |part: &[u8]| {
        bytes.extend(part);
        (bytes.len() - part.len()) as u64
    };
    // The record is a dataset because an attribute holds at most 64 KiB.
    let json = record.json().to_string();
    let text = append(json.as_bytes());
    let json = append(&object(dataset(&[], text_type(&json), text, json.len() as u64)));

    let size = record.shape[0] as u64 * record.slice_bytes();
    let mut volume = dataset(&record.shape, number_type(record.encoding.size()), first_voxel, size);
    volume.push(numbers_attribute("voxel_size", &[3], &record.voxel_size));
    volume.extend(record.unit.map(|unit| text_attribute("length_unit", &unit.to_string())));
    volume.extend(
        record.voxel_size_in(LengthUnit::Micrometre).map(|size| numbers_attribute("element_size_um", &[3], &size)),
    );
    if let Some([low, step]) = record.encoding.scale() {
        volume.extend([numbers_attribute("add_offset", &[], &[low]), numbers_attribute("scale_factor", &[], &[step])]);
    }
    let volume = append(&object(volume));

    let link =
        |name: &str, to: u64| (Message::Link, [&[1, 0, name.len() as u8], name.as_bytes(), &to.to_le_bytes()].concat());
    let root = append(&object(vec![
        (Message::LinkInfo, [&[0, 0][..], &NO_ADDRESS, &NO_ADDRESS].concat()),
        (Message::GroupInfo, vec![0, 0]),
        link("volume", volume),
        link("radonite", json),
        text_attribute("creator", SOFTWARE),
    ]));
    // Version 2, with addresses and lengths of 8 bytes; then the base, the extension, the end and the root.
    let start = b"\x89HDF\r\n\x1a\n\x02\x08\x08\x00";
    let superblock = [&start[..], &[0; 8], &NO_ADDRESS, &(first_voxel + size).to_le_bytes(), &root.to_le_bytes()];
    bytes[..SUPERBLOCK_BYTES].copy_from_slice(&with_checksum(superblock.concat()));
    bytes
}

fn object(messages: Vec<(Message, Vec<u8>)>) -> Vec<u8> {
    let frame = |(kind, body): (Message, Vec<u8>)| {
        [&[kind as u8][..], &(body.len() as u16).to_le_bytes(), &[0], &body].concat()
    };
    let messages: Vec<u8> = messages.into_iter().flat_map(frame).collect();
    // Version 2, with the flag for a size of 4 bytes.
    with_checksum([&b"OHDR\x02\x02"[..], &(messages.len() as u32).to_le_bytes(), &messages].concat())
}

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(checksum_metadata(&bytes).to_le_bytes());
    bytes
}

fn dataset(shape: &[usize], datatype: Vec<u8>, address: u64, size: u64) -> Vec<(Message, Vec<u8>)> {
    vec![
        (Message::Dataspace, dataspace(shape)),
        (Message::Datatype, datatype),
        // Version 3; allocated early and never filled.
        (Message::FillValue, vec![3, 0b0101]),
        // Version 3; contiguous.
        (Message::Layout, [&[3, 1][..], &address.to_le_bytes(), &size.to_le_bytes()].concat()),
    ]
}

fn dataspace(shape: &[usize]) -> Vec<u8> {
    let sides = shape.iter().flat_map(|&side| (side as u64).to_le_bytes());
    [2, shape.len() as u8, 0, u8::from(!shape.is_empty())].into_iter().chain(sides).collect()
}

/// Little-endian: an IEEE float of 4 or 8 bytes, or else an unsigned integer.
fn number_type(size: usize) -> Vec<u8> {
    match size {
        // Class, flags and sign bit; size; offset and precision; place and width of exponent and mantissa; bias.
        4 => [[0x11, 0x20, 31, 0], [4, 0, 0, 0], [0, 0, 32, 0], [23, 8, 0, 23], 127u32.to_le_bytes()].concat(),
        8 => [[0x11, 0x20, 63, 0], [8, 0, 0, 0], [0, 0, 64, 0], [52, 11, 0, 52], 1023u32.to_le_bytes()].concat(),
        _ => [[0x10, 0, 0, 0], [size as u8, 0, 0, 0], [0, 0, 8 * size as u8, 0]].concat(),
    }
}

/// UTF-8 of a fixed length, with no terminator.
fn text_type(text: &str) -> Vec<u8> {
    [[0x13, 0x11, 0, 0], (text.len() as u32).to_le_bytes()].concat()
}

fn text_attribute(name: &str, text: &str) -> (Message, Vec<u8>) {
    attribute(name, &text_type(text), &[], text.as_bytes())
}

fn numbers_attribute(name: &str, shape: &[usize], numbers: &[f64]) -> (Message, Vec<u8>) {
    attribute(name, &number_type(8), shape, &numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>())
}

fn attribute(name: &str, datatype: &[u8], shape: &[usize], value: &[u8]) -> (Message, Vec<u8>) {
    let space = dataspace(shape);
    let sizes = [name.len() + 1, datatype.len(), space.len()].map(|size| (size as u16).to_le_bytes());
    (Message::Attribute, [&[3, 0], sizes.as_flattened(), &[0], name.as_bytes(), &[0], datatype, &space, value].concat())
}
