//! Joining the shards of a run into one report.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::report::Folder;
use crate::{BadFile, Error, Finding, Known, Report};

/// One stored run.
pub(crate) struct Shard {
    file: PathBuf,
    report: Report,
}

/// The whole run.
pub(crate) struct Merged {
    pub report: Report,
    /// What was odd about the shards, and did no harm.
    pub notes: Vec<String>,
    /// For each finding, the folder in which its shard stored it.
    sources: Vec<PathBuf>,
}

/// One fault, and the folder in which the first shard to meet it stored it.
struct Joined {
    finding: Finding,
    source: PathBuf,
}

impl Shard {
    /// The runs in these output folders and report files; with a seed, only those that have it.
    pub fn read_all(paths: &[PathBuf], seed: Option<u64>) -> Result<Vec<Self>, BadFile> {
        let mut shards = Vec::new();
        for path in paths {
            // A run's state is there for a killed shard too, and for each of several in one folder.
            let mut files = Folder(path.clone()).stored_runs();
            if files.is_empty() {
                files.push(if path.is_dir() { path.join("report.json") } else { path.clone() });
            }
            files.sort();
            for file in files {
                let report = Report::read(&file)?;
                if !report.replayed.is_empty() {
                    return Err(BadFile::new(file, "it is the report of a replay, which has no shards"));
                }
                if report.shard.is_some_and(|(index, count)| index >= count) {
                    return Err(BadFile::new(file, "its shard does not exist"));
                }
                shards.extend(seed.is_none_or(|seed| seed == report.seed).then_some(Self { file, report }));
            }
        }
        Ok(shards)
    }

    fn place(&self) -> (u64, u64) {
        self.report.shard.unwrap_or((0, 1))
    }

    /// Folders get moved, so the path that a finding remembers is of no use.
    fn folder_of(&self, finding: &Finding) -> PathBuf {
        let beside = self.file.parent().unwrap_or(Path::new(""));
        let out = if beside.ends_with("runs") { beside.with_file_name("") } else { beside.to_owned() };
        out.join("findings").join(finding.id())
    }

    /// Why the two are no shards of one run.
    fn clash(&self, other: &Shard) -> Option<String> {
        let (a, b) = (&self.report, &other.report);
        let names = |report: &Report| {
            let names = report.impls.iter().map(|each| format!("{} {}", each.name, each.version).trim().to_owned());
            names.collect::<Vec<_>>().join(", ")
        };
        if a.seed != b.seed {
            Some(format!("their seeds are {} and {}; --seed picks one", a.seed, b.seed))
        } else if self.place().1 != other.place().1 {
            Some(format!("they are one of {} shards and one of {}", self.place().1, other.place().1))
        } else if names(a) != names(b) || a.impls.len() != b.impls.len() {
            Some(format!("they checked {} and {}", names(a), names(b)))
        } else if a.options != b.options {
            Some(format!("their options are {} and {}", crate::json!(a.options), crate::json!(b.options)))
        } else {
            let (differing, _) = a.impls.iter().zip(&b.impls).find(|(a, b)| a.support != b.support)?;
            Some(format!("{} supports other cases in each", differing.name))
        }
    }
}

/// The numbers below `count` that are not `present`, written as Slurm's `--array` takes them.
fn gaps(present: impl Iterator<Item = u64>, count: u64) -> Vec<String> {
    let (mut gaps, mut next) = (Vec::new(), 0);
    for index in present.chain([count]) {
        match index - next {
            0 => {}
            1 => gaps.push(next.to_string()),
            _ => gaps.push(format!("{next}-{}", index - 1)),
        }
        next = index.saturating_add(1);
    }
    gaps
}

/// Each fault keeps the minimal case of the shard that met it first, as one whole run would have.
fn join(shards: &BTreeMap<u64, Shard>) -> Vec<Joined> {
    let alone =
        |shard: &Shard, finding: &Finding| Joined { finding: finding.clone(), source: shard.folder_of(finding) };
    let mut all: Vec<Joined> =
        shards.values().flat_map(|shard| shard.report.findings.iter().map(move |each| alone(shard, each))).collect();
    all.sort_by_key(|each| (each.finding.unfinished, each.finding.first_case));
    let mut joined: Vec<Joined> = Vec::new();
    for mut later in all {
        let new = &later.finding;
        let fits = |Joined { finding: old, .. }: &&mut Joined| {
            // What a shard did not accept, with the implementation at hand, no other's acceptance covers.
            (&old.implementation, old.changed, old.known.is_some())
                == (&new.implementation, new.changed, new.known.is_some())
                && (old.is_same_fault(new)
                    || (old.unfinished && old.signature == new.signature && old.severity <= new.severity))
        };
        match joined.iter_mut().find(fits) {
            Some(earlier) => earlier.finding.absorb(new),
            None => {
                let is_side_effect = |old: &mut Joined| {
                    old.finding.implementation == new.implementation && new.accounts_for(&old.finding)
                };
                let side_effects: Vec<Joined> = joined.extract_if(.., is_side_effect).collect();
                side_effects.iter().for_each(|earlier| later.finding.absorb(&earlier.finding));
                joined.push(later);
            }
        }
    }
    joined
}

impl Merged {
    /// Findings that `known` has come to accept since the shards ran count as accepted.
    pub fn of(shards: Vec<Shard>, known: &Known) -> Result<Self, Error> {
        let first = shards.first().ok_or_else(|| Error::Usage("there is no such run to merge".into()))?;
        if let Some((other, why)) = shards.iter().find_map(|other| Some((other, first.clash(other)?))) {
            let (first, other) = (first.file.display(), other.file.display());
            return Err(Error::Usage(format!("{first} and {other} are no shards of one run: {why}")));
        }
        let (count, mut notes) = (first.place().1, Vec::new());
        let mut distinct: BTreeMap<u64, Shard> = BTreeMap::new();
        for mut shard in shards {
            let index = shard.place().0;
            if let Some(other) = distinct.remove(&index) {
                let (a, b) = (other.file.display(), shard.file.display());
                notes.push(format!("shard {index} is repeated, in {a} and {b}; the longer one counts"));
                shard = std::cmp::max_by_key(shard, other, |each| each.report.cases);
            }
            distinct.insert(index, shard);
        }
        let (least, most) = distinct
            .values()
            .fold((u64::MAX, 0), |(least, most), shard| (shard.report.cases.min(least), shard.report.cases.max(most)));
        if most - least > 1 {
            notes.push(format!("the shards ran from {least} to {most} cases each"));
        }

        let mut report = totals(&distinct);
        let missing = gaps(distinct.keys().copied(), count);
        if !missing.is_empty() {
            report.problems.push(format!("of {count} shards, these are missing: {}", missing.join(",")));
        }
        let mut joined = join(&distinct);
        let position =
            |finding: &Finding| report.impls.iter().position(|checked| checked.name == finding.implementation);
        joined.sort_by_key(|Joined { finding, .. }| (finding.severity, position(finding), finding.first_case));
        let sources = joined.iter().map(|each| each.source.clone()).collect();
        for Joined { mut finding, .. } in joined {
            let mut holding = known.of(&finding.implementation).filter(|entry| !report.fixed.contains(&entry.label()));
            let listed = holding.find(|entry| entry.accepts(&finding));
            finding.known =
                listed.map(|entry| entry.reason.clone()).or_else(|| known.waiver(&finding)).or(finding.known);
            report.findings.push(finding);
        }
        Ok(Self { report, notes, sources })
    }

    /// Stores each finding with all that its shard wrote for it, then the report.
    pub fn store(&mut self, out: &Folder) -> Result<(), Error> {
        for (finding, source) in self.report.findings.iter_mut().zip(&self.sources) {
            let folder = out.0.join("findings").join(finding.id());
            for entry in std::fs::read_dir(source).into_iter().flatten().flatten() {
                let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
                if !is_hidden && entry.file_type().is_ok_and(|kind| kind.is_file()) {
                    let bytes = std::fs::read(entry.path()).map_err(|error| BadFile::new(entry.path(), error))?;
                    out.write(&folder.join(entry.file_name()), bytes)?;
                }
            }
            finding.test.take_if(|test| !folder.join(test).is_file());
            // The command is `opdiff replay CASE`, then the flags that name the implementation.
            let words = finding.replay.as_deref().and_then(shlex::split).unwrap_or_default();
            out.store(finding, words.get(3..).unwrap_or_default())?;
        }
        out.finish(&self.report)
    }
}

/// The sums of all shards, with their problems and without their findings.
fn totals(shards: &BTreeMap<u64, Shard>) -> Report {
    let mut reports = shards.values().map(|shard| &shard.report);
    let first = reports.next().expect("there is a shard");
    let mut total = Report { options: first.options.clone(), ..Report::new(first.seed, first.impls.clone()) };
    for report in reports {
        total.impls.iter_mut().zip(&report.impls).for_each(|(sum, more)| sum.absorb(more));
    }
    for (index, Shard { report, .. }) in shards {
        total.cases = total.cases.saturating_add(report.cases);
        total.seconds += report.seconds;
        total.problems.extend(report.problems.iter().map(|problem| format!("shard {index}: {problem}")));
    }
    total.fixed =
        shards.values().flat_map(|shard| shard.report.fixed.clone()).collect::<BTreeSet<_>>().into_iter().collect();
    total.note_gaps();
    total
}
