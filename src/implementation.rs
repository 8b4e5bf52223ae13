//! An implementation under test, and one running instance of it.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::standalone::{TestFile, TestPlan};
use crate::worker::{Command, Worker};
use crate::{
    Answer, Arithmetic, Backend, Case, CaseFile, Class, Failure, Info, Judge, Node, Verdict, Width, catch_panic,
    variants,
};

type Factory = dyn Fn() -> Result<Box<dyn Backend>, String> + Send + Sync;

/// A way to make fresh instances of a [`Backend`]: one for each job, and more to rule out stale state.
#[derive(Clone)]
pub struct Implementation {
    factory: Arc<Factory>,
    /// The arguments that name it on the command line, if it has any.
    pub(crate) flags: Vec<String>,
    /// Fields of an [`Arithmetic`] that replace those which it declares.
    redeclared: Map<String, Value>,
    /// Whether it is given the cases of another implementation.
    has_borrowed_support: bool,
}

impl Implementation {
    /// An implementation whose instances `make` gives.
    pub fn new<B: Backend + 'static>(make: impl Fn() -> B + Send + Sync + 'static) -> Self {
        Self::fallible(move || Ok(make()))
    }

    /// The same, for one that may fail to start.
    pub fn fallible<B: Backend + 'static>(make: impl Fn() -> Result<B, String> + Send + Sync + 'static) -> Self {
        Self {
            factory: Arc::new(move || Ok(Box::new(make()?))),
            flags: Vec::new(),
            redeclared: Map::new(),
            has_borrowed_support: false,
        }
    }

    /// A program that speaks the worker protocol. Slips in its first line are printed once, as warnings.
    pub fn worker(command: Command) -> Self {
        let warned = std::sync::Once::new();
        let warn = |worker: &Worker| {
            worker.remarks().iter().for_each(|remark| eprintln!("warning: {}", crate::internal::printable(remark)))
        };
        Self::fallible(move || Worker::spawn(&command).inspect(|worker| warned.call_once(|| warn(worker))))
    }

    #[cfg(feature = "builtin")]
    pub(crate) fn named_by(self, flags: &[&str]) -> Self {
        Self { flags: flags.iter().map(|&flag| flag.to_owned()).collect(), ..self }
    }

    /// The same, judged by an arithmetic that has these fields in place of its own.
    #[cfg(feature = "cli")]
    pub(crate) fn redeclaring(mut self, fields: &Map<String, Value>) -> Self {
        if !fields.is_empty() {
            self.flags.extend(["--arithmetic".into(), Value::from(fields.clone()).to_string()]);
        }
        Self { redeclared: fields.clone(), ..self }
    }

    /// The shell command that starts it, if it was named by one.
    pub(crate) fn worker_command(&self) -> Option<&str> {
        self.flags.first().filter(|&flag| flag == "--worker").and(self.flags.get(1)).map(String::as_str)
    }

    /// The same, to be given the cases of another support. It declines those that lie outside its own.
    #[cfg(feature = "cli")]
    pub(crate) fn drawn_for(self, support: crate::Support) -> Self {
        let (flags, redeclared) = (self.flags.clone(), self.redeclared.clone());
        let make = move || {
            let inner = self.start()?;
            Ok(DrawnFor { own: inner.info().support, inner, support: support.clone() })
        };
        Self { flags, redeclared, has_borrowed_support: true, ..Self::fallible(make) }
    }

    /// The same, with each case at [offsets past 2^31](crate::offsets), in this many GiB.
    #[cfg(feature = "cli")]
    pub(crate) fn at_far_offsets(self, gibibytes: u16) -> Self {
        let flags = [&self.flags[..], &["--offsets".into(), gibibytes.to_string()]].concat();
        let make = move || crate::offsets::Far::new(self.start()?, u64::from(gibibytes) << 30);
        Self { flags, ..Self::fallible(make) }
    }

    pub(crate) fn start(&self) -> Result<Box<dyn Backend>, String> {
        catch_panic(|| (self.factory)().map_err(Failure::Error)).map_err(|failure| failure.to_string())
    }
}

#[cfg(feature = "cli")]
struct DrawnFor {
    inner: Box<dyn Backend>,
    own: crate::Support,
    support: crate::Support,
}

#[cfg(feature = "cli")]
impl Backend for DrawnFor {
    fn info(&self) -> Info {
        let mut info = self.inner.info();
        info.support = self.support.clone();
        info
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        self.own.check(case).map_err(Failure::Unsupported)?;
        self.inner.run(case)
    }

    fn run_batch(&mut self, cases: &[&Case]) -> Vec<Result<Answer, Failure>> {
        if self.own == self.support {
            return self.inner.run_batch(cases);
        }
        cases.iter().map(|case| catch_panic(|| self.run(case))).collect()
    }

    fn write_test(&mut self, plan: &TestPlan) -> Result<Vec<TestFile>, Failure> {
        self.inner.write_test(plan)
    }
}

/// An arithmetic with some fields replaced.
pub(crate) fn redeclared(own: &Arithmetic, fields: &Map<String, Value>) -> Result<Arithmetic, String> {
    let mut merged = serde_json::json!(own);
    fields.iter().for_each(|(name, value)| merged[name] = value.clone());
    let merged: Arithmetic = serde_json::from_value(merged).map_err(|error| error.to_string())?;
    let is_negative = merged.division_error < 0.0 || merged.function_error < 0.0;
    if is_negative { Err("an error cannot be negative".into()) } else { Ok(merged) }
}

/// A running instance, with what judges it.
pub(crate) struct Instance {
    pub implementation: Implementation,
    pub info: Info,
    backend: Box<dyn Backend>,
    /// The second oracle, whose values replace the reference's where it has any.
    oracle: Option<Box<dyn Backend>>,
    /// Why it cannot go on, once that is so.
    pub lost: Option<String>,
}

impl Instance {
    pub fn start(implementation: &Implementation, oracle: Option<&Implementation>) -> Result<Self, String> {
        let backend = implementation.start()?;
        let oracle = oracle.map(Implementation::start).transpose()?;
        let mut info = backend.info();
        info.arithmetic = redeclared(&info.arithmetic, &implementation.redeclared)?;
        if !implementation.has_borrowed_support {
            info.support.has_wide_sums = info.arithmetic.sums != Width::Tensor;
        }
        Ok(Self { implementation: implementation.clone(), info, backend, oracle, lost: None })
    }

    /// Forgets all earlier cases.
    pub fn restart(&mut self) {
        match self.implementation.start() {
            Ok(backend) => self.backend = backend,
            Err(cause) => self.lost = Some(cause),
        }
    }

    pub fn run_batch(&mut self, cases: &[&Case]) -> Vec<Result<Answer, Failure>> {
        let settled: Vec<Cow<Case>> = cases.iter().map(|case| variants::settled(case, &self.info.support)).collect();
        let cases: &[&Case] = &settled.iter().map(AsRef::as_ref).collect::<Vec<_>>();
        let outcomes = match catch_panic(|| Ok(self.backend.run_batch(cases))) {
            Ok(outcomes) if outcomes.len() == cases.len() => outcomes,
            // One at a time, to learn which case it was.
            _ => cases.iter().map(|case| catch_panic(|| self.backend.run(case))).collect(),
        };
        if let Some(Err(Failure::Unavailable(cause))) =
            outcomes.iter().find(|outcome| matches!(outcome, Err(Failure::Unavailable(_))))
        {
            self.lost = Some(cause.clone());
        }
        outcomes
    }

    pub fn write_test(&mut self, plan: &TestPlan) -> Result<Vec<TestFile>, Failure> {
        catch_panic(|| self.backend.write_test(plan))
    }

    /// The judge of `case`, and whether the second oracle gave its values.
    pub fn judge<'a>(&mut self, case: &'a Case) -> (Judge<'a>, bool) {
        let mut judge = Judge::new(case, &self.info.arithmetic);
        let by_oracle = self.consult_oracle(case, &mut judge);
        (judge, by_oracle)
    }

    /// Gives the judge the second oracle's values, and says whether there are any.
    pub fn consult_oracle(&mut self, case: &Case, judge: &mut Judge) -> bool {
        let values = self
            .oracle
            .as_mut()
            .filter(|_| judge.invalid().is_none())
            .and_then(|oracle| catch_panic(|| oracle.run(case)).ok());
        if let Some(values) = &values {
            judge.use_values(values);
        }
        values.is_some()
    }

    pub fn verdict(&mut self, case: &Case, judge: &Judge, outcome: &Result<Answer, Failure>) -> Verdict {
        match judge.verdict(outcome) {
            Verdict::Pass(_) if judge.invalid().is_some_and(|invalid| invalid.over_limit) => {
                Verdict::Unsupported("a case over the limits".into())
            }
            Verdict::Pass(tally) => match outcome.as_ref().ok().and_then(|answer| judge.wrong_dtype(answer)) {
                Some(mut fault) => {
                    fault.tally = tally;
                    Verdict::Fail(fault)
                }
                None => Verdict::Pass(tally),
            },
            Verdict::Fail(fault) if fault.class == Class::Error && judge.has_doubtful_length() => {
                self.length_tie(case).unwrap_or(Verdict::Fail(fault))
            }
            Verdict::Fail(fault) => Verdict::Fail(match outcome {
                Ok(answer) => judge.with_precision(answer, fault),
                Err(_) => fault,
            }),
            verdict => verdict,
        }
    }

    /// An output of the other length makes a later node or the backward pass fail. Running up to
    /// each resize alone shows whether that is all there is to the error.
    fn length_tie(&mut self, case: &Case) -> Option<Verdict> {
        let resizes = |&(_, node): &(usize, &Node)| matches!(node.op, crate::Op::Resize(_));
        case.nodes.iter().enumerate().filter(resizes).find_map(|(position, _)| {
            let front = case.with_nodes(case.nodes[..=position].to_vec(), None);
            let outcome = self.run_batch(&[&front]).pop()?;
            let fault = Judge::new(&front, &self.info.arithmetic).verdict(&outcome).fault()?;
            (fault.tie == Some(crate::Tie::Length)).then_some(Verdict::Fail(fault))
        })
    }

    /// Runs and judges one case, if the implementation takes it.
    pub fn check(&mut self, case: &Case) -> Verdict {
        self.check_and_keep(case).0
    }

    /// The same, with what the implementation gave.
    pub fn check_and_keep(&mut self, case: &Case) -> (Verdict, Result<Answer, Failure>) {
        if let Some(why) = self.lost.clone().or_else(|| self.info.support.check(case).err()) {
            return (Verdict::Unsupported(why.clone()), Err(Failure::Unsupported(why)));
        }
        let outcome = self.run_batch(&[case]).remove(0);
        let (judge, _) = self.judge(case);
        (self.verdict(case, &judge, &outcome), outcome)
    }

    /// Why a file's cases lie outside what the implementation declares, if they do.
    pub fn lacks(&self, file: &CaseFile) -> Option<String> {
        file.before.iter().chain([&file.case]).find_map(|case| self.info.support.check(case).err())
    }

    /// Checks a file in each variant that it leaves open. Gives it in the first that fails, or else in the default.
    pub fn check_variants(&mut self, stored: &CaseFile) -> (CaseFile, Verdict, Result<Answer, Failure>) {
        /// A larger case is checked in its default variant alone.
        const MOST_ELEMENTS: usize = 1 << 16;
        let mut file = stored.clone();
        for case in file.before.iter_mut().chain([&mut file.case]) {
            *case = variants::settled(case, &self.info.support).into_owned();
        }
        let (mut verdict, mut outcome) = self.check_file(&file, &|| false);
        let is_plain = file.before.is_empty() && file.case.input_elements() <= MOST_ELEMENTS;
        let goes_on = is_plain && !matches!(verdict, Verdict::Fail(_)) && self.lacks(&file).is_none();
        let others = if goes_on { variants::alternatives(&stored.case, &self.info.support) } else { Vec::new() };
        for case in others {
            match self.check_and_keep(&case) {
                (failed @ Verdict::Fail(_), wrong) => {
                    file.case = case;
                    return (file, failed, wrong);
                }
                passed @ (Verdict::Pass(_), _) if !matches!(verdict, Verdict::Pass(_)) => (verdict, outcome) = passed,
                _ => {}
            }
        }
        (file, verdict, outcome)
    }

    /// Checks a case as its file asks: after its earlier cases, and again until it fails or `has_had_enough`.
    pub fn check_file(
        &mut self,
        file: &CaseFile,
        has_had_enough: &dyn Fn() -> bool,
    ) -> (Verdict, Result<Answer, Failure>) {
        /// The most runs of one case, whatever its file asks for.
        const MOST_REPEATS: usize = 100_000;
        if let Some(why) = self.lacks(file) {
            return (Verdict::Unsupported(why.clone()), Err(Failure::Unsupported(why)));
        }
        if !file.before.is_empty() {
            self.restart();
            self.run_batch(&file.before.iter().collect::<Vec<_>>());
        }
        let ((judge, _), mut runs_left) = (self.judge(&file.case), file.repeat.min(MOST_REPEATS));
        loop {
            let outcome = self.run_batch(&[&file.case]).remove(0);
            let verdict = self.verdict(&file.case, &judge, &outcome);
            runs_left = runs_left.saturating_sub(1);
            if runs_left == 0 || !matches!(verdict, Verdict::Pass(_)) || has_had_enough() {
                return (verdict, outcome);
            }
        }
    }
}
