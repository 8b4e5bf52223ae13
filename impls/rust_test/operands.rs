//! What a worker that spells each op as a call needs to know of a case, without running it.

use opdiff_oracle::standalone::Check;
use opdiff_oracle::{Case, Failure, Spec};

/// The dtype and shape of each value but the output, whose node may be invalid.
pub fn specs(case: &Case) -> Result<Vec<Spec>, Failure> {
    match case.nodes.split_last() {
        Some((_, front)) if !front.is_empty() => Case::new(case.inputs.clone(), front.to_vec(), None)
            .specs()
            .map(|specs| specs.to_vec())
            .map_err(Failure::error),
        _ => Ok(case.inputs.iter().map(|input| input.tensor.spec().clone()).collect()),
    }
}

/// For each gradient that is checked, a statement that takes it from the `Option` that `find` spells.
pub fn gradients(checks: &[Check], find: impl Fn(&str) -> String, or_zeros: impl Fn(&str) -> String) -> Vec<String> {
    let statement = |check: &Check| {
        let input = check.gradient_of.as_deref()?;
        let missing =
            if check.may_be_missing { or_zeros(input) } else { format!("expect(\"a gradient for {input}\")") };
        Some(format!("let grad_{input} = {}.{missing};", find(input)))
    };
    checks.iter().filter_map(statement).collect()
}
