//! A tensor of balls.

use super::{Ball, Plain, Wide};
use crate::{Arithmetic, DType, Spec, Tensor};

#[derive(Clone, Debug)]
pub(crate) struct Balls {
    pub spec: Spec,
    pub store: Store,
    /// The most terms that were added into one element. A gradient with several users may be added
    /// term by term into one buffer, so this outlives the sum.
    pub terms: usize,
}

/// The first two forms hold only finite values, in plain arrays that loops can vectorize.
#[derive(Clone, Debug)]
pub(crate) enum Store {
    Exact(Vec<f64>),
    Plain(Plain),
    Full(Vec<Ball>),
}

/// The values as f64, and whether all are finite.
#[inline(always)]
fn widened(values: &[f32]) -> (Vec<f64>, bool) {
    let mut wide = Vec::with_capacity(values.len());
    wide.extend(values.iter().map(|&value| f64::from(value)));
    (wide, values.iter().fold(0, |most, value| value.abs().to_bits().max(most)) < f32::INFINITY.to_bits())
}

impl Balls {
    pub fn new(spec: Spec, balls: impl IntoIterator<Item = Ball>) -> Self {
        Self { spec, store: Store::Full(balls.into_iter().collect()), terms: 1 }
    }

    pub fn from_fn(spec: Spec, ball: impl FnMut(usize) -> Ball) -> Self {
        let balls = (0..spec.elements()).map(ball);
        Self::new(spec, balls)
    }

    /// An input, as an implementation with this arithmetic sees it.
    pub fn load(tensor: &Tensor, arithmetic: &Arithmetic) -> Self {
        let spec = tensor.spec().clone();
        if let Some(integers) = tensor.as_slice::<i64>().filter(|all| all.iter().any(|v| v.unsigned_abs() > 1 << 53)) {
            return Self::new(spec, integers.iter().map(|&value| Ball::exact(Wide::from_i64(value))));
        }
        let (values, is_finite): (Vec<f64>, _) = super::vectorized(
            #[inline(always)]
            || match tensor.as_slice::<f32>() {
                Some(values) => widened(values),
                None => (tensor.to_vec(), tensor.is_finite()),
            },
        );
        let min_normal = spec.dtype.min_normal();
        let flushed = |value: f64| arithmetic.flushes_subnormals && value != 0.0 && value.abs() < min_normal;
        if is_finite && !(arithmetic.flushes_subnormals && values.iter().any(|&value| flushed(value))) {
            return Self { spec, store: Store::Exact(values), terms: 1 };
        }
        let ball = |value: f64| match Ball::exact(value) {
            ball if flushed(value) => ball.widened(value.abs()),
            ball if !value.is_finite() && !arithmetic.ieee_nonfinite => ball.unknown(),
            ball => ball,
        };
        Self::new(spec, values.into_iter().map(ball))
    }

    pub fn shape(&self) -> &[usize] {
        &self.spec.shape
    }

    pub fn dtype(&self) -> DType {
        self.spec.dtype
    }

    pub fn len(&self) -> usize {
        self.spec.elements()
    }

    #[inline]
    pub fn get(&self, at: usize) -> Ball {
        match &self.store {
            Store::Exact(values) => Ball { mid: values[at].into(), rad: 0.0, mag: values[at].abs(), wild: false },
            Store::Plain(plain) => plain.get(at),
            Store::Full(balls) => balls[at],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Ball> + '_ {
        (0..self.len()).map(|at| self.get(at))
    }

    pub fn is_tame(&self) -> bool {
        match &self.store {
            Store::Full(balls) => balls.iter().all(|ball| ball.is_tame()),
            _ => true,
        }
    }

    #[inline(always)]
    pub fn are_exact_integers(&self) -> bool {
        match &self.store {
            Store::Exact(values) => values.iter().all(|value| value.trunc() == *value),
            _ => self.iter().all(Ball::is_exact_integer),
        }
    }

    #[must_use]
    pub fn map(&self, change: impl FnMut(Ball) -> Ball) -> Self {
        Self { terms: self.terms, ..Self::new(self.spec.clone(), self.iter().map(change)) }
    }

    #[must_use]
    pub fn tainted(self, wild: bool) -> Self {
        if wild { self.map(|ball| ball.tainted(true)) } else { self }
    }
}
