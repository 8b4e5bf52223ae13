//! Finding the run to go on from.

use super::Campaign;
use crate::{BadFile, Error, Report};

/// The stored state of the run that `fresh` would repeat.
pub(super) fn earlier_state(campaign: &Campaign, fresh: &Report) -> Result<Option<Report>, Error> {
    let names = |report: &Report| report.impls.iter().map(|each| each.name.clone()).collect::<Vec<_>>();
    for path in campaign.out.iter().flat_map(|out| out.stored_runs()) {
        let stored = Report::read(&path)?;
        if campaign.seed.is_some_and(|seed| seed != stored.seed)
            || (&stored.options, stored.shard, names(&stored)) != (&fresh.options, fresh.shard, names(fresh))
        {
            continue;
        }
        let mut pairs = stored.impls.iter().zip(&fresh.impls);
        // The first release stored no command, and no digest of its cases.
        if let Some((old, new)) = pairs.clone().find(|(old, new)| old.drawn.is_some() && old.command != new.command) {
            let [old, new] = [old, new].map(|each| {
                each.command.as_ref().map_or("--impl".into(), |line| format!("the worker command `{line}`"))
            });
            return Err(Error::CouldNotRun(format!(
                "{}: this run was started with {old}, and --resume is given {new}; leave out --resume to start anew",
                path.display()
            )));
        }
        if let Some((old, _)) = pairs.find(|(old, new)| old.version != new.version || !old.has_support_of(new)) {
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
