//! The backend that runs a graph with some faults, or in some style.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use opdiff_oracle::internal::calls;
use opdiff_oracle::ops::Resize;
use opdiff_oracle::{Answer, Backend, Case, Failure, Info, Kernels, Node, Op, Shape, Support, Tensor, catch_panic};
use opdiff_scalar::Scalar;
use opdiff_scalar::shared::{self, run_case};

use crate::call::{Call, Outcome};
use crate::flaw::{Fault, Flaw, Pass};
use crate::formulas::Styled;
use crate::kernel::{Kernel, Style};
use crate::tensors::{mapped, numbered, positions};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CACHED_PLANS: usize = 8;

pub struct Subject {
    name: &'static str,
    /// Set for a sound variant.
    style: Option<Style>,
    faults: Vec<Fault>,
    /// Recent resizes: the input's shape, the cache's key and the attributes.
    plans: VecDeque<(Shape, Resize, Resize)>,
    /// Seeds the chance of an unsteady fault, so that a run can be repeated.
    draws: u64,
}

impl Subject {
    pub fn faulty(name: &'static str, faults: Vec<Fault>) -> Self {
        Self { name, style: None, faults, plans: VecDeque::new(), draws: 0 }
    }

    pub fn sound(name: &'static str, style: Style) -> Self {
        Self { style: Some(style), ..Self::faulty(name, Vec::new()) }
    }

    /// The flaws that act on this call.
    fn striking(&mut self, op: &Op, pass: Pass) -> Vec<Flaw> {
        let mut strikes = |fault: &&Fault| {
            let mut hasher = DefaultHasher::new();
            self.draws += 1;
            self.draws.hash(&mut hasher);
            hasher.finish().is_multiple_of(fault.one_in)
        };
        self.faults
            .iter()
            .filter(|fault| fault.acts_on(op, pass))
            .filter(&mut strikes)
            .map(|fault| fault.flaw)
            .collect()
    }

    fn look_up_plan(&mut self, call: &mut Call, blank: fn(&mut Resize)) {
        let (shape, attrs) = (Shape::from_slice(call.shape(0)), call.resize());
        let mut key = attrs.clone();
        blank(&mut key);
        match self.plans.iter().find(|plan| plan.0 == shape && plan.1 == key) {
            Some(plan) => attrs.clone_from(&plan.2),
            None => self.plans.push_front((shape, key, attrs.clone())),
        }
        self.plans.truncate(CACHED_PLANS);
    }
}

impl Backend for Subject {
    fn info(&self) -> Info {
        if let Some(style) = self.style {
            let support = Support::latest();
            return Info::new(format!("sound:{}", self.name), VERSION, support).with_arithmetic(style.arithmetic());
        }
        let mut support = Support::everything();
        let flawed: Vec<Op> = self.faults.iter().flat_map(|fault| fault.ops.split(' ')).flat_map(Op::named).collect();
        let is_kept = |op: Op| op.is_view() || flawed.iter().any(|flawed| flawed.family() == op.family());
        support.ops.retain(|name, _| Op::named(name).is_ok_and(is_kept));
        Info::new(format!("planted:{}", self.name), VERSION, support)
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        let values = case.inputs.iter().map(|input| input.tensor.clone()).collect();
        catch_panic(|| run_case(&mut Run { subject: self, case, values }, case))
    }
}

/// A subject at work on one case.
struct Run<'a> {
    subject: &'a mut Subject,
    case: &'a Case,
    /// The inputs and the results so far.
    values: Vec<Tensor>,
}

impl<'a> Run<'a> {
    fn node(&self, op: &Op) -> &'a Node {
        self.case.nodes.iter().find(|node| std::ptr::eq(&node.op, op)).expect("the op is one of the case's")
    }

    fn styled(&self) -> Styled {
        Styled(self.subject.style.unwrap_or(Style::WIDE))
    }

    fn call(&self, op: &Op, args: &[&Tensor], output: Tensor) -> Call {
        let tracked = self.case.tracked();
        Call {
            op: op.clone(),
            args: args.iter().map(|&arg| arg.clone()).collect(),
            tracked: self.node(op).args.iter().map(|&value| tracked[value]).collect(),
            upstream: Tensor::zeros(output.dtype(), &[0]),
            output,
            wanted: None,
        }
    }

    /// A value as a kernel reads it that gets its strides wrong; `None` if no view made it.
    fn misread(&self, value: usize, misplace: fn(&Op, &mut [usize])) -> Option<Tensor> {
        let view = self.case.producer(value).filter(|node| node.op.is_view())?;
        let storage = &self.values[view.args[0]];
        let mut places = positions(&Scalar.forward(&view.op, &[&numbered(storage.shape(), 0)]).ok()?);
        if !places.is_empty() {
            misplace(&view.op, &mut places);
        }
        places.iter_mut().for_each(|place| *place %= storage.len());
        Some(storage.take(self.values[value].shape(), &places))
    }

    fn compute(&mut self, node: &Node, mut call: Call, flaws: &[Flaw]) -> Outcome {
        for &flaw in flaws {
            match flaw {
                Flaw::Before(change) => change(&mut call),
                Flaw::Cache(blank) => self.subject.look_up_plan(&mut call, blank),
                Flaw::Panics(message, applies) => assert!(!applies(&call), "{message}"),
                Flaw::Layout(arg, misplace) => {
                    if let Some(misread) = self.misread(node.args[arg], misplace) {
                        call.args[arg] = misread;
                    }
                }
                Flaw::Instead(own) => {
                    if let Some(outcome) = own(&call) {
                        return outcome;
                    }
                }
                _ => {}
            }
        }
        let style = self.subject.style.or(flaws.iter().any(Flaw::is_step).then_some(Style::WIDE));
        let result = style.map_or_else(|| call.right(), |style| Kernel::new(style, flaws, &call).run())?;
        Ok(flaws.iter().fold(result, |result, flaw| match flaw {
            Flaw::After(change) if result.dtype().is_float() => {
                mapped(&result, |index, value| change(&call, index, value))
            }
            _ => result,
        }))
    }
}

impl Kernels for Run<'_> {
    fn forward(&mut self, op: &Op, args: &[&Tensor]) -> Outcome {
        let flaws = self.subject.striking(op, Pass::Forward);
        // The right kernel validates the operands, so that no fault has to.
        let result = match Scalar.forward(op, args) {
            Ok(right) if flaws.is_empty() && self.subject.style.is_none() => right,
            Ok(right) => self.compute(self.node(op), self.call(op, args, right), &flaws)?,
            Err(refusal) => {
                let accept = |flaw: &Flaw| if let Flaw::Accepts(own) = flaw { own(op, args) } else { None };
                flaws.iter().find_map(accept).ok_or(refusal)?
            }
        };
        self.values.push(result.clone());
        Ok(result)
    }

    fn backward(&mut self, op: &Op, args: &[&Tensor], output: &Tensor, upstream: &Tensor, arg: usize) -> Outcome {
        let flaws = self.subject.striking(op, Pass::Backward);
        let call = Call { wanted: Some(arg), upstream: upstream.clone(), ..self.call(op, args, output.clone()) };
        self.compute(self.node(op), call, &flaws)
    }

    fn forward_all(&mut self, op: &Op, args: &[&Tensor]) -> Result<Vec<Tensor>, Failure> {
        let results = shared::forward_all(&mut self.styled(), op, args)?;
        let nodes = &self.case.nodes[self.values.len() - self.case.inputs.len()..];
        let call = calls(nodes).next().unwrap_or_default();
        self.values.extend(nodes[call].iter().filter_map(|node| results.get(node.result).cloned()));
        Ok(results)
    }

    fn backward_all(
        &mut self,
        op: &Op,
        args: &[&Tensor],
        _: &[Tensor],
        upstreams: &[Option<Tensor>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Tensor>>, Failure> {
        shared::backward_all(&mut self.styled(), op, args, upstreams, wanted)
    }

    fn accumulate(&mut self, earlier: Tensor, later: Tensor) -> Outcome {
        if self.subject.faults.iter().any(|fault| matches!(fault.flaw, Flaw::Overwrites)) {
            return Ok(later);
        }
        Scalar.accumulate(earlier, later)
    }
}
