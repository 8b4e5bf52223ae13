//! From a failing trial to a finding.

use std::rc::Rc;

use super::session::{Outcome, Pass, Session, by_chance};
use super::shrink::{Shrinker, symptom};
use super::subject::{Callee, Traced};
use super::trial::{Hex, Trial};
use super::{case, conditions, verify};
use crate::{CaseFile, Class, Error, Fault, Finding, Info, Known, Support, Width, files};

/// A finding, with what its case file cannot hold.
#[derive(Debug)]
pub(crate) struct Found {
    pub finding: Finding,
    pub trial: Trial,
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only Python's side needs it"))]
    pub traced: Rc<Traced>,
    /// What is wrong, for the user.
    pub detail: String,
    /// That of the failure before it was named.
    pub(super) symptom: (Class, String),
    /// What tells it from the check's other findings.
    identity: String,
}

/// How the trial passes for a kernel that adds up in the tensor's own dtype, if that is weaker and it does.
fn pass_if_weaker(session: &mut Session, trial: &Trial, fault: &Fault) -> Result<Option<Pass>, Error> {
    let mut weaker = session.plan.arithmetic;
    weaker.sums = Width::Tensor;
    let is_weaker = super::plan::sums(&session.plan.arithmetic, trial.dtype) != trial.dtype;
    if !is_weaker || !matches!(fault.class, Class::Value | Class::Gradient) {
        return Ok(None);
    }
    Ok(if let Outcome::Pass(pass) = session.examine_as(Callee::Kernel, &weaker, trial, 1)? { Some(pass) } else { None })
}

fn hint(session: &Session, trial: &Trial, fault: &Fault) -> Option<String> {
    if fault.class == Class::Precision {
        let (dtype, line) = (trial.dtype, session.subject.weaker_arithmetic());
        return Some(format!(
            "sums and steps in {dtype} would explain it; if the kernel is meant to have those, say {line}"
        ));
    }
    session.subject.hint(trial, fault).map(str::to_owned)
}

/// The reason for which `opdiff.toml` accepts a finding.
///
/// An entry with a witness holds for the same conditions only, and while the witness gets the same wrong answer.
fn acceptance(session: &mut Session, known: &Known, finding: &Finding, trial: &Trial) -> Result<Option<String>, Error> {
    for entry in known.of(&finding.implementation) {
        let holds = match entry.witnessed() {
            None => entry.accepts(finding),
            Some((_, fault)) if fault.message.lines().last() != finding.fault.message.lines().last() => false,
            Some((case, fault)) => {
                let mut witness = trial.clone();
                let stored: Vec<_> =
                    case.inputs.iter().map(|input| &input.tensor).chain(case.outputs().filter_map(|it| it.1)).collect();
                let dtype = (0..witness.operands.len()).find(|&at| session.plan.operands[at].dtype.is_none());
                witness.dtype = dtype.and_then(|at| stored.get(at)).map_or(trial.dtype, |tensor| tensor.dtype());
                let fits = witness
                    .tensors()
                    .map(|operand| operand.tensor.0.shape())
                    .eq(stored.iter().map(|tensor| tensor.shape()));
                for (operand, tensor) in witness.tensors_mut().zip(stored) {
                    operand.earlier = operand.earlier.take().map(|earlier| Hex(earlier.0.cast(tensor.dtype())));
                    operand.tensor.0 = tensor.clone();
                }
                fits && (fault.class == Class::Flaky
                    || session.examine(&witness, 1)?.fault().is_some_and(|now| is_as_wrong(fault, &now)))
            }
        };
        if holds {
            return Ok(Some(entry.reason.clone()));
        }
    }
    Ok(known.waiver(finding))
}

fn is_as_wrong(before: &Fault, now: &Fault) -> bool {
    match (&before.mismatch, &now.mismatch) {
        (Some(before), Some(now)) => {
            before.actual.total_cmp(&now.actual).is_eq()
                || (before.actual.is_nan() && now.actual.is_nan())
                || (before.actual - now.actual).abs() <= 2.0 * before.bound
        }
        _ => symptom(before) == symptom(now),
    }
}

/// Shrinks, describes and stores a failure, unless it turns out to be one of the `earlier` findings.
pub(super) fn conclude(
    session: &mut Session,
    known: &Known,
    earlier: &[Found],
    trial: Trial,
    mut fault: Fault,
) -> Result<Option<Found>, Error> {
    let (plan, first_symptom) = (session.plan, symptom(&fault));
    let is_small = session.trace(trial.dtype, &trial.lengths)?.is_ok_and(|traced| traced.work < 1 << 20);
    if fault.class != Class::Flaky && is_small && session.examine_for_a_pass(&trial, 3)? {
        fault = by_chance(fault);
    }
    // A grave fault can shrink to a slight error, so the first failure has a say too.
    let may_be_imprecise = !is_small || pass_if_weaker(session, &trial, &fault)?.is_some();
    let mut shrinker = Shrinker::new(session, trial, fault);
    shrinker.shrink()?;
    let clauses = conditions::needed(plan, &shrinker.trial, shrinker.fault.class);
    let target = shrinker.fault.mismatch.as_ref().map(|wrong| match &wrong.gradient_of {
        Some(name) => format!("the gradient of {name} is wrong"),
        None => format!("output {} is wrong", case::result_of(wrong)),
    });
    let identity = [target.unwrap_or_else(|| shrinker.fault.class.to_string())]
        .into_iter()
        .chain(clauses)
        .collect::<Vec<_>>()
        .join("; ");
    if earlier.iter().any(|found| found.identity == identity && found.symptom == symptom(&shrinker.fault)) {
        return Ok(None);
    }
    let when = shrinker.sentence()?;
    let Shrinker { trial, mut fault, .. } = shrinker;
    verify::on_trial(session, &trial)?;
    if may_be_imprecise && pass_if_weaker(session, &trial, &fault)?.is_some_and(|pass| pass.tally.not_judged == 0) {
        fault.class = Class::Precision;
    }
    let Ok(traced) = session.trace(trial.dtype, &trial.lengths)? else { return Ok(None) };
    let detail =
        [Some(fault.to_string()), hint(session, &trial, &fault)].into_iter().flatten().collect::<Vec<_>>().join("\n");
    let tag = format!("{}-{:08x}", fault.class, files::digest(&identity));
    // The conditions are kept with the fault, so that an accepted finding has them.
    fault.message = format!("{}\n{identity}", fault.message).trim().to_owned();
    let info = Info::new(&plan.name, "", Support::of(&[], &[], false));
    let mut finding = Finding::of_formula(&info, &CaseFile::new(case::of(plan, &trial, &traced, &[])), fault, &when);
    finding.known = acceptance(session, known, &finding, &trial)?;
    if finding.known.is_none() {
        session.store.note_finding(&tag, &trial, &mut finding);
    }
    Ok(Some(Found { finding, trial, traced, detail, symptom: first_symptom, identity }))
}
