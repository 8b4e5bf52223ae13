//! From the graph of a model to a case: what no output needs is dropped, and constants are folded.

use std::collections::{BTreeSet, HashMap, HashSet};

use opdiff_oracle::{Answer, Case, CaseFile, Expect, Input, MAX_NODES, Node, Tensor};

use crate::graph::{Graph, Value};

/// A model with its inputs, as a case.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The case, with any stored outputs as its `expect`.
    pub file: CaseFile,
    /// What a user should be told, such as that the model computes nothing.
    pub warnings: Vec<String>,
    /// For each output of the model, the position of its node.
    pub(crate) outputs: Vec<usize>,
}

impl Imported {
    /// Makes a tensor for each of the model's outputs the case's `expect`.
    pub(crate) fn expect(&mut self, stored: Vec<Tensor>) {
        let stored: HashMap<usize, Tensor> = self.outputs.iter().copied().zip(stored).collect();
        let mut tensors = self.file.case.outputs().filter_map(|(position, _)| stored.get(&position).cloned());
        let answer = tensors.next().map(|first| Answer::new(first, Vec::new()).with_more_outputs(tensors.collect()));
        self.file.expect = answer.map(Expect::Answer);
    }
}

/// Gives each value a name of its own.
#[derive(Default)]
struct Names {
    taken: HashSet<String>,
    repeats: usize,
}

impl Names {
    fn unique(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while name.is_empty() || !self.taken.insert(name.clone()) {
            self.repeats += 1;
            name = format!("{wanted}_{}", self.repeats);
        }
        name
    }
}

/// The calls that stay, in the order of the case.
fn kept_calls(graph: &Graph, outputs: &[Value]) -> Vec<usize> {
    // An output that is constant is not folded, or nothing would be left of it to check.
    let (constant, varying): (Vec<Value>, Vec<Value>) = outputs.iter().partition(|&&at| graph.values[at].is_constant);
    let mut calls = graph.calls_behind(&varying, |value| graph.values[value].is_constant);
    calls.extend(graph.calls_behind(&constant, |_| false));
    // The first output of a case is its last node.
    let source = |value: Value| graph.values[value].source.map(|(call, _)| call);
    let is_used =
        |first: usize| calls.iter().flat_map(|&call| &graph.calls[call].args).any(|&arg| source(arg) == Some(first));
    let last = source(outputs[0]).filter(|&first| !is_used(first));
    calls.iter().copied().filter(|&call| Some(call) != last).chain(last).collect()
}

/// The case that computes these named outputs.
pub fn export(mut graph: Graph, named: &[(&str, Value)]) -> Result<Imported, String> {
    if named.is_empty() {
        return Err("it has no output".into());
    }
    let mut warnings = Vec::new();
    if named.iter().all(|&(_, value)| graph.values[value].source.is_none()) {
        warnings.push("no op is left once constants are folded, so only a copy is checked".into());
    }
    // Each output needs a node of its own.
    let mut outputs: Vec<Value> = Vec::new();
    for &(_, value) in named.iter().take(MAX_NODES + 1) {
        let needs_copy = graph.values[value].source.is_none() || outputs.contains(&value);
        outputs.push(if needs_copy { graph.reshape(value, &graph.shape(value))? } else { value });
    }
    let calls = kept_calls(&graph, &outputs);
    let args = calls.iter().flat_map(|&call| &graph.calls[call].args);
    let needed: BTreeSet<Value> = args.chain(&outputs).copied().collect();
    let results = calls.iter().flat_map(|&call| graph.calls[call].results.iter().rev());
    let computed: Vec<Value> = results.copied().filter(|value| needed.contains(value)).collect();
    if computed.len() > MAX_NODES {
        return Err(format!("it has {} nodes after folding, which is over the limit of {MAX_NODES}", computed.len()));
    }
    let given: Vec<Value> = needed.into_iter().filter(|value| !computed.contains(value)).collect();
    let numbers: HashMap<Value, usize> = given.iter().chain(&computed).copied().zip(0..).collect();

    // A name goes first to an output, and then to the last of the values that one ONNX node became.
    let (mut names, mut name_of) = (Names::default(), HashMap::new());
    let own = computed.iter().rev().chain(&given).map(|&value| (value, &*graph.values[value].name));
    for (value, name) in outputs.iter().copied().zip(named.iter().map(|(name, _)| *name)).chain(own) {
        name_of.entry(value).or_insert_with(|| names.unique(name));
    }

    let input = |&value: &Value| Ok(Input::new(name_of[&value].clone(), Tensor::clone(&*graph.tensor(value)?), false));
    let mut case = Case::new(given.iter().map(input).collect::<Result<_, String>>()?, Vec::new(), None);
    for (value, (call, result)) in computed.iter().filter_map(|value| Some((value, graph.values[*value].source?))) {
        let args: Vec<usize> = graph.calls[call].args.iter().map(|arg| numbers[arg]).collect();
        let mut node = Node::new(name_of[value].clone(), graph.calls[call].op.clone(), &args);
        (node.result, node.is_output) = (result, outputs.contains(value) && calls.last() != Some(&call));
        case.nodes.push(node);
    }
    case.specs().map_err(|invalid| invalid.message)?;
    let outputs = outputs.iter().map(|value| numbers[value] - given.len()).collect();
    Ok(Imported { file: CaseFile::new(case), warnings, outputs })
}
