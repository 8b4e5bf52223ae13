//! One call of a kernel, as a fault sees it.

use opdiff_oracle::ops::Resize;
use opdiff_oracle::{Failure, Kernels, Op, Tensor};
use opdiff_scalar::Scalar;

use crate::tensors::{from_front, mapped, ravel};

pub type Outcome = Result<Tensor, Failure>;

/// A forward or backward call whose operands are valid.
#[derive(Clone)]
pub struct Call {
    pub op: Op,
    pub args: Vec<Tensor>,
    /// For each operand, whether it takes a gradient.
    pub tracked: Vec<bool>,
    /// Forward, the right result; backward, the one that the forward pass gave.
    pub output: Tensor,
    /// In the backward pass, the operand whose gradient is wanted.
    pub wanted: Option<usize>,
    /// The gradient that arrives at the output. Empty in the forward pass.
    pub upstream: Tensor,
}

impl Call {
    /// What a right kernel makes of the call as it now stands.
    pub fn right(&self) -> Outcome {
        let args: Vec<&Tensor> = self.args.iter().collect();
        match self.wanted {
            None => Scalar.forward(&self.op, &args),
            Some(arg) => Scalar.backward(&self.op, &args, &self.output, &self.upstream, arg),
        }
    }

    /// Every result that a right kernel gives.
    pub fn results(&self) -> Vec<Tensor> {
        Scalar.forward_all(&self.op, &self.args.iter().collect::<Vec<_>>()).expect("the call is valid")
    }

    /// The same call, changed.
    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut call = self.clone();
        change(&mut call);
        call
    }

    /// A tensor with the dtype and shape of the call's result.
    pub fn result(&self) -> &Tensor {
        self.wanted.map_or(&self.output, |arg| &self.args[arg])
    }

    pub fn shape(&self, arg: usize) -> &[usize] {
        self.args[arg].shape()
    }

    /// A whole-number or flag attribute; 0 if the op has none of this name.
    pub fn int(&self, name: &str) -> i64 {
        self.op.attr(name).and_then(|value| value.as_i64()).unwrap_or(0)
    }

    /// A number attribute, if it is stated.
    pub fn float(&self, name: &str) -> Option<f64> {
        self.op.attr(name)?.as_f64()
    }

    pub fn set(&mut self, name: &str, value: impl Into<serde_json::Value>) {
        self.op.set_attr(name, &value.into()).expect("the op has this attribute");
    }

    /// The element of an operand that an element of the result at `index` reads, where they broadcast.
    pub fn operand(&self, arg: usize, index: &[usize]) -> f64 {
        self.args[arg].get(ravel(index, self.shape(arg)))
    }

    /// The length of the last axis of an operand.
    pub fn width(&self, arg: usize) -> usize {
        self.shape(arg).last().copied().unwrap_or(1)
    }

    /// Replaces each element of an operand by a function of its index and value.
    pub fn change(&mut self, arg: usize, change: impl Fn(&[usize], f64) -> f64) {
        self.args[arg] = mapped(&self.args[arg], change);
    }

    /// A list of whole numbers; empty if it is left out.
    pub fn ints(&self, name: &str) -> Vec<i64> {
        let value = self.op.attr(name).unwrap_or_default();
        value.as_array().into_iter().flatten().filter_map(|item| item.as_i64()).collect()
    }

    /// Whether a keyword attribute has this value.
    pub fn is(&self, name: &str, keyword: &str) -> bool {
        self.op.attr(name).is_some_and(|value| value == keyword)
    }

    /// The attribute `axis` of the first operand, counted from the front.
    pub fn axis(&self) -> usize {
        from_front(self.int("axis"), self.args[0].rank())
    }

    /// The axes of a reduction, counted from the front.
    pub fn reduced_axes(&self) -> Vec<usize> {
        let (axes, rank) = (self.ints("axes"), self.args[0].rank());
        if axes.is_empty() { (0..rank).collect() } else { axes.iter().map(|&axis| from_front(axis, rank)).collect() }
    }

    /// Reads the keyword `stated` as `taken`.
    pub fn mistake(&mut self, name: &str, stated: &str, taken: &str) {
        if self.is(name, stated) {
            self.set(name, taken);
        }
    }

    pub fn resize(&mut self) -> &mut Resize {
        let Op::Resize(attrs) = &mut self.op else { unreachable!("the fault is planted in resize") };
        attrs
    }
}
