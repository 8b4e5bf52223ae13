//! How an answer is wrong, where it is the right answer to a slightly different case.
//!
//! A shrinker that holds on to this does not drift into another fault of the same op.

use serde_json::Value;

use crate::shrink::moves::{by_sizes, with_attr};
use crate::{Answer, Arithmetic, Case, Judge, Verdict};

/// A way in which an implementation may misread the last node.
#[derive(Clone)]
pub(super) enum Misreading {
    /// It takes an attribute to have this value, or with `Null` its default.
    Attribute(&'static str, Value),
    /// It works from the output's lengths, and drops the scales that gave them.
    Lengths,
}

impl Misreading {
    /// Those that give this output.
    pub fn all_of(case: &Case, answer: &Answer, arithmetic: &Arithmetic) -> Vec<Self> {
        let Some(op) = case.nodes.last().map(|node| &node.op) else { return Vec::new() };
        let values =
            |name: &'static str| op.attr_choices(name).into_iter().chain([Value::Null]).map(move |to| (name, to));
        let attributes = op.stated_attrs().into_iter().flat_map(|(name, _)| values(name));
        let all = attributes.map(|(name, value)| Self::Attribute(name, value)).chain([Self::Lengths]);
        all.filter(|misreading| misreading.gives(case, answer, arithmetic)).collect()
    }

    /// Whether the case, so misread, has this output.
    pub fn gives(&self, case: &Case, answer: &Answer, arithmetic: &Arithmetic) -> bool {
        let output = Ok(Answer::new(answer.output.clone(), Vec::new()));
        self.applied(case).is_some_and(|misread| {
            let verdict = Judge::new(&misread, arithmetic).verdict(&output);
            matches!(verdict, Verdict::Pass(tally) if tally.not_judged == 0)
        })
    }

    fn applied(&self, case: &Case) -> Option<Case> {
        let (last, mut forward) = (case.nodes.len().checked_sub(1)?, case.clone());
        forward.upstream = None;
        match self {
            Self::Attribute(name, value) => {
                forward.nodes[last].op = with_attr(&case.nodes[last].op, name, value.clone())
            }
            Self::Lengths => forward = by_sizes(&forward, last)?,
        }
        (forward.nodes[last].op != case.nodes[last].op).then_some(forward)
    }
}
