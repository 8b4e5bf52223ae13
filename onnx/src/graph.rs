//! A model as a graph of opdiff's ops. Every value has a known shape, and is computed only when it is asked for.

use std::collections::BTreeSet;
use std::rc::Rc;

use opdiff_oracle::{Arithmetic, Case, DType, Input, Judge, MAX_ELEMENTS, Node, Op, Spec, Tensor, json};
use serde_json::Value as Json;

/// The most elements that are read or computed to make one case.
const MAX_HELD: usize = 2 * MAX_ELEMENTS;
/// The most values. One node of a model may become several ops, and one op may have many results.
const MAX_VALUES: usize = 1 << 20;

/// The number of a value. Each comes after those that it is computed from.
pub type Value = usize;

pub struct Entry {
    pub name: String,
    pub spec: Spec,
    /// Whether it is the same for any elements of the model's inputs.
    pub is_constant: bool,
    /// The number of the call that computes it, and which of its results it is.
    pub source: Option<(usize, usize)>,
    tensor: Option<Rc<Tensor>>,
}

pub struct Call {
    pub op: Op,
    pub args: Vec<Value>,
    pub results: Vec<Value>,
}

#[derive(Default)]
pub struct Graph {
    pub values: Vec<Entry>,
    pub calls: Vec<Call>,
    /// The name that new values get.
    pub label: String,
    held: usize,
}

impl Graph {
    fn hold(&mut self, elements: usize) -> Result<(), String> {
        self.held = self.held.saturating_add(elements);
        match self.held {
            ..=MAX_HELD => Ok(()),
            _ => Err(format!("its inputs and constants are over the limit of 2^27 ({MAX_HELD}) elements")),
        }
    }

    pub fn input(&mut self, tensor: Tensor) -> Result<Value, String> {
        let value = self.constant(tensor)?;
        self.values[value].is_constant = false;
        Ok(value)
    }

    pub fn constant(&mut self, tensor: Tensor) -> Result<Value, String> {
        self.hold(tensor.len())?;
        let (name, spec) = (self.label.clone(), tensor.spec().clone());
        self.values.push(Entry { name, spec, is_constant: true, source: None, tensor: Some(tensor.into()) });
        Ok(self.values.len() - 1)
    }

    /// A scalar constant.
    pub fn number(&mut self, dtype: DType, number: f64) -> Result<Value, String> {
        self.constant(Tensor::from_f64(dtype, &[], &[number]))
    }

    pub fn dtype(&self, value: Value) -> DType {
        self.values[value].spec.dtype
    }

    pub fn shape(&self, value: Value) -> Vec<usize> {
        self.values[value].spec.shape.to_vec()
    }

    /// Adds a call, and gives all of its results.
    pub fn call(&mut self, op: Op, args: &[Value]) -> Result<Vec<Value>, String> {
        if self.values.len() > MAX_VALUES {
            return Err(format!("the model is over the limit of {MAX_VALUES} values"));
        }
        let specs: Vec<&Spec> = args.iter().map(|&arg| &self.values[arg].spec).collect();
        let specs = op.infer_all(&specs).map_err(|invalid| invalid.message)?;
        let (first, is_constant) = (self.values.len(), args.iter().all(|&arg| self.values[arg].is_constant));
        for (result, spec) in specs.into_iter().enumerate() {
            let source = Some((self.calls.len(), result));
            self.values.push(Entry { name: self.label.clone(), spec, is_constant, source, tensor: None });
        }
        let results: Vec<Value> = (first..self.values.len()).collect();
        self.calls.push(Call { op, args: args.to_vec(), results: results.clone() });
        Ok(results)
    }

    /// The first result of the op of this name, with the attributes in a JSON object.
    pub fn apply_with(&mut self, name: &str, args: &[Value], attrs: Json) -> Result<Value, String> {
        let mut op = Op::named(name)?;
        attrs.as_object().into_iter().flatten().try_for_each(|(name, value)| op.set_attr(name, value))?;
        Ok(self.call(op, args)?[0])
    }

    pub fn apply(&mut self, name: &str, args: &[Value]) -> Result<Value, String> {
        self.apply_with(name, args, Json::Null)
    }

    pub fn reshape(&mut self, value: Value, shape: &[usize]) -> Result<Value, String> {
        self.apply_with("reshape", &[value], json!({"shape": shape}))
    }

    pub fn expand(&mut self, value: Value, shape: &[usize]) -> Result<Value, String> {
        self.apply_with("expand", &[value], json!({"shape": shape}))
    }

    /// The value in this dtype, with no node if it has that already.
    pub fn cast(&mut self, value: Value, to: DType) -> Result<Value, String> {
        if self.dtype(value) == to { Ok(value) } else { self.apply_with("cast", &[value], json!({"to": to})) }
    }

    /// The calls that these values need, in order. The search does not go behind a value that `is_given`.
    pub fn calls_behind(&self, values: &[Value], is_given: impl Fn(Value) -> bool) -> BTreeSet<usize> {
        let (mut calls, mut open) = (BTreeSet::new(), values.to_vec());
        while let Some(value) = open.pop() {
            if let Some((call, _)) = self.values[value].source.filter(|_| !is_given(value))
                && calls.insert(call)
            {
                open.extend(&self.calls[call].args);
            }
        }
        calls
    }

    /// The elements of a value, by the reference, which rounds after each op.
    pub fn tensor(&mut self, value: Value) -> Result<Rc<Tensor>, String> {
        for call in self.calls_behind(&[value], |value| self.values[value].tensor.is_some()) {
            self.evaluate(call)?;
        }
        Ok(self.known(value))
    }

    fn known(&self, value: Value) -> Rc<Tensor> {
        self.values[value].tensor.clone().expect("calls are evaluated in order")
    }

    fn evaluate(&mut self, call: usize) -> Result<(), String> {
        let Call { args, results, .. } = &self.calls[call];
        self.hold(args.iter().chain(results).map(|&value| self.values[value].spec.elements()).sum())?;
        let Call { op, args, results } = &self.calls[call];
        let inputs = args.iter().map(|&arg| Input::new("", Tensor::clone(&self.known(arg)), false)).collect();
        let node = |(result, &value): (usize, &Value)| {
            let mut node = Node::new(self.values[value].name.clone(), op.clone(), &Vec::from_iter(0..args.len()));
            node.result = result;
            node
        };
        let case = Case::new(inputs, results.iter().enumerate().rev().map(node).collect(), None);
        let tensors = Judge::new(&case, &Arithmetic::default()).node_values().map_err(|invalid| invalid.message)?;
        for (&value, tensor) in results.iter().rev().zip(tensors) {
            self.values[value].tensor = Some(tensor.into());
        }
        Ok(())
    }

    /// The elements of a value that stands for lengths, axes or counts.
    pub fn integers(&mut self, value: Value) -> Result<Vec<i64>, String> {
        match self.dtype(value) {
            dtype if dtype.is_float() => Err(format!("{:?} must hold integers, not {dtype}", self.values[value].name)),
            _ => Ok(self.tensor(value)?.to_vec()),
        }
    }

    /// The one element of a value.
    pub fn scalar(&mut self, value: Value) -> Result<f64, String> {
        match self.values[value].spec.elements() {
            1 => Ok(self.tensor(value)?.get(0)),
            count => Err(format!("{:?} must hold one element, not {count}", self.values[value].name)),
        }
    }
}
