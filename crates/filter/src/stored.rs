//! The form in which serde stores a [`Filter`].

use serde::ser::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Filter, Padding, Window};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    window: Window,
    cutoff: f64,
    padding: Padding,
}

impl Serialize for Filter {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (window, cutoff, padding) = self.settings();
        let window = window.ok_or_else(|| S::Error::custom("a filter that is a function cannot be stored"))?;
        Stored { window, cutoff, padding }.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Stored::deserialize(from)
            .map(|Stored { window, cutoff, padding }| Self::new(window).cutoff(cutoff).padding(padding))
    }
}
