//! How much of a model a run has checked.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::escape::{counted, plain};

/// The nodes of a model that were checked, and the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelCoverage {
    /// The nodes of its main graph.
    pub nodes: usize,
    /// Those that each implementation was checked on, and those that are folded into a shape or a constant.
    pub covered: usize,
    /// Its distinct layers and runs of nodes.
    pub layers: usize,
    /// The other nodes.
    pub uncovered: Vec<Uncovered>,
    /// The named axes that were given no length, with the one that they had instead.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub assumed: BTreeMap<String, usize>,
}

/// A node that was not checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Uncovered {
    /// Its name.
    pub node: String,
    /// Its ONNX op.
    pub op: String,
    /// The reason.
    pub why: String,
}

/// The first few of some names, and how many more there are.
pub(super) fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 4;
    let shown: Vec<&str> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    let more = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    plain(&(shown.join(", ") + &more))
}

impl fmt::Display for ModelCoverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layers = counted(self.layers as u64, "distinct layer");
        write!(f, "model: {} of {} covered, in {layers}", self.covered, counted(self.nodes as u64, "node"))?;
        if !self.assumed.is_empty() {
            let lengths: Vec<String> = self.assumed.iter().map(|(name, len)| format!("{name}={len}")).collect();
            write!(f, "\n  assumed: {}; --dim gives the lengths that you use", some_of(&lengths))?;
        }
        let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for each in &self.uncovered {
            by_reason.entry(&each.why).or_default().push(format!("{} ({})", each.node, each.op));
        }
        by_reason.iter().try_for_each(|(why, nodes)| write!(f, "\n  not covered: {}: {}", some_of(nodes), plain(why)))
    }
}
