//! The outputs of one job, which are checked, resumed and published together.

use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::ArrayView3;

use super::claim::{Claim, Published};
use super::format::Format;
use super::manifest::{JobKey, Manifest};
use super::partial::INTEGERS_PER_WRITE;
use super::partial_folder::{check_removable, remove};
use super::record::{Clipped, Provenance};
use super::vacancy::exists;
use super::{Output, PartialOutput, pyramid};
use crate::error::{Result, refuse};
use crate::read_record;

/// A job's main output, and those that it writes beside it.
#[derive(Debug, Clone)]
pub struct JobOutputs {
    outputs: Vec<Output>,
    resume: bool,
}

/// What an interrupted run recorded.
#[derive(Debug, Clone)]
#[allow(missing_docs, reason = "as given to its `Output`")]
pub struct EarlierRun {
    pub options: Vec<(String, String)>,
    pub provenance: Provenance,
}

fn full_name(output: &Output) -> Result<String> {
    Ok(output.full_name()?.to_string_lossy().into())
}

impl JobOutputs {
    /// The host memory that each writing thread takes, for slabs in standard layout.
    pub fn bytes_per_writer(outputs: &[Output]) -> usize {
        let of_output = |output: &Output| match output.format {
            Format::Pyramid => pyramid::BYTES_PER_THREAD,
            _ => 0,
        };
        outputs.iter().map(of_output).fold(INTEGERS_PER_WRITE * size_of::<u16>(), usize::max)
    }

    /// The main output comes first. With `resume`, what an earlier run of the same job finished is kept.
    pub fn new(outputs: Vec<Output>, resume: bool) -> Self {
        Self { outputs, resume }
    }

    /// The record of the main output, if it is whole and no run has work left on it. That of a format which has no place
    /// for one is null.
    pub fn finished_record(&self) -> Result<Option<serde_json::Value>> {
        let main = self.main();
        let is_left = |path: PathBuf| exists(&path);
        if !exists(&main.path)? || is_left(main.partial_folder())? || is_left(main.claim_file())? {
            return Ok(None);
        }
        Ok(if main.has_record() { read_record(&main.path).ok() } else { Some(serde_json::Value::Null) })
    }

    /// The first that does not exist.
    pub fn first_missing(&self) -> Option<&Path> {
        self.outputs.iter().map(|output| &*output.path).find(|path| !path.exists())
    }

    /// The one whose name means that the job is done.
    pub fn main(&self) -> &Output {
        &self.outputs[0]
    }

    /// Refuses now whatever would keep an output from being published. It changes nothing.
    pub fn check(&self, inputs: &[&Path]) -> Result<()> {
        for (index, output) in self.outputs.iter().enumerate() {
            output.check_spares(inputs.iter().copied())?;
            Claim::check_free(&output.claim_file())?;
            let mut others = self.outputs.iter().enumerate().filter(|&(other, _)| other != index);
            others.try_for_each(|(_, other)| output.check_apart_from(other))?;
        }
        self.check_names(self.published()?.as_ref())
    }

    fn check_names(&self, published: Option<&Published>) -> Result<()> {
        for output in &self.outputs {
            if self.finished_manifest(output, published)?.is_some() {
                continue;
            } else if self.resume {
                output.check_rest_vacant()?;
            } else {
                output.check_vacant()?;
            }
            if !self.resume || !output.can_be_reopened()? {
                check_removable(&output.partial_folder())?;
            }
        }
        Ok(())
    }

    fn published(&self) -> Result<Option<Published>> {
        if self.resume { Claim::published(&self.main().claim_file()) } else { Ok(None) }
    }

    /// That of the run which is resumed, if it got as far as giving this output its name.
    fn finished_manifest(&self, output: &Output, published: Option<&Published>) -> Result<Option<Manifest>> {
        match published {
            Some(note) if note.published.contains(&full_name(output)?) && exists(&output.path)? => {
                Ok(Some(note.manifest.clone()))
            }
            _ if self.resume && output.has_its_name()? => Ok(output.earlier_manifest()?.map(|(manifest, _)| manifest)),
            _ => Ok(None),
        }
    }

    /// Whether the run that is to be resumed got as far as giving the main output its name.
    pub fn main_has_its_name(&self) -> Result<bool> {
        Ok(self.finished_manifest(self.main(), self.published()?.as_ref())?.is_some())
    }

    /// The run that is to be resumed, if there is one.
    pub fn earlier_run(&self) -> Result<Option<EarlierRun>> {
        let earlier = match self.published()? {
            Some(note) => Some(note.manifest),
            None if self.resume => self.main().earlier_manifest()?.map(|(manifest, _)| manifest),
            None => None,
        };
        Ok(earlier.map(|manifest| EarlierRun { options: manifest.options, provenance: manifest.provenance }))
    }

    /// Lays the outputs out, or reopens them. Of the processes that share a job, only the first calls this.
    pub fn start(&self, shape: [usize; 3], voxel_size: [f64; 3], key: &JobKey) -> Result<OpenOutputs> {
        // What was checked at planning may have changed since, and is checked again once nobody else can change it.
        let claims = self.outputs.iter().map(|output| Claim::take(&output.claim_file())).collect::<Result<Vec<_>>>()?;
        let published = claims[0].own_published()?.filter(|_| self.resume);
        self.check_names(published.as_ref())?;
        let mut partials = Vec::new();
        for (index, output) in self.outputs.iter().enumerate() {
            if let Some(manifest) = self.finished_manifest(output, published.as_ref())? {
                // A note holds the main output's manifest, which speaks for the others.
                if index == 0 {
                    output.check_same_job(&manifest, shape, voxel_size, key)?;
                }
                partials.push(None);
                continue;
            }
            claims[index].note(None)?;
            let kept = if self.resume { output.reopen(shape, voxel_size, key) } else { Ok(None) };
            // Another job's preview is one slice of work, and must not stop this one from resuming.
            let kept = if index > 0 && output.is_picture() { kept.unwrap_or(None) } else { kept? };
            partials.push(Some(kept.map_or_else(|| output.create(shape, voxel_size, key), Ok)?));
        }
        let manifest = match published {
            Some(note) if partials[0].is_none() => Some(note.manifest),
            _ => self.main().earlier_manifest()?.map(|(manifest, _)| manifest),
        };
        Ok(OpenOutputs { partials, slices: shape[0], outputs: self.outputs.clone(), manifest, claims })
    }

    /// Opens what the first process has [started](Self::start).
    pub fn join(&self, shape: [usize; 3], voxel_size: [f64; 3], key: &JobKey) -> Result<OpenOutputs> {
        let published = self.published()?;
        let open = |output: &Output| {
            if self.finished_manifest(output, published.as_ref())?.is_some() {
                return Ok(None);
            }
            match output.reopen(shape, voxel_size, key)? {
                None => refuse!(&output.path, "is not on a file system that the ranks share"),
                partial => Ok(partial),
            }
        };
        let partials = self.outputs.iter().map(open).collect::<Result<_>>()?;
        Ok(OpenOutputs { partials, slices: shape[0], outputs: Vec::new(), manifest: None, claims: Vec::new() })
    }
}

/// Outputs that take slabs. Dropping them keeps what was synced, to be resumed.
pub struct OpenOutputs {
    /// `None` for an output that has its name already.
    partials: Vec<Option<PartialOutput>>,
    slices: usize,
    /// The rest is the first process's alone.
    outputs: Vec<Output>,
    manifest: Option<Manifest>,
    claims: Vec<Claim>,
}

impl OpenOutputs {
    fn unfinished(&self) -> impl DoubleEndedIterator<Item = &PartialOutput> {
        self.partials.iter().flatten()
    }

    /// As [`PartialOutput::write`].
    pub fn write(&self, first_slice: usize, slab: ArrayView3<f32>) -> Result<()> {
        self.unfinished().try_for_each(|partial| partial.write(first_slice, slab))
    }

    /// As [`PartialOutput::sync`].
    pub fn sync(&self) -> Result<()> {
        self.unfinished().try_for_each(PartialOutput::sync)
    }

    /// As [`PartialOutput::clipped`], of the main output.
    pub fn clipped(&self) -> Clipped {
        self.partials[0].as_ref().map_or(Clipped::NONE, PartialOutput::clipped)
    }

    /// The slices that any output lacks, as rising ranges.
    pub fn missing(&self) -> Result<Vec<Range<usize>>> {
        let mut lacking = Vec::new();
        for partial in self.unfinished() {
            lacking.extend(partial.missing()?.into_iter().flatten());
        }
        lacking.sort_unstable();
        lacking.dedup();
        Ok(lacking.chunk_by(|slice, next| slice + 1 == *next).map(|run| run[0]..run[0] + run.len()).collect())
    }

    /// The most slices that an output of the whole volume holds.
    pub fn finished_slices(&self) -> Result<usize> {
        let mut most = 0;
        for (index, partial) in self.partials.iter().enumerate() {
            let lacking = match partial {
                Some(partial) if index > 0 && partial.is_picture() => continue,
                Some(partial) => partial.missing()?.iter().map(Range::len).sum(),
                None => 0,
            };
            most = most.max(self.slices - lacking);
        }
        Ok(most)
    }

    /// Gives every output its name. The other processes must have synced and dropped theirs.
    pub fn commit(&mut self) -> Result<()> {
        self.unfinished().try_for_each(PartialOutput::check_whole)?;
        // The main output comes last, so that its name means that the whole job is done.
        self.unfinished().rev().try_for_each(PartialOutput::publish)?;
        if let Some(manifest) = self.manifest.take() {
            let published = self.outputs.iter().map(full_name).collect::<Result<_>>()?;
            let note = Published { published, manifest };
            // The volume is whole, so a disk too full for the note only costs the resuming of what follows.
            self.claims.iter().for_each(|claim| drop(claim.note(Some(&note))));
        }
        self.discard()
    }

    /// Removes the partial folders, with any slabs in them.
    pub fn discard(&mut self) -> Result<()> {
        // Windows and NFS cannot remove a folder that has open files in it.
        self.partials.iter_mut().for_each(|partial| *partial = None);
        self.outputs.iter().try_for_each(|output| remove(&output.partial_folder()))?;
        while self.claims.pop().is_some() {}
        Ok(())
    }
}
