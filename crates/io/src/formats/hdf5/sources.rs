//! Finds where a dataset's numbers are stored. HDF5 reads whatever is missing as a fill value, so that is checked here.

use std::path::PathBuf;

use radonite_geometry::MAX_VIEWS;
use rust_hdf5::format::messages::virtual_mapping::parse_source_name;
use rust_hdf5::format::selection::{Hyperslab, Selection};
use rust_hdf5::{StorageLayout, VirtualMapping};

use super::links::locate;
use super::{Dataset, Hdf5File, damaged, to_usize};
use crate::error::{Error, Result, refuse};
use crate::pattern::folder_of;

const MAX_DEPTH: usize = 8;
/// Uncompressed chunks at least this wide are read row by row at full speed.
const WIDE_CHUNK: usize = 512;

pub(super) struct Sources {
    pub(super) files: Vec<PathBuf>,
    /// The largest block that is decoded whole, padded to three axes.
    pub(super) block: [usize; 3],
    visited: usize,
}

pub(super) fn survey(dataset: &Dataset) -> Result<Sources> {
    let mut sources = Sources { files: Vec::new(), block: [1; 3], visited: 0 };
    sources.visit(dataset, 0)?;
    sources.files.sort();
    sources.files.dedup();
    Ok(sources)
}

impl Sources {
    fn visit(&mut self, found: &Dataset, depth: usize) -> Result<()> {
        let (label, dataset) = (&found.label, &found.dataset);
        self.visited += 1;
        if depth > MAX_DEPTH || self.visited > MAX_VIEWS {
            refuse!(label, "is part of virtual datasets more than {MAX_DEPTH} deep or with over {MAX_VIEWS} sources");
        }
        self.files.push(found.holder.clone());
        if let Some(chunk) = dataset.chunk_dims().map(to_usize) {
            let is_wide = chunk.last() >= found.sides.last().min(Some(&WIDE_CHUNK));
            if !is_wide || !dataset.filters().map_err(damaged(label))?.is_empty() {
                self.block.iter_mut().rev().zip(chunk.iter().rev()).for_each(|(most, &side)| *most = side.max(*most));
            }
        }
        self.check_raw_files(found)?;
        if dataset.storage_layout().map_err(damaged(label))? != StorageLayout::Virtual {
            return Ok(());
        }
        let (mut mapped, mut open_file) = (0usize, None);
        for mapping in dataset.virtual_mappings().map_err(damaged(label))? {
            mapped = mapped.saturating_add(self.check_mapping(found, &mapping, depth, &mut open_file)?);
        }
        if mapped < found.len() {
            refuse!(label, "is a virtual dataset with sources for only {mapped} of its {} values", found.len());
        }
        Ok(())
    }

    /// Returns the number of values that the mapping supplies.
    fn check_mapping(
        &mut self,
        found: &Dataset,
        mapping: &VirtualMapping,
        depth: usize,
        open_file: &mut Option<Hdf5File>,
    ) -> Result<usize> {
        let label = &found.label;
        let wanted = selected(&mapping.virtual_selection, &found.sides);
        let parse = |name| parse_source_name(name).map_err(Error::undecodable(label, "HDF5"));
        let (file_name, dataset_name) = (parse(&mapping.source_file_name)?, parse(&mapping.source_dset_name)?);
        // A name with `%b` in it stands for a numbered series.
        let is_series = file_name.nsubs() + dataset_name.nsubs() > 0;
        let (mut supplied, mut number) = (0usize, 0);
        while supplied < wanted {
            let path = match file_name.build(number).as_str() {
                "." => found.holder.clone(),
                name => locate(&found.holder, name, label)?,
            };
            let file = match open_file.take() {
                Some(file) if file.path == path => file,
                _ => Hdf5File::open(&path)?,
            };
            let source = open_file.insert(file).require(&dataset_name.build(number))?;
            self.visit(&source, depth + 1)?;
            let held = selected(&mapping.source_selection, &source.sides);
            supplied = supplied.saturating_add(held);
            if held == 0 || (!is_series && supplied < wanted) {
                refuse!(label, "takes {wanted} values from {}, which has only {held} of them", source.label.display());
            }
            number += 1;
        }
        Ok(wanted)
    }

    fn check_raw_files(&mut self, found: &Dataset) -> Result<()> {
        let mut left = (found.len() as u64).saturating_mul(found.dataset.element_size() as u64);
        for segment in found.dataset.external_files().map_err(damaged(&found.label))? {
            let path = folder_of(&found.holder).join(&segment.name);
            let (length, taken) = (path.metadata().map_err(Error::reading(&path))?.len(), segment.size.min(left));
            if length < segment.offset.saturating_add(taken) {
                refuse!(&path, "is cut short: {} takes {taken} bytes from it", found.label.display());
            }
            left -= taken;
            self.files.push(path);
        }
        Ok(())
    }
}

/// How many values of a selection lie inside an array of this shape.
fn selected(selection: &Selection, sides: &[usize]) -> usize {
    let product = |along: &dyn Fn(usize, u64) -> u64| {
        (0..sides.len()).map(|axis| along(axis, sides[axis] as u64) as usize).fold(1, usize::saturating_mul)
    };
    match selection {
        Selection::All => product(&|_, side| side),
        Selection::Points(points) => points.points.len(),
        Selection::Hyperslab { rank, form: Hyperslab::Regular(slab) } if *rank == sides.len() => {
            product(&|axis, side| {
                let (span, count, block) = (side.saturating_sub(slab.start[axis]), slab.count[axis], slab.block[axis]);
                let stride = slab.stride[axis].max(block).max(1);
                let whole = count.min(span / stride);
                whole * block + if whole < count { block.min(span % stride) } else { 0 }
            })
        }
        Selection::Hyperslab { rank, form: Hyperslab::Blocks(blocks) } if *rank == sides.len() => blocks
            .iter()
            .map(|block| {
                product(&|axis, side| block.end[axis].saturating_add(1).min(side).saturating_sub(block.start[axis]))
            })
            .fold(0, usize::saturating_add),
        Selection::Hyperslab { .. } | Selection::None => 0,
    }
}
