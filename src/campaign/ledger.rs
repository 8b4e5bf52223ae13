//! The one place where failures become findings and reach the disk.

use std::sync::atomic::AtomicBool;

use super::{Campaign, Event};
use crate::implementation::Instance;
use crate::report::Checked;
use crate::triage::{Sighting, Triage};
use crate::{Error, Finding, Implementation, Report, Verdict};

/// A failure's place in the order of a run: the case's number, the implementation's position, and whether it is a twin.
pub(crate) type Mark = (u64, usize, bool);

/// What the stored state says until the run ends, and so for good if it is killed.
const UNFINISHED: &str = "the run has not ended; if it was killed, --resume goes on";

pub(crate) struct Ledger {
    campaign: Campaign,
    /// Holds everything but the findings, which the triages keep.
    pub report: Report,
    /// Instances that are kept apart from the jobs', started on the first failure.
    instances: Vec<Option<Instance>>,
    triages: Vec<Triage>,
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
}

impl Ledger {
    pub fn new(campaign: &Campaign, instances: &[Instance], seed: u64) -> Self {
        let mut impls: Vec<Checked> = Vec::new();
        for instance in instances {
            // Findings are filed by name, so two versions of one worker must differ in it.
            let mut checked = Checked::of(&instance.info);
            if impls.iter().any(|earlier| earlier.name == checked.name) {
                checked.name = format!("{} ({})", checked.name, impls.len() + 1);
            }
            impls.push(checked);
        }
        let report = Report::new(seed, impls);
        let triages = instances.iter().map(|instance| Triage::new(&instance.info.name, &campaign.known)).collect();
        let report = Report { options: campaign.options.clone(), shard: campaign.shard, ..report };
        Self { campaign: campaign.clone(), report, instances: instances.iter().map(|_| None).collect(), triages }
    }

    /// Goes on from an earlier state of the same run.
    pub fn restore(&mut self, mut earlier: Report) {
        for (triage, checked) in self.triages.iter_mut().zip(&earlier.impls) {
            triage.restore(earlier.findings.iter().filter(|finding| finding.implementation == checked.name).cloned());
        }
        earlier.findings.clear();
        earlier.problems.clear();
        self.report = earlier;
    }

    /// Files a failure of the implementation at `position`. A new finding is stored before it is announced.
    pub fn file(&mut self, position: usize, sighting: &Sighting, stop: &AtomicBool) -> Result<&Finding, Error> {
        self.file_marked(position, sighting, stop, None)
    }

    /// The same in a run that can be resumed. Its state is then also stored before a new finding is announced.
    pub fn file_marked(
        &mut self,
        position: usize,
        sighting: &Sighting,
        stop: &AtomicBool,
        mark: Option<Mark>,
    ) -> Result<&Finding, Error> {
        let known_before = self.triages[position].findings.len();
        let slot = &mut self.instances[position];
        // One that could not go on would make every failure look like a single slip.
        slot.take_if(|instance| instance.lost.is_some());
        let instance = match slot {
            Some(instance) => instance,
            None => slot.insert(self.campaign.start_one(&self.campaign.implementations[position])?),
        };
        let at = self.triages[position].file(instance, stop, sighting);
        self.report.last_filed = mark;
        if at >= known_before {
            self.triages[position].findings[at].observe(instance);
            let agreeing = self.agreeing(position, at);
            let finding = &mut self.triages[position].findings[at];
            (finding.implementation, finding.agreeing) = (self.report.impls[position].name.clone(), agreeing);
            let tested = match (&mut self.instances[position], &self.campaign.out) {
                (Some(instance), Some(out)) => crate::native::attach(instance, finding, out),
                _ => Ok(()),
            };
            let stored = self.store(position, at).and(tested);
            let stored = stored.and_then(|()| mark.map_or(Ok(()), |_| self.checkpoint()));
            self.campaign.tell(Event::Found(&self.triages[position].findings[at]));
            stored?;
        }
        Ok(&self.triages[position].findings[at])
    }

    fn store(&mut self, position: usize, at: usize) -> Result<(), Error> {
        let flags = &self.campaign.implementations[position].flags;
        self.campaign.out.iter().try_for_each(|out| out.store(&mut self.triages[position].findings[at], flags))
    }

    fn agreeing(&mut self, position: usize, at: usize) -> Vec<String> {
        let (case, mut names) = (&self.triages[position].findings[at].case.case, Vec::new());
        let mut ask = |instance: &mut Instance| {
            if !names.contains(&instance.info.name) && matches!(instance.check(case), Verdict::Pass(_)) {
                names.push(instance.info.name.clone());
            }
        };
        for (other, slot) in self.instances.iter_mut().enumerate().filter(|&(other, _)| other != position) {
            *slot = slot.take().or_else(|| self.campaign.start_one(&self.campaign.implementations[other]).ok());
            slot.iter_mut().for_each(&mut ask);
        }
        self.campaign
            .witnesses
            .iter()
            .filter_map(|witness| Instance::start(witness, None).ok())
            .for_each(|mut instance| ask(&mut instance));
        names.retain(|name| *name != self.report.impls[position].name);
        names
    }

    /// The report with its findings.
    fn snapshot(&self) -> Report {
        Report {
            findings: self.triages.iter().flat_map(|triage| triage.findings.clone()).collect(),
            ..self.report.clone()
        }
    }

    /// Stores the state of a run that is under way.
    pub fn checkpoint(&self) -> Result<(), Error> {
        let unfinished = || Report { problems: vec![UNFINISHED.into()], ..self.snapshot() };
        self.campaign.out.iter().try_for_each(|out| out.checkpoint(&unfinished()))
    }

    /// Stores the state of a run that has ended.
    pub fn last_checkpoint(&self) -> Result<(), Error> {
        self.campaign.out.iter().try_for_each(|out| out.checkpoint(&self.snapshot()))
    }

    /// Stores the final counts and the report.
    pub fn close(mut self) -> Report {
        self.report.note_idle();
        self.report.last_filed = None;
        let places: Vec<(usize, usize)> = self
            .triages
            .iter()
            .enumerate()
            .flat_map(|(position, triage)| (0..triage.findings.len()).map(move |at| (position, at)))
            .collect();
        let stored = places.into_iter().try_for_each(|(position, at)| self.store(position, at));
        let mut report = self.snapshot();
        if let Err(error) = stored.and_then(|()| self.campaign.out.iter().try_for_each(|out| out.finish(&report))) {
            report.problems.push(error.to_string());
        }
        report.problems.dedup();
        report
    }
}
