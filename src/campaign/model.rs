//! Checking the layers of a user's model, on fresh inputs and at lengths near their own.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use fastrand::Rng;
use opdiff_onnx::Layers;

use super::{Campaign, Event, Ledger};
use crate::findings::Pending;
use crate::generate::refill;
use crate::report::{ModelCoverage, Uncovered};
use crate::shrink::edit::{self, Dimension};
use crate::shrink::moves::linked;
use crate::{Case, CaseFile, Error, Report, Verdict};

/// How often each layer is checked if nobody set a limit. The first round has the model's own shapes.
const ROUNDS: u64 = 2;

/// The case with one length a little off, which no constant has.
fn nearby(case: &Case, rng: &mut Rng) -> Option<Case> {
    let is_free =
        |dimension: &Dimension| !matches!(*dimension, Dimension::Axis { input, .. } if case.inputs[input].constant);
    let mut sets = linked(case);
    sets.retain(|(dimensions, len)| *len > 1 && dimensions.iter().all(is_free));
    rng.shuffle(&mut sets);
    sets.into_iter().take(12).find_map(|(dimensions, len)| {
        let other = [len + 1, len - 1, len - len / 3][rng.usize(..3)];
        edit::refit(edit::with_length(case, &dimensions, other, false)).filter(|near| near.work() <= 2 * case.work())
    })
}

fn drawn(layers: &mut Layers, layer: usize, round: u64, rng: &mut Rng) -> Result<Case, String> {
    let own = layers.case(layer)?;
    let mut case = (round > 0).then(|| nearby(&own, rng)).flatten().unwrap_or(own);
    let specs = case.specs().map_err(|invalid| invalid.message)?;
    let limits: Vec<_> = case.nodes.iter().filter_map(|node| edit::index_limits(&case, &specs, node)).collect();
    refill(&mut case, &limits, round % 2 == 1, rng);
    Ok(case)
}

/// For each node of the model, why no layer with it has been checked, as long as that is so.
struct Gaps(Vec<Option<String>>);

impl Gaps {
    const UNREACHED: &str = "the run ended before its turn";

    fn new(layers: &Layers) -> Self {
        let mut gaps: Vec<_> = layers.nodes.iter().map(|node| node.problem.clone()).collect();
        layers.layers.iter().flat_map(|layer| &layer.nodes).for_each(|&node| gaps[node] = Some(Self::UNREACHED.into()));
        Self(gaps)
    }

    fn note(&mut self, nodes: impl Iterator<Item = usize>, gap: Option<&str>) {
        for node in nodes {
            if gap.is_none() || self.0[node].as_deref() == Some(Self::UNREACHED) {
                self.0[node] = gap.map(str::to_owned);
            }
        }
    }

    fn coverage(&self, layers: &Layers) -> ModelCoverage {
        let gaps = layers.nodes.iter().zip(&self.0);
        let uncovered: Vec<_> = gaps
            .filter_map(|(node, why)| {
                Some(Uncovered { node: node.name.clone(), op: node.op.clone(), why: why.clone()? })
            })
            .collect();
        ModelCoverage {
            nodes: self.0.len(),
            covered: self.0.len() - uncovered.len(),
            layers: layers.layers.len(),
            uncovered,
            assumed: layers.assumed.clone(),
        }
    }
}

impl Campaign {
    /// Checks the layers of a model. `lengths` are those of the axes that it names.
    pub(crate) fn run_model(&self, path: &Path, lengths: &BTreeMap<String, usize>) -> Result<Report, Error> {
        let (mut layers, seed) = (Layers::read(path, lengths)?, self.seed.unwrap_or_else(|| fastrand::u32(..).into()));
        let (mut instances, started) = (self.start()?, Instant::now());
        let (mut ledger, mut gaps) = (Ledger::new(self, &mut instances, seed, &|_| true), Gaps::new(&layers));
        let count = layers.layers.len() as u64;
        let most = self.cases.unwrap_or(if self.time.is_some() { u64::MAX } else { ROUNDS * count });
        let goes_on =
            |_: &u64| count > 0 && !self.stop.load(Relaxed) && self.time.is_none_or(|time| started.elapsed() < time);
        ledger.show_new()?;
        for number in (0..most).take_while(goes_on) {
            let (layer, rng) = ((number % count) as usize, &mut Rng::with_seed(seed ^ Rng::with_seed(number).u64(..)));
            let (case, nodes) = (drawn(&mut layers, layer, number / count, rng), &layers.layers[layer].nodes);
            let mut gap = case.as_ref().err().cloned();
            for (position, instance) in instances.iter_mut().enumerate() {
                let Ok(case) = &case else { break };
                let case = &*crate::variants::settled(case, &instance.info.support);
                let (verdict, counts) = (instance.check(case), &mut ledger.report.impls[position]);
                match instance.info.support.check(case) {
                    Ok(()) => counts.count(case, &verdict, false),
                    Err(why) => counts.count_unsupported(&why),
                }
                match verdict {
                    Verdict::Unsupported(why) => gap = Some(format!("{} does not take it: {why}", instance.info.name)),
                    Verdict::Pass(tally) if tally.elements > 0 && tally.not_judged == tally.elements => {
                        gap = Some("none of its elements could be judged".into())
                    }
                    Verdict::Fail(fault) => {
                        let names: Vec<&str> = nodes.iter().map(|&node| layers.nodes[node].name.as_str()).collect();
                        ledger.file(
                            position,
                            Pending::new(number, CaseFile::new(case.clone()), fault),
                            &Vec::new,
                            &names,
                        )?;
                    }
                    _ => {}
                }
            }
            gaps.note(nodes.iter().copied(), gap.as_deref());
            (ledger.report.cases, ledger.report.seconds) = (number + 1, started.elapsed().as_secs_f64());
            ledger.report.model = Some(gaps.coverage(&layers));
            self.tell(Event::Progress(&ledger.report));
        }
        ledger.report.model = Some(gaps.coverage(&layers));
        let lost = instances
            .iter()
            .filter_map(|each| Some(format!("{} cannot go on: {}", each.info.name, each.lost.as_ref()?)));
        ledger.report.problems.extend(lost);
        Ok(ledger.close())
    }
}
