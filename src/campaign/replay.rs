//! Checking stored cases.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::{Campaign, Event, Ledger};
use crate::implementation::Instance;
use crate::report::{Outcome, Replayed};
use crate::triage::{Sighting, profile};
use crate::{Arithmetic, BadFile, CaseFile, Error, Expect, Judge, Report, Verdict};

/// The most runs of one case, whatever its file asks for.
const MOST_REPEATS: usize = 100_000;
/// What opdiff writes beside the cases in an output folder.
pub(crate) const NOT_CASES: [&str; 4] = ["report.json", "finding.json", "bounds.json", "runs"];

/// The named files, and the `.json` files in the named folders, in order.
pub(crate) fn case_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, BadFile> {
    fn search(folder: &Path, found: &mut Vec<PathBuf>) -> Result<(), BadFile> {
        let entries = std::fs::read_dir(folder)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .map_err(|error| BadFile::new(folder, error))?;
        let is_output = folder.join("findings").is_dir()
            || folder.join("case.json").is_file()
            || folder.join("report.json").is_file();
        for entry in entries {
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            if name.starts_with('.') || (is_output && NOT_CASES.contains(&name.as_str())) {
                continue;
            }
            // A link to a folder is not followed, since it may lead in a circle.
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                search(&path, found)?;
            } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
                found.push(path);
            }
        }
        Ok(())
    }
    let mut files = Vec::new();
    for path in paths {
        let start = files.len();
        if path.is_dir() {
            search(path, &mut files)?
        } else {
            files.push(path.clone())
        }
        files[start..].sort();
    }
    Ok(files)
}

/// Reads a case, and holds the reference against what the file expects.
pub(crate) fn load_case(path: &Path) -> Result<CaseFile, BadFile> {
    let file = CaseFile::read(path)?;
    let judge = Judge::new(&file.case, &Arithmetic::default());
    let problem = match (&file.expect, judge.invalid()) {
        (Some(Expect::Invalid), None) => Some("it expects \"invalid\", but the reference accepts the case".to_owned()),
        (Some(Expect::Invalid), Some(_)) => None,
        (_, Some(invalid)) => {
            Some(format!("the case is invalid: {invalid}. If that is meant, add \"expect\": \"invalid\""))
        }
        (Some(Expect::Answer(stored)), None) => {
            judge.reproduces(stored).err().map(|fault| format!("the reference does not reproduce \"expect\": {fault}"))
        }
        _ => None,
    };
    problem.map_or(Ok(file), |cause| Err(BadFile::new(path, cause)))
}

/// The verdict on a file's case, and the implementation's own words if it rejected it.
fn check(instance: &mut Instance, file: &CaseFile) -> (Verdict, Option<String>) {
    if let Some(why) = file.before.iter().chain([&file.case]).find_map(|case| instance.info.support.check(case).err()) {
        return (Verdict::Unsupported(why), None);
    }
    if !file.before.is_empty() {
        instance.restart();
        instance.run_batch(&file.before.iter().collect::<Vec<_>>());
    }
    let (judge, _) = instance.judge(&file.case);
    let mut runs_left = file.repeat.min(MOST_REPEATS);
    loop {
        let outcome = instance.run_batch(&[&file.case]).remove(0);
        let verdict = instance.verdict(&file.case, &judge, &outcome);
        runs_left = runs_left.saturating_sub(1);
        if runs_left == 0 || !matches!(verdict, Verdict::Pass(_)) {
            return (verdict, outcome.err().map(|failure| failure.to_string()));
        }
    }
}

#[cfg(feature = "cli")]
impl Campaign {
    /// Checks the cases that a fuzz target for these options makes of `bytes`, which `path` holds.
    pub(crate) fn replay_bytes(&self, path: &Path, bytes: &[u8]) -> Result<Report, Error> {
        let (started, instances, mut files) = (Instant::now(), self.start()?, Vec::new());
        for crate::Info { name, support, .. } in instances.iter().map(|instance| &instance.info) {
            let generator = crate::generate::Generator::new(support, &self.options)
                .map_err(|why| Error::CouldNotRun(format!("{name} can check no case: {why}")))?;
            files.extend(generator.from_bytes(bytes).into_iter().map(CaseFile::new));
        }
        check_all(self, instances, &vec![path.to_owned(); files.len()], &files, started)
    }
}

pub(super) fn replay(campaign: &Campaign, paths: &[PathBuf]) -> Result<Report, Error> {
    let (started, paths) = (Instant::now(), case_files(paths)?);
    let files: Vec<CaseFile> = paths.iter().map(|path| load_case(path)).collect::<Result<_, _>>()?;
    if files.is_empty() {
        return Err(Error::CouldNotRun("there is no case file (*.json) to replay".into()));
    }
    check_all(campaign, campaign.start()?, &paths, &files, started)
}

fn check_all(
    campaign: &Campaign,
    mut instances: Vec<Instance>,
    paths: &[PathBuf],
    files: &[CaseFile],
    started: Instant,
) -> Result<Report, Error> {
    let mut ledger = Ledger::new(campaign, &instances, 0);
    for (number, (path, file)) in paths.iter().zip(files).enumerate() {
        if campaign.stop.load(Relaxed) {
            ledger.report.problems.push(format!("the replay was stopped after {number} of {} cases", files.len()));
            break;
        }
        for (position, instance) in instances.iter_mut().enumerate() {
            let (verdict, rejection) = check(instance, file);
            let counts = &mut ledger.report.impls[position];
            counts.count(file.case.nodes.last().map_or("", |node| node.op.name()), &verdict, false);
            let (outcome, detail, signature) = match verdict {
                Verdict::Unsupported(why) => (Outcome::Unsupported, why, None),
                Verdict::Fail(fault) => {
                    counts.coverage.record(&file.case);
                    let history =
                        || files[..number].iter().map(|earlier| &earlier.case).chain(&file.before).cloned().collect();
                    let finding = ledger.file(
                        position,
                        &Sighting { number: number as u64, case: &file.case, fault: &fault, history: &history },
                        &campaign.stop,
                    )?;
                    (
                        if finding.known.is_some() { Outcome::Known } else { Outcome::Failed },
                        fault.to_string(),
                        Some(finding.signature.clone()),
                    )
                }
                _ => {
                    counts.coverage.record(&file.case);
                    (
                        if rejection.is_some() { Outcome::Rejected } else { Outcome::Passed },
                        rejection.unwrap_or_default(),
                        None,
                    )
                }
            };
            let implementation = ledger.report.impls[position].name.clone();
            ledger.report.replayed.push(Replayed { file: path.clone(), implementation, outcome, detail, signature });
        }
        (ledger.report.cases, ledger.report.seconds) = (number as u64 + 1, started.elapsed().as_secs_f64());
        campaign.tell(Event::Progress(&ledger.report));
    }
    for (position, instance) in instances.iter().enumerate() {
        let results: Vec<_> = ledger
            .report
            .replayed
            .iter()
            .skip(position)
            .step_by(instances.len())
            .map(|each| each.outcome)
            .zip(files)
            .collect();
        for entry in campaign.known.of(&instance.info.name) {
            // A case that a finding left behind names its cause, and outweighs others that merely meet the conditions.
            let own_case = |file: &CaseFile| {
                file.note.as_ref().is_some_and(|note| note.ends_with(&format!(": {}", entry.signature)))
            };
            let has_own = results.iter().any(|(_, file)| own_case(file));
            let covered = |file: &CaseFile| {
                if has_own {
                    own_case(file)
                } else {
                    entry.signature.covers(&profile(&file.case)) && entry.signature.is_specific()
                }
            };
            let outcomes: Vec<Outcome> = results
                .iter()
                .filter(|(outcome, file)| *outcome != Outcome::Unsupported && covered(file))
                .map(|&(outcome, _)| outcome)
                .collect();
            if !outcomes.is_empty()
                && outcomes.iter().all(|outcome| matches!(outcome, Outcome::Passed | Outcome::Rejected))
            {
                ledger.report.fixed.push(format!("{}: {}", entry.implementation, entry.signature));
            }
        }
        ledger
            .report
            .problems
            .extend(instance.lost.iter().map(|cause| format!("{} cannot go on: {cause}", instance.info.name)));
    }
    Ok(ledger.close())
}
