//! What a case file holds.

use crate::{Answer, Case};

/// The version of the case file and of the worker protocol.
pub const VERSION: u32 = 1;

/// A case as it is stored.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CaseFile {
    /// The case to judge.
    pub case: Case,
    /// Free text.
    pub note: Option<String>,
    /// A check on the reference. Implementations are not judged by it.
    pub expect: Option<Expect>,
    /// Cases to run first in the same process, for a fault that depends on them.
    pub before: Vec<Case>,
    /// How often to run the case, for a fault that shows only now and then.
    pub repeat: usize,
}

/// What the reference must say of a stored case.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Expect {
    /// These values, within the case's bounds.
    Answer(Answer),
    /// That it is invalid.
    Invalid,
}

impl CaseFile {
    /// A file that holds only `case`.
    pub fn new(case: Case) -> Self {
        Self { case, note: None, expect: None, before: Vec::new(), repeat: 1 }
    }
}
