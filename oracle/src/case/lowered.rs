//! A case as a program of primitives, which also validates it.

use smallvec::SmallVec;

use crate::bound::{Choices, Real};
use crate::ops::lower::{Numbers, calls, lower_call};
use crate::primitive::Primitive;
use crate::reference::{Evaluation, Output, Program, evaluate};
use crate::tensor::require;
use crate::{Arithmetic, Case, DType, Invalid, MAX_NODES, Spec, Width};

#[derive(Default)]
pub(crate) struct Lowered {
    program: Program,
    /// Those of the case's values.
    numbers: Numbers,
}

impl Lowered {
    /// `known` are the case's specs, if the caller has them.
    pub fn new(case: &Case, known: Option<&[Spec]>) -> Result<Self, Invalid> {
        let mut lowered = Self::inputs(case);
        lowered.add_nodes(case, known).map(|()| lowered)
    }

    fn inputs(case: &Case) -> Self {
        let mut specs = Vec::with_capacity(case.inputs.len() + case.nodes.len());
        specs.extend(case.inputs.iter().map(|input| input.tensor.spec().clone()));
        Self { program: Program::new(specs), numbers: (0..case.inputs.len()).collect() }
    }

    fn add_nodes(&mut self, case: &Case, known: Option<&[Spec]>) -> Result<(), Invalid> {
        let Self { program, numbers } = self;
        require!(!case.nodes.is_empty(), "a case needs at least one node");
        if case.nodes.len() > MAX_NODES {
            return Err(Invalid::limit(format!("{} nodes are over the limit of {MAX_NODES}", case.nodes.len())));
        }
        for input in &case.inputs {
            program.budget.spend(input.tensor.shape())?;
            let dtype = input.tensor.dtype();
            require!(
                !input.grad || DType::FLOATS.contains(&dtype),
                "input {:?} is {dtype}, which has no gradient",
                input.name
            );
        }
        for call in calls(&case.nodes) {
            let node = &case.nodes[call.end - 1];
            program.node = call.end - 1;
            if let Some((known, primitive)) = known.and_then(|known| Some((known, node.op.primitive()?))) {
                let args: Numbers = node.args.iter().map(|&arg| numbers[arg]).collect();
                numbers.push(program.push_valid(primitive, &args, known[numbers.len()].clone()));
                continue;
            }
            lower_call(program, &case.nodes[call.clone()], numbers)
                .map_err(|invalid| invalid.at(call.start, &node.name, node.op.name()))?;
        }
        for (position, upstream) in case.outputs() {
            let (Some(upstream), output) = (upstream, &program.specs[numbers[case.inputs.len() + position]]) else {
                continue;
            };
            program.budget.spend(upstream.shape())?;
            let name = if position + 1 == case.nodes.len() { "the output" } else { &case.nodes[position].name };
            require!(
                DType::FLOATS.contains(&output.dtype),
                "{name} is {}, which takes no upstream gradient",
                output.dtype
            );
            require!(
                upstream.spec() == output,
                "upstream is {}{:?}, but {name} is {}{:?}",
                upstream.dtype(),
                upstream.shape(),
                output.dtype,
                output.shape
            );
        }
        Ok(())
    }

    /// The spec of one of the case's values.
    pub fn spec(&self, value: usize) -> &Spec {
        &self.program.specs[self.numbers[value]]
    }

    /// Whether midpoints in `f64` are ample: the implementation rounds far more coarsely, and every integer fits.
    pub fn suits_f64(&self, case: &Case, arithmetic: &Arithmetic) -> bool {
        arithmetic.sums != Width::F64
            && !self.program.needs_wide()
            && case.inputs.iter().all(|input| input.tensor.fits_f64())
    }

    /// Whether some step, with the dtype of its result, passes the test.
    pub fn has_step(&self, test: fn(&Primitive, DType) -> bool) -> bool {
        let Program { steps, specs, .. } = &self.program;
        steps.iter().zip(&specs[self.program.inputs()..]).any(|(step, spec)| test(&step.primitive, spec.dtype))
    }

    /// The elements that one evaluation computes.
    pub fn elements(&self) -> usize {
        self.program.specs.iter().map(Spec::elements).sum()
    }

    /// [`Evaluation::values`] are those of the case.
    pub fn evaluate<R: Real>(
        &self,
        case: &Case,
        arithmetic: &Arithmetic,
        choices: &Choices,
    ) -> Result<Evaluation<R>, Invalid> {
        let inputs = case.inputs.iter().map(|input| (&input.tensor, input.grad && case.upstream.is_some()));
        let output = |(position, upstream)| (self.numbers[case.inputs.len() + position], upstream);
        let outputs: SmallVec<[Output; 2]> = case.outputs().map(output).collect();
        let mut evaluation = evaluate(&self.program, inputs, &outputs, arithmetic, choices).map_err(|invalid| {
            let position = invalid.node.unwrap_or(0);
            invalid.at(position, &case.nodes[position].name, case.nodes[position].op.name())
        })?;
        if !self.numbers.iter().copied().eq(0..evaluation.values.len()) {
            let mut all: Vec<_> = std::mem::take(&mut evaluation.values).into_iter().map(Some).collect();
            for (at, &number) in self.numbers.iter().enumerate() {
                // A formula may give an operand, or one value twice.
                let earlier =
                    || evaluation.values[self.numbers[..at].iter().position(|&other| other == number)?].clone().into();
                let value = all[number].take().or_else(earlier);
                evaluation.values.extend(value);
            }
        }
        Ok(evaluation)
    }
}

impl Case {
    /// The type and shape of each value.
    ///
    /// # Errors
    /// If the case is invalid or over a limit. An index out of range shows only on evaluation.
    pub fn specs(&self) -> Result<Vec<Spec>, Invalid> {
        let (specs, outcome) = self.specs_so_far();
        outcome.map(|()| specs)
    }

    /// What one pass over it costs, in products. An element that is computed counts as some dozens.
    #[doc(hidden)]
    pub fn work(&self) -> usize {
        Lowered::new(self, None).map_or(0, |lowered| lowered.program.budget.cost())
    }

    /// The specs of the values before the first invalid node.
    #[doc(hidden)]
    pub fn specs_so_far(&self) -> (Vec<Spec>, Result<(), Invalid>) {
        let mut lowered = Lowered::inputs(self);
        let outcome = lowered.add_nodes(self, None);
        ((0..lowered.numbers.len()).map(|value| lowered.spec(value).clone()).collect(), outcome)
    }
}
