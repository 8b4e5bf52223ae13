//! Getting a test in an implementation's own terms, and storing it.

use std::path::Path;

use crate::implementation::Instance;
use crate::report::Folder;
use crate::standalone::{TestFile, TestPlan};
use crate::{Case, CaseFile, Class, Error, Failure, Fault, Finding, Judge, Verdict};

/// The most elements that are worth spelling out in source code.
const MOST_ELEMENTS: usize = 100_000;
const MOST_FILES: usize = 64;
/// The names that a test may keep, besides a letter with a number.
const WORDS: &[&str] = &["bias", "grid", "ids", "indices", "mask", "scale", "table", "updates", "weight", "zero"];

/// Adds a test to the folder of a new finding. One that has none is still a finding.
pub(crate) fn attach(instance: &mut Instance, finding: &mut Finding, out: &Folder) -> Result<(), Error> {
    let mut stand_in = stand_in(instance, finding);
    let writer = stand_in.as_mut().unwrap_or(instance);
    match write(writer, &finding.case, Some(&finding.fault)) {
        Ok(files) => finding.test = Some(store(out, &out.0.join("findings").join(finding.id()), &files)?),
        Err(Failure::Unsupported(_)) => {}
        Err(failure) => {
            let warning = format!("{} wrote no test for {}: {failure}", finding.implementation, finding.id());
            eprintln!("warning: {}", crate::internal::printable(&warning));
        }
    }
    Ok(())
}

/// PyTorch's maintainers read Python, so its worker writes the tests of libtorch, if it has the same fault.
#[cfg(feature = "cli")]
fn stand_in(instance: &Instance, finding: &Finding) -> Option<Instance> {
    let installed = (instance.info.name == "libtorch").then(|| crate::setup::installed("torch"))??;
    let worker = crate::Implementation::worker(crate::worker::Command::program(installed.argv));
    let mut torch = Instance::start(&worker, None).ok()?;
    (torch.check(&finding.case.case).fault()?.class == finding.class).then_some(torch)
}

#[cfg(not(feature = "cli"))]
fn stand_in(_: &Instance, _: &Finding) -> Option<Instance> {
    None
}

/// Writes the files into `folder`, the main one last, and gives its name.
pub(crate) fn store(out: &Folder, folder: &Path, files: &[TestFile]) -> Result<String, Error> {
    files.iter().rev().try_for_each(|file| out.write(&folder.join(&file.name), &file.bytes))?;
    Ok(files[0].name.clone())
}

/// The files of a test of a case, the main one first. If a `fault` is given, the test shows it.
pub(crate) fn write(instance: &mut Instance, file: &CaseFile, fault: Option<&Fault>) -> Result<Vec<TestFile>, Failure> {
    if !instance.info.writes_tests {
        return Err(Failure::unsupported("it writes no tests"));
    }
    let mut file = file.clone();
    if let Some(invalid) = Judge::new(&file.case, &instance.info.arithmetic).invalid() {
        // What follows an invalid node has no shape, and so cannot be spelled.
        let node = invalid.node.ok_or_else(|| Failure::unsupported("no op of the case is at fault"))?;
        file.case.nodes.truncate(node + 1);
        file.case.upstream = None;
    }
    for case in file.before.iter_mut().chain([&mut file.case]) {
        *case = crate::variants::settled(case, &instance.info.support).into_owned();
        rename(case);
    }
    let elements = |case: &Case| match case.specs() {
        Ok(specs) => specs.iter().map(crate::Spec::elements).sum(),
        Err(_) => case.inputs.iter().map(|input| input.tensor.len()).sum::<usize>(),
    };
    if file.before.iter().chain([&file.case]).map(elements).sum::<usize>() > MOST_ELEMENTS {
        return Err(Failure::unsupported(format!("the case has over {MOST_ELEMENTS} elements")));
    }

    let class = fault.map(|fault| fault.class);
    let answers = class.is_some_and(|class| !matches!(class, Class::Crash | Class::Timeout | Class::Error));
    let outcome = answers.then(|| instance.run_batch(&[&file.case]).remove(0));
    // An unsteady fault need not show in this run.
    let shows =
        |outcome: &_| matches!(Judge::new(&file.case, &instance.info.arithmetic).verdict(outcome), Verdict::Fail(_));
    let wrong = outcome.filter(shows).and_then(Result::ok);
    let mut plan = TestPlan::new(file, &instance.info.arithmetic, wrong.as_ref());
    if wrong.is_some_and(|wrong| plan.accepts(&wrong)) {
        return Err(Failure::unsupported("bounds on single values cannot show this fault"));
    }
    let subject = [&instance.info.name, &instance.info.version, &instance.info.device].map(|part| part.as_str());
    let (subject, fault) = (subject.join(" "), fault.map(Fault::to_string));
    let heading = format!("{} {}", if fault.is_some() { "Fails on" } else { "Written for" }, subject.trim());
    plan.about = [heading.as_str()]
        .into_iter()
        .chain(fault.iter().flat_map(|fault| fault.lines().take(4)))
        .map(comment)
        .collect();
    plan.class = class;
    let files = instance.write_test(&plan)?;
    check_names(&files).map(|()| files).map_err(Failure::Error)
}

/// Makes the names fit for source code: all stay if all are harmless, and else each is named by position.
fn rename(case: &mut Case) {
    let harmless = |name: &str| {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        name.len() <= 10 && (WORDS.contains(&stem) || (stem.len() == 1 && stem.as_bytes()[0].is_ascii_lowercase()))
    };
    let inputs = case.inputs.iter_mut().map(|input| &mut input.name);
    let mut names: Vec<_> = inputs.chain(case.nodes.iter_mut().map(|node| &mut node.name)).collect();
    if !names.iter().all(|name| harmless(name)) {
        names.iter_mut().enumerate().for_each(|(at, name)| **name = format!("v{at}").into());
    }
}

/// A line that stays a comment in any language: even Java's, where an escape can end one.
fn comment(line: &str) -> String {
    let line = line.replace('±', "+-").replace('…', "...").replace("*/", "* /");
    line.chars().take(240).map(|c| if c == '\\' || !(' '..='~').contains(&c) { '?' } else { c }).collect()
}

fn check_names(files: &[TestFile]) -> Result<(), String> {
    if !(1..=MOST_FILES).contains(&files.len()) {
        return Err(format!("a test has 1 to {MOST_FILES} files, not {}", files.len()));
    }
    let word = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    let fits = |name: &str| {
        let ours = |stem: &str| ["case", "finding", "report"].iter().any(|ours| stem.eq_ignore_ascii_case(ours));
        name.len() <= 64 && name.split_once('.').is_some_and(|(stem, kind)| word(stem) && word(kind) && !ours(stem))
    };
    match files.iter().find(|file| !fits(&file.name)) {
        Some(file) => Err(format!("a test's file cannot be called {:?}", comment(&file.name))),
        None => Ok(()),
    }
}
