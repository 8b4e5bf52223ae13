//! Reading cases and answers.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::json::{Object, syntax_hint};
use super::{CaseFile, Expect, VERSION, tensors};
use crate::case::Budget;
use crate::names::{excerpt, nearest};
use crate::ops::attrs::AttrValue;
use crate::{Answer, Case, Input, MAX_NODES, Node, Op, Tensor};

const CASE_FIELDS: &[&str] = &["opdiff", "note", "inputs", "nodes", "upstream", "expect", "before", "repeat", "bytes"];

pub(super) fn file(text: &str) -> Result<CaseFile, String> {
    let object = Object::with_fields(text, CASE_FIELDS)
        .map_err(|cause| syntax_hint(text).map_or_else(|| cause.clone(), |hint| format!("{cause}: {hint}")))?;
    match object.raw("opdiff") {
        None => return Err("it is no case file: the field \"opdiff\" is missing".into()),
        Some(version) if version.starts_with('"') => {
            return Err(format!("the field \"opdiff\" must be the number {VERSION}, without quotes"));
        }
        Some(_) => {}
    }
    let case = graph(&object, None)?;
    let expect = match object.raw("expect") {
        None => None,
        Some(text) if text.eq_ignore_ascii_case("\"invalid\"") => Some(Expect::Invalid),
        Some(text) if text.starts_with('{') => {
            let stored =
                Object::with_fields(text, &["output", "grads"]).and_then(|stored| answer(&stored, &case, None));
            Some(Expect::Answer(stored.map_err(|error| format!("expect: {error}"))?))
        }
        Some(_) => return Err("expect must be an answer or \"invalid\"".into()),
    };
    let earlier =
        |(at, text): (usize, &RawValue)| self::case(text.get()).map_err(|error| format!("before[{at}]: {error}"));
    let before = object
        .optional::<Vec<&RawValue>>("before")?
        .unwrap_or_default()
        .into_iter()
        .enumerate()
        .map(earlier)
        .collect::<Result<_, _>>()?;
    Ok(CaseFile {
        case,
        note: object.optional("note")?,
        expect,
        before,
        repeat: object.optional("repeat")?.unwrap_or(1),
    })
}

fn case(text: &str) -> Result<Case, String> {
    graph(&Object::with_fields(text, CASE_FIELDS)?, None)
}

/// A case alone. `payload` holds the elements of tensors that have no `data`.
pub(crate) fn graph(object: &Object, mut payload: Option<&[u8]>) -> Result<Case, String> {
    if let Some(version) = object.optional::<f64>("opdiff")?.filter(|&version| version != f64::from(VERSION)) {
        return Err(format!("it has format version {version}, and this opdiff reads version {VERSION}"));
    }
    let (inputs, nodes): (Vec<&RawValue>, Vec<&RawValue>) = (object.required("inputs")?, object.required("nodes")?);
    if nodes.len() > MAX_NODES {
        return Err(format!("{} nodes are over the limit of {MAX_NODES}", nodes.len()));
    }
    let (mut case, mut budget) = (Case::new(Vec::new(), Vec::new(), None), Budget::default());
    let mut values: HashMap<Cow<str>, usize> = HashMap::new();
    for (at, text) in inputs.iter().chain(&nodes).enumerate() {
        let (list, position) = if at < inputs.len() { ("inputs", at) } else { ("nodes", at - inputs.len()) };
        let fields: &[&str] = if at < inputs.len() {
            &["name", "dtype", "shape", "data", "grad"]
        } else {
            &["name", "op", "args", "attrs"]
        };
        let unnamed = |error| format!("{list}[{position}]: {error}");
        let object = Object::with_fields(text.get(), fields).map_err(unnamed)?;
        let name: String = object.required("name").map_err(unnamed)?;
        let named = |error| format!("{} {:?}: {error}", list.trim_end_matches('s'), excerpt(&name));
        if at < inputs.len() {
            let tensor = object
                .required("dtype")
                .and_then(|dtype| tensors::read(&object, Some(dtype), &mut budget, &mut payload))
                .map_err(named)?;
            let grad = object.optional("grad").and_then(|grad| {
                grad.map_or(Ok(false), |grad| bool::from_json(&grad).map_err(|_| "grad must be true or false".into()))
            });
            case.inputs.push(Input::new(name.clone(), tensor, grad.map_err(named)?));
        } else {
            let (op, args) = (op(&object).map_err(named)?, args(&object, &values).map_err(named)?);
            case.nodes.push(Node::new(name.clone(), op, &args));
        }
        if values.insert(name.clone().into(), at).is_some() {
            return Err(named("the name is used twice".into()));
        }
    }
    if case.nodes.is_empty() {
        return Err("a case needs at least one node".into());
    }
    if let Some(text) = object.raw("upstream") {
        let read = |upstream: Object| {
            let output = || case.specs().ok().and_then(|mut specs| specs.pop()).map(|output| output.dtype);
            tensors::read(&upstream, upstream.optional("dtype")?.or_else(output), &mut budget, &mut payload)
        };
        case.upstream = Some(
            Object::with_fields(text, &["dtype", "shape", "data"])
                .and_then(read)
                .map_err(|error| format!("upstream: {error}"))?,
        );
    }
    Ok(case)
}

fn op(node: &Object) -> Result<Op, String> {
    let mut op = Op::named(&node.required::<String>("op")?)?;
    let attrs =
        node.raw("attrs").map_or(Ok(Object(Vec::new())), Object::parse).map_err(|error| format!("attrs: {error}"))?;
    for (at, (name, text)) in attrs.0.iter().enumerate() {
        // No attribute has more than two entries an axis, so a long one is refused before it is built.
        let value = (text.get().len() <= 1 << 16).then(|| serde_json::from_str::<Value>(text.get()).ok()).flatten();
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

fn args(node: &Object, values: &HashMap<Cow<str>, usize>) -> Result<Vec<usize>, String> {
    let find = |name: String| {
        values.get(&*name).copied().ok_or_else(|| {
            let mut known: Vec<&str> = values.keys().map(|name| &**name).collect();
            known.sort_unstable();
            let hint = nearest(&name, &known)
                .map_or_else(String::new, |near| format!("; the nearest name is {:?}", excerpt(near)));
            format!(
                "its operand {:?} is no input and no earlier node (a graph may have no cycle){hint}",
                excerpt(&name)
            )
        })
    };
    node.required::<Vec<String>>("args")?.into_iter().map(find).collect()
}

/// The fields `output` and `grads`, as an answer to `case`.
pub(crate) fn answer(object: &Object, case: &Case, mut payload: Option<&[u8]>) -> Result<Answer, String> {
    let mut budget = Budget::default();
    let mut tensor = |text: &str| -> Result<Tensor, String> {
        let object = Object::parse(text)?;
        // Digits are kept as they come, whatever dtype is claimed for them.
        let dtype = if object.raw("data").is_some() { None } else { object.optional("dtype")? };
        tensors::read(&object, dtype, &mut budget, &mut payload)
    };
    let output = tensor(object.raw("output").ok_or("the field \"output\" is missing")?)
        .map_err(|error| format!("output: {error}"))?;
    let mut grads = Vec::new();
    for (name, text) in
        object.optional::<Object>("grads")?.iter().flat_map(|grads| &grads.0).filter(|(_, text)| text.get() != "null")
    {
        let place = |error| format!("the gradient of {:?}: {error}", excerpt(name));
        let input = case
            .inputs
            .iter()
            .position(|input| input.name == *name)
            .ok_or_else(|| place("there is no such input".into()))?;
        grads.resize(case.inputs.len(), None);
        grads[input] = Some(tensor(text.get()).map_err(place)?);
    }
    if let Some(rest) = payload.filter(|rest| !rest.is_empty()) {
        return Err(format!("the payload is {} bytes longer than its tensors", rest.len()));
    }
    Ok(Answer::new(output, grads))
}
