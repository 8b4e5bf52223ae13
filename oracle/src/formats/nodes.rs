//! Reading the nodes of a case or of a formula.

use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::json::Object;
use crate::ops::{Custom, Formula};
use crate::tensor::names::{excerpt, nearest};
use crate::{Node, Op};

/// The most nodes in a formula.
const MAX_FORMULA_NODES: usize = 4096;

/// The number of each value so far.
#[derive(Default)]
pub(super) struct Names(HashMap<String, usize>);

impl Names {
    pub fn add(&mut self, name: &str) -> Result<(), String> {
        let number = self.0.len();
        self.0.insert(name.to_owned(), number).map_or(Ok(()), |_| Err("the name is used twice".into()))
    }

    /// The values that a field lists. `what` is what it calls one.
    fn listed(&self, object: &Object, field: &str, what: &str) -> Result<Vec<usize>, String> {
        let find = |name: String| {
            self.0.get(&name).copied().ok_or_else(|| {
                let mut known: Vec<&str> = self.0.keys().map(String::as_str).collect();
                known.sort_unstable();
                let hint = nearest(&name, &known)
                    .map_or_else(String::new, |near| format!("; the nearest name is {:?}", excerpt(near)));
                format!(
                    "its {what} {:?} is no input and no earlier node (a graph may have no cycle){hint}",
                    excerpt(&name)
                )
            })
        };
        object.required::<Vec<String>>(field)?.into_iter().map(find).collect()
    }
}

/// One node for each named result. A formula, which `is_nested` says this is, may hold no other.
pub(super) fn read_nodes(texts: &[&RawValue], names: &mut Names, is_nested: bool) -> Result<Vec<Node>, String> {
    let mut nodes = Vec::with_capacity(texts.len());
    for (position, text) in texts.iter().enumerate() {
        let unnamed = |error| format!("nodes[{position}]: {error}");
        let object = Object::with_fields(text.get(), &["name", "op", "args", "attrs", "formula"]).map_err(unnamed)?;
        let results: Vec<Option<String>> = match object.raw("name") {
            Some(list) if list.starts_with('[') => object.required("name"),
            _ => object.required("name").map(|name| vec![Some(name)]),
        }
        .map_err(unnamed)?;
        let first = results.iter().flatten().next().ok_or_else(|| unnamed("it names no result".into()))?;
        let named = |error| format!("node {:?}: {error}", excerpt(first));
        let op = match (op(&object).map_err(named)?, object.raw("formula")) {
            (Op::Custom(_), _) if is_nested => Err("a formula cannot hold another".into()),
            (Op::Custom(custom), Some(text)) => {
                formula(text).map(|formula| Op::Custom(Custom::new(custom.name, formula)))
            }
            (Op::Custom(_), None) => Err("the field \"formula\" is missing".into()),
            (op, Some(_)) => Err(format!("only the op custom carries a formula, and not {}", op.name())),
            (op, None) => Ok(op),
        }
        .map_err(named)?;
        let args = if op.arity().contains(&0) && object.raw("args").is_none() {
            Ok(Vec::new())
        } else {
            names.listed(&object, "args", "operand")
        };
        let args = args.map_err(named)?;
        for (result, name) in
            results.iter().enumerate().rev().filter_map(|(result, name)| Some((result, name.as_ref()?)))
        {
            names.add(name).map_err(named)?;
            nodes.push(Node { result, ..Node::new(name.clone(), op.clone(), &args) });
        }
    }
    Ok(nodes)
}

fn formula(text: &str) -> Result<Formula, String> {
    let read = |object: Object| {
        let (operands, nodes): (Vec<String>, Vec<&RawValue>) =
            (object.required("operands")?, object.required("nodes")?);
        if nodes.len() > MAX_FORMULA_NODES {
            return Err(format!("{} nodes are over the limit of {MAX_FORMULA_NODES}", nodes.len()));
        }
        let mut names = Names::default();
        operands
            .iter()
            .try_for_each(|name| names.add(name).map_err(|error| format!("operand {:?}: {error}", excerpt(name))))?;
        let nodes = read_nodes(&nodes, &mut names, true)?;
        Ok(Formula::new(operands, nodes, names.listed(&object, "results", "result")?))
    };
    Object::with_fields(text, &["operands", "nodes", "results"])
        .and_then(read)
        .map_err(|error| format!("formula: {error}"))
}

fn op(node: &Object) -> Result<Op, String> {
    let mut op = Op::named(&node.required::<String>("op")?)?;
    let attrs =
        node.raw("attrs").map_or(Ok(Object(Vec::new())), Object::parse).map_err(|error| format!("attrs: {error}"))?;
    for (at, (name, text)) in attrs.0.iter().enumerate() {
        // Only a constant has more than two entries an axis, so a long list is refused before it is built.
        let most = if matches!(op, Op::Constant(_)) { 1 << 24 } else { 1 << 16 };
        let value = (text.get().len() <= most).then(|| serde_json::from_str::<Value>(text.get()).ok()).flatten();
        op.set_attr(name, &value.ok_or_else(|| format!("attribute {:?} is too large", excerpt(name)))?)?;
        if attrs.0[..at].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
            return Err(format!("attribute {name} is given twice"));
        }
    }
    match op.required_attrs().iter().find(|name| attrs.raw(name).is_none()) {
        Some(missing) => Err(format!("{} needs the attribute {missing}", op.name())),
        None => Ok(op),
    }
}
