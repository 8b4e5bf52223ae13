//! Writing cases and answers.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::tensors::{self, Elements, push, push_list};
use super::{CaseFile, Expect, VERSION};
use crate::ops::lower::calls;
use crate::{Answer, Case, Node, Op, Tensor};

/// Starts an item of a list, on a line of its own if `indent` has one.
fn item(out: &mut Vec<u8>, indent: &str) {
    if indent.starts_with('\n') {
        out.pop_if(|byte| *byte == b' ');
        out.extend(indent.bytes().chain(*b"  "));
    }
    out.extend(b"{\"name\": ");
}

/// Starts a field that follows another.
fn field(out: &mut Vec<u8>, name: &str, indent: &str) {
    out.push(b',');
    out.extend(indent.bytes());
    push(out, name);
    out.extend(b": ");
}

/// Writes a field that holds something for each name, unless there is none.
fn by_name<'a, T>(
    out: &mut Vec<u8>,
    name: &str,
    indent: &str,
    items: impl Iterator<Item = (&'a str, T)>,
    mut each: impl FnMut(&mut Vec<u8>, T),
) {
    let mut is_open = false;
    for (key, value) in items {
        if std::mem::replace(&mut is_open, true) {
            out.extend(b", ");
        } else {
            field(out, name, indent);
            out.push(b'{');
        }
        push(out, key);
        out.extend(b": ");
        each(out, value);
    }
    out.extend(is_open.then_some(b'}'));
}

/// Writes the fields of a case, without the braces around them. `indent` follows each field's comma.
pub(crate) fn case_fields(out: &mut Vec<u8>, case: &Case, elements: &mut Elements, indent: &str) {
    out.extend(b"\"inputs\": ");
    push_list(out, &case.inputs, |out, input| {
        item(out, indent);
        push(out, &input.name);
        out.extend(b", ");
        tensors::write(out, &input.tensor, elements);
        out.extend(if input.constant { &b", \"constant\": true"[..] } else { b"" });
        out.extend(if input.grad { &b", \"grad\": true}"[..] } else { b"}" });
    });
    field(out, "nodes", indent);
    nodes(out, &case.nodes, &|value| case.name(value), matches!(elements, Elements::Short), indent);
    by_name(out, "variant", indent, case.variant.iter(), push);
    // A worker is told the dtypes that later ops give, so that it needs no rule for each.
    if !matches!(elements, Elements::Short) && case.nodes.iter().any(|node| !node.op.family().is_original()) {
        let specs = case.specs_so_far().0;
        let dtypes = case.nodes.iter().zip(&specs[case.inputs.len()..]).map(|(node, spec)| (&*node.name, spec.dtype));
        by_name(out, "dtypes", indent, dtypes, |out, dtype| push(out, &dtype));
    }
    let name = |position: usize| &*case.nodes[position].name;
    let inner: Vec<&str> = case.more_outputs().filter(|&position| position < case.last_call()).map(name).collect();
    if !inner.is_empty() {
        field(out, "outputs", indent);
        push_list(out, inner, push);
    }
    if let Some(upstream) = &case.upstream {
        field(out, "upstream", indent);
        tensor(out, upstream, elements);
    }
    let upstreams = case.outputs().skip(1).filter_map(|(position, upstream)| Some((name(position), upstream?)));
    by_name(out, "upstreams", indent, upstreams, |out, upstream| tensor(out, upstream, elements));
}

fn nodes<'a>(out: &mut Vec<u8>, all: &[Node], name: &dyn Fn(usize) -> &'a str, short: bool, indent: &str) {
    push_list(out, calls(all).map(|call| &all[call]), |out, call| {
        let Node { op, args, result, .. } = &call[0];
        item(out, indent);
        if *result == 0 {
            push(out, &call[0].name);
        } else {
            push_list(out, 0..=*result, |out, result| {
                push(out, &call.iter().find(|node| node.result == result).map(|node| &node.name))
            });
        }
        out.extend(b", \"op\": ");
        push(out, op.name());
        out.extend(b", \"args\": ");
        push_list(out, args, |out, &arg| push(out, name(arg)));
        out.extend(b", \"attrs\": {");
        // A worker is told every attribute of a later op, so that it needs no table of their defaults.
        let every = || op.attr_names().iter().map(|&name| (name, op.attr(name).unwrap_or_default())).collect();
        let attrs = if short || op.family().is_original() { op.stated_attrs() } else { every() };
        for (at, (name, value)) in attrs.into_iter().enumerate() {
            out.extend(if at > 0 { &b", \""[..] } else { b"\"" }.iter().chain(name.as_bytes()).chain(b"\": "));
            // Float attributes are f32, but for a constant's values.
            attr(out, &value, short && !matches!(op, Op::Constant(_)));
        }
        out.push(b'}');
        if let Op::Custom(custom) = op {
            let (formula, deeper) =
                (custom.formula(), if indent.starts_with('\n') { &format!("{indent}  ") } else { indent });
            out.extend(b", \"formula\": {\"operands\": ");
            push_list(out, &formula.operands, push);
            out.extend(b", \"nodes\": ");
            nodes(out, &formula.nodes, &|value| formula.name(value), short, deeper);
            out.extend(b", \"results\": ");
            push_list(out, &formula.results, |out, &result| push(out, formula.name(result)));
            out.push(b'}');
        }
        out.push(b'}');
    });
}

fn attr(out: &mut Vec<u8>, value: &Value, short: bool) {
    match value {
        Value::Array(items) => push_list(out, items, |out, item| attr(out, item, short)),
        Value::Number(_) if short => out.extend(crate::tensor::attrs::show(value).bytes()),
        _ => push(out, value),
    }
}

fn tensor(out: &mut Vec<u8>, tensor: &Tensor, elements: &mut Elements) {
    out.push(b'{');
    tensors::write(out, tensor, elements);
    out.push(b'}');
}

/// Writes the fields `output`, `outputs` and `grads`, with each tensor written by `each`.
pub(crate) fn answer_fields<T>(
    out: &mut Vec<u8>,
    case: &Case,
    (output, more_outputs): (&T, &[T]),
    grads: &[Option<T>],
    mut each: impl FnMut(&mut Vec<u8>, &T),
) {
    out.extend(b"\"output\": ");
    each(out, output);
    by_name(
        out,
        "outputs",
        " ",
        case.more_outputs().map(|position| &*case.nodes[position].name).zip(more_outputs),
        &mut each,
    );
    let grads = case.inputs.iter().zip(grads).filter_map(|(input, grad)| Some((&*input.name, grad.as_ref()?)));
    by_name(out, "grads", " ", grads, each);
}

/// Writes the fields of an answer to `case`.
pub(crate) fn answer(out: &mut Vec<u8>, case: &Case, answer: &Answer, elements: &mut Elements) {
    answer_fields(out, case, (&answer.output, &answer.more_outputs), &answer.grads, |out, each| {
        tensor(out, each, elements)
    });
}

/// `elements` are short in a file, and exact for a worker.
pub(super) fn file(file: &CaseFile, elements: &mut Elements) -> String {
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
            case_fields(out, earlier, elements, " ");
            out.push(b'}');
        });
        out.extend(format!(",{FIELD}").bytes());
    }
    case_fields(&mut out, &file.case, elements, FIELD);
    if let Some(expect) = &file.expect {
        out.extend(format!(",{FIELD}\"expect\": ").bytes());
        match expect {
            Expect::Invalid => push(&mut out, "invalid"),
            Expect::Answer(stored) => {
                out.push(b'{');
                answer(&mut out, &file.case, stored, elements);
                out.push(b'}');
            }
        }
    }
    out.extend(b"\n}\n");
    String::from_utf8(out).expect("JSON is UTF-8")
}

/// A file as an object inside another document.
pub(super) fn embed<S: Serializer>(stored: &CaseFile, elements: &mut Elements, out: S) -> Result<S::Ok, S::Error> {
    // A line break in JSON text lies between tokens, so the lines can be joined.
    let line = file(stored, elements).lines().map(str::trim).collect::<Vec<_>>().join(" ");
    serde_json::value::RawValue::from_string(line).map_err(serde::ser::Error::custom)?.serialize(out)
}
