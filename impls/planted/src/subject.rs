//! The backend that runs a graph with some faults, or in some style.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use opdiff_oracle::internal::calls;
use opdiff_oracle::ops::Resize;
use opdiff_oracle::{
    Answer, Backend, Case, DType, Failure, Info, Kernels, Node, Op, Shape, Support, Tensor, catch_panic,
};
use opdiff_scalar::Scalar;
use opdiff_scalar::shared::{self, run_case};

use crate::call::{Call, Outcome};
use crate::flaw::{Fault, Flaw, Pass};
use crate::formulas::Styled;
use crate::fused;
use crate::kernel::{Kernel, Style};
use crate::tensors::{mapped, numbered, positions, ravel};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CACHED_PLANS: usize = 8;

pub struct Subject {
    name: &'static str,
    /// Set for a sound variant.
    style: Option<Style>,
    /// The ops of a sound variant that has only some.
    ops: &'static str,
    is_declared: bool,
    faults: Vec<Fault>,
    /// Recent resizes: the input's shape, the cache's key and the attributes.
    plans: VecDeque<(Shape, Resize, Resize)>,
    /// Seeds the chance of an unsteady fault, so that a run can be repeated.
    draws: u64,
}

impl Subject {
    pub fn faulty(name: &'static str, faults: Vec<Fault>) -> Self {
        Self { name, style: None, ops: "", is_declared: true, faults, plans: VecDeque::new(), draws: 0 }
    }

    pub fn sound(name: &'static str, style: Style, ops: &'static str, is_declared: bool) -> Self {
        Self { style: Some(style), ops, is_declared, ..Self::faulty(name, Vec::new()) }
    }

    /// The faults that act on this call.
    fn striking(&mut self, op: &Op, pass: Pass) -> Vec<Fault> {
        let mut strikes = |fault: &&Fault| {
            let mut hasher = DefaultHasher::new();
            self.draws += 1;
            self.draws.hash(&mut hasher);
            hasher.finish().is_multiple_of(fault.one_in)
        };
        self.faults.iter().filter(|fault| fault.acts_on(op, pass)).filter(&mut strikes).copied().collect()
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
            let mut support = Support::latest();
            let is_own = |op: Op| op.is_view() || self.ops.split(' ').any(|name| name == op.name());
            support.ops.retain(|name, _| self.ops.is_empty() || Op::named(name).is_ok_and(is_own));
            // These kernels list each product before they add any up.
            support.max_work = Some(if self.ops.is_empty() { 0 } else { 1 << 20 });
            let (kind, declared) = if self.is_declared { ("sound", style) } else { ("undeclared", style.as_claimed()) };
            return Info::new(format!("{kind}:{}", self.name), VERSION, support).with_arithmetic(declared.arithmetic());
        }
        let flawed: Vec<Op> = self.faults.iter().flat_map(|fault| fault.ops.split(' ')).flat_map(Op::named).collect();
        let original = Support::everything();
        let is_basic = flawed.iter().all(|op| original.ops.contains_key(op.name()));
        let mut support = if is_basic { original } else { Support::latest() };
        support.max_work = self.faults.iter().all(|fault| fault.threshold.is_none()).then_some(0);
        let is_kept = |op: Op| op.is_view() || flawed.iter().any(|flawed| flawed.family() == op.family());
        support.ops.retain(|name, _| Op::named(name).is_ok_and(is_kept));
        let info = Info::new(format!("planted:{}", self.name), VERSION, support);
        // Kernels for layers and for large operands sum in f32, as `scalar` does.
        if info.support.max_work.is_none() || !is_basic { info.with_arithmetic(Scalar.info().arithmetic) } else { info }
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

    fn compute(&mut self, node: &Node, mut call: Call, faults: &[Fault]) -> Outcome {
        let is_reached = |fault: &&Fault| fault.threshold.is_none_or(|threshold| threshold(&call));
        let flaws = &faults.iter().filter(is_reached).map(|fault| fault.flaw).collect::<Vec<_>>();
        if flaws.is_empty() && call.wanted.is_none() && self.subject.style.is_none() {
            return Ok(call.output);
        }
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
                Flaw::Formula(own) if call.args[0].dtype() != DType::F64 && call.args[0].dtype().is_float() => {
                    let factor =
                        |index: &[usize]| call.wanted.map_or(1.0, |_| call.upstream.get(ravel(index, call.shape(0))));
                    return Ok(mapped(&call.args[0], |index, x| factor(index) * f64::from(own(&call, x as f32))));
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
        if let (Some(style), Op::Tanh(_) | Op::Rsqrt(_)) = (self.subject.style, op) {
            self.values.push(shared::forward(&mut Styled(style), op, args)?);
            return Ok(self.values[self.values.len() - 1].clone());
        }
        let flaws = self.subject.striking(op, Pass::Forward);
        // The right kernel validates the operands, so that no fault has to.
        let result = match Scalar.forward(op, args) {
            Ok(right) if flaws.is_empty() && self.subject.style.is_none() => right,
            Ok(right) => self.compute(self.node(op), self.call(op, args, right), &flaws)?,
            Err(refusal) => {
                let accept = |fault: &Fault| if let Flaw::Accepts(own) = fault.flaw { own(op, args) } else { None };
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
        let faults = self.subject.striking(op, Pass::Forward);
        let mut results = match self.subject.style {
            Some(style) => fused::forward(style, op, args, shared::forward_all(&mut Styled(style), op, args)?)?,
            None => Scalar.forward_all(op, args)?,
        };
        if !faults.is_empty() {
            let call = self.call(op, args, results[0].clone());
            for fault in &faults {
                if let Flaw::Further(change) = fault.flaw {
                    change(&call, &mut results[1..]);
                }
            }
            results[0] = self.compute(self.node(op), call, &faults)?;
        }
        let nodes = &self.case.nodes[self.values.len() - self.case.inputs.len()..];
        let call = calls(nodes).next().unwrap_or_default();
        self.values.extend(nodes[call].iter().filter_map(|node| results.get(node.result).cloned()));
        Ok(results)
    }

    fn backward_all(
        &mut self,
        op: &Op,
        args: &[&Tensor],
        results: &[Tensor],
        upstreams: &[Option<Tensor>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Tensor>>, Failure> {
        if let Some(style) = self.subject.style {
            return shared::backward_all(&mut Styled(style), op, args, upstreams, wanted);
        }
        let mut grads = Scalar.backward_all(op, args, results, upstreams, wanted)?;
        // A fault sees only what arrives at the first result.
        if let [Some(upstream), others @ ..] = upstreams
            && others.iter().all(Option::is_none)
            && self.subject.faults.iter().any(|fault| fault.acts_on(op, Pass::Backward))
        {
            for arg in (0..args.len()).filter(|&arg| wanted[arg]) {
                grads[arg] = Some(self.backward(op, args, &results[0], upstream, arg)?);
            }
        }
        Ok(grads)
    }

    fn accumulate(&mut self, earlier: Tensor, later: Tensor) -> Outcome {
        if self.subject.faults.iter().any(|fault| matches!(fault.flaw, Flaw::Overwrites)) {
            return Ok(later);
        }
        Scalar.accumulate(earlier, later)
    }
}
