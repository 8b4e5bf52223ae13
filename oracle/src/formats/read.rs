//! Reading cases and answers.

use serde_json::value::RawValue;

use super::json::{Object, syntax_hint};
use super::nodes::{Names, read_nodes};
use super::{CaseFile, Expect, VERSION, tensors};
use crate::tensor::Budget;
use crate::tensor::attrs::AttrValue;
use crate::tensor::names::excerpt;
use crate::{Answer, Case, Input, MAX_NODES, Tensor};

const CASE_FIELDS: &[&str] =
    &["opdiff", "note", "inputs", "nodes", "outputs", "upstream", "upstreams", "expect", "before", "repeat", "bytes"];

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
            let stored = Object::with_fields(text, &["output", "outputs", "grads"])
                .and_then(|stored| answer(&stored, &case, None));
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
    let (mut case, mut budget, mut names) =
        (Case::new(Vec::new(), Vec::new(), None), Budget::default(), Names::default());
    for (position, text) in inputs.iter().enumerate() {
        let unnamed = |error| format!("inputs[{position}]: {error}");
        let object = Object::with_fields(text.get(), &["name", "dtype", "shape", "data", "grad"]).map_err(unnamed)?;
        let name: String = object.required("name").map_err(unnamed)?;
        let named = |error| format!("input {:?}: {error}", excerpt(&name));
        let tensor = object
            .required("dtype")
            .and_then(|dtype| tensors::read(&object, Some(dtype), &mut budget, &mut payload))
            .map_err(named)?;
        let grad = object.optional("grad").and_then(|grad| {
            grad.map_or(Ok(false), |grad| bool::from_json(&grad).map_err(|_| "grad must be true or false".into()))
        });
        names.add(&name).map_err(named)?;
        case.inputs.push(Input::new(name.clone(), tensor, grad.map_err(named)?));
    }
    case.nodes = read_nodes(&nodes, &mut names, false)?;
    let last = case.nodes.len().checked_sub(1).ok_or("a case needs at least one node")?;
    for name in object.optional::<Vec<String>>("outputs")?.unwrap_or_default() {
        let position = case.nodes.iter().position(|node| node.name == name);
        let position = position.ok_or_else(|| format!("outputs: there is no node {:?}", excerpt(&name)))?;
        case.nodes[position].is_output = position < case.last_call();
    }
    let mut upstream = |text: &str, position: usize, case: &Case| {
        let upstream = Object::with_fields(text, &["dtype", "shape", "data"])?;
        let output = || Some(case.specs().ok()?.get(case.inputs.len() + position)?.dtype);
        tensors::read(&upstream, upstream.optional("dtype")?.or_else(output), &mut budget, &mut payload)
    };
    if let Some(text) = object.raw("upstream") {
        case.upstream = Some(upstream(text, last, &case).map_err(|error| format!("upstream: {error}"))?);
    }
    for (name, text) in object.optional::<Object>("upstreams")?.iter().flat_map(|upstreams| &upstreams.0) {
        let place = |error| format!("the upstream gradient of {:?}: {error}", excerpt(name));
        let position = case.more_outputs().find(|&position| case.nodes[position].name == *name);
        let position = position.ok_or_else(|| place("it is none of the further outputs".into()))?;
        case.upstream.as_ref().ok_or_else(|| place("the case has no \"upstream\" for its last node".into()))?;
        case.nodes[position].upstream = Some(Box::new(upstream(text.get(), position, &case).map_err(place)?));
    }
    Ok(case)
}

/// The fields `output`, `outputs` and `grads`, as an answer to `case`.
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
    // The payload holds them in the order of the text.
    let mut more = vec![None; case.more_outputs().count()];
    for (name, text) in object.optional::<Object>("outputs")?.iter().flat_map(|outputs| &outputs.0) {
        let place = |error| format!("the output {:?}: {error}", excerpt(name));
        let number = case.more_outputs().position(|position| case.nodes[position].name == *name);
        more[number.ok_or_else(|| place("there is no such further output".into()))?] =
            Some(tensor(text.get()).map_err(place)?);
    }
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
    Ok(Answer::new(output, grads).with_more_outputs(more.into_iter().map_while(|output| output).collect()))
}
