//! Numbers and cases as people read them.

use std::fmt;

use crate::{Case, DType};

/// A value in the fewest digits that round back to it in `dtype`.
pub fn number(value: f64, dtype: DType) -> String {
    if value.is_nan() {
        return "nan".into();
    }
    let rounded = dtype.round(value);
    let short = if dtype.is_float()
        && dtype != DType::F64
        && rounded.is_finite()
        && rounded.abs() >= dtype.min_normal() / 1024.0
    {
        let in_digits = |digits: usize| format!("{value:.digits$e}").parse().unwrap_or(value);
        // Whole numbers keep all their digits: 65504 in f16 is not to read as 65500.
        let whole = value.fract() == 0.0 && value.abs() < 1e7;
        (0..9).map(in_digits).find(|&short| !whole && dtype.round(short) == rounded).unwrap_or(value)
    } else {
        value
    };
    if short == 0.0 || (1e-5..1e16).contains(&short.abs()) { format!("{short}") } else { format!("{short:e}") }
}

/// Text from a file or a worker with its control characters spelled out, safe for a terminal.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out
}

/// One line for each input and node.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for input in &self.inputs {
            let grad = if input.grad && self.upstream.is_some() { "  (takes a gradient)" } else { "" };
            lines.push(format!("{} = {:?}{grad}", input.name, input.tensor));
        }
        for node in &self.nodes {
            let args = node.args.iter().map(|&value| self.name(value).to_owned());
            let attrs = node
                .op
                .stated_attrs()
                .into_iter()
                .map(|(name, value)| format!("{name}={}", crate::ops::attrs::show(&value)));
            lines.push(format!(
                "{} = {}({})",
                node.name,
                node.op.name(),
                args.chain(attrs).collect::<Vec<_>>().join(", ")
            ));
        }
        lines.extend(self.upstream.iter().map(|upstream| format!("upstream = {upstream:?}")));
        f.write_str(&lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"))
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
