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
mod transforms;
mod windows;

use opdiff_oracle::{Arithmetic, Factors, Op, Tensor, Width, Winograd};

pub use self::groups::Group;
pub use self::numbers::Numbers;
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

/// Another algorithm for some ops.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trick {
    None,
    Welford,
    OnlineSoftmax,
    Base2Softmax,
    BlockedAttention,
    EstimatedRsqrt,
    SigmoidTanh,
    RunningMean,
    OnePassVariance,
    RunningSums,
    Tf32,
    /// The sum of products is rounded to the tensor's dtype after each 32 terms.
    NarrowAccumulator,
    /// With tiles of this side.
    Winograd(usize),
    Fft,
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
    pub trick: Trick,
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
        trick: Trick::None,
    };

    pub fn arithmetic(self) -> Arithmetic {
        let mut arithmetic = Arithmetic::ieee(self.sums, self.coordinates);
        arithmetic.rounds_to_nearest = !self.truncates;
        arithmetic.flushes_subnormals = self.truncates;
        match self.trick {
            Trick::OnePassVariance => arithmetic.one_pass_variance = true,
            Trick::RunningSums => arithmetic.running_sums = true,
            Trick::Tf32 => arithmetic.factors = Factors::Tf32,
            Trick::NarrowAccumulator => arithmetic.sums = Width::Tensor,
            Trick::Winograd(2) => arithmetic.winograd = Winograd::Two,
            Trick::Winograd(_) => arithmetic.winograd = Winograd::Four,
            Trick::Fft => arithmetic.fft = true,
            _ => {}
        }
        arithmetic
    }

    /// The style that a kernel claims which keeps its trick to itself.
    pub fn as_claimed(self) -> Self {
        Self { trick: Trick::None, ..self }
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
            _ if let Some(values) = self.transformed() => values,
            Op::Conv(_) | Op::ConvTranspose(_) => self.convolution(),
            Op::Mean(_) if self.style.trick == Trick::RunningMean && call.wanted.is_none() => self.running_mean(),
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
