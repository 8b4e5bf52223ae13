//! One parametric set of kernels. A [`Style`] makes a sound variant of it, and a flawed step a fault.
//!
//! Validation, and what only moves data, is left to the scalar implementation.

mod elementwise;
mod groups;
mod lines;
mod numbers;
mod products;
mod resize;
mod taps;
mod windows;

use opdiff_oracle::{Arithmetic, Op, Tensor, Width};

pub use self::groups::Group;
use self::numbers::Numbers;
pub use self::taps::{Axis, Row};
pub use self::windows::Windows;
use crate::call::{Call, Outcome};
use crate::flaw::Flaw;

/// The order of a sum or a product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Forward,
    Reversed,
    Pairwise,
    Lanes,
}

/// Which of equal maxima takes the gradient, and which of several updates stays.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Winner {
    First,
    Last,
    Shared,
}

/// How a resize goes over its axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Passes {
    FirstToLast,
    LastFirst,
    Paired,
}

/// The choices that a right kernel is free to make.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub sums: Width,
    pub coordinates: Width,
    pub order: Order,
    pub winner: Winner,
    pub passes: Passes,
    pub fused: bool,
    pub lerp: bool,
    pub reciprocals: bool,
    /// Rounds toward zero, and flushes subnormals.
    pub truncates: bool,
}

impl Style {
    /// Plain loops in f64.
    pub const WIDE: Self = Self {
        sums: Width::F64,
        coordinates: Width::F64,
        order: Order::Forward,
        winner: Winner::First,
        passes: Passes::FirstToLast,
        fused: false,
        lerp: false,
        reciprocals: false,
        truncates: false,
    };

    pub fn arithmetic(self) -> Arithmetic {
        let mut arithmetic = Arithmetic::ieee(self.sums, self.coordinates);
        arithmetic.rounds_to_nearest = !self.truncates;
        arithmetic.flushes_subnormals = self.truncates;
        arithmetic
    }
}

/// The kernels at work on one call.
pub struct Kernel<'a> {
    style: Style,
    flaws: &'a [Flaw],
    call: &'a Call,
    /// The arithmetic inside the op.
    numbers: Numbers,
    /// The rounding to the tensor's dtype.
    stored: Numbers,
}

impl<'a> Kernel<'a> {
    pub fn new(style: Style, flaws: &'a [Flaw], call: &'a Call) -> Self {
        let dtype = call.output.dtype();
        let (numbers, stored) = (Numbers::new(style, style.sums, dtype), Numbers::new(style, Width::Tensor, dtype));
        Self { style, flaws, call, numbers, stored }
    }

    pub fn run(&self) -> Outcome {
        let call = self.call;
        let values = match &call.op {
            _ if !call.output.dtype().is_float() => return call.right(),
            Op::Resize(attrs) => return Ok(self.resize(attrs)),
            Op::Add(_) | Op::Sub(_) | Op::Mul(_) | Op::Div(_) => self.binary(),
            Op::Matmul(_) => self.matmul(),
            Op::Conv(_) | Op::ConvTranspose(_) => self.convolution(),
            Op::Sum(_) | Op::Mean(_) | Op::Prod(_) | Op::Max(_) | Op::Min(_) => self.reduction(),
            Op::MaxPool(_) | Op::AvgPool(_) | Op::AdaptiveAvgPool(_) => self.pooling(),
            Op::Maximum(_) | Op::Minimum(_) => self.extremum(),
            Op::ScatterElements(_) | Op::ScatterNd(_) => self.scatter()?,
            Op::Cumsum(_) | Op::Cumprod(_) => self.scan(),
            Op::Softmax(_) | Op::LogSoftmax(_) => self.softmax(),
            Op::Gather(_) | Op::IndexSelect(_) | Op::GatherElements(_) | Op::GatherNd(_) => return self.moved(),
            Op::Expand(_) | Op::Tile(_) | Op::Pad(_) | Op::Where(_) => return self.moved(),
            _ => return call.right(),
        };
        Ok(self.store(call.result().shape(), values))
    }

    fn store(&self, shape: &[usize], mut values: Vec<f64>) -> Tensor {
        values.iter_mut().for_each(|value| *value = self.stored.round(*value));
        Tensor::from_f64(self.call.output.dtype(), shape, &values)
    }

    /// For each element of the result, the sum of the terms that name it.
    fn scattered_sums(&self, terms: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut lists = vec![Vec::new(); self.call.result().len()];
        terms.into_iter().for_each(|(at, term)| lists[at].push(term));
        lists.iter().map(|list| self.numbers.sum(list)).collect()
    }
}
