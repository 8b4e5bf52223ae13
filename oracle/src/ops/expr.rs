//! Writing a formula: arithmetic on an [`Expr`] adds steps to a program.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Range, Sub};

use crate::bound::Extreme;
use crate::primitive::{
    Bits, Cast, Concat, Constant, Fold, Function, Gather, Kink, Leeway, Operator, Permute, Primitive,
};
use crate::primitive::{Reduce, Relation, Slice, TargetShape};
use crate::reference::Program;
use crate::{DType, Invalid, Shape};

/// A program that a formula is being added to.
pub(super) struct Draft {
    pub program: RefCell<Program>,
    /// The first step that was invalid. Keeping it here lets a formula read as arithmetic.
    pub error: RefCell<Option<Invalid>>,
}

/// A value in a formula.
#[derive(Clone, Copy)]
pub(super) struct Expr<'a> {
    pub draft: &'a Draft,
    pub value: usize,
}

/// What can stand beside an [`Expr`]: another, or a number, which takes that one's dtype.
pub(super) trait Term<'a> {
    fn beside(self, other: Expr<'a>) -> Expr<'a>;
}

impl<'a> Term<'a> for Expr<'a> {
    fn beside(self, _: Expr<'a>) -> Expr<'a> {
        self
    }
}

impl<'a> Term<'a> for f64 {
    fn beside(self, other: Expr<'a>) -> Expr<'a> {
        other.constant(other.dtype(), &[], vec![self])
    }
}

pub(super) fn signed(lens: &[usize]) -> Vec<i64> {
    lens.iter().map(|&len| len as i64).collect()
}

impl<'a> Expr<'a> {
    pub fn dtype(self) -> DType {
        self.draft.program.borrow().specs[self.value].dtype
    }

    pub fn shape(self) -> Shape {
        Shape::from_slice(&self.draft.program.borrow().specs[self.value].shape)
    }

    pub fn rank(self) -> usize {
        self.shape().len()
    }

    /// Adds a step. After an invalid one the formula goes on with `self`, and its result is thrown away.
    pub fn step(self, primitive: Primitive, args: &[usize]) -> Self {
        let mut error = self.draft.error.borrow_mut();
        match error.is_none().then(|| self.draft.program.borrow_mut().push(primitive, args)) {
            Some(Ok(value)) => return Self { value, ..self },
            Some(Err(invalid)) => *error = Some(invalid),
            None => {}
        }
        self
    }

    /// A primitive of this value alone.
    pub fn apply(self, primitive: Primitive) -> Self {
        self.step(primitive, &[self.value])
    }

    /// A primitive of this value and another.
    pub fn with(self, primitive: Primitive, other: impl Term<'a>) -> Self {
        self.step(primitive, &[self.value, other.beside(self).value])
    }

    pub fn function(self, function: Function) -> Self {
        self.apply(Primitive::Function(function))
    }

    /// Given values, in the same formula as `self`.
    pub fn constant(self, dtype: DType, shape: &[usize], data: Vec<f64>) -> Self {
        self.step(Primitive::Constant(Constant { data, shape: signed(shape), dtype }), &[])
    }

    /// 0, 1, 2, … in a shape, in the same formula as `self`.
    pub fn counting(self, dtype: DType, shape: &[usize]) -> Self {
        self.constant(dtype, shape, (0..shape.iter().product()).map(|at: usize| at as f64).collect())
    }

    pub fn cast(self, to: DType) -> Self {
        if self.dtype() == to { self } else { self.apply(Primitive::Cast(Cast { to, saturate: true })) }
    }

    pub fn reshape(self, shape: &[usize]) -> Self {
        self.apply(Primitive::Reshape(TargetShape { shape: signed(shape) }))
    }

    pub fn expand(self, shape: &[usize]) -> Self {
        self.apply(Primitive::Expand(TargetShape { shape: signed(shape) }))
    }

    /// A vector, laid along one axis of a tensor of this rank.
    pub fn on_axis(self, axis: usize, rank: usize) -> Self {
        self.reshape(
            &(axis..rank).map(|at| if at == axis { self.shape().iter().product() } else { 1 }).collect::<Shape>(),
        )
    }

    pub fn permute(self, order: &[usize]) -> Self {
        self.apply(Primitive::Permute(Permute { perm: Some(signed(order)) }))
    }

    /// Every `step`th element of a range along an axis.
    pub fn slice(self, axis: usize, range: Range<usize>, step: usize) -> Self {
        let [starts, ends, axes, steps] = [range.start, range.end, axis, step].map(|value| vec![value as i64]);
        self.apply(Primitive::Slice(Slice { starts, ends, axes: Some(axes), steps: Some(steps) }))
    }

    pub fn concat(self, axis: usize, other: Self) -> Self {
        self.with(Primitive::Concat(Concat { axis: axis as i64 }), other)
    }

    pub fn matmul(self, other: Self) -> Self {
        self.with(Primitive::Matmul, other)
    }

    pub fn reduce(self, fold: Fold, attrs: &Reduce) -> Self {
        self.apply(Primitive::Reduce(fold, attrs.clone()))
    }

    /// A reduction over these axes, which stay with length 1. Over none, it is the value itself.
    pub fn fold(self, fold: Fold, axes: impl IntoIterator<Item = usize>) -> Self {
        let axes: Vec<i64> = axes.into_iter().map(|axis| axis as i64).collect();
        if axes.is_empty() { self } else { self.reduce(fold, &Reduce { axes: Some(axes), keepdims: true }) }
    }

    pub fn mean(self, axes: impl IntoIterator<Item = usize>) -> Self {
        self.fold(Fold::Mean, axes)
    }

    /// The value within limits, for a result that takes no gradient.
    pub fn clamp(self, least: f64, greatest: f64) -> Self {
        self.with(Primitive::Extremum(Extreme::Max), least).with(Primitive::Extremum(Extreme::Min), greatest)
    }

    pub fn stop_gradient(self) -> Self {
        self.apply(Primitive::StopGradient)
    }

    /// A mean or a spread as a further result: in `f32` or wider, and with no gradient.
    pub fn statistic(self) -> Self {
        self.stop_gradient().cast(if self.dtype() == DType::F64 { DType::F64 } else { DType::F32 })
    }

    pub fn abs(self) -> Self {
        self.unless(self.below(0.0, 0.5), -self)
    }

    /// The elements that `indices` name along an axis.
    pub fn along(self, axis: i64, indices: Self) -> Self {
        self.with(Primitive::GatherElements(Gather { axis }), indices)
    }

    pub fn is(self, relation: Relation, other: impl Term<'a>) -> Self {
        self.with(Primitive::Compare(relation), other)
    }

    /// The negation of a bool.
    pub fn not(self) -> Self {
        self.with(Primitive::Bits(Bits::Xor), 1.0)
    }

    /// The condition `self < limit` between two pieces of a continuous function. At the limit itself, the reference
    /// gives the lower piece the share `at_limit` of the gradient; see [`Kink`].
    pub fn below(self, limit: impl Term<'a>, at_limit: f64) -> Self {
        limit.beside(self).with(Primitive::Kink(Kink { at_equal: at_limit }), self)
    }

    /// The same for `self > limit`, and the upper piece.
    pub fn above(self, limit: impl Term<'a>, at_limit: f64) -> Self {
        self.with(Primitive::Kink(Kink { at_equal: at_limit }), limit)
    }

    /// `self` where the condition does not hold, and `other` where it does.
    pub fn unless(self, condition: Self, other: impl Term<'a>) -> Self {
        self.step(Primitive::Where, &[condition.value, other.beside(self).value, self.value])
    }

    pub fn with_leeway(self, leeway: Leeway) -> Self {
        self.apply(Primitive::Leeway(leeway))
    }

    /// The value, which another order of the same work may round this many more times.
    pub fn rounded(self, times: usize) -> Self {
        self.apply(Primitive::Leeway(Leeway::Roundings(times)))
    }

    /// The value as a factor of a sum of products, which matrix units may round.
    pub fn factor(self) -> Self {
        self.apply(Primitive::Leeway(Leeway::Factor))
    }

    /// The value as the variance of `count` elements with this mean, which a kernel may take in one pass.
    pub fn variance_about(self, mean: Self, count: usize) -> Self {
        self.with(Primitive::Leeway(Leeway::Variance(count)), mean.stop_gradient())
    }

    /// Lets a kernel round this value and its gradient to their dtype, although it has wider sums.
    pub fn may_round(self) -> Self {
        let mut program = self.draft.program.borrow_mut();
        program.store(self.value);
        program.store_gradient(self.value);
        self
    }

    /// The same, but a value beyond the dtype's range must not overflow.
    pub fn may_round_in_range(self) -> Self {
        let mut program = self.draft.program.borrow_mut();
        program.store_in_range(self.value);
        program.store_gradient(self.value);
        self
    }
}

impl Neg for Expr<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.apply(Primitive::Negate)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<'a, T: Term<'a>> $operator<T> for Expr<'a> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.with(Primitive::Arithmetic(Operator::$operator), other)
            }
        }

        impl<'a> $operator<Expr<'a>> for f64 {
            type Output = Expr<'a>;
            fn $method(self, other: Expr<'a>) -> Expr<'a> {
                self.beside(other).$method(other)
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);
