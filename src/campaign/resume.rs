//! Finding the run to go on from.

use std::time::Duration;

use super::Campaign;
use crate::report::Folder;
use crate::{BadFile, Error, Report};

/// No living run takes this long to write one file.
const ABANDONED: Duration = Duration::from_secs(600);

/// The stored state of the run that `fresh` would repeat.
pub(super) fn earlier_state(campaign: &Campaign, fresh: &Report) -> Result<Option<Report>, Error> {
    let names = |report: &Report| report.impls.iter().map(|each| each.name.clone()).collect::<Vec<_>>();
    campaign.out.iter().for_each(sweep);
    for path in campaign.out.iter().flat_map(|out| out.stored_runs()) {
        let stored = Report::read(&path)?;
        if campaign.seed.is_some_and(|seed| seed != stored.seed)
            || (&stored.options, stored.shard, names(&stored)) != (&fresh.options, fresh.shard, names(fresh))
        {
            continue;
        }
        let mut pairs = stored.impls.iter().zip(&fresh.impls);
        if let Some((old, _)) = pairs.find(|(old, new)| (&old.version, &old.support) != (&new.version, &new.support)) {
            let cause = format!(
                "this run checked {} {}, which has another version or other support now; leave out --resume to start anew",
                old.name, old.version
            );
            return Err(BadFile::new(path, cause).into());
        }
        return Ok(Some(stored));
    }
    if campaign.seed.is_none() && fresh.shard.is_some_and(|(_, count)| count > 1) {
        return Err(Error::Usage("there is no such shard to resume, and a new one needs --seed".into()));
    }
    Ok(None)
}

/// Removes the drafts of files that killed runs were writing. One that stays does no harm.
fn sweep(out: &Folder) {
    let entries = |folder| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let findings = entries(out.0.join("findings")).map(|entry| entry.path());
    for entry in findings.chain([out.0.join("runs"), out.0.clone()]).flat_map(entries) {
        let name = entry.file_name().to_string_lossy().into_owned();
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
        if name.starts_with('.') && name.ends_with(".part") && age > Some(ABANDONED) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
