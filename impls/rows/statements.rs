//! The statements of a test around its calls.

use opdiff_oracle::standalone::Check;
use opdiff_oracle::{Node, Op};

/// Statements that put the results of a call into variables that are named after its nodes.
pub fn bindings(call: &[Node], code: &str) -> Vec<String> {
    let name = |result: usize| call.iter().find(|node| node.result == result).map_or("_", |node| &node.name);
    match call[0].op {
        Op::Split(_) => {
            let parts = call.iter().map(|node| format!("let {} = parts[{}].clone();", node.name, node.result));
            [format!("let parts = {code};")].into_iter().chain(parts).collect()
        }
        Op::Sort(_) | Op::TopK(_) | Op::MaxWithIndex(_) | Op::MinWithIndex(_) => {
            vec![format!("let ({}, {}) = {code};", name(0), name(1))]
        }
        _ => vec![format!("let {} = {code};", name(0))],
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
