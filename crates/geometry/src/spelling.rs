//! Forms that the settings of several crates take, as people write them.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Stores a type as the text that it displays and parses.
#[doc(hidden)]
#[macro_export]
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

/// `FIRST:END`, from FIRST up to but not including END. Either may be left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the two ends")]
pub struct Span {
    pub first: usize,
    pub end: Option<usize>,
}

serde_as_text!(Span);

impl Span {
    /// Among this many.
    pub fn within(self, count: usize) -> Range<usize> {
        self.first..self.end.unwrap_or(count)
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self { first: range.start, end: Some(range.end) }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.first, self.end.map(|end| end.to_string()).unwrap_or_default())
    }
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write it as FIRST:END, in whole numbers from 0; 40:41 is number 40 alone";
        let (first, end) = text.split_once(':').ok_or(FORM)?;
        let index = |text: &str| (!text.is_empty()).then(|| text.parse().map_err(|_| FORM)).transpose();
        Ok(Self { first: index(first.trim())?.unwrap_or(0), end: index(end.trim())? })
    }
}

/// Whole numbers, as in `0,5,10:20,100::2`: single ones, and spans with or without a step.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "Spelled")]
pub struct Numbers(Vec<(Span, usize)>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected whole numbers from 0: one, a list, or text such as \"0,5,10:20\"")]
enum Spelled {
    Text(String),
    One(usize),
    List(Vec<usize>),
}

impl TryFrom<Spelled> for Numbers {
    type Error = &'static str;

    fn try_from(spelled: Spelled) -> Result<Self, Self::Error> {
        match spelled {
            Spelled::Text(text) => text.parse(),
            Spelled::One(number) => Ok(Self::of([number])),
            Spelled::List(numbers) => Ok(Self::of(numbers)),
        }
    }
}

impl Numbers {
    /// With those that follow each other joined into spans.
    pub fn of(numbers: impl IntoIterator<Item = usize>) -> Self {
        let mut spans: Vec<(Span, usize)> = Vec::new();
        for number in numbers {
            match spans.last_mut() {
                Some((span, _)) if span.end == Some(number) => span.end = Some(number.saturating_add(1)),
                _ => spans.push(((number..number.saturating_add(1)).into(), 1)),
            }
        }
        Self(spans)
    }

    /// Whether it names nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For each number below `count`, whether it is named. `None` if a span is empty or goes past them.
    pub fn marks(&self, count: usize) -> Option<Vec<bool>> {
        let mut marks = vec![false; count];
        for &(span, step) in &self.0 {
            let named = marks.get_mut(span.within(count)).filter(|named| !named.is_empty())?;
            named.iter_mut().step_by(step).for_each(|mark| *mark = true);
        }
        Some(marks)
    }
}

impl fmt::Display for Numbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |&(span, step): &(Span, usize)| match step {
            _ if span.end == span.first.checked_add(1) => span.first.to_string(),
            1 => span.to_string(),
            _ => format!("{span}:{step}"),
        };
        f.write_str(&self.0.iter().map(spell).collect::<Vec<_>>().join(","))
    }
}

impl From<Numbers> for String {
    fn from(numbers: Numbers) -> Self {
        numbers.to_string()
    }
}

impl FromStr for Numbers {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write whole numbers from 0, FIRST:END or FIRST:END:STEP, with commas between them";
        let item = |text: &str| match text.rsplit_once(':') {
            None => Some(Self::of([text.parse().ok()?]).0[0]),
            Some((span, step)) if span.contains(':') => {
                Some((span.parse().ok()?, step.trim().parse().ok().filter(|&step| step > 0)?))
            }
            Some(_) => Some((text.parse().ok()?, 1)),
        };
        let items = text.split(',').map(str::trim).filter(|text| !text.is_empty());
        items.map(item).collect::<Option<_>>().map(Self).ok_or(FORM)
    }
}

/// `Z0:Z1,Y0:Y1,X0:X1`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VoxelBox(pub [Range<usize>; 3]);

serde_as_text!(VoxelBox);

impl fmt::Display for VoxelBox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [z, y, x] = self.0.clone().map(Span::from);
        write!(f, "{z},{y},{x}")
    }
}

impl FromStr for VoxelBox {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write three ranges as Z0:Z1,Y0:Y1,X0:X1";
        let range = |text: &str| text.parse().and_then(|Span { first, end }| Ok(first..end.ok_or(FORM)?));
        let ranges: Vec<_> = text.split(',').map(range).collect::<Result<_, _>>()?;
        ranges.try_into().map(Self).map_err(|_| FORM)
    }
}

/// `Y0:Y1,X0:X1`, a part of each slice. Any end may be left out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct VoxelRegion(pub [Span; 2]);

serde_as_text!(VoxelRegion);

impl fmt::Display for VoxelRegion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.0[0], self.0[1])
    }
}

impl FromStr for VoxelRegion {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let spans: Vec<Span> = text.split(',').map(str::parse).collect::<Result<_, _>>()?;
        spans.try_into().map(Self).map_err(|_| "write two ranges as Y0:Y1,X0:X1")
    }
}

/// One number for the rows and the columns, or `[row, column]`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number, or two: for the rows and for the columns")]
#[allow(missing_docs, reason = "the two forms")]
pub enum PerAxis<T> {
    Both(T),
    Each([T; 2]),
}

impl<T: Copy> PerAxis<T> {
    /// `[row, column]`.
    pub fn each(self) -> [T; 2] {
        match self {
            Self::Both(value) => [value; 2],
            Self::Each(values) => values,
        }
    }
}

/// `N` or `ROW,COLUMN`.
impl<T: FromStr> FromStr for PerAxis<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.split_once(',') {
            Some((row, column)) => Self::Each([row.parse()?, column.parse()?]),
            None => Self::Both(text.parse()?),
        })
    }
}
