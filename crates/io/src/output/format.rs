//! The formats, and the names and sizes that their writers share.

/// The names, inside the partial folder, of what becomes the output, of a header beside it, and of slices that wait to
/// take another form.
pub(super) const RESULT: &str = "result";
pub(super) const INFO: &str = "info";
pub(super) const STAGED: &str = "staged";
/// Slices start on a page, which is also what a file system takes for the smallest file or folder.
pub(super) const PAGE: u64 = 4096;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Format {
    Npy,
    Tiff,
    TiffStack(Numbering),
    Hdf5,
    Zarr,
    Pyramid,
    Vol,
    Raw,
    Nrrd,
    Png,
    Overview,
}

/// A name such as `slice_####.tif`.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Numbering {
    prefix: String,
    digits: usize,
    suffix: String,
    /// The number of the first slice.
    first: usize,
}

impl Numbering {
    pub(super) fn of(name: &str) -> Option<Self> {
        let (prefix, rest) = name.split_at(name.find("##")?);
        let suffix = rest.trim_start_matches('#');
        Some(Self { prefix: prefix.into(), digits: rest.len() - suffix.len(), suffix: suffix.into(), first: 0 })
    }

    /// For the slices from `first` on, of a volume that has this many.
    pub(super) fn within(self, first: usize, slices: usize) -> Self {
        Self { first, digits: self.digits.max(slices.saturating_sub(1).to_string().len()), ..self }
    }

    /// All names of a stack are equally long, so that they sort.
    pub(super) fn name(&self, slice: usize, slices: usize) -> String {
        let digits = self.digits.max((slices - 1).to_string().len());
        format!("{}{:0digits$}{}", self.prefix, self.first + slice, self.suffix)
    }

    pub(super) fn fits(&self, name: &str) -> bool {
        let number = name.strip_prefix(&self.prefix).and_then(|rest| rest.strip_suffix(&self.suffix));
        number.is_some_and(|number| number.parse::<usize>().is_ok())
    }
}
