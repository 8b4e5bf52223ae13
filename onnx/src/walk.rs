//! Going through the nodes of a model, into its functions and through its control flow.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use opdiff_oracle::{DType, json};

use crate::graph::{Graph, Value};
use crate::node::{Outputs, Use, axis};
use crate::proto::{self, Attribute, Function};
use crate::{rewrite, tensor};

/// The most nodes of a model, with functions inlined and loops unrolled.
const MAX_STEPS: usize = 100_000;
/// The most functions and subgraphs within each other.
const MAX_DEPTH: usize = 32;
/// Before it, operands did not broadcast as they do now. `Not` has not changed since opset 1.
const OLDEST_OPSET: i64 = 7;

const CONTROL_FLOW: [&str; 3] = ["If", "Loop", "Scan"];

/// Whether an attribute that nothing has read changes no right answer.
fn is_without_effect(name: &str, attr: &Attribute) -> bool {
    match name {
        // They say how precisely or in which order to work, or apply to a result or a dtype that is refused.
        "stash_type" | "softmax_precision" | "precision" | "sorted" | "storage_order" | "round_mode" => true,
        "ceil_mode" => attr.i() == 0,
        "spatial" => attr.i() == 1,
        _ => false,
    }
}

/// The names that a graph or a function can see.
struct Scope<'a, 's> {
    /// `None` for an optional input of a function that the call leaves out.
    values: HashMap<&'a str, Option<Value>>,
    outer: Option<&'s Scope<'a, 's>>,
    /// Those of the call that this is the body of.
    attrs: &'s [(&'a str, &'a Attribute)],
    opset: i64,
}

impl Scope<'_, '_> {
    fn get(&self, name: &str) -> Result<Option<Value>, String> {
        let found = std::iter::successors(Some(self), |scope| scope.outer).find_map(|scope| scope.values.get(name));
        let missing = || format!("{name:?} is no input, no initializer and no output of an earlier node");
        if name.is_empty() { Ok(None) } else { found.copied().ok_or_else(missing) }
    }

    fn outputs<'n>(&self, names: impl Iterator<Item = &'n String>) -> Outputs {
        names.map(|name| self.get(name)?.ok_or_else(|| format!("the output {name:?} has no value"))).collect()
    }
}

/// What became of a node of the main graph.
pub struct Visit {
    pub name: String,
    pub op: String,
    /// The calls that it stands for.
    pub calls: std::ops::Range<usize>,
    pub problem: Option<String>,
}

pub struct Walk<'a> {
    pub graph: Graph,
    functions: HashMap<(&'a str, &'a str, &'a str), &'a Function>,
    folder: &'a Path,
    steps: usize,
    depth: usize,
}

impl<'a> Walk<'a> {
    pub fn new(functions: &'a [Function], folder: &'a Path) -> Self {
        let functions = functions.iter().map(|each| ((&*each.domain, &*each.name, &*each.overload), each)).collect();
        Self { graph: Graph::default(), functions, folder, steps: 0, depth: 0 }
    }

    /// The model's function that a node calls. ONNX's own op goes before a function of its name.
    fn function(&self, node: &proto::Node) -> Option<&'a Function> {
        self.functions.get(&(&*node.domain, &*node.op_type, &*node.overload)).copied().filter(|_| !is_known(node))
    }

    /// The ops that opdiff does not know, among these nodes and all that they lead to.
    pub fn unknown_ops(&self, nodes: &'a [proto::Node]) -> BTreeSet<String> {
        let (mut unknown, mut entered, mut open) = (BTreeSet::new(), BTreeSet::new(), vec![nodes]);
        while let Some(nodes) = open.pop() {
            for node in nodes {
                open.extend(node.attribute.iter().filter_map(|attr| Some(&attr.g.as_ref()?.node[..])));
                match self.function(node) {
                    Some(function) => open.extend(entered.insert(&raw const *function).then_some(&function.node[..])),
                    None => unknown.extend((!is_known(node)).then(|| full_name(node))),
                }
            }
        }
        unknown
    }

    /// The outputs of the main graph.
    pub fn model(&mut self, graph: &'a proto::Graph, opset: i64, inputs: Vec<(&'a str, Value)>) -> Outputs {
        let values = inputs.into_iter().map(|(name, value)| (name, Some(value))).collect();
        self.body(graph, Scope { values, outer: None, attrs: &[], opset })
    }

    /// Goes through the main graph past any node that fails. `stand_in` gives an input for such a node's output.
    pub fn survey(
        &mut self,
        graph: &'a proto::Graph,
        opset: i64,
        inputs: Vec<(&'a str, Value)>,
        stand_in: impl Fn(&mut Graph, &str) -> Option<Value>,
    ) -> Result<Vec<Visit>, String> {
        let values = inputs.into_iter().map(|(name, value)| (name, Some(value))).collect();
        let (mut scope, mut visits) = (Scope { values, outer: None, attrs: &[], opset }, Vec::new());
        // For each value that is lost, the node with which that began.
        let mut lost: HashMap<&str, String> = HashMap::new();
        self.initializers(graph, &mut scope)?;
        for node in &graph.node {
            let output = node.output.iter().find(|name| !name.is_empty());
            let (name, first) = (
                Some(&node.name).filter(|name| !name.is_empty()).or(output).cloned().unwrap_or_default(),
                self.graph.calls.len(),
            );
            self.graph.label.clone_from(&name);
            self.depth = 1;
            let origin = node.input.iter().find_map(|input| lost.get(&**input)).cloned();
            let problem = match &origin {
                Some(origin) => {
                    Some(format!("it comes after {origin:?}, and the model does not state the shapes there"))
                }
                None => self.node(node, &mut scope).err(),
            };
            let calls = first..if problem.is_some() { first } else { self.graph.calls.len() };
            for output in node.output.iter().filter(|name| problem.is_some() && !name.is_empty()) {
                match stand_in(&mut self.graph, output) {
                    Some(value) => _ = scope.values.insert(output, Some(value)),
                    None => _ = lost.insert(output, origin.clone().unwrap_or_else(|| name.clone())),
                }
            }
            visits.push(Visit { name, op: full_name(node), calls, problem });
        }
        Ok(visits)
    }

    fn body(&mut self, graph: &'a proto::Graph, mut scope: Scope<'a, '_>) -> Outputs {
        self.initializers(graph, &mut scope)?;
        self.nodes(&graph.node, &mut scope)?;
        scope.outputs(graph.output.iter().map(|output| &output.name))
    }

    fn initializers(&mut self, graph: &'a proto::Graph, scope: &mut Scope<'a, '_>) -> Result<(), String> {
        if !graph.sparse_initializer.is_empty() {
            return Err("it has a sparse initializer, which opdiff does not read".into());
        }
        for stored in &graph.initializer {
            self.step()?;
            // An input that is given goes before its default.
            if !scope.values.contains_key(&*stored.name) {
                self.graph.label.clone_from(&stored.name);
                let value = tensor::decode(stored, self.folder).and_then(|tensor| self.graph.constant(tensor));
                let value = value.map_err(|cause| format!("initializer {:?}: {cause}", stored.name))?;
                scope.values.insert(&stored.name, Some(value));
            }
        }
        Ok(())
    }

    fn step(&mut self) -> Result<(), String> {
        self.steps += 1;
        match (self.steps, self.depth) {
            (..=MAX_STEPS, ..=MAX_DEPTH) => Ok(()),
            (_, ..=MAX_DEPTH) => Err(format!("the model is over the limit of {MAX_STEPS} nodes, with loops unrolled")),
            _ => Err(format!("functions and subgraphs are nested over the limit of {MAX_DEPTH}")),
        }
    }

    fn nodes(&mut self, nodes: &'a [proto::Node], scope: &mut Scope<'a, '_>) -> Result<(), String> {
        self.depth += 1;
        for node in nodes {
            let label = node.output.iter().find(|name| !name.is_empty()).cloned().unwrap_or_default();
            self.graph.label.clone_from(&label);
            self.node(node, scope).map_err(|cause| match cause.starts_with("node ") && self.depth > 2 {
                true => cause,
                false => format!("node {label:?} ({}): {cause}", full_name(node)),
            })?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn node(&mut self, node: &'a proto::Node, scope: &mut Scope<'a, '_>) -> Result<(), String> {
        self.step()?;
        let resolve = |attr: &'a Attribute| match &*attr.ref_attr_name {
            "" => Some((&*attr.name, attr)),
            outer => scope.attrs.iter().find(|(name, _)| *name == outer).map(|(_, given)| (&*attr.name, *given)),
        };
        let mut used = Use {
            kind: &node.op_type,
            opset: scope.opset,
            inputs: node.input.iter().map(|name| scope.get(name)).collect::<Result<_, _>>()?,
            attrs: node.attribute.iter().filter_map(resolve).collect(),
            outputs: node.output.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
            folder: self.folder,
        };
        let first_new = self.graph.values.len();
        let results = match self.function(node) {
            Some(function) => self.inline(function, used.clone())?,
            None if !is_known(node) => return Err("opdiff does not know the op".into()),
            None => self.standard(&mut used, scope)?,
        };
        if results.len() < used.outputs {
            return Err(format!("it has {} outputs, and opdiff gives only {}", used.outputs, results.len()));
        }
        for (name, value) in node.output.iter().zip(results).filter(|(name, _)| !name.is_empty()) {
            if value >= first_new {
                self.graph.values[value].name.clone_from(name);
            }
            scope.values.insert(name, Some(value));
        }
        Ok(())
    }

    fn standard(&mut self, node: &mut Use<'a>, scope: &Scope<'a, '_>) -> Outputs {
        if node.opset < OLDEST_OPSET && node.kind != "Not" {
            return Err(format!("opset {} is too old; convert the model to opset 11 or later", node.opset));
        }
        let results = match (node.kind, rewrite::rule(node.kind)) {
            (_, Some(rule)) => rule(&mut self.graph, node),
            ("If", _) => self.branch(node, scope),
            ("Loop", _) => self.unroll_loop(node, scope),
            _ => self.unroll_scan(node, scope),
        }?;
        match node.attrs.iter().find(|(name, attr)| !is_without_effect(name, attr)) {
            Some((name, _)) => Err(format!("opdiff does not know its attribute {name}")),
            None => Ok(results),
        }
    }

    fn inline(&mut self, function: &'a Function, mut call: Use<'a>) -> Outputs {
        if call.inputs.len() > function.input.len() {
            return Err(format!("it has {} inputs, and the function {}", call.inputs.len(), function.input.len()));
        }
        call.attrs.extend(function.attribute_proto.iter().map(|default| (&*default.name, default)));
        let values = function.input.iter().enumerate().map(|(at, name)| (&**name, call.optional(at))).collect();
        let opset = proto::standard_version(&function.opset_import).unwrap_or(call.opset);
        let mut scope = Scope { values, outer: None, attrs: &call.attrs, opset };
        self.nodes(&function.node, &mut scope)?;
        scope.outputs(function.output.iter().take(call.outputs))
    }

    fn subgraph(&mut self, graph: &'a proto::Graph, args: &[Value], outer: &Scope<'a, '_>) -> Outputs {
        self.step()?;
        if args.len() != graph.input.len() {
            return Err(format!("its graph takes {} inputs, not {}", graph.input.len(), args.len()));
        }
        let values = graph.input.iter().zip(args).map(|(input, &value)| (&*input.name, Some(value))).collect();
        self.body(graph, Scope { values, outer: Some(outer), attrs: outer.attrs, opset: outer.opset })
    }

    /// Only the branch that these inputs take becomes part of the case.
    fn branch(&mut self, node: &mut Use<'a>, scope: &Scope<'a, '_>) -> Outputs {
        let (then, otherwise) = (node.subgraph("then_branch")?, node.subgraph("else_branch")?);
        let holds = self.graph.scalar(node.input(0)?)? != 0.0;
        self.subgraph(if holds { then } else { otherwise }, &[], scope)
    }

    fn unroll_loop(&mut self, node: &mut Use<'a>, scope: &Scope<'a, '_>) -> Outputs {
        let body = node.subgraph("body")?;
        let most = node.optional(0).map_or(Ok(f64::INFINITY), |most| self.graph.scalar(most))?;
        let mut state = vec![node.optional(1).map_or_else(|| self.graph.number(DType::Bool, 1.0), Ok)?];
        state.extend((2..node.inputs.len()).map(|position| node.input(position)).collect::<Outputs>()?);
        let mut rounds = Vec::new();
        while (rounds.len() as f64) < most && (node.optional(1).is_none() || self.graph.scalar(state[0])? != 0.0) {
            let round = self.graph.number(DType::I64, rounds.len() as f64)?;
            let results = self.subgraph(body, &[&[round], &state[..]].concat(), scope)?;
            rounds.push(carry(&mut state, &results)?);
        }
        let stacked = (0..node.outputs.saturating_sub(state.len() - 1)).map(|at| self.stack(&rounds, at, 0, false));
        state[1..].iter().copied().map(Ok).chain(stacked).collect()
    }

    fn unroll_scan(&mut self, node: &mut Use<'a>, scope: &Scope<'a, '_>) -> Outputs {
        if node.opset < 9 {
            return Err("it meant something else in opset 8; convert the model to opset 11 or later".into());
        }
        let (body, mut state) = (node.subgraph("body")?, node.all_inputs()?);
        let scanned = node.int("num_scan_inputs")?.and_then(|count| usize::try_from(count).ok());
        let scanned = scanned.filter(|count| (1..=state.len()).contains(count)).ok_or("num_scan_inputs is wrong")?;
        let scanned = state.split_off(state.len() - scanned);
        let mut list = |name| node.ints(name).map(Option::unwrap_or_default);
        let (in_axes, in_reversed) = (list("scan_input_axes")?, list("scan_input_directions")?);
        let (out_axes, out_reversed) = (list("scan_output_axes")?, list("scan_output_directions")?);
        let nth = |list: &[i64], at: usize| list.get(at).copied().unwrap_or(0);
        let length = |(at, &input): (usize, &Value)| {
            let shape = self.graph.shape(input);
            Ok(shape[axis(nth(&in_axes, at), shape.len())?])
        };
        let lengths: BTreeSet<usize> = scanned.iter().enumerate().map(length).collect::<Result<_, String>>()?;
        let count = lengths.first().copied().filter(|_| lengths.len() == 1).ok_or("its inputs differ in length")?;
        let mut rounds = Vec::new();
        for round in 0..count {
            let mut args = state.clone();
            for (at, &input) in scanned.iter().enumerate() {
                let index = if nth(&in_reversed, at) == 0 { round } else { count - 1 - round };
                let index = self.graph.number(DType::I64, index as f64)?;
                args.push(self.graph.apply_with("gather", &[input, index], json!({"axis": nth(&in_axes, at)}))?);
            }
            let results = self.subgraph(body, &args, scope)?;
            rounds.push(carry(&mut state, &results)?);
        }
        let stacked = (0..node.outputs.saturating_sub(state.len()))
            .map(|at| self.stack(&rounds, at, nth(&out_axes, at), nth(&out_reversed, at) != 0));
        state.iter().copied().map(Ok).chain(stacked).collect()
    }

    /// One output of every round, along a new axis.
    fn stack(&mut self, rounds: &[Vec<Value>], output: usize, along: i64, is_reversed: bool) -> Result<Value, String> {
        let mut parts = Vec::new();
        for round in rounds {
            let part = *round.get(output).ok_or("its graph has too few outputs")?;
            let mut shape = self.graph.shape(part);
            shape.insert(axis(along, shape.len() + 1)?, 1);
            parts.push(self.graph.reshape(part, &shape)?);
        }
        if is_reversed {
            parts.reverse();
        }
        match parts.len() {
            0 => Err("it runs no round, so an output has no shape".into()),
            _ => self.graph.apply_with("concat", &parts, json!({"axis": along})),
        }
    }
}

/// Takes the next state from the results of a round, and gives the others.
fn carry(state: &mut [Value], results: &[Value]) -> Outputs {
    let (next, others) = results.split_at_checked(state.len()).ok_or("its graph has too few outputs")?;
    state.copy_from_slice(next);
    Ok(others.to_vec())
}

fn is_known(node: &proto::Node) -> bool {
    proto::is_standard(&node.domain)
        && (CONTROL_FLOW.contains(&&*node.op_type) || rewrite::rule(&node.op_type).is_some())
}

fn full_name(node: &proto::Node) -> String {
    if proto::is_standard(&node.domain) { node.op_type.clone() } else { format!("{}.{}", node.domain, node.op_type) }
}
