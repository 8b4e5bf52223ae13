//! Cutting a model into its distinct layers, and the runs of nodes that an optimizer might fuse.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use opdiff_oracle::{Case, Family, Input, Node, Tensor};

use crate::graph::{Graph, Value};
use crate::walk::Visit;

/// The most calls in a run of nodes. A layer norm that is spelt out has 9.
const LONGEST_RUN: usize = 10;
/// Constants up to this size, such as exponents, tell layers apart. Larger ones are weights, and do not.
const MOST_TELLING: usize = 8;

/// A node of a model's main graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelNode {
    /// Its name, or else that of its first output.
    pub name: String,
    /// Its ONNX op.
    pub op: String,
    /// Why it is in no layer, unless it is folded into a shape or a constant.
    pub problem: Option<String>,
}

/// One node or a run of nodes, which stands for all that have the same ops, attributes and shapes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layer {
    /// The positions in [`Layers::nodes`] of all that it stands for.
    pub nodes: BTreeSet<usize>,
    calls: Vec<usize>,
}

/// A model, cut up.
pub struct Layers {
    /// The nodes of its main graph.
    pub nodes: Vec<ModelNode>,
    /// The single nodes, and then the runs.
    pub layers: Vec<Layer>,
    /// The named axes that were given no length, with the one that they have instead.
    pub assumed: BTreeMap<String, usize>,
    graph: Graph,
    opset: u64,
}

/// The values that these calls take from outside, in the order of their first use.
fn operands(graph: &Graph, calls: &[usize]) -> Vec<Value> {
    let mut operands = Vec::new();
    for &arg in calls.iter().flat_map(|&call| &graph.calls[call].args) {
        if !operands.contains(&arg) && graph.values[arg].source.is_none_or(|(call, _)| !calls.contains(&call)) {
            operands.push(arg);
        }
    }
    operands
}

/// What is the same for all places at which one layer stands.
fn key(graph: &mut Graph, calls: &[usize]) -> String {
    let (mut values, mut key) = (operands(graph, calls), String::new());
    for &value in &values {
        let entry = &graph.values[value];
        let _ = write!(key, "{:?}{}", entry.spec, entry.is_constant);
        if entry.is_constant && entry.spec.elements() <= MOST_TELLING && entry.spec.dtype.size() > 1 {
            let _ = write!(key, "{:?}", graph.tensor(value).map(|tensor| tensor.to_vec::<f64>()));
        }
    }
    for call in calls.iter().map(|&call| &graph.calls[call]) {
        let args: Vec<_> = call.args.iter().map(|arg| values.iter().position(|value| value == arg)).collect();
        let _ = write!(key, "{:?}{args:?}", call.op);
        values.extend(&call.results);
    }
    key
}

/// Who computes each call, and who uses its results.
struct Wiring {
    /// For each node, its calls that depend on the model's inputs.
    calls: Vec<Vec<usize>>,
    users: Vec<BTreeSet<usize>>,
    multiplies: Vec<bool>,
}

impl Wiring {
    fn of(graph: &Graph, visits: &[Visit]) -> Self {
        let varies = |&call: &usize| !graph.values[graph.calls[call].results[0]].is_constant;
        let calls: Vec<Vec<usize>> = visits.iter().map(|visit| visit.calls.clone().filter(varies).collect()).collect();
        let owners: BTreeMap<usize, usize> =
            calls.iter().enumerate().flat_map(|(node, own)| own.iter().map(move |&call| (call, node))).collect();
        let mut users = vec![BTreeSet::new(); calls.len()];
        for (&call, &user) in &owners {
            let producers = graph.calls[call].args.iter().filter_map(|&arg| owners.get(&graph.values[arg].source?.0));
            producers.filter(|&&producer| producer != user).for_each(|&producer| _ = users[producer].insert(user));
        }
        let is_product = |&call: &usize| {
            let op = &graph.calls[call].op;
            matches!(op.family(), Family::Matmul | Family::Conv | Family::Dense | Family::Attention)
                || op.name() == "matmul_integer"
        };
        Self { multiplies: calls.iter().map(|own| own.iter().any(is_product)).collect(), calls, users }
    }

    /// The shortest and the longest run from a node that has one product at most, and whose inner values nothing else uses.
    fn runs(&self, first: usize) -> Vec<Vec<usize>> {
        let (mut run, mut open, mut closed) = (vec![first], self.users[first].clone(), Vec::new());
        while let Some(next) = open.pop_first() {
            run.push(next);
            let calls: usize = run.iter().map(|&node| self.calls[node].len()).sum();
            if calls > LONGEST_RUN || run.iter().filter(|&&node| self.multiplies[node]).count() > 1 {
                break;
            }
            if open.is_empty() {
                closed.truncate(1);
                closed.push(run.clone());
            }
            open.extend(&self.users[next]);
        }
        closed
    }
}

impl Layers {
    pub(crate) fn new(mut graph: Graph, visits: Vec<Visit>, opset: i64, assumed: BTreeMap<String, usize>) -> Self {
        let wiring = Wiring::of(&graph, &visits);
        let computing = || (0..visits.len()).filter(|&node| !wiring.calls[node].is_empty());
        let (mut layers, mut places) = (Vec::<Layer>::new(), HashMap::new());
        for nodes in computing().map(|node| vec![node]).chain(computing().flat_map(|node| wiring.runs(node))) {
            let calls: Vec<usize> = nodes.iter().flat_map(|&node| &wiring.calls[node]).copied().collect();
            let at = *places.entry(key(&mut graph, &calls)).or_insert(layers.len());
            if at == layers.len() {
                layers.push(Layer { nodes: BTreeSet::new(), calls });
            }
            layers[at].nodes.extend(nodes);
        }
        let node = |visit: Visit| ModelNode { name: visit.name, op: visit.op, problem: visit.problem };
        Self {
            nodes: visits.into_iter().map(node).collect(),
            layers,
            assumed,
            graph,
            opset: opset.max(crate::opsets::OLDEST) as u64,
        }
    }

    /// The layer at this position as a case. It has the model's constants, and zeros for all other inputs.
    ///
    /// # Errors
    /// If a constant cannot be computed.
    pub fn case(&mut self, layer: usize) -> Result<Case, String> {
        let (graph, calls) = (&mut self.graph, &self.layers[layer].calls);
        let (mut values, mut inputs, mut nodes) = (operands(graph, calls), Vec::new(), Vec::new());
        for &value in &values {
            let (spec, constant) = (graph.values[value].spec.clone(), graph.values[value].is_constant);
            let tensor = if constant { Tensor::clone(&*graph.tensor(value)?) } else { zeros(&spec) };
            let mut input = Input::new(format!("x{}", inputs.len()), tensor, false);
            input.constant = constant;
            inputs.push(input);
        }
        for call in calls.iter().map(|&call| &graph.calls[call]) {
            let args: Vec<usize> =
                call.args.iter().filter_map(|arg| values.iter().position(|value| value == arg)).collect();
            let is_needed = |&(result, value): &(usize, &Value)| {
                result == 0
                    || !call.op.about().has_optional_results
                    || graph.calls.iter().any(|user| user.args.contains(value))
            };
            for (result, &value) in call.results.iter().enumerate().rev().filter(is_needed) {
                let mut node = Node::new(format!("t{}", nodes.len()), call.op.clone(), &args);
                node.result = result;
                nodes.push(node);
                values.push(value);
            }
        }
        let mut case = Case::new(inputs, nodes, None);
        case.variant.set("opset", self.opset.into());
        // The model says itself what is constant.
        case.variant.set("weights", "input".parse()?);
        Ok(case)
    }
}

pub(crate) fn zeros(spec: &opdiff_oracle::Spec) -> Tensor {
    Tensor::from_f64(spec.dtype, &spec.shape, &vec![0.0; spec.elements()])
}
