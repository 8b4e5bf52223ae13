//! The one place where findings reach the disk and the user. Each is stored before it is announced.

use std::collections::BTreeSet;

use super::{Campaign, Event};
use crate::findings::{History, Pending, Triage};
use crate::implementation::Instance;
use crate::report::{Checked, UNFINISHED};
use crate::{Error, Finding, Implementation, Report, Verdict};

/// An implementation's position, and a position among its findings or in its queue.
type Place = (usize, usize);

pub(crate) struct Ledger {
    campaign: Campaign,
    /// Holds everything but the findings and the queues, which the triages keep.
    pub report: Report,
    /// Whether the state is stored too, so that the run can be resumed.
    pub keeps_state: bool,
    /// Instances that are kept apart from the jobs', started on the first failure.
    instances: Vec<Option<Instance>>,
    triages: Vec<Triage>,
    /// The findings that were announced for failures that still wait, each with its id, which is costly:
    /// it is a digest of the whole case as text.
    provisional: Vec<(String, Finding)>,
}

impl Campaign {
    pub(crate) fn start(&self) -> Result<Vec<Instance>, Error> {
        if self.implementations.is_empty() {
            return Err(Error::Usage("there is no implementation to check".into()));
        }
        self.implementations.iter().map(|implementation| self.start_one(implementation)).collect()
    }

    fn start_one(&self, implementation: &Implementation) -> Result<Instance, Error> {
        Instance::start(implementation, self.oracle.as_ref()).map_err(Error::CouldNotRun)
    }

    /// The instance on which the failures of the implementation at `position` are examined.
    fn examining<'a>(&self, kept: &'a mut [Option<Instance>], position: usize) -> Result<&'a mut Instance, Error> {
        // One that could not go on would make every failure look like a single slip.
        let instance = kept[position].take().filter(|instance| instance.lost.is_none());
        Ok(kept[position].insert(instance.map_or_else(|| self.start_one(&self.implementations[position]), Ok)?))
    }
}

impl Ledger {
    /// Runs the accepted witnesses of the ops that `is_checked` takes.
    pub fn new(campaign: &Campaign, instances: &mut [Instance], seed: u64, is_checked: &dyn Fn(&str) -> bool) -> Self {
        let mut impls: Vec<Checked> = Vec::new();
        for instance in instances.iter() {
            // Findings are filed by name, so two versions of one worker must differ in it.
            let mut checked = Checked::of(&instance.info, instance.implementation.worker_command());
            if impls.iter().any(|earlier| earlier.name == checked.name) {
                checked.name = format!("{} ({})", checked.name, impls.len() + 1);
            }
            impls.push(checked);
        }
        let triages: Vec<Triage> =
            instances.iter_mut().map(|each| Triage::new(each, &campaign.known, is_checked)).collect();
        let mut report =
            Report { options: campaign.options.clone(), shard: campaign.shard, ..Report::new(seed, impls) };
        report.fixed = triages.iter().flat_map(|triage| triage.lapsed.clone()).collect();
        campaign.out.iter().for_each(|out| out.sweep());
        let (instances, provisional) = (triages.iter().map(|_| None).collect(), Vec::new());
        Self { campaign: campaign.clone(), report, keeps_state: false, instances, triages, provisional }
    }

    /// Goes on from an earlier state of the same run.
    pub fn restore(&mut self, mut earlier: Report) {
        let mut queues = std::mem::take(&mut earlier.queues).into_iter();
        for (triage, checked) in self.triages.iter_mut().zip(&earlier.impls) {
            let queue = queues.next().unwrap_or_default();
            let own = earlier.findings.iter().filter(|finding| finding.implementation == checked.name).cloned();
            let (waiting, settled): (Vec<_>, Vec<_>) =
                own.partition(|each| each.unfinished && queue.iter().any(|failure| failure.number == each.first_case));
            let shown = waiting.into_iter().filter(|finding| finding.folder.is_some());
            self.provisional.extend(shown.map(|finding| (finding.id(), finding)));
            triage.restore(settled.into_iter(), queue);
        }
        let fixed = std::mem::take(&mut self.report.fixed);
        self.report = Report { findings: Vec::new(), problems: Vec::new(), fixed, ..earlier };
    }

    /// Counts a failure, or else queues it and says so.
    pub fn add(&mut self, position: usize, failure: Pending) -> Result<bool, Error> {
        let triage = &mut self.triages[position];
        let waits = triage.add_or_audit(failure).is_none();
        if self.campaign.no_shrink && triage.is_full() {
            triage.condense();
        }
        self.show_new().map(|()| waits)
    }

    pub fn is_full(&self) -> bool {
        self.triages.iter().any(Triage::is_full)
    }

    pub fn waiting(&self, (position, at): Place) -> &Pending {
        &self.triages[position].queue()[at]
    }

    /// The waiting failure that is most urgent, or else the one that came first.
    pub fn next(&self, by_urgency: bool) -> Option<Place> {
        let waiting = self.triages.iter().enumerate().filter(|(_, triage)| !triage.queue().is_empty());
        if by_urgency {
            let most_urgent = waiting.filter_map(|(position, triage)| Some((position, triage.most_urgent()?)));
            most_urgent.min_by_key(|&place| self.waiting(place).urgency())
        } else {
            waiting.map(|(position, _)| (position, 0)).min_by_key(|&place| self.waiting(place).number)
        }
    }

    /// Gives a waiting failure one turn.
    pub fn examine(
        &mut self,
        (position, at): Place,
        history: History,
        is_time_up: &dyn Fn() -> bool,
        keeps_progress: bool,
    ) -> Result<(), Error> {
        let instance = self.campaign.examining(&mut self.instances, position)?;
        self.triages[position].examine(at, instance, history, is_time_up, keeps_progress);
        self.show_new()
    }

    /// The position of an implementation that has an accepted failure to audit.
    pub fn next_audit(&self) -> Option<usize> {
        self.triages.iter().position(Triage::has_audit)
    }

    pub fn audit(&mut self, position: usize, is_time_up: &dyn Fn() -> bool) -> Result<(), Error> {
        let instance = self.campaign.examining(&mut self.instances, position)?;
        self.triages[position].audit(instance, is_time_up);
        Ok(())
    }

    /// Gives the finding of a failure at once, where there is no search to keep going.
    pub fn file(
        &mut self,
        position: usize,
        failure: Pending,
        history: History,
        nodes: &[&str],
    ) -> Result<&Finding, Error> {
        let (campaign, triage) = (&self.campaign, &mut self.triages[position]);
        let is_time_up = || campaign.no_shrink || campaign.stop.load(std::sync::atomic::Ordering::Relaxed);
        let at = match triage.add(failure) {
            Some(at) => at,
            None => triage.settle_last(campaign.examining(&mut self.instances, position)?, history, &is_time_up),
        };
        let named = &mut triage.finding_mut(at).nodes;
        for &node in nodes {
            if !named.iter().any(|name| name == node) {
                named.push(node.to_owned());
            }
        }
        self.show_new()?;
        Ok(self.triages[position].finding(at))
    }

    fn places(&self) -> impl Iterator<Item = Place> {
        let places = |(position, triage): (usize, &Triage)| {
            triage.findings().map(move |(at, _)| (position, at)).collect::<Vec<_>>()
        };
        self.triages.iter().enumerate().flat_map(places)
    }

    /// Completes, stores and announces the findings that have not been yet.
    pub fn show_new(&mut self) -> Result<(), Error> {
        let new: Vec<Place> =
            self.places().filter(|&(position, at)| !self.triages[position].finding(at).is_announced).collect();
        for (position, at) in new {
            let mut finding = self.triages[position].finding(at).clone();
            (finding.implementation, finding.is_announced) = (self.report.impls[position].name.clone(), true);
            let tested = if finding.known.is_none() { self.complete(position, &mut finding) } else { Ok(()) };
            let stored = self.store(position, &mut finding).and(tested);
            *self.triages[position].finding_mut(at) = finding.clone();
            self.announce(vec![self.event(&finding)], stored)?;
        }
        Ok(())
    }

    /// Adds who gets the case right, and a test.
    fn complete(&mut self, position: usize, finding: &mut Finding) -> Result<(), Error> {
        finding.agreeing = self.agreeing(position, finding);
        let Some(out) = &self.campaign.out else { return Ok(()) };
        crate::native::attach(self.campaign.examining(&mut self.instances, position)?, finding, out)
    }

    /// Findings are announced even where they could not be stored.
    fn announce(&self, events: Vec<Event>, stored: Result<(), Error>) -> Result<(), Error> {
        let stored = stored.and_then(|()| if self.keeps_state { self.checkpoint() } else { Ok(()) });
        events.into_iter().for_each(|event| self.campaign.tell(event));
        stored
    }

    fn event<'a>(&self, finding: &'a Finding) -> Event<'a> {
        let id = finding.id();
        let is_earlier = |(old_id, old): &(String, Finding)| {
            (&old.implementation, old.first_case) == (&finding.implementation, finding.first_case) && *old_id != id
                || (*old_id == id && !finding.unfinished)
        };
        if self.provisional.iter().any(is_earlier) { Event::Improved(finding) } else { Event::Found(finding) }
    }

    /// The waiting failures as findings, each with its implementation's position and its id.
    fn unfinished(&self) -> Vec<(usize, String, Finding)> {
        let mut all = Vec::new();
        for (position, triage) in self.triages.iter().enumerate() {
            for mut finding in triage.unfinished() {
                finding.implementation = self.report.impls[position].name.clone();
                let same = self.provisional.iter().find(|(_, shown)| shown.identity() == finding.identity());
                let id = same.map_or_else(|| finding.id(), |(id, _)| id.clone());
                if let Some((_, shown)) =
                    self.provisional.iter().find(|(shown_id, shown)| shown.case == finding.case || *shown_id == id)
                {
                    (finding.folder, finding.replay) = (shown.folder.clone(), shown.replay.clone());
                }
                all.push((position, id, finding));
            }
        }
        all
    }

    /// Stores and announces the waiting failures as they are now, and removes what that supersedes.
    pub fn show_unfinished(&mut self) -> Result<(), Error> {
        let mut current = self.unfinished();
        current.sort_by_key(|(_, _, finding)| (finding.severity, finding.first_case));
        let (mut events, mut stored) = (Vec::new(), Ok(()));
        for (position, id, finding) in current.iter_mut().filter(|(_, _, finding)| finding.folder.is_none()) {
            if stored.is_ok() && self.provisional.iter().all(|(shown_id, _)| shown_id != id) {
                stored = self.store(*position, finding);
                self.provisional.push((id.clone(), finding.clone()));
                events.push(self.event(finding));
            }
        }
        // They share one checkpoint, which writes every case of the run.
        if !events.is_empty() {
            self.announce(events, stored)?;
        }
        let kept: BTreeSet<String> = current.into_iter().map(|(_, id, _)| id).collect();
        for (_, old) in self.provisional.extract_if(.., |(id, _)| !kept.contains(id)) {
            let is_reused = self.triages.iter().flat_map(Triage::findings).any(|(_, each)| each.folder == old.folder);
            self.campaign.out.iter().filter(|_| !is_reused).for_each(|out| out.remove(&old));
        }
        Ok(())
    }

    fn store(&self, position: usize, finding: &mut Finding) -> Result<(), Error> {
        let flags = &self.campaign.implementations[position].flags;
        self.campaign.out.iter().try_for_each(|out| out.store(finding, flags))
    }

    fn agreeing(&mut self, position: usize, finding: &Finding) -> Vec<String> {
        let mut names = Vec::new();
        let mut ask = |instance: &mut Instance| {
            if !names.contains(&instance.info.name) && matches!(instance.check(&finding.case.case), Verdict::Pass(_)) {
                names.push(instance.info.name.clone());
            }
        };
        for other in (0..self.instances.len()).filter(|&other| other != position) {
            self.campaign.examining(&mut self.instances, other).into_iter().for_each(&mut ask);
        }
        let witnesses = self.campaign.witnesses.iter().filter_map(|witness| Instance::start(witness, None).ok());
        witnesses.for_each(|mut instance| ask(&mut instance));
        names.retain(|name| *name != self.report.impls[position].name);
        names
    }

    /// The report with its findings.
    fn snapshot(&self) -> Report {
        let settled = self.places().map(|(position, at)| self.triages[position].finding(at).clone());
        let findings = settled.chain(self.unfinished().into_iter().map(|(_, _, finding)| finding)).collect();
        let mut report = Report { findings, ..self.report.clone() };
        report.rank();
        report
    }

    fn store_state(&self, problems: Vec<String>) -> Result<(), Error> {
        let Some(out) = &self.campaign.out else { return Ok(()) };
        out.checkpoint(&Report {
            problems,
            queues: self.triages.iter().map(Triage::stored_queue).collect(),
            ..self.snapshot()
        })
    }

    /// Stores the state of a run that is under way.
    pub fn checkpoint(&self) -> Result<(), Error> {
        self.store_state(vec![UNFINISHED.into()])
    }

    /// Stores the state of a run that has ended.
    pub fn last_checkpoint(&self) -> Result<(), Error> {
        self.store_state(self.report.problems.clone())
    }

    /// Stores the final counts and the report.
    pub fn close(mut self) -> Report {
        self.report.note_gaps();
        self.report.last_filed = None;
        let mut report = self.snapshot();
        let stored = report.findings.iter_mut().try_for_each(|finding| {
            let position = self.report.impls.iter().position(|each| each.name == finding.implementation);
            self.store(position.unwrap_or(0), finding)
        });
        if let Err(error) = stored.and_then(|()| self.campaign.out.iter().try_for_each(|out| out.finish(&report))) {
            report.problems.push(error.to_string());
        }
        report.problems.dedup();
        report
    }
}
