//! Reading cases and answers.

use serde_json::value::RawValue;

use super::json::{Object, syntax_hint};
use super::nodes::{Names, read_nodes};
use super::strays::Place;
use super::{CaseFile, Expect, Source, VERSION, tensors};
use crate::tensor::Budget;
use crate::tensor::attrs::AttrValue;
use crate::tensor::names::excerpt;
use crate::{Answer, Case, Input, MAX_NODES, Tensor};

pub(super) fn file(text: &str, source: &mut Source) -> Result<CaseFile, String> {
    let object = Object::parse(text)
        .map_err(|cause| syntax_hint(text).map_or_else(|| cause.clone(), |hint| format!("{cause}: {hint}")))?;
    match object.raw("opdiff") {
        None => return Err("it is no case file: the field \"opdiff\" is missing".into()),
        Some(version) if version.starts_with('"') => {
            return Err(format!("the field \"opdiff\" must be the number {VERSION}, without quotes"));
        }
        Some(_) if object.raw("impls").is_some() => return Err("it is the report of a run, not a case file".into()),
        Some(_) => {}
    }
    source.check_fields(&object, Place::Case)?;
    let case = graph(&object, source)?;
    let expect = match object.raw("expect") {
        None => None,
        Some(text) if text.eq_ignore_ascii_case("\"invalid\"") => Some(Expect::Invalid),
        Some(text) if text.starts_with('{') => {
            let stored = source.object(text, Place::Expect).and_then(|stored| answer(&stored, &case, source));
            Some(Expect::Answer(stored.map_err(|error| format!("expect: {error}"))?))
        }
        Some(_) => return Err("expect must be an answer or \"invalid\"".into()),
    };
    match (case.inputs.iter().any(|input| input.grad), case.upstream.is_some()) {
        _ if expect == Some(Expect::Invalid) => {}
        (true, false) => source.warn("no gradient is checked, since there is no \"upstream\"".into()),
        (false, true) => source.warn("no gradient is checked, since no input has \"grad\": true".into()),
        _ => {}
    }
    let earlier = |(at, text): (usize, &RawValue)| {
        let case = source.object(text.get(), Place::Case).and_then(|object| graph(&object, source));
        case.map_err(|error| format!("before[{at}]: {error}"))
    };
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

/// A case alone.
pub(crate) fn graph(object: &Object, source: &mut Source) -> Result<Case, String> {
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
        let object = source.object(text.get(), Place::Input).map_err(unnamed)?;
        let name: String = object.required("name").map_err(unnamed)?;
        let named = |error| format!("input {:?}: {error}", excerpt(&name));
        let dtype = source.dtype(&object).map_err(named)?;
        if dtype.is_none() && tensors::array_path(&object).is_none() {
            return Err(named("the field \"dtype\" is missing".into()));
        }
        let tensor = tensors::read(&object, dtype, &mut budget, source).map_err(named)?;
        let grad = object.optional("grad").and_then(|grad| {
            grad.map_or(Ok(false), |grad| bool::from_json(&grad).map_err(|_| "grad must be true or false".into()))
        });
        names.add(&name).map_err(named)?;
        let constant = object.optional("constant").map_err(named)?.unwrap_or(false);
        case.inputs.push(Input { constant, ..Input::new(name.clone(), tensor, grad.map_err(named)?) });
    }
    case.nodes = read_nodes(&nodes, &mut names, false, source)?;
    case.variant = object.optional("variant")?.unwrap_or_default();
    let last = case.nodes.len().checked_sub(1).ok_or("a case needs at least one node")?;
    for name in object.optional::<Vec<String>>("outputs")?.unwrap_or_default() {
        let position = case.nodes.iter().position(|node| node.name == name);
        let position = position.ok_or_else(|| format!("outputs: there is no node {:?}", excerpt(&name)))?;
        case.nodes[position].is_output = position < case.last_call();
    }
    let mut upstream = |text: &str, position: usize, case: &Case| {
        let upstream = source.object(text, Place::Tensor)?;
        let output = || Some(case.specs().ok()?.get(case.inputs.len() + position)?.dtype);
        tensors::read(&upstream, source.dtype(&upstream)?.or_else(output), &mut budget, source)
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
pub(crate) fn answer(object: &Object, case: &Case, source: &mut Source) -> Result<Answer, String> {
    let mut budget = Budget::default();
    let mut tensor = |text: &str| -> Result<Tensor, String> {
        let object = Object::parse(text)?;
        // Digits are kept as they come, whatever dtype is claimed for them.
        let has_digits = object.raw("data").or(object.raw("runs")).is_some() && tensors::array_path(&object).is_none();
        let dtype = if has_digits { None } else { source.dtype(&object)? };
        tensors::read(&object, dtype, &mut budget, source)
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
    if let Source::Message { payload: Some(rest @ [_, ..]) } = source {
        return Err(format!("the payload is {} bytes longer than its tensors", rest.len()));
    }
    Ok(Answer::new(output, grads).with_more_outputs(more.into_iter().map_while(|output| output).collect()))
}
