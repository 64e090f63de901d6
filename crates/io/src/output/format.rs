//! The formats, and the names and sizes that their writers share.

/// The names, inside the partial folder, of what becomes the output and of PyHST's file beside it.
pub(super) const RESULT: &str = "result";
pub(super) const INFO: &str = "info";
pub(super) const VOL_INFO_START: &str = "! PyHST";
/// Slices start on a page, which is also what a file system takes for the smallest file or folder.
pub(super) const PAGE: u64 = 4096;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Format {
    Npy,
    Tiff,
    TiffStack(Numbering),
    Hdf5,
    Zarr,
    Vol,
    Png,
}

/// A name such as `slice_####.tif`.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Numbering {
    prefix: String,
    digits: usize,
    suffix: String,
}

impl Numbering {
    pub(super) fn of(name: &str) -> Option<Self> {
        let (prefix, rest) = name.split_at(name.find("##")?);
        let suffix = rest.trim_start_matches('#');
        Some(Self { prefix: prefix.into(), digits: rest.len() - suffix.len(), suffix: suffix.into() })
    }

    /// All names of a stack are equally long, so that they sort.
    pub(super) fn name(&self, slice: usize, slices: usize) -> String {
        let digits = self.digits.max((slices - 1).to_string().len());
        format!("{}{slice:0digits$}{}", self.prefix, self.suffix)
    }

    pub(super) fn fits(&self, name: &str) -> bool {
        let number = name.strip_prefix(&self.prefix).and_then(|rest| rest.strip_suffix(&self.suffix));
        number.is_some_and(|number| number.parse::<usize>().is_ok())
    }
}
