//! Cases as people read them.

use std::fmt;

use crate::ops::lower::calls;
use crate::tensor::attrs::show;
use crate::tensor::text::printable;
use crate::{Case, Node, Op};

/// One line for each call, and indented below it the formula of an op that carries one.
fn push_calls<'a>(lines: &mut Vec<String>, nodes: &[Node], name: &dyn Fn(usize) -> &'a str, indent: &str) {
    for call in calls(nodes).map(|call| &nodes[call]) {
        let (op, mut results) = (&call[0].op, vec!["_"; call[0].result + 1]);
        call.iter().for_each(|node| results[node.result] = &node.name);
        let args = call[0].args.iter().map(|&value| name(value).to_owned());
        let attrs = op.stated_attrs().into_iter().filter(|_| !matches!(op, Op::Custom(_)));
        let args: Vec<String> = args.chain(attrs.map(|(name, value)| format!("{name}={}", show(&value)))).collect();
        lines.push(format!("{indent}{} = {}({})", results.join(", "), op.title(), args.join(", ")));
        if let Op::Custom(custom) = op {
            let formula = custom.formula();
            let results: Vec<&str> = formula.results.iter().map(|&value| formula.name(value)).collect();
            lines.push(format!(
                "{indent}  where {}({}) gives {}:",
                op.title(),
                formula.operands.join(", "),
                results.join(", ")
            ));
            push_calls(lines, &formula.nodes, &|value| formula.name(value), "    ");
        }
    }
}

/// One line for each input and node.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for input in &self.inputs {
            let grad = if input.grad && self.upstream.is_some() { "  (takes a gradient)" } else { "" };
            let constant = if input.constant { "  (a constant)" } else { "" };
            lines.push(format!("{} = {:?}{grad}{constant}", input.name, input.tensor));
        }
        push_calls(&mut lines, &self.nodes, &|value| self.name(value), "");
        lines.extend(self.upstream.iter().map(|upstream| format!("upstream = {upstream:?}")));
        for (position, upstream) in self.outputs().skip(1) {
            let name = &self.nodes[position].name;
            lines.extend((position < self.last_call()).then(|| format!("{name} is an output too")));
            lines.extend(upstream.map(|upstream| format!("upstream of {name} = {upstream:?}")));
        }
        lines.extend((!self.variant.is_empty()).then(|| format!("run with {}", self.variant)));
        f.write_str(&lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"))
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
