//! Cases for `proptest`.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use proptest::prelude::{Strategy, any};
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::TestRunner;

use crate::generate::{Generator, Options};
use crate::shrink::{Attempt, shrink};
use crate::{Case, Support};

/// A strategy of cases inside the support and the options. A failing case shrinks, and stays inside both.
///
/// # Panics
/// If no case lies inside both, or an option names an unknown op.
pub fn cases(support: &Support, options: &Options) -> impl Strategy<Value = Case> + use<> {
    Cases(Arc::new(Generator::new(support, options).unwrap_or_else(|error| panic!("{error}"))))
}

#[derive(Debug)]
struct Cases(Arc<Generator>);

impl Strategy for Cases {
    type Tree = Shrinking;
    type Value = Case;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        loop {
            match self.0.cases(any::<u64>().new_tree(runner)?.current(), 0).into_iter().next() {
                Some(failing) => {
                    return Ok(Shrinking { generator: self.0.clone(), failing, candidate: None, shrinker: None });
                }
                None => runner.reject_local("no supported case was drawn")?,
            }
        }
    }
}

struct Shrinking {
    generator: Arc<Generator>,
    /// The drawn case, and then the simplest one that has failed.
    failing: Case,
    candidate: Option<Case>,
    shrinker: Option<Shrinker>,
}

/// The shrinker calls a test, whereas proptest asks for one candidate at a time. A thread lets each keep its own loop.
struct Shrinker {
    candidates: Receiver<Case>,
    results: Sender<Attempt>,
}

impl Shrinker {
    fn start(generator: Arc<Generator>, case: Case) -> Self {
        let ((offer, candidates), (results, result)) = (channel(), channel());
        std::thread::spawn(move || {
            shrink(&case, |candidate| match generator.admits(candidate) {
                true => offer.send(candidate.clone()).ok().and_then(|()| result.recv().ok()).unwrap_or(Attempt::Stop),
                false => Attempt::Other,
            })
        });
        Self { candidates, results }
    }

    /// Says how the last candidate fared, if there was one, and gives the next.
    fn next(&self, last: Option<Attempt>) -> Option<Case> {
        last.map_or(Ok(()), |attempt| self.results.send(attempt)).ok()?;
        self.candidates.recv().ok()
    }
}

impl ValueTree for Shrinking {
    type Value = Case;

    fn current(&self) -> Case {
        self.candidate.as_ref().unwrap_or(&self.failing).clone()
    }

    fn simplify(&mut self) -> bool {
        let last = self.candidate.take().map(|failed| {
            self.failing = failed;
            Attempt::SameFault
        });
        let shrinker =
            self.shrinker.get_or_insert_with(|| Shrinker::start(self.generator.clone(), self.failing.clone()));
        self.candidate = shrinker.next(last);
        self.candidate.is_some()
    }

    fn complicate(&mut self) -> bool {
        let (Some(_), Some(shrinker)) = (&self.candidate, &self.shrinker) else { return false };
        self.candidate = shrinker.next(Some(Attempt::Other));
        true
    }
}
