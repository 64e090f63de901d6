//! Projection matrices as text: `[a b c d; e f g h; i j k l]` on each line.

use std::path::Path;

use radonite_geometry::MAX_VIEWS;

use crate::error::{Result, refuse};
use crate::text;

pub(super) struct MatrixList {
    pub(super) matrices: Vec<[f64; 12]>,
    /// `[rows, columns]`, from a line such as `#> detector_size_px="600 400"`, which has the columns first.
    pub(super) detector_shape: Option<[usize; 2]>,
}

pub(super) fn read(path: &Path) -> Result<MatrixList> {
    let mut list = MatrixList { matrices: Vec::new(), detector_shape: None };
    for (line, number) in text::read(path)?.lines().zip(1..) {
        let (content, comment) = line.split_once('#').unwrap_or((line, ""));
        if let Some((_, value)) = comment.strip_prefix('>').and_then(|rest| rest.split_once("detector_size_px=")) {
            let sides = value.split('"').nth(1).unwrap_or_default().split_whitespace().take(3);
            let [Ok(columns), Ok(rows)] = sides.map(str::parse).collect::<Vec<_>>()[..] else {
                refuse!(path, "line {number}: detector_size_px must be the columns and rows, as in \"600 400\"");
            };
            list.detector_shape = Some([rows, columns]);
        }
        let words = content.split(|c: char| c.is_whitespace() || "[];,".contains(c)).filter(|word| !word.is_empty());
        let numbers: Option<Vec<f64>> = words.take(13).map(text::finite_number).collect();
        match numbers.map(<[f64; 12]>::try_from) {
            Some(Ok(_)) if list.matrices.len() == MAX_VIEWS => refuse!(path, "is past the limit of {MAX_VIEWS} views"),
            Some(Ok(matrix)) => list.matrices.push(matrix),
            Some(Err(numbers)) if numbers.is_empty() => {}
            _ => refuse!(
                path,
                "line {number} must be the 12 numbers of one matrix, with decimal points, but is {:?}",
                text::excerpt(line)
            ),
        }
    }
    if list.matrices.is_empty() {
        refuse!(path, "has no matrices in it");
    }
    Ok(list)
}
