use std::path::Path;

use ndarray::Array3;
use rayon::prelude::*;

use crate::error::{Error, Result};

/// An empty vector with room for `count` items, or an error that blames `path` where `vec!` would abort.
fn reserve<T>(path: &Path, count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    let bytes = (count as u64).saturating_mul(size_of::<T>() as u64);
    items.try_reserve_exact(count).map_err(|_| Error::OutOfMemory { path: path.into(), bytes })?;
    Ok(items)
}

pub(crate) fn bytes(path: &Path, count: usize) -> Result<Vec<u8>> {
    let mut bytes = reserve(path, count)?;
    bytes.resize(count, 0);
    Ok(bytes)
}

/// Unlike [`filled`], it stays on the calling thread, which so takes up no other job while it holds the array.
pub(crate) fn zeros<T: bytemuck::Pod>(path: &Path, shape: [usize; 3]) -> Result<Array3<T>> {
    let count = shape.into_iter().fold(1, usize::saturating_mul);
    let mut items = reserve(path, count)?;
    items.resize(count, T::zeroed());
    Ok(Array3::from_shape_vec(shape, items).expect("the count is the product of the shape"))
}

pub(crate) fn filled<T: Copy + Send>(path: &Path, shape: [usize; 3], value: T) -> Result<Array3<T>> {
    let count = shape.into_iter().fold(1, usize::saturating_mul);
    let mut items = reserve(path, count)?;
    // Touching fresh pages takes as long as reading a cached file, so the threads share it.
    items.par_extend(rayon::iter::repeat_n(value, count));
    Ok(Array3::from_shape_vec(shape, items).expect("the count is the product of the shape"))
}
