//! Writing a formula: arithmetic on an [`Expr`] adds steps to a program.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::primitive::{
    Bits, Constant, Fold, Function, Gather, Kink, Operator, Primitive, Reduce, Relation, TargetShape,
};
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
        other.step(Primitive::Constant(Constant { data: vec![self], shape: Vec::new(), dtype: other.dtype() }), &[])
    }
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
    fn step(self, primitive: Primitive, args: &[usize]) -> Self {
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

    pub fn reshape(self, shape: &[usize]) -> Self {
        self.apply(Primitive::Reshape(TargetShape { shape: shape.iter().map(|&len| len as i64).collect() }))
    }

    /// The mean over these axes, which stay with length 1.
    pub fn mean(self, axes: impl IntoIterator<Item = usize>) -> Self {
        let axes = Some(axes.into_iter().map(|axis| axis as i64).collect());
        self.apply(Primitive::Reduce(Fold::Mean, Reduce { axes, keepdims: true }))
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

    /// Lets a kernel round this value and its gradient to their dtype, although it has wider sums.
    pub fn may_round(self) -> Self {
        let mut program = self.draft.program.borrow_mut();
        program.store(self.value);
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
