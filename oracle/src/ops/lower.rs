//! From ops to primitives.

use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Custom, Formula, Node, Op};
use crate::feature::Site;
use crate::primitive::{Definition, Primitive, TargetShape};
use crate::reference::Program;
use crate::tensor::attrs::Domain;
use crate::tensor::require;
use crate::{Facts, Feature, Invalid, Spec};

/// For each value of a graph of nodes, its number in a program.
pub(crate) type Numbers = SmallVec<[usize; 8]>;

/// Most formulas have no more steps.
const USUAL_STEPS: usize = 16;

impl Node {
    /// A node that applies `op` to the values numbered `args`, and is its first result.
    pub fn new(name: impl Into<std::borrow::Cow<'static, str>>, op: Op, args: &[usize]) -> Self {
        Self { name: name.into(), op, args: SmallVec::from_slice(args), result: 0, is_output: false, upstream: None }
    }

    /// Whether the next node is an earlier result of the same call.
    pub(crate) fn shares_call_with(&self, next: &Node) -> bool {
        // An op that holds a NaN does not equal itself.
        let is_same_op = || next.op == self.op || format!("{:?}", next.op) == format!("{:?}", self.op);
        next.result < self.result && next.args == self.args && is_same_op()
    }
}

/// The positions of the nodes of each call.
pub fn calls(nodes: &[Node]) -> impl DoubleEndedIterator<Item = Range<usize>> {
    let ends =
        (1..=nodes.len()).filter(|&end| nodes.get(end).is_none_or(|next| !nodes[end - 1].shares_call_with(next)));
    ends.map(|end| (1..end).rfind(|&at| !nodes[at - 1].shares_call_with(&nodes[at])).unwrap_or(0)..end)
}

/// Extends `tracked`, which says of each value before the nodes whether it takes a gradient.
pub(crate) fn track(nodes: &[Node], tracked: &mut SmallVec<[bool; 16]>) {
    for node in nodes {
        let operands = || node.args.iter().map(|&arg| tracked.get(arg) == Some(&true));
        let is_tracked = match &node.op {
            Op::Custom(custom) => {
                let mut inside = operands().collect();
                track(&custom.formula.nodes, &mut inside);
                custom.formula.results.get(node.result).is_some_and(|&result| inside.get(result) == Some(&true))
            }
            op => operands().any(|is_tracked| is_tracked) && op.record_passes_gradient(node.result),
        };
        tracked.push(is_tracked);
    }
}

/// Adds the steps of one call, and the number of each of its nodes.
pub(crate) fn lower_call(program: &mut Program, call: &[Node], numbers: &mut Numbers) -> Result<(), Invalid> {
    let args: Option<SmallVec<[usize; 4]>> = call[0].args.iter().map(|&arg| numbers.get(arg).copied()).collect();
    let results =
        call[0].op.lower(program, &args.ok_or_else(|| Invalid::new("an operand is not computed before it"))?)?;
    require!(call[0].result < results.len(), "it has {} results, not {}", results.len(), call[0].result + 1);
    numbers.extend(call.iter().map(|node| results[node.result]));
    Ok(())
}

impl Formula {
    /// A formula of these parts.
    pub fn new(operands: Vec<String>, nodes: Vec<Node>, results: Vec<usize>) -> Self {
        Self { operands, nodes, results }
    }

    /// The name of a value.
    pub fn name(&self, value: usize) -> &str {
        let node = || self.nodes.get(value - self.operands.len()).map_or("?", |node| &node.name);
        self.operands.get(value).map_or_else(node, String::as_str)
    }

    fn lower(&self, program: &mut Program, args: &[usize]) -> Result<SmallVec<[usize; 2]>, Invalid> {
        let mut numbers = Numbers::from_slice(args);
        for call in calls(&self.nodes) {
            let node = &self.nodes[call.end - 1];
            require!(!matches!(node.op, Op::Custom(_)), "a formula cannot hold another");
            lower_call(program, &self.nodes[call.clone()], &mut numbers)
                .map_err(|invalid| invalid.at(call.start, &node.name, node.op.name()))?;
        }
        let results: Option<SmallVec<_>> = self.results.iter().map(|&result| numbers.get(result).copied()).collect();
        results.filter(|results| !results.is_empty()).ok_or_else(|| Invalid::new("its formula names no result"))
    }
}

impl Custom {
    /// An op of this name that computes `formula`.
    pub fn new(name: impl Into<String>, formula: Formula) -> Self {
        Self { name: name.into(), formula: Arc::new(formula) }
    }

    /// What it computes.
    pub fn formula(&self) -> &Formula {
        &self.formula
    }
}

impl Op {
    /// Adds its steps, and gives the numbers of its results.
    fn lower(&self, program: &mut Program, args: &[usize]) -> Result<SmallVec<[usize; 2]>, Invalid> {
        require!(self.arity().contains(&args.len()), "it cannot take {} operands", args.len());
        if let Some(primitive) = self.primitive() {
            return Ok(smallvec![program.push(primitive, args)?]);
        }
        // Steps are large, so growing by doubling would copy more than a small case computes.
        program.steps.reserve(USUAL_STEPS);
        program.specs.reserve(USUAL_STEPS);
        // The gradient of each operand is written on its own, also where one value is several of them.
        let mut args = Numbers::from_slice(args);
        for at in 1..args.len() {
            if !program.is_inner && args[..at].contains(&args[at]) {
                args[at] = program.push(Primitive::Expand(TargetShape::default()), &args[at..=at])?;
            }
        }
        let (args, is_nested) = (&args, std::mem::replace(&mut program.is_inner, true));
        let results = match self {
            Op::Custom(custom) => custom.formula.lower(program, args),
            _ => self.lower_record(program, args),
        }?;
        program.is_inner = is_nested;
        results.iter().filter(|_| !is_nested).for_each(|&result| program.store(result));
        Ok(results)
    }

    /// The op alone as a program, with the numbers of its results.
    ///
    /// # Errors
    /// If the operands or attributes are invalid.
    #[doc(hidden)]
    pub fn program(&self, args: &[&Spec]) -> Result<(Program, SmallVec<[usize; 2]>), Invalid> {
        let mut program = Program::new(args.iter().map(|&arg| arg.clone()).collect());
        let results = self.lower(&mut program, &(0..args.len()).collect::<Numbers>())?;
        Ok((program, results))
    }

    /// The type and shape of its first result.
    ///
    /// # Errors
    /// If the operands or attributes are invalid.
    pub fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        match self.primitive().filter(|_| self.arity().contains(&args.len())) {
            Some(primitive) => primitive.infer(args),
            None => self.infer_all(args).map(|mut results| results.swap_remove(0)),
        }
    }

    /// The type and shape of each of its results.
    ///
    /// # Errors
    /// If the operands or attributes are invalid.
    pub fn infer_all(&self, args: &[&Spec]) -> Result<Vec<Spec>, Invalid> {
        let (program, results) = self.program(args)?;
        Ok(results.iter().map(|&result| program.specs[result].clone()).collect())
    }

    /// Adds what is true of a valid node of this op: what its primitive says, or else its record.
    pub(crate) fn facts(&self, site: &Site, facts: &mut Facts) {
        if let Some(primitive) = self.primitive().filter(|_| self.family().is_original()) {
            return primitive.facts(site, facts);
        }
        let (about, rank) = (self.about(), site.args.first().map_or(0, |data| data.rank()));
        if about.partners.is_some() {
            facts.elementwise(site);
        }
        if about.arity.0 < about.arity.1 && !matches!(self, Op::Custom(_)) {
            facts.flag(Feature::Bias, site.args.len() > about.arity.0);
        }
        if let Op::Attention(attention) = self {
            facts.flag(Feature::Grouped, attention.is_grouped(site.args));
        }
        for (at, &name) in self.attr_names().iter().enumerate() {
            let value = || self.attr(name).unwrap_or_default();
            match self.attr_domain(name) {
                Domain::Axis => facts.axes(value().as_i64().as_slice(), rank),
                Domain::Axes => facts.axis_list(serde_json::from_value::<Vec<i64>>(value()).ok().as_deref(), rank),
                _ if name == "keepdims" => facts.flag(Feature::Keepdims, value() == 1),
                _ if name == "block_size" => facts.opt_in(Feature::Blocked, value() != 0),
                _ if let Some(flag) = Feature::of_changed(name) => facts.flag(flag, !self.attrs().is_default(at)),
                _ => {}
            }
        }
    }
}
