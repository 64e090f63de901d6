//! What the errors of every crate have in common.

use std::fmt;

/// What went wrong, for a program to match on. Every error type gives one from its `kind` method.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, an array, a geometry or a file's content is wrong.
    Invalid,
    /// The input is sound, but this method or this build cannot handle it.
    Unsupported,
    /// The data or the result holds NaN or infinity.
    NotFinite,
    /// A budget, or the memory itself, is too small.
    OutOfMemory,
    /// The disk is too small.
    DiskFull,
    /// The system refused to read or write a file.
    Io,
    /// The output exists, or would replace something that it must not.
    Exists,
    /// Another job is writing the same output.
    Busy,
    /// The GPU is missing or has failed, or threads could not be started.
    Device,
    /// The caller asked to stop.
    Cancelled,
}

/// The name of a setting in a message, in the one form that front ends replace by their own flag or keyword.
#[derive(Debug, Clone, Copy)]
pub struct Setting<'a>(pub &'a str);

const BEFORE_NAME: &str = "the setting `";

impl fmt::Display for Setting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{BEFORE_NAME}{}`", self.0)
    }
}

impl Setting<'_> {
    /// The message with each setting as `spell` names it.
    pub fn respell(message: &str, spell: impl Fn(&str) -> String) -> String {
        let mut pieces = message.split(BEFORE_NAME);
        let mut respelled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once('`') {
                Some((name, rest)) => respelled.extend([&spell(name), rest]),
                None => respelled.extend([BEFORE_NAME, piece]),
            }
        }
        respelled
    }
}
