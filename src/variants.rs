//! The ways in which an implementation can run one case: its settings, and which inputs are constants.

use std::borrow::Cow;

use fastrand::Rng;

use crate::{Case, Choice, Support, Variant};

/// Of a case that leaves its variant open, so many random ones are tried besides those that differ in one thing.
const COMBINATIONS: usize = 24;
/// With up to so many inputs, every set of them is tried as constants.
const FEW_INPUTS: usize = 4;

/// What a case says of a setting, if the implementation has that choice.
fn stated<'a>(variant: &'a Variant, name: &str, choices: &[Choice]) -> Option<&'a Choice> {
    variant.get(name).filter(|choice| choices.contains(choice))
}

/// The case with just the settings that `support` declares. One that it leaves open gets its default.
pub(crate) fn settled<'a>(case: &'a Case, support: &Support) -> Cow<'a, Case> {
    let is_stated = |(name, choices): (&String, &Vec<Choice>)| stated(&case.variant, name, choices).is_some();
    if case.variant.iter().count() == support.variants.len() && support.variants.iter().all(is_stated) {
        return Cow::Borrowed(case);
    }
    let mut own = case.clone();
    own.variant = Variant::default();
    for (name, choices) in &support.variants {
        if let Some(choice) = stated(&case.variant, name, choices).or(choices.first()) {
            own.variant.set(name, choice.clone());
        }
    }
    Cow::Owned(own)
}

pub(crate) fn with_choice(case: &Case, name: &str, choice: &Choice) -> Case {
    let mut case = case.clone();
    case.variant.set(name, choice.clone());
    case
}

/// Makes the inputs constants that `chosen` takes. One that takes a gradient cannot be.
fn set_constants(case: &mut Case, mut chosen: impl FnMut(usize) -> bool) {
    let is_backward = case.upstream.is_some();
    case.inputs
        .iter_mut()
        .enumerate()
        .for_each(|(at, input)| input.constant = chosen(at) && !(input.grad && is_backward));
}

/// Has `case` run as `model` does.
pub(crate) fn imitate(case: &mut Case, model: &Case) {
    case.variant = model.variant.clone();
    set_constants(case, |at| model.inputs.get(at).is_some_and(|input| input.constant));
}

/// Chooses each setting of a drawn case. A quarter of the cases get the defaults, since most users do.
pub(crate) fn draw_settings(case: &mut Case, support: &Support, rng: &mut Rng) {
    let is_usual = rng.u8(..4) == 0;
    for (name, choices) in &support.variants {
        case.variant.set(name, choices[if is_usual { 0 } else { rng.usize(..choices.len()) }].clone());
    }
}

/// Chooses the constants of a drawn case: none, all but the data as in a model, or any.
pub(crate) fn draw_constants(case: &mut Case, rng: &mut Rng) {
    match rng.u8(..8) {
        0..4 => {}
        4..7 => set_constants(case, |at| at > 0),
        _ => set_constants(case, |_| rng.bool()),
    }
}

/// The variants, besides the default, in which a stored case is tried: those of the settings that it leaves open.
pub(crate) fn alternatives(case: &Case, support: &Support) -> Vec<Case> {
    let usual = settled(case, support).into_owned();
    let open: Vec<_> =
        support.variants.iter().filter(|(name, choices)| stated(&case.variant, name, choices).is_none()).collect();
    let has_open_constants = support.constants
        && (case.variant.is_empty() || !open.is_empty())
        && case.inputs.iter().all(|input| !input.constant);
    let (count, mut all) = (if has_open_constants { case.inputs.len() } else { 0 }, Vec::new());
    let with_constants = |mut case: Case, chosen: &mut dyn FnMut(usize) -> bool| {
        set_constants(&mut case, chosen);
        case
    };
    for (name, choices) in &open {
        all.extend(choices.iter().map(|choice| with_choice(&usual, name, choice)));
    }
    match count {
        0..=FEW_INPUTS => {
            all.extend((1..1 << count).map(|set| with_constants(usual.clone(), &mut |at| set >> at & 1 == 1)))
        }
        _ => all.extend((0..2).map(|first| with_constants(usual.clone(), &mut |at| at >= first))),
    }
    let mut rng = Rng::with_seed(0);
    for _ in (0..COMBINATIONS).filter(|_| open.len() + count > 1) {
        let mut mixed = if count > 0 { with_constants(usual.clone(), &mut |_| rng.bool()) } else { usual.clone() };
        open.iter().for_each(|(name, choices)| mixed.variant.set(name, choices[rng.usize(..choices.len())].clone()));
        all.push(mixed);
    }
    let way = |case: &Case| (case.variant.clone(), case.inputs.iter().map(|input| input.constant).collect::<Vec<_>>());
    let mut seen = std::collections::HashSet::from([way(&usual)]);
    all.retain(|case| seen.insert(way(case)));
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CaseFile, json};

    fn support() -> Support {
        let variants = json!({"threads": [1, 4], "level": ["all", "off", "off"]});
        Support::from_json(json!({"dtypes": ["f32"], "ops": {}, "constants": true, "variants": variants})).unwrap()
    }

    fn case(variant: &str) -> Case {
        let input = |name: &str| json!({"name": name, "dtype": "f32", "data": [1]});
        let (inputs, nodes) =
            (json!([input("a"), input("b")]), json!([{"name": "y", "op": "add", "args": ["a", "b"]}]));
        format!(r#"{{"opdiff": 1, "inputs": {inputs}, "nodes": {nodes}, "variant": {variant}}}"#)
            .parse::<CaseFile>()
            .unwrap()
            .case
    }

    #[test]
    fn an_implementation_gets_only_choices_that_it_declares() {
        let foreign = case(r#"{"Level": "OFF", "threads": 1000000, "opset": 18}"#);
        assert_eq!(settled(&foreign, &support()).variant.to_string(), "level=off, threads=1");
    }

    #[test]
    fn what_a_case_leaves_open_is_tried_and_what_it_states_stays() {
        let open = alternatives(&case("{}"), &support());
        let has = |variant: &str, constants: [bool; 2]| {
            let is_it = |case: &Case| case.inputs.iter().map(|input| input.constant).eq(constants);
            open.iter().any(|case| case.variant.to_string() == variant && is_it(case))
        };
        assert!(has("level=off, threads=1", [false, false]) && has("level=all, threads=1", [false, true]));
        assert!(!has("level=all, threads=1", [false, false]), "the default has had its turn");
        assert!(
            alternatives(&case(r#"{"threads": 4}"#), &support()).iter().all(|case| case.variant.is("threads", "4"))
        );
        assert!(alternatives(&case(r#"{"threads": 4, "level": "all"}"#), &support()).is_empty());
    }
}
