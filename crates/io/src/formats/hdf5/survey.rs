//! Finds where a dataset's numbers are stored, and checks that their sources can be read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use radonite_geometry::MAX_VIEWS;
use rust_hdf5::VirtualMapping;
use rust_hdf5::format::messages::filter::{self, Filter};
use rust_hdf5::format::messages::virtual_mapping::parse_source_name;
use rust_hdf5::format::selection::{Hyperslab, RegularHyperslab, Selection};

use super::lattice::{Lattice, MOST_PIECES};
use super::links::locate;
use super::source::{ClosedFile, Content, Piece, Source, Stored};
use super::{Dataset, Hdf5File, Visited, damaged, to_usize};
use crate::error::{Error, Result, refuse};
use crate::text::excerpt;

const MAX_DEPTH: usize = 8;
/// Uncompressed chunks at least this wide are read row by row at full speed.
const WIDE_CHUNK: usize = 512;

pub(super) struct Survey {
    pub(super) source: Source,
    /// In the order of their names.
    pub(super) files: Vec<PathBuf>,
    /// The largest block that is decoded whole, padded to three axes.
    pub(super) block: [usize; 3],
}

pub(super) fn survey(dataset: Dataset) -> Result<Survey> {
    let visited = dataset.visited.clone();
    let mut surveyor =
        Surveyor { files: BTreeMap::new(), sources: BTreeMap::new(), block: [1; 3], last_file: None, visited };
    let source = surveyor.visit(dataset, 0)?;
    surveyor.files.keys().for_each(|path| surveyor.visited.add(path));
    Ok(Survey { source, files: surveyor.files.into_keys().collect(), block: surveyor.block })
}

struct Surveyor {
    files: BTreeMap<PathBuf, Arc<ClosedFile>>,
    /// By file and dataset, since many mappings may name one.
    sources: BTreeMap<(PathBuf, String), Arc<Source>>,
    block: [usize; 3],
    last_file: Option<Hdf5File>,
    visited: Visited,
}

/// A source, what is taken from it, and where that goes.
struct Supply {
    source: Arc<Source>,
    from: Selection,
    to: Selection,
}

impl Surveyor {
    fn file(&mut self, path: &Path) -> Result<Arc<ClosedFile>> {
        Ok(self.files.entry(path.into()).or_insert(ClosedFile::new(path)?.into()).clone())
    }

    fn visit(&mut self, found: Dataset, depth: usize) -> Result<Source> {
        let (label, sides) = (found.label.clone(), found.sides.clone());
        if depth > MAX_DEPTH || self.sources.len() > MAX_VIEWS {
            refuse!(&label, "is part of virtual datasets more than {MAX_DEPTH} deep or with over {MAX_VIEWS} sources");
        }
        let file = self.file(&found.holder)?;
        if found.is_virtual()? {
            return self.visit_virtual(found, depth);
        }
        if let Some(chunk) = found.dataset.chunk_dims().map(to_usize) {
            let is_wide = chunk.last() >= sides.last().min(Some(&WIDE_CHUNK));
            let filters = found.dataset.filters().map_err(damaged(&label))?;
            filters.iter().try_for_each(|filter| check_filter(&label, filter))?;
            if !is_wide || !filters.is_empty() {
                self.block.iter_mut().rev().zip(chunk.iter().rev()).for_each(|(most, &side)| *most = side.max(*most));
            }
        }
        let stored = Stored::new(found, file)?;
        stored.raw_files.iter().try_for_each(|(path, _)| self.file(path).map(drop))?;
        Ok(Source { label, sides, content: Content::Stored(stored) })
    }

    fn visit_virtual(&mut self, found: Dataset, depth: usize) -> Result<Source> {
        let Dataset { label, holder, dataset, mut sides, .. } = found;
        let mappings = dataset.virtual_mappings().map_err(damaged(&label))?;
        // With it go the sources that the library opened to learn its length.
        drop(dataset);
        let mut supplies = Vec::new();
        for mapping in &mappings {
            supplies.extend(self.supplies(mapping, (&holder, &label), &mut sides, depth)?);
        }
        let mut pieces = Vec::new();
        for supply in supplies {
            pieces.extend(supply.pieces(&label, &sides)?);
        }
        Ok(Source { label, sides, content: Content::Virtual(pieces) })
    }

    /// A mapping with no limit lengthens `sides` to all that its sources hold, of which the library may have seen less.
    fn supplies(
        &mut self,
        mapping: &VirtualMapping,
        (holder, label): (&Path, &Path),
        sides: &mut [usize],
        depth: usize,
    ) -> Result<Vec<Supply>> {
        let parse = |name| parse_source_name(name).map_err(Error::undecodable(label, "HDF5"));
        let (file_name, dataset_name) = (parse(&mapping.source_file_name)?, parse(&mapping.source_dset_name)?);
        let path_of = |number: u64| match file_name.build(number).as_str() {
            "." => Ok(holder.to_owned()),
            name => locate(holder, name, label),
        };
        let (from, to) = (&mapping.source_selection, &mapping.virtual_selection);
        let growing = unlimited(to).filter(|(_, axis)| *axis < sides.len());
        // A name with `%b` in it stands for a numbered series, each of which fills one block.
        let Some((slab, axis)) = growing.filter(|_| file_name.nsubs() + dataset_name.nsubs() > 0) else {
            let source = self.source(path_of(0)?, dataset_name.build(0), depth)?;
            if let (Some((slab, axis)), Some((taken, source_axis))) = (growing, unlimited(from)) {
                let layers = taken.num_slices(source.sides.get(source_axis).map_or(0, |&side| side as u64));
                sides[axis] = sides[axis].max(slab.clip_extent(layers, false) as usize);
            }
            return Ok(vec![Supply { source, from: from.clone(), to: to.clone() }]);
        };
        let mut supplies = Vec::new();
        for number in 0.. {
            let block = slab.unlim_block(number);
            let is_there = match path_of(number) {
                Ok(path) => self.open(&path)?.find(&dataset_name.build(number))?.is_some(),
                Err(_) => false,
            };
            if !is_there && block.start[axis] >= sides[axis] as u64 {
                break;
            }
            let source = self.source(path_of(number)?, dataset_name.build(number), depth)?;
            sides[axis] = sides[axis].max(block.start[axis].saturating_add(block.block[axis]) as usize);
            let to = Selection::Hyperslab { rank: sides.len(), form: Hyperslab::Regular(block) };
            supplies.push(Supply { source, from: from.clone(), to });
        }
        Ok(supplies)
    }

    fn open(&mut self, path: &Path) -> Result<&Hdf5File> {
        let kept = self.last_file.take().filter(|file| file.path == path);
        Ok(self.last_file.insert(kept.map_or_else(|| Hdf5File::open_after(path, &self.visited), Ok)?))
    }

    fn source(&mut self, path: PathBuf, name: String, depth: usize) -> Result<Arc<Source>> {
        let key = (path, name);
        if let Some(known) = self.sources.get(&key) {
            return Ok(known.clone());
        }
        let found = self.open(&key.0)?.require(&key.1)?;
        let source = Arc::new(self.visit(found, depth + 1)?);
        self.sources.insert(key, source.clone());
        Ok(source)
    }
}

fn check_filter(label: &Path, Filter { id, name, .. }: &Filter) -> Result<()> {
    use filter::*;
    let is_built_in = matches!(
        *id,
        FILTER_DEFLATE
            ..=FILTER_SCALEOFFSET
                | FILTER_BZIP2
                | FILTER_LZF
                | FILTER_BLOSC
                | FILTER_LZ4
                | FILTER_BSHUF
                | FILTER_ZSTD
                | FILTER_BITGROOM
                | FILTER_BITROUND
                | FILTER_BLOSC2
    );
    if !is_built_in {
        let name = name.as_deref().map(|name| format!(" ({})", excerpt(name))).unwrap_or_default();
        refuse!(
            Unsupported: label,
            "has the compression filter {id}{name}, which is not supported; convert it, as with `h5repack -f GZIP=1`"
        );
    }
    Ok(())
}

/// A selection that grows with its dataset, and the axis along which it does.
fn unlimited(selection: &Selection) -> Option<(&RegularHyperslab, usize)> {
    let Selection::Hyperslab { form: Hyperslab::Regular(slab), .. } = selection else { return None };
    Some((slab, slab.unlim_dim()?))
}

impl Supply {
    /// Its parts of the virtual dataset of this name and shape.
    fn pieces(self, label: &Path, sides: &[usize]) -> Result<Vec<Piece>> {
        let unusable =
            || Error::unsupported(label, format!("has a selection that is damaged or in over {MOST_PIECES} pieces"));
        let to = Lattice::all_of(&self.to, sides).ok_or_else(unusable)?;
        let from = Lattice::all_of(&self.from, &self.source.sides).ok_or_else(unusable)?;
        let [wanted, held] =
            [&to, &from].map(|lattices| lattices.iter().map(Lattice::len).fold(0, usize::saturating_add));
        if held < wanted {
            refuse!(label, "takes {wanted} values from {}, which has only {held} of them", self.source.label.display());
        }
        let pairs = Lattice::paired(to, from).ok_or_else(unusable)?;
        Ok(pairs.into_iter().map(|[to, from]| Piece { to, from, source: self.source.clone() }).collect())
    }
}
