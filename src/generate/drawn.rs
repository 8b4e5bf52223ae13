//! A case with what the generator has learnt of it, so that a campaign need not work that out again.

use smallvec::SmallVec;

use crate::{Case, Facts, Spec};

pub(crate) struct Drawn {
    pub case: Case,
    /// Those of [`Case::specs`]. Empty if that fails.
    pub specs: Vec<Spec>,
    /// One for each node, unless `specs` is empty.
    pub facts: SmallVec<[Facts; 1]>,
}

impl Drawn {
    pub fn new(case: Case, specs: Vec<Spec>) -> Self {
        Self { facts: facts(&case, &specs), case, specs }
    }

    pub fn of(case: Case) -> Self {
        let specs = case.specs().unwrap_or_default();
        Self::new(case, specs)
    }
}

/// The facts of each node. An invalid case has no `specs`, and no facts.
pub(crate) fn facts(case: &Case, specs: &[Spec]) -> SmallVec<[Facts; 1]> {
    let mut all = SmallVec::new();
    for position in (0..case.nodes.len()).filter(|_| !specs.is_empty()) {
        all.push(Facts::of(case, specs, position));
    }
    all
}
