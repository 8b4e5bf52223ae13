//! One check, from the stored failures to the last drawn shape.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::finding::{self, Found};
use super::plan::{Lengths, Plan};
use super::schedule::{self, Wish};
use super::session::{Outcome, Session};
use super::shrink::symptom;
use super::store::Store;
use super::subject::Subject;
use super::trial::{Recipe, Trial};
use super::verify;
use crate::generate::formula::{Choices, Theme};
use crate::{DType, Error, Known};

/// With no limit given, this many shapes follow the opening, or as many as fit the time.
const LATER_SHAPES: usize = 24;
const DEFAULT_TIME: Duration = Duration::from_secs(10);
/// The data of the cases of one shape, in order. A large shape gets only the first few.
const THEMES: [Theme; 8] = {
    use Theme::*;
    [OneSign, Ordinary, Hard, Hard, Whole, Hard, Hard, Hard]
};
/// The work that the cases of one shape share.
const WORK_OF_A_SHAPE: usize = 1_000_000;
/// The cases of one shape, if a kernel compiles for it.
const CASES_WHEN_COMPILED: usize = 32;
const MOST_FINDINGS: usize = 3;

/// What a check did.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Summary {
    pub cases: u64,
    pub judged: u64,
    pub with_gradients: u64,
    pub undefined: u64,
    pub unsupported: u64,
    pub varying: u64,
    pub elements: u64,
    pub not_judged: u64,
    pub shapes: usize,
    pub longest: Lengths,
    pub seed: u64,
    pub seconds: f64,
    /// Whether gradients were wanted by default, and the kernel has none.
    pub lacks_gradients: bool,
    #[serde(skip)]
    pub findings: Vec<Found>,
}

/// The cases in one dtype: all, those that failed, and those whose outputs and gradients were judged.
#[derive(Default)]
struct Counts {
    cases: u64,
    failed: u64,
    outputs: u64,
    gradient_cases: u64,
    gradients: u64,
}

struct Search<'a> {
    session: Session<'a>,
    known: Known,
    summary: Summary,
    counts: BTreeMap<&'static str, Counts>,
    last_refusal: String,
    shapes: HashSet<(DType, Lengths)>,
    /// The shapes whose first call took far longer than their second.
    slow_starts: usize,
    start: Instant,
    time: Option<Duration>,
}

fn setting(name: &str) -> Result<Option<u64>, Error> {
    std::env::var(name)
        .ok()
        .map(|text| text.parse().map_err(|error| Error::Usage(format!("{name}: {error}"))))
        .transpose()
}

/// Checks a kernel against its formula. Findings are in the summary.
///
/// # Errors
/// If the check could not be made, or found nothing and judged too little.
pub(crate) fn check(mut plan: Plan, subject: &mut dyn Subject) -> Result<Summary, Error> {
    (plan.seed, plan.cases) = (plan.seed.or(setting("OPDIFF_SEED")?), plan.cases.or(setting("OPDIFF_CASES")?));
    let time = plan.time.as_deref().map(humantime::parse_duration).transpose();
    let mut search = Search {
        time: time.map_err(|error| Error::Usage(format!("time: {error}")))?,
        known: Known::discover()?,
        session: Session::new(&plan, subject, Store::new(&plan)),
        summary: Summary { seed: plan.seed.unwrap_or_default(), ..Summary::default() },
        counts: plan.dtypes.iter().map(|dtype| (dtype.name(), Counts::default())).collect(),
        last_refusal: String::new(),
        shapes: HashSet::new(),
        slow_starts: 0,
        start: Instant::now(),
    };
    search.run()?;
    if search.new_findings() == 0 {
        search.require_enough_judged()?;
    }
    let mut summary = search.summary;
    summary.findings.sort_by_key(|found| found.finding.severity);
    summary.lacks_gradients = search.session.differentiates == Some(false);
    (summary.shapes, summary.seconds) = (search.shapes.len(), search.start.elapsed().as_secs_f64());
    Ok(summary)
}

impl Search<'_> {
    fn new_findings(&self) -> usize {
        self.summary.findings.iter().filter(|found| found.finding.known.is_none()).count()
    }

    fn compiles(&self) -> bool {
        self.session.plan.compiles.unwrap_or(self.slow_starts >= 2)
    }

    /// Whether a limit has been reached. Each dtype gets a case whatever the time.
    fn is_over(&self) -> bool {
        let is_late =
            self.time.is_some_and(|time| self.start.elapsed() > time) && self.counts.values().all(|it| it.cases > 0);
        is_late
            || self.session.plan.cases.is_some_and(|most| self.summary.cases >= most)
            || self.new_findings() >= MOST_FINDINGS
    }

    fn run(&mut self) -> Result<(), Error> {
        let plan = self.session.plan;
        for (path, trial) in self.session.store.earlier() {
            // What still fails is stored again, and a crash leaves the running trial.
            let _ = std::fs::remove_file(path);
            self.try_case(trial, 4)?;
        }
        if self.new_findings() > 0 {
            return Ok(());
        }
        let base = schedule::base(&mut self.session, plan.dtypes[0])?;
        verify::at_lengths(&mut self.session, &base)?;
        let (opening, has_limit) = (schedule::opening(plan), plan.cases.is_some() || self.time.is_some());
        let later = (0..).map(|number| schedule::later(plan, number));
        for (number, wish) in opening.iter().cloned().chain(later).enumerate() {
            let is_enough =
                number >= opening.len() + LATER_SHAPES || self.compiles() || self.start.elapsed() > DEFAULT_TIME;
            let has_failed = self.new_findings() > 0;
            if self.is_over() || (number >= opening.len() && (has_failed || (is_enough && !has_limit))) {
                break;
            }
            // Once the check is red, only cheap shapes are worth a look for other faults.
            let is_dear = self.compiles() || wish.most_work > schedule::ORDINARY;
            let is_spared = self.compiles() && !wish.is_essential && number < opening.len();
            if !(is_spared || (has_failed && is_dear)) {
                self.try_shape(number, &wish, &base)?;
            }
        }
        Ok(())
    }

    fn try_shape(&mut self, number: usize, wish: &Wish, base: &Lengths) -> Result<(), Error> {
        let (plan, before) = (self.session.plan, self.summary.cases);
        let lengths = schedule::fit(&mut self.session, plan.dtypes[0], wish, base)?;
        for &dtype in &plan.dtypes {
            if wish.is_giant() && self.shapes.contains(&(dtype, lengths.clone())) {
                continue;
            }
            let traced = self.session.trace(dtype, &lengths)?.map_err(|complaint| {
                Error::CouldNotRun(format!("in {dtype}, at {}, the formula raises {complaint}", plan.show(&lengths)))
            })?;
            let affordable = WORK_OF_A_SHAPE / traced.work.max(1);
            // The widest dtype has the sharpest bounds, so it gets each of the largest shapes. The others take turns.
            let is_widest = plan.dtypes.iter().all(|other| other.size() <= dtype.size()) && dtype.size() > 2;
            let is_one_case = wish.is_giant() && affordable == 0;
            if is_one_case && !is_widest && dtype != plan.dtypes[number % plan.dtypes.len()] {
                continue;
            }
            // A limit on cases must leave room for the long shapes, and for each dtype.
            let share = plan.cases.map_or(usize::MAX, |cases| (cases as usize).div_ceil(12 * plan.dtypes.len()));
            let (is_new, mut at) = (self.shapes.insert((dtype, lengths.clone())), 0);
            let cases = |search: &Self| {
                let wanted = if search.compiles() || number == 0 { CASES_WHEN_COMPILED } else { THEMES.len() };
                wanted.min(affordable.max(if wish.is_giant() { 1 } else { 3 })).min(share)
            };
            while at < cases(self) && (!self.is_over() || (at == 0 && number == 0 && plan.cases != Some(0))) {
                let choices =
                    &mut Choices::new(plan.seed.unwrap_or_default(), &[number as u64, dtype as u64, at as u64]);
                let mut recipe = self.recipe(at, affordable > 0, choices);
                // On data of one sign all rows look alike, and only 16-bit bounds need it.
                if is_one_case && is_widest {
                    recipe.theme = Theme::Ordinary;
                }
                let calls = if affordable > 0 && at % 2 == 0 { 2 } else { 1 };
                let fails = self.try_case(Trial::draw(plan, &traced, dtype, &lengths, recipe, choices), calls)?;
                if let (true, 0, false, [first, second]) = (is_new, at, fails, &self.session.call_times[..]) {
                    self.slow_starts += usize::from(*first > *second * 10 + Duration::from_millis(50));
                }
                at += 1;
            }
        }
        for (name, len) in plan.shown(&lengths).into_iter().filter(|_| self.summary.cases > before) {
            let longest = self.summary.longest.entry(name).or_default();
            *longest = len.max(*longest);
        }
        Ok(())
    }

    /// What the case at this position among those of its shape is like.
    fn recipe(&self, at: usize, is_cheap: bool, choices: &mut Choices) -> Recipe {
        // Other strides, or other operands that take a gradient, make some kernels compile again.
        let may_vary = at > 0 && (!self.compiles() || at == 3);
        Recipe {
            theme: THEMES[at % THEMES.len()],
            has_views: may_vary && at % 2 == 1,
            has_gradients: self.session.differentiates != Some(false)
                && !(at % 8 == 4 || (may_vary && at > 2 && choices.chance(15))),
            tracks_some: may_vary && at > 2 && choices.chance(20),
            reuses_buffers: is_cheap && at % 8 == 2,
        }
    }

    /// Runs and counts one case, and says whether it fails.
    fn try_case(&mut self, trial: Trial, calls: usize) -> Result<bool, Error> {
        let outcome = self.session.examine(&trial, calls)?;
        let (summary, counts) = (&mut self.summary, self.counts.entry(trial.dtype.name()).or_default());
        (summary.cases, counts.cases) = (summary.cases + 1, counts.cases + 1);
        match outcome {
            Outcome::Pass(pass) => {
                counts.outputs += u64::from(pass.judges_outputs);
                counts.gradient_cases += u64::from(trial.has_gradients() && self.session.differentiates == Some(true));
                counts.gradients += u64::from(pass.judges_gradients);
                summary.judged += u64::from(pass.judges_outputs || pass.judges_gradients);
                summary.with_gradients += u64::from(pass.judges_gradients);
                summary.varying += u64::from(pass.varies);
                summary.elements += pass.tally.elements;
                summary.not_judged += pass.tally.not_judged;
            }
            Outcome::Undefined => summary.undefined += 1,
            Outcome::Unsupported(why) => (summary.unsupported, self.last_refusal) = (summary.unsupported + 1, why),
            Outcome::Fail(fault) => {
                counts.failed += 1;
                // A failure that looks like an accepted one is still shrunk, since another fault may hide there.
                let is_reported = |found: &Found| found.finding.known.is_none() && found.symptom == symptom(&fault);
                if !summary.findings.iter().any(is_reported) {
                    let found = finding::conclude(&mut self.session, &self.known, &summary.findings, trial, fault)?;
                    summary.findings.extend(found);
                }
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn require_enough_judged(&self) -> Result<(), Error> {
        let Summary { undefined, unsupported, cases, .. } = self.summary;
        for (dtype, counts) in &self.counts {
            let is_little = |judged: u64, of: u64| judged == 0 || judged * 20 < of;
            let (part, judged, of) = match counts {
                it if is_little(it.outputs + it.failed, it.cases) => ("outputs", it.outputs, it.cases),
                it if it.gradient_cases > 0 && is_little(it.gradients, it.gradient_cases) => {
                    ("gradients", it.gradients, it.gradient_cases)
                }
                _ => continue,
            };
            let why = match () {
                () if of == 0 => "no case was run".to_owned(),
                () if 2 * unsupported > cases => format!("most were declined: {}", self.last_refusal),
                () if 2 * undefined > cases => {
                    "on most, the formula gives NaN or an index is out of range; give its operands domains".to_owned()
                }
                () => "on the others, rounding may change the formula's result by as much as its size".to_owned(),
            };
            let name = &self.session.plan.name;
            return Err(Error::CouldNotRun(format!(
                "the {part} of {name} in {dtype} were judged on only {judged} of {of} cases: {why}"
            )));
        }
        Ok(())
    }
}
