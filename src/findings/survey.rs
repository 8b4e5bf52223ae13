//! Ordinary cases of one op. A minimal case is a corner, and they show what holds away from it.

use super::cause::{Profile, Symptom, profile};
use super::examiner::Examiner;
use super::learn::Sample;
use crate::generate::{Generator, Options};
use crate::{Case, Class, Support, variants};

const MOST_ELEMENTS: usize = 300;

/// A generator of small cases of one node of this op.
pub(super) fn ordinary_cases(support: &Support, op: &str) -> Option<Generator> {
    let mut support = support.clone();
    support.ops.retain(|name, _| name == op);
    support.data_sets = None;
    Generator::new(&support, &Options { max_nodes: Some(1), max_len: Some(9), ..Options::default() }).ok()
}

/// Cases are drawn as they are needed, and only those that a question is about are run.
pub(super) struct Survey<'a> {
    generator: Option<Generator>,
    /// The case of one node whose op and variant they have.
    centre: &'a Case,
    symptom: &'a Symptom,
    drawn: Vec<Option<(Case, Profile)>>,
    most_drawn: usize,
}

impl<'a> Survey<'a> {
    pub fn new(support: &Support, centre: &'a Case, symptom: &'a Symptom, most_drawn: usize) -> Self {
        Self {
            generator: ordinary_cases(support, centre.nodes[0].op.name()),
            centre,
            symptom,
            drawn: Vec::new(),
            most_drawn,
        }
    }

    fn draw(&self) -> Option<(Case, Profile)> {
        let mut case = self.generator.as_ref()?.cases(1, self.drawn.len() as u64).into_iter().next()?;
        // A wrong shape would show as an error in the backward pass.
        if matches!(self.symptom.class, Class::Value | Class::Shape) {
            case.upstream = None;
            case.inputs.iter_mut().for_each(|input| input.grad = false);
        }
        variants::imitate(&mut case, self.centre);
        let is_usable = case.upstream.is_some() || self.symptom.class != Class::Gradient;
        let facts = (is_usable && case.input_elements() <= MOST_ELEMENTS).then(|| profile(&case))?;
        Some((case, facts))
    }

    /// Up to `count` cases that lie in a region, and whether each shows the symptom.
    pub fn sample(&mut self, examiner: &mut Examiner, count: usize, region: impl Fn(&Profile) -> bool) -> Vec<Sample> {
        let mut samples = Vec::new();
        for at in 0..self.most_drawn {
            if samples.len() == count || examiner.is_spent() {
                break;
            }
            if at == self.drawn.len() {
                self.drawn.push(self.draw());
            }
            if let Some((case, facts)) = self.drawn[at].as_ref().filter(|(_, facts)| region(facts)) {
                samples.extend(
                    examiner.shows_clearly(case, self.symptom).map(|failed| (facts.nodes[0].1.clone(), failed)),
                );
            }
        }
        samples
    }
}
