//! Fresh inputs for a given case, such as a layer of a model. Its constants stay.

use fastrand::Rng;

use super::data::{self, Role, Style};
use super::ops::recipe;
use crate::{Case, Family, Op, Tensor};

/// The style that keeps the first op to use an input inside its domain.
fn style(case: &Case, input: usize) -> Style {
    let first_use =
        case.nodes.iter().find_map(|node| Some((&node.op, node.args.iter().position(|&arg| arg == input)?)));
    match first_use {
        Some((op, 0)) => recipe(op).map_or(Style::Normal, |recipe| data::ordinary_style(recipe.role)),
        Some((Op::Div(_) | Op::Remainder(_) | Op::Dequantize(_), _)) => Style::Fraction,
        Some((op, _)) if matches!(op.family(), Family::Quantized | Family::Norm) => Style::Fraction,
        _ => Style::Normal,
    }
}

/// `limits` has, for each input that holds indices, the lengths that they count along.
/// If `is_thin`, most terms of a product are zero, so that each of the others shows.
pub(crate) fn refill(case: &mut Case, limits: &[(usize, Vec<usize>)], is_thin: bool, rng: &mut Rng) {
    for input in 0..case.inputs.len() {
        if case.inputs[input].constant {
            continue;
        }
        let spec = case.inputs[input].tensor.spec().clone();
        let is_factor = |node: &crate::Node| {
            node.args.first() == Some(&input)
                && matches!(node.op.family(), Family::Matmul | Family::Conv | Family::Dense)
        };
        let tensor = match limits.iter().find(|(indices, _)| *indices == input) {
            Some((_, lengths)) => {
                let index = |at: usize| rng.usize(..lengths[at % lengths.len()].max(1)) as f64;
                Tensor::from_f64(spec.dtype, &spec.shape, &(0..spec.elements()).map(index).collect::<Vec<_>>())
            }
            None if spec.dtype.is_float() => data::fill(&spec, style(case, input), None, rng),
            None => data::fill(
                &spec,
                if spec.dtype.size() > 1 { Style::Count } else { data::ordinary_style(Role::Any) },
                None,
                rng,
            ),
        };
        let thins = is_thin && spec.dtype.is_float() && case.nodes.iter().any(is_factor);
        case.inputs[input].tensor = if thins { data::thinned(&tensor, 1, 32, rng) } else { tensor };
    }
}
