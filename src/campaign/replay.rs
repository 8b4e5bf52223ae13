//! Checking stored cases.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::{Campaign, Event, Ledger};
use crate::findings::{Pending, profile};
use crate::implementation::Instance;
use crate::report::{Outcome, Replayed};
use crate::{BadFile, CaseFile, Error, Report, Verdict};

#[cfg(feature = "cli")]
impl Campaign {
    /// Checks the cases that a fuzz target for these options makes of `bytes`, which `path` holds.
    pub(crate) fn replay_bytes(&self, path: &std::path::Path, bytes: &[u8]) -> Result<Report, Error> {
        let (started, instances, mut files) = (Instant::now(), self.start()?, Vec::new());
        for crate::Info { name, support, .. } in instances.iter().map(|instance| &instance.info) {
            let generator = crate::generate::Generator::new(support, &self.options)
                .map_err(|why| Error::CouldNotRun(format!("{name} can check no case: {why}")))?;
            files.extend(generator.from_bytes(bytes).into_iter().map(CaseFile::new));
        }
        check_all(self, instances, &vec![path.to_owned(); files.len()], &files, &[], started)
    }
}

/// The report on the files that can be used, and the others. The report has those as problems too.
pub(crate) fn replay(campaign: &Campaign, paths: &[PathBuf]) -> Result<(Report, Vec<BadFile>), Error> {
    let (started, mut good, mut files, mut bad_files) = (Instant::now(), Vec::new(), Vec::new(), Vec::new());
    for found in crate::stored::search(paths) {
        match found.and_then(|stored| Ok((stored.load()?, stored.path))) {
            Ok((file, path)) => {
                files.push(file);
                good.push(path);
            }
            Err(bad) => bad_files.push(bad),
        }
    }
    match (files.is_empty(), &bad_files[..]) {
        (true, []) => Err(Error::CouldNotRun("there is no case file (*.json) and no ONNX test to replay".into())),
        (true, [only]) => Err(only.clone().into()),
        _ => Ok((check_all(campaign, campaign.start()?, &good, &files, &bad_files, started)?, bad_files)),
    }
}

fn check_all(
    campaign: &Campaign,
    mut instances: Vec<Instance>,
    paths: &[PathBuf],
    files: &[CaseFile],
    bad_files: &[BadFile],
    started: Instant,
) -> Result<Report, Error> {
    let ops: BTreeSet<&str> = files.iter().flat_map(|file| &file.case.nodes).map(|node| node.op.name()).collect();
    let mut ledger = Ledger::new(campaign, &mut instances, 0, &|op| ops.contains(op));
    ledger.report.problems.extend(bad_files.iter().map(BadFile::to_string));
    ledger.show_new()?;
    for (number, (path, file)) in paths.iter().zip(files).enumerate() {
        if campaign.stop.load(Relaxed) {
            ledger.report.problems.push(format!("the replay was stopped after {number} of {} cases", files.len()));
            break;
        }
        for (position, instance) in instances.iter_mut().enumerate() {
            let (varied, verdict, outcome) = instance.check_variants(file);
            let rejection = outcome.err().map(|failure| failure.to_string());
            let counts = &mut ledger.report.impls[position];
            // A corpus may hold much that one implementation never claimed to take.
            match instance.lacks(file) {
                Some(why) => counts.count_unsupported(&why),
                None => counts.count(&file.case, &verdict, false),
            }
            let (outcome, detail, signature) = match verdict {
                Verdict::Unsupported(why) => (Outcome::Unsupported, why, None),
                Verdict::Fail(fault) => {
                    counts.coverage.record(&file.case);
                    let history =
                        || files[..number].iter().map(|earlier| &earlier.case).chain(&file.before).cloned().collect();
                    let finding =
                        ledger.file(position, Pending::new(number as u64, varied, fault.clone()), &history, &[])?;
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
        // Without a witness, the replayed cases must tell whether a finding is fixed.
        for entry in campaign.known.of(&instance.info.name).filter(|entry| !entry.has_witness()) {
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
                ledger.report.fixed.push(entry.label());
            }
        }
        ledger
            .report
            .problems
            .extend(instance.lost.iter().map(|cause| format!("{} cannot go on: {cause}", instance.info.name)));
    }
    Ok(ledger.close())
}
