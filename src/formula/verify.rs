//! Holding a trace against the function that it was made from.

use super::plan::Lengths;
use super::session::{Outcome, Session};
use super::subject::Callee;
use super::trial::{Recipe, Trial};
use crate::generate::formula::{Choices, Theme};
use crate::{Class, DType, Error, Fault};

/// What the formula's own code gets wrong on a trial, by the reference.
fn own_fault(session: &mut Session, trial: &Trial) -> Result<Option<Fault>, Error> {
    let outcome = session.examine_as(Callee::Formula, &session.plan.arithmetic, trial, 1)?;
    Ok(if let Outcome::Fail(fault) = outcome { Some(fault) } else { None })
}

/// Runs the formula on this trial's data in f64, or in f32 if it takes no f64.
///
/// # Errors
/// If it does not agree with its trace. Nothing can then be said of the kernel.
pub(super) fn on_trial(session: &mut Session, trial: &Trial) -> Result<(), Error> {
    let mut plain = trial.clone();
    plain.tensors_mut().for_each(|operand| (operand.layout, operand.earlier) = Default::default());
    for dtype in [DType::F64, DType::F32].into_iter().filter(|_| session.subject.runs_formula()).collect::<Vec<_>>() {
        let Some(wide) = session.resized(&plain, dtype, &trial.lengths, false)? else { continue };
        let mut fault = own_fault(session, &wide)?;
        // Autodiff refuses some formulas that work in place.
        if fault.as_ref().is_some_and(|fault| fault.class == Class::Error) && wide.has_gradients() {
            fault = own_fault(session, &wide.forward_only())?;
        }
        let Some(fault) = fault else { return Ok(()) };
        return Err(Error::CouldNotRun(format!(
            "the formula, run in {dtype} at {}, does not agree with its own trace: {fault}\n\
             It may be random, keep state, have a backward pass of its own, or use its operands' values outside its \
             library. If it does none of these, this is a fault in opdiff",
            session.plan.show(&trial.lengths)
        )));
    }
    Ok(())
}

/// The same on drawn data.
pub(super) fn at_lengths(session: &mut Session, lengths: &Lengths) -> Result<(), Error> {
    let (plan, dtype) = (session.plan, session.plan.dtypes[0]);
    let Ok(traced) = session.trace(dtype, lengths)? else { return Ok(()) };
    [Theme::OneSign, Theme::Ordinary].into_iter().try_for_each(|theme| {
        on_trial(session, &Trial::draw(plan, &traced, dtype, lengths, Recipe::plain(theme), &mut Choices::new(0, &[])))
    })
}
