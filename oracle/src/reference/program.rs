//! A graph of primitives: what a case or a formula comes down to.

use smallvec::SmallVec;

use crate::primitive::{Definition, Primitive};
use crate::tensor::Budget;
use crate::{DType, Invalid, Spec};

/// The most steps in a program.
const MAX_STEPS: usize = 1 << 14;

/// One use of a primitive.
#[derive(Clone, Debug)]
pub struct Step {
    /// What it does.
    pub primitive: Primitive,
    /// The numbers of its operands.
    pub args: SmallVec<[usize; 3]>,
    /// The position of the case's node that it is part of.
    pub(crate) node: usize,
    /// Whether it lies inside a formula, where values have the precision of sums.
    pub(crate) is_inner: bool,
    /// Whether its value may be rounded to its dtype all the same, and whether its gradient may.
    pub stores_value: bool,
    pub(crate) stores_gradient: bool,
    /// Whether its value may be rounded as with `stores_value`, but may not overflow.
    pub(crate) rounds_in_range: bool,
}

/// Steps, each after those that it uses. Values are numbered with the inputs first.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// One for each value.
    pub specs: Vec<Spec>,
    /// One for each value that is no input.
    pub steps: Vec<Step>,
    /// The node that new steps are part of, and whether they lie inside its formula.
    pub(crate) node: usize,
    pub(crate) is_inner: bool,
    pub(crate) budget: Budget,
}

impl Program {
    pub(crate) fn new(inputs: Vec<Spec>) -> Self {
        Self { specs: inputs, ..Self::default() }
    }

    pub(crate) fn inputs(&self) -> usize {
        self.specs.len() - self.steps.len()
    }

    /// Adds a step if it is valid and within the limits, and gives the number of its value.
    pub(crate) fn push(&mut self, primitive: Primitive, args: &[usize]) -> Result<usize, Invalid> {
        if self.steps.len() == MAX_STEPS {
            return Err(Invalid::limit(format!("the formulas are over the limit of {MAX_STEPS} steps")));
        }
        let operands: SmallVec<[&Spec; 3]> = args.iter().map(|&arg| &self.specs[arg]).collect();
        let spec = primitive.infer(&operands)?;
        self.budget.spend(&spec.shape)?;
        self.budget.spend_work(primitive.work(&operands, &spec))?;
        drop(operands);
        Ok(self.push_valid(primitive, args, spec))
    }

    /// The same for a step whose spec is known.
    pub(crate) fn push_valid(&mut self, primitive: Primitive, args: &[usize], spec: Spec) -> usize {
        let Self { node, is_inner, .. } = *self;
        let is_contraction = is_inner && primitive.is_contraction();
        if is_contraction {
            args[..2].iter().for_each(|&arg| self.store(arg));
        }
        let args = SmallVec::from_slice(args);
        self.steps.push(Step {
            primitive,
            args,
            node,
            is_inner,
            stores_value: false,
            stores_gradient: is_contraction,
            rounds_in_range: false,
        });
        self.specs.push(spec);
        self.specs.len() - 1
    }

    /// Lets a value from inside a formula be rounded to its dtype.
    pub(crate) fn store(&mut self, value: usize) {
        if let Some(step) = value.checked_sub(self.inputs()) {
            self.steps[step].stores_value = true;
        }
    }

    /// The same, as long as it does not overflow.
    pub(crate) fn store_in_range(&mut self, value: usize) {
        if let Some(step) = value.checked_sub(self.inputs()) {
            self.steps[step].rounds_in_range = true;
        }
    }

    /// Lets its gradient be rounded.
    pub(crate) fn store_gradient(&mut self, value: usize) {
        if let Some(step) = value.checked_sub(self.inputs()) {
            self.steps[step].stores_gradient = true;
        }
    }

    /// For each value, whether it takes a gradient, given that of each input.
    pub fn tracked(&self, inputs: impl Iterator<Item = bool>) -> SmallVec<[bool; 32]> {
        let mut tracked: SmallVec<[bool; 32]> = inputs.collect();
        for step in &self.steps {
            let passes = DType::FLOATS.contains(&self.specs[tracked.len()].dtype)
                && !matches!(step.primitive, Primitive::StopGradient);
            tracked.push(passes && step.args.iter().any(|&arg| tracked[arg]));
        }
        tracked
    }

    /// Whether some value needs more bits than an `f64` has to spare: an `f64` itself, or a computed 64-bit integer.
    pub(crate) fn needs_wide(&self) -> bool {
        use Primitive::{Arithmetic, Bits, Cast, Negate, Reduce, Remainder, Scan};
        let computes = |(step, spec): (&Step, &Spec)| {
            spec.dtype.is_long()
                && matches!(
                    step.primitive,
                    Arithmetic(_) | Bits(_) | Cast(_) | Negate | Reduce(..) | Remainder(_) | Scan(..)
                )
        };
        self.specs.iter().any(|spec| spec.dtype == DType::F64)
            || self.steps.iter().zip(&self.specs[self.inputs()..]).any(computes)
    }
}
