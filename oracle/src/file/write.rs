//! Writing cases and answers.

use serde_json::Value;

use super::tensors::{self, Elements, push, push_list};
use super::{CaseFile, Expect, VERSION};
use crate::{Answer, Case, Tensor};

/// Writes the fields of a case, without the braces around them. `indent` follows each field's comma.
pub(crate) fn case_fields(out: &mut Vec<u8>, case: &Case, elements: &mut Elements, indent: &str) {
    let short = matches!(elements, Elements::Short);
    let item = |out: &mut Vec<u8>, name: &str| {
        if indent.starts_with('\n') {
            out.pop_if(|byte| *byte == b' ');
            out.extend(indent.bytes().chain(*b"  "));
        }
        out.extend(b"{\"name\": ");
        push(out, name);
    };
    out.extend(b"\"inputs\": ");
    push_list(out, &case.inputs, |out, input| {
        item(out, &input.name);
        out.extend(b", ");
        tensors::write(out, &input.tensor, elements);
        out.extend(if input.grad { &b", \"grad\": true}"[..] } else { b"}" });
    });
    out.extend(b",".iter().chain(indent.as_bytes()).chain(b"\"nodes\": "));
    push_list(out, &case.nodes, |out, node| {
        item(out, &node.name);
        out.extend(b", \"op\": ");
        push(out, node.op.name());
        out.extend(b", \"args\": ");
        push_list(out, &node.args, |out, &arg| push(out, case.name(arg)));
        out.extend(b", \"attrs\": {");
        for (at, (name, value)) in node.op.stated_attrs().into_iter().enumerate() {
            out.extend(if at > 0 { &b", \""[..] } else { b"\"" }.iter().chain(name.as_bytes()).chain(b"\": "));
            attr(out, &value, short);
        }
        out.extend(b"}}");
    });
    if let Some(upstream) = &case.upstream {
        out.extend(b",".iter().chain(indent.as_bytes()).chain(b"\"upstream\": "));
        tensor(out, upstream, elements);
    }
}

fn attr(out: &mut Vec<u8>, value: &Value, short: bool) {
    match value {
        Value::Array(items) => push_list(out, items, |out, item| attr(out, item, short)),
        Value::Number(_) if short => out.extend(crate::ops::attrs::show(value).bytes()),
        _ => push(out, value),
    }
}

fn tensor(out: &mut Vec<u8>, tensor: &Tensor, elements: &mut Elements) {
    out.push(b'{');
    tensors::write(out, tensor, elements);
    out.push(b'}');
}

/// Writes the fields `output` and `grads`, with each tensor written by `each`.
pub(crate) fn answer_fields<T>(
    out: &mut Vec<u8>,
    case: &Case,
    output: &T,
    grads: &[Option<T>],
    mut each: impl FnMut(&mut Vec<u8>, &T),
) {
    out.extend(b"\"output\": ");
    each(out, output);
    let grads: Vec<_> =
        case.inputs.iter().zip(grads).filter_map(|(input, grad)| Some((&input.name, grad.as_ref()?))).collect();
    for (at, (name, grad)) in grads.iter().enumerate() {
        out.extend(if at > 0 { &b", "[..] } else { b", \"grads\": {" });
        push(out, name);
        out.extend(b": ");
        each(out, grad);
    }
    out.extend((!grads.is_empty()).then_some(b'}'));
}

/// Writes the fields of an answer to `case`.
pub(crate) fn answer(out: &mut Vec<u8>, case: &Case, answer: &Answer, elements: &mut Elements) {
    answer_fields(out, case, &answer.output, &answer.grads, |out, each| tensor(out, each, elements));
}

pub(super) fn file(file: &CaseFile) -> String {
    const FIELD: &str = "\n  ";
    let mut out = format!("{{{FIELD}\"opdiff\": {VERSION},{FIELD}").into_bytes();
    if let Some(note) = &file.note {
        out.extend(format!("\"note\": {},{FIELD}", Value::from(note.as_str())).bytes());
    }
    if file.repeat != 1 {
        out.extend(format!("\"repeat\": {},{FIELD}", file.repeat).bytes());
    }
    if !file.before.is_empty() {
        out.extend(b"\"before\": ");
        push_list(&mut out, &file.before, |out, earlier| {
            out.extend(b"\n    {");
            case_fields(out, earlier, &mut Elements::Short, " ");
            out.push(b'}');
        });
        out.extend(format!(",{FIELD}").bytes());
    }
    case_fields(&mut out, &file.case, &mut Elements::Short, FIELD);
    if let Some(expect) = &file.expect {
        out.extend(format!(",{FIELD}\"expect\": ").bytes());
        match expect {
            Expect::Invalid => push(&mut out, "invalid"),
            Expect::Answer(stored) => {
                out.push(b'{');
                answer(&mut out, &file.case, stored, &mut Elements::Short);
                out.push(b'}');
            }
        }
    }
    out.extend(b"\n}\n");
    String::from_utf8(out).expect("JSON is UTF-8")
}
