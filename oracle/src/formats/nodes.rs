//! Reading the nodes of a case or of a formula.

use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::Source;
use super::json::Object;
use super::strays::Place;
use crate::ops::{Custom, Formula};
use crate::tensor::names::{excerpt, nearest};
use crate::{DType, Node, Op};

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
pub(super) fn read_nodes(
    texts: &[&RawValue],
    names: &mut Names,
    is_nested: bool,
    source: &mut Source,
) -> Result<Vec<Node>, String> {
    let mut nodes = Vec::with_capacity(texts.len());
    for (position, text) in texts.iter().enumerate() {
        let unnamed = |error| format!("nodes[{position}]: {error}");
        let object = Object::parse(text.get()).map_err(unnamed)?;
        object.check_spelling(Place::NODE_FIELDS).map_err(unnamed)?;
        let results: Vec<Option<String>> = match object.raw("name") {
            Some(list) if list.starts_with('[') => object.required("name"),
            _ => object.required("name").map(|name| vec![Some(name)]),
        }
        .map_err(unnamed)?;
        let first = results.iter().flatten().next().ok_or_else(|| unnamed("it names no result".into()))?;
        let named = |error| format!("node {:?}: {error}", excerpt(first));
        let op = match (op(&object, source).map_err(named)?, object.raw("formula")) {
            (Op::Custom(_), _) if is_nested => Err("a formula cannot hold another".into()),
            (Op::Custom(custom), Some(text)) => {
                formula(text, source).map(|formula| Op::Custom(Custom::new(custom.name, formula)))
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

fn formula(text: &str, source: &mut Source) -> Result<Formula, String> {
    let mut read = || {
        let object = source.object(text, Place::Formula)?;
        let (operands, nodes): (Vec<String>, Vec<&RawValue>) =
            (object.required("operands")?, object.required("nodes")?);
        if nodes.len() > MAX_FORMULA_NODES {
            return Err(format!("{} nodes are over the limit of {MAX_FORMULA_NODES}", nodes.len()));
        }
        let mut names = Names::default();
        operands
            .iter()
            .try_for_each(|name| names.add(name).map_err(|error| format!("operand {:?}: {error}", excerpt(name))))?;
        let nodes = read_nodes(&nodes, &mut names, true, source)?;
        Ok(Formula::new(operands, nodes, names.listed(&object, "results", "result")?))
    };
    read().map_err(|error| format!("formula: {error}"))
}

fn takes_dtype(op: &Op, attr: &str) -> bool {
    op.attr_choices(&attr.to_ascii_lowercase()).contains(&DType::F32.name().into()) || attr.ends_with("dtype")
}

/// Whether two names differ only in letter case and underscores, as `max_pool` and `MaxPool` do.
fn is_same_word(a: &str, b: &str) -> bool {
    let letters = |name: &str| name.trim().replace('_', "").to_ascii_lowercase();
    letters(a) == letters(b)
}

/// The op that a person means by a name, which may be ONNX's.
fn typed_op(name: &str, operands: usize) -> Result<Op, String> {
    let all = || Op::NAMES.iter().flat_map(|name| Op::named(name));
    Op::named(name).map_or_else(
        |unknown| {
            let by_onnx = || all().find(|op| op.about().onnx.is_some_and(|onnx| is_same_word(onnx, name)));
            all().find(|op| is_same_word(op.name(), name)).or_else(by_onnx).ok_or(unknown)
        },
        // `Max` of one operand is the reduction `max`, and of two ONNX's elementwise op.
        |own| match own.arity().contains(&operands) {
            true => Ok(own),
            false => Ok(all().find(|op| op.about().onnx == Some(name)).unwrap_or(own)),
        },
    )
}

fn op(node: &Object, source: &mut Source) -> Result<Op, String> {
    let name: String = node.required("op")?;
    let operands = || node.optional::<Vec<&RawValue>>("args").ok().flatten().map_or(0, |args| args.len());
    let mut op = if source.is_file() { typed_op(&name, operands()) } else { Op::named(&name) }?;
    if source.is_file() {
        source.check_fields(node, Place::Node(&op))?;
    }
    let attrs =
        node.raw("attrs").map_or(Ok(Object(Vec::new())), Object::parse).map_err(|error| format!("attrs: {error}"))?;
    for (at, (name, text)) in attrs.0.iter().enumerate() {
        // Only a constant has more than two entries an axis, so a long list is refused before it is built.
        let most = if matches!(op, Op::Constant(_)) { 1 << 24 } else { 1 << 16 };
        let value = (text.get().len() <= most).then(|| serde_json::from_str::<Value>(text.get()).ok()).flatten();
        let mut value = value.ok_or_else(|| format!("attribute {:?} is too large", excerpt(name)))?;
        if let Some(dtype) = value.as_str().filter(|_| source.is_file() && takes_dtype(&op, name)) {
            value = source.dtype_name(dtype).into();
        }
        op.set_attr(name, &value)?;
        if attrs.0[..at].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
            return Err(format!("attribute {name} is given twice"));
        }
    }
    match op.required_attrs().iter().find(|name| attrs.raw(name).is_none()) {
        Some(missing) => Err(format!("{} needs the attribute {missing}", op.name())),
        None => Ok(op),
    }
}
