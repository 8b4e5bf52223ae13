//! Telling an author what their worker gets wrong in the protocol. Wrong values are left to a run.

use std::time::Duration;

use super::probes::Probes;
use super::session::{Outcome, Session};
use super::{Command, Worker};
use crate::internal::Framing;
use crate::{Backend, Case, CaseFile, Class, Failure, Judge};

/// One thing that was tried on a worker.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// What was tried.
    pub name: String,
    /// What is wrong and how to fix it, or `None` if nothing is.
    pub problem: Option<String>,
}

type Problem = Result<(), String>;

/// Tries each part of the protocol on a worker, with cases that it says it supports.
///
/// A check that does not apply is left out, and so are those after a problem that would fail them all.
pub fn check(command: &Command) -> Vec<Check> {
    let mut checks = Vec::new();
    run(command, &mut |name, outcome| {
        checks.push(Check { name: name.into(), problem: outcome.clone().err() });
        outcome.ok()
    });
    checks
}

fn run(command: &Command, note: &mut dyn FnMut(&str, Problem) -> Option<()>) -> Option<()> {
    let started = Worker::spawn(command);
    note("first line", started.as_ref().map(drop).map_err(String::clone))?;
    let mut worker = started.ok()?;
    let remarks = worker.remarks.join("\n");
    note("names in the first line", if remarks.is_empty() { Ok(()) } else { Err(remarks) });
    let probes = Probes::new(&worker.info);
    note("some case is supported", probes.as_ref().map(drop).map_err(String::clone))?;
    let probes = probes.ok()?;

    let offered = std::mem::replace(&mut worker.framing, Framing::Line);
    note("flushes each answer", flushes(&mut worker, &probes.plain[0]))?;
    note("one answer for each case", answers_once(&mut worker, &probes.plain[0]))?;
    let alone: Vec<Outcome> = probes.plain.iter().map(|case| worker.run(case)).collect();
    note("line form", well_formed(&worker, &probes.plain, &alone, None, ANSWER))?;
    note("order under pipelining", keeps_order(&mut worker, &probes.plain, &alone));

    let special = [
        ("non-finite values", &probes.nonfinite, Some(Class::Nonfinite), NONFINITE),
        ("scalars", &probes.scalar, Some(Class::Shape), SCALAR),
        ("empty tensors", &probes.empty, Some(Class::Shape), EMPTY),
    ];
    for (name, cases, class, advice) in special.into_iter().filter(|(_, cases, ..)| !cases.is_empty()) {
        let outcomes = batch(&mut worker, cases);
        note(name, well_formed(&worker, cases, &outcomes, class, advice));
    }
    if !probes.backward.is_empty() {
        note("gradients", gives_gradients(&mut worker, &probes.backward));
    }
    if !probes.invalid.is_empty() {
        note("survives invalid cases", survives(&mut worker, &probes.invalid));
    }
    if offered == Framing::Binary {
        note("binary framing", framings_agree(&mut worker, &probes));
    }
    note("exits at the end of input", exits(&mut worker))
}

const ANSWER: &str = r#"answer each case with one line: {"output": {"shape": […], "data": […]}}, {"unsupported": "why"} or {"error": "message"}, where data is flat"#;
const NONFINITE: &str =
    r#"read and write the strings "nan", "inf" and "-inf" in data, or add "without": ["nonfinite"] to the first line"#;
const SCALAR: &str =
    r#"a scalar has "shape": [] and a list of one value as data; or list "ranks" without 0 in the first line"#;
const EMPTY: &str =
    r#"an empty tensor keeps its shape and has "data": []; or add "without": ["empty"] to the first line"#;
const GRADS: &str = r#"when a case has "upstream", add "grads": {"NAME": {"shape": […], "data": […]}} for each input with "grad": true; or set "backward": false in the first line"#;
const BINARY: &str = r#"give each tensor "dtype" and "shape", the line "bytes": N, and write exactly N little-endian bytes after it; or drop "framings" from the first line"#;

fn problem(what: impl std::fmt::Display, advice: &str, case: &Case) -> Problem {
    let case = serde_json::to_string(&CaseFile::new(case.clone())).unwrap_or_default();
    Err(format!("{what}\nfix: {advice}\ncase: {case}"))
}

fn batch(worker: &mut Worker, cases: &[Case]) -> Vec<Outcome> {
    worker.run_batch(&cases.iter().collect::<Vec<_>>())
}

fn class(worker: &Worker, case: &Case, outcome: &Outcome) -> Option<Class> {
    Judge::new(case, &worker.info.arithmetic).verdict(outcome).fault().map(|fault| fault.class)
}

fn breaks_protocol(outcome: &Outcome) -> Option<&Failure> {
    outcome.as_ref().err().filter(|failure| match failure {
        Failure::Error(message) => message.starts_with("protocol: "),
        other => matches!(other, Failure::Unavailable(_)),
    })
}

fn flushes(worker: &mut Worker, case: &Case) -> Problem {
    match worker.run(case) {
        Err(Failure::Timeout(how)) => problem(
            how,
            "read one line at a time, and answer it with a line that starts with {, then a line break, then a flush",
            case,
        ),
        _ => Ok(()),
    }
}

fn answers_once(worker: &mut Worker, case: &Case) -> Problem {
    let outcomes = worker.run_batch(&[case; 3]);
    let twice = outcomes.contains(&Err(Failure::error(super::session::SURPLUS)));
    std::thread::sleep(Duration::from_millis(100));
    if twice || worker.session.as_mut().is_some_and(Session::has_spoken_unasked) {
        let advice = "answer once; print logging to standard error, or on lines that do not start with {";
        return problem("it printed a second line that starts with {", advice, case);
    }
    let crashed = |outcome: &&Outcome| matches!(outcome, Err(Failure::Crash(_)));
    match outcomes.iter().find(crashed) {
        Some(Err(how)) if !outcomes.iter().all(|outcome| crashed(&outcome)) => {
            problem(format!("after an answer, {how}"), "go on reading cases until the input ends", case)
        }
        _ => Ok(()),
    }
}

/// A kernel's fault fails some cases of a kind. A misreading of the protocol fails all, with errors or as `typical`.
fn well_formed(worker: &Worker, cases: &[Case], outcomes: &[Outcome], typical: Option<Class>, advice: &str) -> Problem {
    let pairs = || cases.iter().zip(outcomes);
    if let Some((case, failure)) = pairs().find_map(|(case, outcome)| Some((case, breaks_protocol(outcome)?))) {
        return problem(failure, advice, case);
    }
    let fault = |(case, outcome)| Judge::new(case, &worker.info.arithmetic).verdict(outcome).fault();
    let taken = || pairs().filter(|(_, outcome)| !matches!(outcome, Err(Failure::Unsupported(_))));
    let is_misread =
        |pair: (_, &Outcome)| pair.1.is_err() || (typical.is_some() && class(worker, pair.0, pair.1) == typical);
    match taken().next() {
        None if typical.is_none() => {
            let advice = "declare in the first line only what the worker takes";
            problem("it answered \"unsupported\" to every case", advice, &cases[0])
        }
        Some(first) if taken().all(is_misread) => {
            let fault = fault(first).map(|fault| fault.to_string()).unwrap_or_default();
            problem(format!("every such case failed, the first with: {fault}"), advice, first.0)
        }
        _ => Ok(()),
    }
}

/// The first case that was answered rightly in `before`, and not in `after`.
fn newly_failing<'a>(
    worker: &Worker,
    cases: &'a [Case],
    before: &[Outcome],
    after: &[Outcome],
) -> Option<(&'a Case, String)> {
    cases.iter().zip(before.iter().zip(after)).find_map(|(case, (before, after))| {
        let judge = Judge::new(case, &worker.info.arithmetic);
        (before.is_ok() && judge.verdict(before).fault().is_none()).then_some(())?;
        Some((case, judge.verdict(after).fault()?.to_string()))
    })
}

fn keeps_order(worker: &mut Worker, cases: &[Case], alone: &[Outcome]) -> Problem {
    let together = batch(worker, cases);
    newly_failing(worker, cases, alone, &together).map_or(Ok(()), |(case, fault)| {
        let advice = "answer in the order of the cases, and keep what was read past the end of a line for the next";
        problem(format!("a case that passes alone fails when several are sent at once: {fault}"), advice, case)
    })
}

fn gives_gradients(worker: &mut Worker, cases: &[Case]) -> Problem {
    let outcomes = batch(worker, cases);
    well_formed(worker, cases, &outcomes, None, GRADS)?;
    for (case, answer) in cases.iter().zip(&outcomes).filter_map(|(case, outcome)| Some((case, outcome.as_ref().ok()?)))
    {
        let absent = |at: usize| answer.grads.get(at).is_none_or(Option::is_none);
        let missing = case.inputs.iter().enumerate().find(|&(at, input)| input.grad && absent(at));
        // An input that the output does not depend on needs none, which the judge knows.
        if let Some((_, input)) = missing.filter(|_| class(worker, case, &Ok(answer.clone())).is_some()) {
            return problem(format!("the gradient of {:?} is missing", input.name), GRADS, case);
        }
    }
    Ok(())
}

fn survives(worker: &mut Worker, cases: &[Case]) -> Problem {
    let advice =
        r#"catch the error, answer {"error": "message"} and go on; or add "valid_only": true to the first line"#;
    cases.iter().try_for_each(|case| match worker.run(case) {
        Err(Failure::Crash(how) | Failure::Timeout(how)) => problem(how, advice, case),
        outcome => breaks_protocol(&outcome).map_or(Ok(()), |failure| problem(failure, advice, case)),
    })
}

fn framings_agree(worker: &mut Worker, probes: &Probes) -> Problem {
    [&probes.plain, &probes.backward, &probes.nonfinite, &probes.scalar, &probes.empty]
        .into_iter()
        .flatten()
        .try_for_each(|case| {
            // One case at a time, as a wrong count of bytes costs a timeout for each.
            let [line, binary] = [Framing::Line, Framing::Binary].map(|framing| {
                worker.framing = framing;
                [worker.run(case)]
            });
            newly_failing(worker, std::slice::from_ref(case), &line, &binary).map_or(Ok(()), |(case, fault)| {
                problem(format!("a case that passes as a line fails in binary: {fault}"), BINARY, case)
            })
        })
}

fn exits(worker: &mut Worker) -> Problem {
    let advice = "fix: exit with status 0 when standard input ends";
    let mut session = worker.ready_session()?;
    match session.finish(worker.command.timeout) {
        Some((_, true)) => Ok(()),
        Some((how, false)) => Err(format!("{}\n{advice}", session.with_last_words(format!("it {how}")))),
        None => Err(format!("it was still running {:?} later\n{advice}", worker.command.timeout)),
    }
}
