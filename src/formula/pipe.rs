//! A kernel and a formula in another process, which starts this one and answers its requests, one JSON line each.

use std::io::{BufRead, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::finding::Found;
use super::plan::Plan;
use super::search;
use super::subject::{Callee, Reply, Subject, Traced};
use super::trial::{Hex, Operand, Trial};
use crate::generate::formula::{Layout, Placement};
use crate::internal::number;
use crate::{CaseFile, DType, Error, Fault, Op, Spec};

#[derive(Serialize, Deserialize)]
struct SpecFields {
    dtype: DType,
    shape: Vec<usize>,
}

fn spec_fields(specs: &[Spec]) -> Vec<SpecFields> {
    specs.iter().map(|spec| SpecFields { dtype: spec.dtype, shape: spec.shape.to_vec() }).collect()
}

#[derive(Deserialize)]
struct TraceReply {
    rejected: Option<String>,
    formula: Option<Box<RawValue>>,
    #[serde(default)]
    results: Vec<SpecFields>,
    #[serde(default)]
    work: usize,
    #[serde(default)]
    written: Vec<usize>,
    #[serde(default)]
    wide: Vec<usize>,
}

#[derive(Serialize)]
struct PlacedOperand<'a> {
    tensor: &'a Hex,
    earlier: &'a Option<Hex>,
    grad: bool,
    #[serde(flatten)]
    placement: Placement,
}

#[derive(Serialize)]
struct Run<'a> {
    formula: bool,
    dtype: DType,
    operands: Vec<PlacedOperand<'a>>,
    upstreams: Vec<Option<PlacedOperand<'a>>>,
    results: Vec<SpecFields>,
    wide: &'a [usize],
}

impl<'a> Run<'a> {
    fn new(callee: Callee, trial: &'a Trial, traced: &'a Traced) -> Self {
        let placed = |operand: &'a Operand| PlacedOperand {
            tensor: &operand.tensor,
            earlier: &operand.earlier,
            grad: operand.grad,
            placement: operand.layout.place(operand.tensor.0.shape()),
        };
        Self {
            formula: callee == Callee::Formula,
            dtype: trial.dtype,
            operands: trial.operands.iter().map(placed).collect(),
            upstreams: trial.upstreams.iter().map(|upstream| upstream.as_ref().map(placed)).collect(),
            results: spec_fields(&traced.results),
            wide: &traced.wide,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Message<'a> {
    Trace { operands: Vec<SpecFields>, dtype: DType, sums: DType },
    Run(Run<'a>),
    Report(Value),
    Usage(String),
    Error(String),
}

struct Pipe<R, W> {
    input: R,
    output: W,
    name: String,
}

impl<R: BufRead, W: Write> Pipe<R, W> {
    fn send(&mut self, message: &Message) -> Result<(), Error> {
        let mut line = serde_json::to_vec(message).map_err(could_not_run)?;
        line.push(b'\n');
        self.output.write_all(&line).and_then(|()| self.output.flush()).map_err(could_not_run)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        let mut line = String::new();
        self.input.read_line(&mut line).map_err(could_not_run)?;
        serde_json::from_str(&line)
            .map_err(|error| Error::Usage(error.to_string().split(" at line ").take(1).collect()))
    }
}

fn could_not_run(cause: impl std::fmt::Display) -> Error {
    Error::CouldNotRun(cause.to_string())
}

impl<R: BufRead, W: Write> Subject for Pipe<R, W> {
    fn trace(&mut self, operands: &[Spec], dtype: DType, sums: DType) -> Result<Result<Traced, String>, Error> {
        self.send(&Message::Trace { operands: spec_fields(operands), dtype, sums })?;
        let reply: TraceReply = self.receive()?;
        let Some(formula) = reply.formula else { return Ok(Err(reply.rejected.unwrap_or_default())) };
        // Only the op is wanted, so the inputs of this file are placeholders.
        let args: Vec<String> = (0..operands.len()).map(|at| format!("a{at}")).collect();
        let inputs: Vec<_> =
            args.iter().map(|name| json!({"name": name, "dtype": "f32", "shape": [0], "data": []})).collect();
        let node =
            format!(r#""name": "y", "op": "custom", "args": {}, "attrs": {}"#, json!(args), json!({"name": self.name}));
        let text =
            format!(r#"{{"opdiff": 1, "inputs": {}, "nodes": [{{{node}, "formula": {formula}}}]}}"#, json!(inputs));
        let op = match text.parse().map(|mut file: CaseFile| file.case.nodes.swap_remove(0).op) {
            Ok(Op::Custom(op)) => op,
            // A loop over an axis makes a formula that grows with it.
            Err(cause) if cause.contains("over the limit") || cause.contains("too large") => return Ok(Err(cause)),
            other => return Err(could_not_run(format!("the reference does not take the traced formula: {other:?}"))),
        };
        let results = reply.results.iter().map(|spec| Spec::new(spec.dtype, &spec.shape)).collect();
        Ok(Ok(Traced { op, results, work: reply.work, written: reply.written, wide: reply.wide }))
    }

    fn run(&mut self, callee: Callee, trial: &Trial, traced: &Traced) -> Result<Reply, Error> {
        self.send(&Message::Run(Run::new(callee, trial, traced)))?;
        self.receive()
    }

    fn runs_formula(&self) -> bool {
        true
    }

    fn weaker_arithmetic(&self) -> &'static str {
        r#"arithmetic={"sums": "tensor"}"#
    }

    fn hint(&self, trial: &Trial, fault: &Fault) -> Option<&'static str> {
        let is_nan = fault.mismatch.as_ref().is_some_and(|wrong| wrong.actual.is_nan());
        let has = |test: fn(Layout) -> bool| trial.tensors().any(|operand| test(operand.layout));
        if has(|layout| !matches!(layout, Layout::Dense | Layout::Followed)) {
            Some("if the kernel is meant to take only contiguous arrays, pass contiguous=True")
        } else if has(|layout| layout == Layout::Followed) {
            Some("it reads or writes past the end of an array")
        } else if trial.has_gradients() && fault.mismatch.is_none() {
            Some("grad= names the operands that take a gradient, and grad=False checks none")
        } else {
            is_nan.then_some("fresh memory is filled with NaN, so the element may never have been written")
        }
    }
}

fn finding_fields(plan: &Plan, found: &Found) -> Value {
    let finding = &found.finding;
    let element = finding.fault.mismatch.as_ref().map(|wrong| {
        json!({
            "output": super::case::result_of(wrong),
            "operand": plan.operands.iter().position(|operand| wrong.gradient_of.as_ref() == Some(&operand.name)),
            "index": wrong.index,
            "expected": number(wrong.expected, DType::F64),
            "bound": number(wrong.bound, DType::F64),
        })
    });
    json!({
        "kind": finding.class,
        "severity": finding.severity,
        "signature": finding.signature,
        "detail": found.detail,
        "when": finding.when,
        "known": finding.known,
        "folder": finding.folder,
        "lengths": plan.shown(&found.trial.lengths),
        "element": element,
        "case": Run::new(Callee::Kernel, &found.trial, &found.traced),
    })
}

/// Reads a plan, checks it, and ends with a report or an error.
pub(crate) fn serve(input: impl BufRead, output: impl Write) -> Result<(), Error> {
    let mut pipe = Pipe { input, output, name: String::new() };
    let outcome = pipe.receive().and_then(|plan: Plan| {
        pipe.name.clone_from(&plan.name);
        let summary = search::check(plan.clone(), &mut pipe)?;
        let mut report = json!(summary);
        report["findings"] = summary.findings.iter().map(|found| finding_fields(&plan, found)).collect();
        Ok(report)
    });
    pipe.send(&match outcome {
        Ok(report) => Message::Report(report),
        Err(Error::Usage(cause)) => Message::Usage(cause),
        Err(error) => Message::Error(error.to_string()),
    })
}
