//! A TIFF whose directories all come first, and whose pages then follow each other, as ImageJ expects.

use tiff::tags::Tag;

use super::format::PAGE;
use super::record::{Encoding, Record, SOFTWARE};
use crate::LengthUnit;

/// Everything before the pixels, of the whole volume or of a file that holds one slice of it.
pub(super) fn header(record: &Record, is_one_of_many: bool) -> Vec<u8> {
    let pages = if is_one_of_many { 1 } else { record.shape[0] };
    // tifffile keeps the three axes of a single slice only if the description is JSON with a shape. ImageJ then
    // takes the pixel size from the resolution, which must be per centimetre.
    let is_single = record.shape[0] == 1 && !is_one_of_many;
    let in_centimetres = record.voxel_size_in(LengthUnit::Centimetre).filter(|_| is_single);
    // Only ImageJ's own description calibrates integers. It reads the last of two, and tifffile both.
    let for_imagej =
        (!is_single || record.encoding != Encoding::Float).then(|| imagej_description(record, pages, in_centimetres));
    let descriptions: Vec<_> = is_single.then(|| record.line()).into_iter().chain(for_imagej).collect();
    let file = |is_big| Tiff { record, pages, descriptions: &descriptions, in_centimetres, is_big };
    let classic = file(false).header();
    let fits = classic.len() as u64 + pages as u64 * record.slice_bytes() <= u32::MAX.into();
    if fits { classic } else { file(true).header() }
}

fn imagej_description(record: &Record, pages: usize, in_centimetres: Option<[f64; 3]>) -> String {
    let unit = record.unit.map_or("unit".into(), |unit| unit.to_string());
    let calibration =
        record.encoding.scale().map(|[low, step]| format!("cf=0\nc0={low:?}\nc1={step:?}\nvunit=1/{unit}\n"));
    let (unit, [spacing, ..]) = in_centimetres.map_or((unit, record.voxel_size), |size| ("cm".into(), size));
    let (line, calibration) = (record.line(), calibration.unwrap_or_default());
    format!(
        "ImageJ=1.11a\nimages={pages}\nslices={pages}\nunit={unit}\nspacing={spacing:?}\nloop=false\n{calibration}radonite={line}\n"
    )
}

struct Tiff<'a> {
    record: &'a Record,
    pages: usize,
    descriptions: &'a [String],
    in_centimetres: Option<[f64; 3]>,
    is_big: bool,
}

/// A tag's type, count and bytes.
struct Field(u16, usize, Vec<u8>);

impl Tiff<'_> {
    fn header(&self) -> Vec<u8> {
        // Offsets have a fixed width, so a first pass with any start of the pixels gives the length.
        let length = (self.directories(0).len() as u64).next_multiple_of(PAGE);
        let mut bytes = self.directories(length);
        bytes.resize(length as usize, 0);
        bytes
    }

    /// An offset or a count in the width that this kind of TIFF gives it.
    fn word(&self, value: u64) -> Vec<u8> {
        value.to_le_bytes()[..if self.is_big { 8 } else { 4 }].to_vec()
    }

    fn directories(&self, first_pixel: u64) -> Vec<u8> {
        let mut bytes = if self.is_big { b"II+\0\x08\0\0\0".to_vec() } else { b"II*\0".to_vec() };
        let (word, count_bytes) = if self.is_big { (8, 8) } else { (4, 2) };
        bytes.extend(self.word(2 * word as u64));
        for page in 0..self.pages {
            let fields = self.fields(page, first_pixel + page as u64 * self.record.slice_bytes());
            let end = bytes.len() + count_bytes + fields.len() * (4 + 2 * word) + word;
            let mut long_values = Vec::new();
            bytes.extend(&(fields.len() as u64).to_le_bytes()[..count_bytes]);
            for (tag, Field(kind, count, mut value)) in fields {
                if value.len() > word {
                    let offset = self.word((end + long_values.len()) as u64);
                    value.resize(value.len().next_multiple_of(2), 0);
                    long_values.extend(std::mem::replace(&mut value, offset));
                }
                value.resize(word, 0);
                bytes.extend(
                    [&tag.to_u16().to_le_bytes()[..], &kind.to_le_bytes(), &self.word(count as u64), &value].concat(),
                );
            }
            bytes.extend(self.word(if page + 1 < self.pages { (end + long_values.len()) as u64 } else { 0 }));
            bytes.extend(long_values);
        }
        bytes
    }

    /// In the order of their tags, as TIFF demands.
    fn fields(&self, page: usize, offset: u64) -> Vec<(Tag, Field)> {
        let short = |value: usize| Field(3, 1, (value as u16).to_le_bytes().into());
        let long = |value: usize| Field(4, 1, (value as u32).to_le_bytes().into());
        let wide = |value: u64| Field(if self.is_big { 16 } else { 4 }, 1, self.word(value));
        let text = |text: &str| Field(2, text.len() + 1, [text.as_bytes(), &[0]].concat());
        let resolution =
            |axis: usize| Field(5, 1, pixels_per_unit(self.in_centimetres.unwrap_or(self.record.voxel_size)[axis]));
        let ([_, rows, columns], encoding) = (self.record.shape, self.record.encoding);
        let mut fields = vec![
            (Tag::ImageWidth, long(columns)),
            (Tag::ImageLength, long(rows)),
            (Tag::BitsPerSample, short(8 * encoding.size())),
            (Tag::Compression, short(1)),
            (Tag::PhotometricInterpretation, short(1)),
            (Tag::StripOffsets, wide(offset)),
            (Tag::SamplesPerPixel, short(1)),
            (Tag::RowsPerStrip, long(rows)),
            (Tag::StripByteCounts, wide(self.record.slice_bytes())),
            (Tag::XResolution, resolution(2)),
            (Tag::YResolution, resolution(1)),
            (Tag::ResolutionUnit, short(if self.in_centimetres.is_some() { 3 } else { 1 })),
            (Tag::SampleFormat, short(if encoding == Encoding::Float { 3 } else { 1 })),
        ];
        if page == 0 {
            fields.extend(self.descriptions.iter().map(|description| (Tag::ImageDescription, text(description))));
            fields.push((Tag::Software, text(SOFTWARE)));
        }
        fields.sort_by_key(|(tag, _)| tag.to_u16());
        fields
    }
}

/// A fraction of two 32-bit numbers, whose smaller is exact so that the larger carries all the digits.
fn pixels_per_unit(size: f64) -> Vec<u8> {
    const LARGEST: f64 = 2e9;
    let ratio = size.max(size.recip()).min(LARGEST);
    let small = (LARGEST / ratio).floor();
    let pair = if size < 1.0 { [small * ratio, small] } else { [small, small * ratio] };
    pair.iter().flat_map(|part| (part.round() as u32).to_le_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn big_tiff_starts_before_offsets_overflow() {
        let is_big = |shape| {
            let record = Record {
                shape,
                voxel_size: [1.0; 3],
                center_xyz: None,
                unit: None,
                encoding: Encoding::Float,
                options: vec![],
                provenance: Default::default(),
            };
            header(&record, false).starts_with(b"II+")
        };
        assert!(!is_big([1023, 1024, 1024]));
        assert!(is_big([1024, 1024, 1024]));
        assert!(is_big([16383, 256, 256]), "the directories take this one past 4 GiB");
    }
}
