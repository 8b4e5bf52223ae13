//! Checking a Rust closure against a formula.

use std::fmt;
use std::time::Duration;

use super::domain::Domain;
use super::expr::{Draft, Expr};
use super::plan::{Allowed, Axis, LEADING, Parameter, Plan};
use super::search::{self, Summary};
use super::subject::{self, Callee, Reply, Subject, Traced};
use super::trial::{Hex, Trial};
use crate::{Arithmetic, Class, DType, Error, Failure, Fault, Finding, Spec, Tensor, Width, catch_panic};

type Formula<'f, const N: usize> = dyn for<'a> Fn([Expr<'a>; N]) -> Vec<Expr<'a>> + 'f;
type Backward<'f, const N: usize> = dyn FnMut(&[Tensor], [&Tensor; N]) -> Vec<Tensor> + 'f;

/// What a kernel returns: a [`Tensor`], an array or a `Vec` of them, or a `Result` of one of those.
pub struct Outputs(Result<Vec<Tensor>, Failure>);

impl From<Tensor> for Outputs {
    fn from(output: Tensor) -> Self {
        vec![output].into()
    }
}

impl From<Vec<Tensor>> for Outputs {
    fn from(outputs: Vec<Tensor>) -> Self {
        Self(Ok(outputs))
    }
}

impl<const M: usize> From<[Tensor; M]> for Outputs {
    fn from(outputs: [Tensor; M]) -> Self {
        Vec::from(outputs).into()
    }
}

impl<T: Into<Outputs>> From<Result<T, Failure>> for Outputs {
    fn from(outcome: Result<T, Failure>) -> Self {
        outcome.map_or_else(|failure| Self(Err(failure)), T::into)
    }
}

/// The values that an operand may hold. By default, any finite ones.
#[derive(Clone, Debug)]
pub struct Values(Domain, Option<DType>);

impl Values {
    /// Values above 0.
    pub fn positive() -> Self {
        Self(Domain::Positive, None)
    }

    /// Values from `low` to `high`, both included. One end may be infinite.
    pub fn interval(low: f64, high: f64) -> Self {
        let [low, high] = [low, high].map(|end| end.is_finite().then_some(end));
        Self(Domain::Interval { low, high }, None)
    }

    /// Integers of type `i64` from 0 to below the named length.
    pub fn index(length: &str) -> Self {
        Self(Domain::Index { below: Axis { name: Some(length.into()), factor: 1 }, ignore: None }, Some(DType::I64))
    }

    /// True and false.
    pub fn mask() -> Self {
        Self(Domain::Mask, Some(DType::Bool))
    }
}

/// A check of a kernel with `N` operands against its formula.
#[must_use = "a check does nothing until `test` or `run`"]
pub struct Check<'f, const N: usize> {
    plan: Plan,
    formula: Box<Formula<'f, N>>,
    backward: Option<Box<Backward<'f, N>>>,
    /// The first thing that is wrong with the options.
    mistake: Option<String>,
}

fn axes(group: &str) -> Result<Vec<Axis>, String> {
    let (group, mut axes) = (group.split('*').map(str::trim).collect::<Vec<_>>().join("*"), Vec::new());
    let rest = group
        .strip_prefix(LEADING)
        .inspect(|_| axes.extend([0, 1].map(|at| Axis { name: Some(format!("{LEADING}{at}")), factor: 1 })));
    for word in rest.unwrap_or(&group).split_whitespace() {
        let (factor, name) =
            word.split_once('*').unwrap_or(if word.starts_with(char::is_numeric) { (word, "") } else { ("1", word) });
        let factor = factor
            .parse()
            .ok()
            .filter(|&factor| factor > 0 && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_'));
        let factor =
            factor.ok_or_else(|| format!("shapes: {word:?} is no name, number, number*name or leading ..."))?;
        axes.push(Axis { name: (!name.is_empty()).then(|| name.to_owned()), factor });
    }
    Ok(axes)
}

impl<'f, const N: usize> Check<'f, N> {
    /// `shapes` has a group of lengths for each operand, as in `"b n, n"`. A name is one length wherever it stands.
    /// `64`, `2*n` and a leading `...` work too.
    pub fn new(shapes: &str, formula: impl for<'a> Fn([Expr<'a>; N]) -> Expr<'a> + 'f) -> Self {
        Self::with_outputs(shapes, move |operands| vec![formula(operands)])
    }

    /// The same for a formula with several results.
    pub fn with_outputs(shapes: &str, formula: impl for<'a> Fn([Expr<'a>; N]) -> Vec<Expr<'a>> + 'f) -> Self {
        let parameter = |(at, group)| {
            Ok(Parameter {
                name: format!("x{at}"),
                axes: axes(group)?,
                dtype: None,
                domain: Domain::Real,
                grad: false,
                is_weight: false,
            })
        };
        let operands =
            shapes.split(',').enumerate().map(parameter).collect::<Result<Vec<_>, String>>().and_then(|all| {
                if all.len() == N {
                    Ok(all)
                } else {
                    Err(format!("shapes: {shapes:?} has {} groups for {N} operands", all.len()))
                }
            });
        // A test's thread has the test's name.
        let key = std::thread::current().name().unwrap_or("kernel").to_owned();
        let plan = Plan {
            name: key.rsplit("::").next().unwrap_or_default().to_owned(),
            key,
            operands: operands.clone().unwrap_or_default(),
            dtypes: vec![DType::F32],
            arithmetic: Arithmetic::ieee(Width::F32, Width::F32),
            compiles: Some(false),
            requires_gradients: true,
            ..Plan::default()
        };
        Self { plan, formula: Box::new(formula), backward: None, mistake: operands.err() }
    }

    fn unless(mut self, is_wrong: bool, mistake: &str) -> Self {
        self.mistake = self.mistake.or(is_wrong.then(|| mistake.to_owned()));
        self
    }

    /// What findings and `opdiff.toml` call the kernel. By default, the name of the test.
    pub fn name(mut self, name: &str) -> Self {
        self.plan.name = name.to_owned();
        self
    }

    /// The float dtypes to check. By default, `f32`.
    pub fn dtypes(mut self, dtypes: impl IntoIterator<Item = DType>) -> Self {
        self.plan.dtypes = dtypes.into_iter().collect();
        let is_wrong = self.plan.dtypes.is_empty() || !self.plan.dtypes.iter().all(|dtype| dtype.is_float());
        self.unless(is_wrong, "dtypes: it needs at least one, and only floats")
    }

    /// The values that a named length may take.
    pub fn lengths(mut self, name: &str, lengths: impl IntoIterator<Item = usize>) -> Self {
        let mut listed: Vec<usize> = lengths.into_iter().take(crate::MAX_ELEMENTS).collect();
        listed.sort_unstable();
        let is_wrong =
            listed.first().is_none_or(|&len| len == 0) || !self.plan.names().iter().any(|known| known == name);
        self.plan.dims.insert(name.to_owned(), Allowed::Listed { listed });
        self.unless(is_wrong, &format!("lengths: {name:?} must stand in the shapes, and needs lengths from 1 up"))
    }

    /// The values that the operand at this position may hold.
    pub fn values(mut self, operand: usize, Values(domain, dtype): Values) -> Self {
        let is_unknown = matches!(&domain, Domain::Index { below, .. } if !self.plan.names().into_iter().any(|name| below.name == Some(name)));
        if let Some(parameter) = self.plan.operands.get_mut(operand) {
            (parameter.domain, parameter.dtype) = (domain, dtype);
        }
        self.unless(operand >= N || is_unknown, "values: there is no such operand, or no such length")
    }

    /// Checks gradients too. The closure takes the upstream gradient of each float result and then the operands, and
    /// returns the gradient of each float operand.
    pub fn backward(mut self, backward: impl FnMut(&[Tensor], [&Tensor; N]) -> Vec<Tensor> + 'f) -> Self {
        self.backward = Some(Box::new(backward));
        self
    }

    /// How the kernel rounds. By default, sums run in `f32` or wider.
    pub fn arithmetic(mut self, arithmetic: Arithmetic) -> Self {
        self.plan.arithmetic = arithmetic;
        self
    }

    /// The seed, in place of `OPDIFF_SEED` or 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.plan.seed = Some(seed);
        self
    }

    /// Goes on for this many cases, in place of `OPDIFF_CASES` or a few hundred.
    pub fn cases(mut self, cases: u64) -> Self {
        self.plan.cases = Some(cases);
        self
    }

    /// Goes on for this long.
    pub fn time(mut self, time: Duration) -> Self {
        self.plan.time = Some(humantime::format_duration(time).to_string());
        self
    }

    /// Runs the check. A panic in the kernel is a finding.
    ///
    /// # Errors
    /// If an option is wrong, or the check found nothing and judged too little.
    pub fn run<R: Into<Outputs>>(mut self, mut kernel: impl FnMut([&Tensor; N]) -> R) -> Result<Report, Error> {
        self.mistake.take().map_or(Ok(()), |mistake| Err(Error::Usage(mistake)))?;
        self.plan.operands.iter_mut().for_each(|it| it.grad = self.backward.is_some() && it.dtype.is_none());
        let plan = self.plan.clone();
        let summary = search::check(
            plan.clone(),
            &mut Closures { check: self, kernel: &mut |operands| kernel(operands).into() },
        )?;
        Ok(Report { plan, summary })
    }

    /// The body of a `#[test]`.
    ///
    /// # Panics
    /// With each finding that `opdiff.toml` does not accept, or if [`Check::run`] gives an error.
    #[track_caller]
    pub fn test<R: Into<Outputs>>(self, kernel: impl FnMut([&Tensor; N]) -> R) {
        match self.run(kernel) {
            Ok(report) => assert!(report.findings().all(|finding| finding.known.is_some()), "{report}"),
            Err(error) => panic!("{error}"),
        }
    }
}

struct Closures<'f, 'k, const N: usize> {
    check: Check<'f, N>,
    kernel: &'k mut dyn FnMut([&Tensor; N]) -> Outputs,
}

/// The fault of tensors that are not as many as their specs, or not like them.
fn misfit(what: &str, tensors: &[Tensor], specs: &[&Spec]) -> Option<Fault> {
    if tensors.len() != specs.len() {
        return Some(Fault::new(
            Class::Shape,
            format!("it should give {} {what}s, got {}", specs.len(), tensors.len()),
        ));
    }
    let (at, (got, right)) =
        tensors.iter().map(Tensor::spec).zip(specs).enumerate().find(|(_, (got, right))| got != *right)?;
    let class = if got.shape == right.shape { Class::DType } else { Class::Shape };
    Some(Fault::new(
        class,
        format!("{what} {at} should be {}{:?}, got {}{:?}", right.dtype, right.shape, got.dtype, got.shape),
    ))
}

impl<const N: usize> Subject for Closures<'_, '_, N> {
    fn trace(&mut self, operands: &[Spec], dtype: DType, _: DType) -> Result<Result<Traced, String>, Error> {
        let draft = Draft::new(operands, dtype);
        Ok(draft.finish(&self.check.plan.name, &(self.check.formula)(std::array::from_fn(|at| draft.operand(at)))))
    }

    fn run(&mut self, _: Callee, trial: &Trial, traced: &Traced) -> Result<Reply, Error> {
        let operands: [&Tensor; N] = std::array::from_fn(|at| &trial.operands[at].tensor.0);
        let upstreams: Vec<Tensor> =
            trial.upstreams.iter().flatten().map(|upstream| upstream.tensor.0.clone()).collect();
        let mut backward = self.check.backward.as_mut().filter(|_| trial.has_gradients());
        let called = catch_panic(|| {
            Ok(((self.kernel)(operands).0?, backward.as_mut().map(|backward| backward(&upstreams, operands))))
        });
        let (outputs, grads) = match called {
            Ok(both) => both,
            Err(Failure::Unsupported(unsupported)) => return Ok(Reply::Unsupported { unsupported }),
            Err(failure) => return Ok(Reply::Fault { fault: Fault::new(Class::Error, failure.to_string()) }),
        };
        let floats: Vec<&Spec> =
            operands.iter().map(|operand| operand.spec()).filter(|spec| spec.dtype.is_float()).collect();
        let fault = misfit("output", &outputs, &traced.results.iter().collect::<Vec<_>>());
        if let Some(fault) = fault.or_else(|| misfit("gradient", grads.as_ref()?, &floats)) {
            return Ok(Reply::Fault { fault });
        }
        let mut grads = grads.into_iter().flatten();
        let grad = |operand: &Tensor| operand.dtype().is_float().then(|| grads.next().map(Hex)).flatten();
        let (outputs, grads) = (outputs.into_iter().map(Hex).collect(), operands.map(grad).into());
        Ok(Reply::Answer(subject::Outputs { outputs, grads, detached: Vec::new() }))
    }

    fn runs_formula(&self) -> bool {
        false
    }

    fn weaker_arithmetic(&self) -> &'static str {
        ".arithmetic(Arithmetic::default())"
    }
}

/// What a [`Check`] did. It displays as its findings.
#[derive(Debug)]
pub struct Report {
    plan: Plan,
    summary: Summary,
}

impl Report {
    /// The number of cases that ran.
    pub fn cases(&self) -> u64 {
        self.summary.cases
    }

    /// Of those, the ones that passed with bounds tight enough to say something.
    pub fn judged(&self) -> u64 {
        self.summary.judged
    }

    /// Each fault, the worst first.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.summary.findings.iter().map(|found| &found.finding)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} cases, {} judged", self.plan.name, self.cases(), self.judged())?;
        for found in self.summary.findings.iter().filter(|found| found.finding.known.is_none()) {
            let (finding, trial) = (&found.finding, &found.trial);
            writeln!(
                f,
                "\n\n{} ({}) in {}, {}",
                finding.class,
                finding.severity,
                trial.dtype,
                self.plan.show(&trial.lengths)
            )?;
            found.detail.lines().chain([finding.when.as_str()]).try_for_each(|line| writeln!(f, "  {line}"))?;
            let names =
                self.plan.operands.iter().map(|operand| operand.name.as_str()).chain(std::iter::repeat("upstream"));
            names
                .zip(trial.tensors())
                .try_for_each(|(name, operand)| write!(f, "\n    {name} = {:?}", operand.tensor.0))?;
            finding.folder.iter().try_for_each(|folder| write!(f, "\n\n  saved: {}", folder.display()))?;
        }
        Ok(())
    }
}
