//! The checks of a plan as assertions.

use opdiff_oracle::standalone::{Check, TestPlan};

use super::{Dialect, Script, float, outputs};

/// A script with the assertions on its output and on its gradients.
pub fn checked(dialect: &Dialect, plan: &TestPlan, script: &Script) -> Vec<String> {
    let mut lines = script.forward.clone();
    for check in plan.checks.iter().filter(|check| check.gradient_of.is_none()) {
        let name = check.output.as_deref().unwrap_or(outputs(&plan.case.case)[0]);
        lines.extend(assertions(dialect, plan, check, name));
    }
    lines.extend((!script.backward.is_empty()).then(String::new).into_iter().chain(script.backward.iter().cloned()));
    for (check, input) in plan.checks.iter().filter_map(|check| Some((check, check.gradient_of.as_ref()?))) {
        lines.extend(assertions(dialect, plan, check, &format!("grad_{input}")));
    }
    if !plan.totals.is_empty() {
        lines.push("// Equal extremes may divide a gradient in any way, but its sum is fixed.".into());
    }
    for total in &plan.totals {
        let terms: Vec<String> = total.terms.iter().map(|(input, at)| format!("values(&grad_{input})[{at}]")).collect();
        let range = format!("{:?}..={:?}", total.low, total.high);
        lines.push(format!("let total = {};", terms.join(" + ")));
        lines.push(format!("assert!(({range}).contains(&total), \"the sum is {{total}}, and should be in {range}\");"));
    }
    lines
}

fn assertions(dialect: &Dialect, plan: &TestPlan, check: &Check, name: &str) -> [String; 2] {
    let list = |values: &[f64]| values.iter().map(|&value| float(value, "f64")).collect::<Vec<_>>().join(", ");
    let shape = if check.shape.is_empty() { dialect.scalar.into() } else { format!("{:?}", check.shape) };
    let bound = match &check.bound[..] {
        [one] if !has_bound_lists(plan) => float(*one, "f64"),
        each => format!("&[{}]", list(each)),
    };
    [
        format!("assert_eq!({name}.{}(), {shape}, \"the shape of {name}\");", dialect.lengths),
        format!("assert_close(\"{name}\", &values(&{name}), &[{}], {bound});", list(&check.data)),
    ]
}

fn has_bound_lists(plan: &TestPlan) -> bool {
    plan.checks.iter().any(|check| check.bound.len() != 1)
}

/// The function that the assertions call, with no more in it than this plan needs.
pub fn assert_close(plan: &TestPlan) -> String {
    let (parameter, pick) = match has_bound_lists(plan) {
        true => ("tolerances: &[f64]", "\n        let tolerance = tolerances[at % tolerances.len()];"),
        false => ("tolerance: f64", ""),
    };
    let mut fits = String::from("(got - want).abs() <= tolerance");
    if plan.any_nonfinite {
        fits += " || !(got.is_finite() || want.is_finite())";
    } else if plan.checks.iter().flat_map(|check| &check.data).any(|value| !value.is_finite()) {
        fits += " || got == want || (got.is_nan() && want.is_nan())";
    }
    if plan.checks.iter().flat_map(|check| &check.bound).any(|bound| bound.is_infinite()) {
        fits += " || tolerance.is_infinite()";
    }
    format!(
        "#[track_caller]
fn assert_close(name: &str, actual: &[f64], expected: &[f64], {parameter}) {{
    assert_eq!(actual.len(), expected.len(), \"the length of {{name}}\");
    for (at, (&got, &want)) in actual.iter().zip(expected).enumerate() {{{pick}
        let fits = {fits};
        assert!(fits, \"{{name}}[{{at}}] is {{got}}, and should be {{want}} within {{tolerance:e}}\");
    }}
}}"
    )
}
