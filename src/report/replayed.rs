//! What came of each stored case in a replay.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// One stored case on one implementation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replayed {
    /// The case file.
    pub file: PathBuf,
    /// The implementation's name.
    #[serde(rename = "impl")]
    pub implementation: String,
    /// What came of it.
    pub outcome: Outcome,
    /// The fault, the reason for not taking the case, or the cause for which an invalid one was rejected.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// The signature of its finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
}

/// What came of a stored case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// The answer was right.
    Passed,
    /// The case is invalid, and was rejected.
    Rejected,
    /// The implementation did not take it.
    Unsupported,
    /// It showed an accepted finding.
    Known,
    /// It showed a new finding.
    Failed,
}
