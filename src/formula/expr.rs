//! The tracing tensor: arithmetic on an [`Expr`] writes down a formula.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use serde_json::{Value, json};

use super::subject::Traced;
use crate::ops::{Custom, Formula};
use crate::{DType, Node, Op, Shape, Spec};

/// A formula so far.
pub(super) struct Draft {
    dtype: DType,
    operands: usize,
    specs: RefCell<Vec<Spec>>,
    nodes: RefCell<Vec<Node>>,
    /// The first step that was invalid. Keeping it here lets a formula read as arithmetic.
    error: RefCell<Option<String>>,
}

impl Draft {
    pub fn new(operands: &[Spec], dtype: DType) -> Self {
        Self {
            dtype,
            operands: operands.len(),
            specs: operands.to_vec().into(),
            nodes: Default::default(),
            error: None.into(),
        }
    }

    pub fn operand(&self, value: usize) -> Expr<'_> {
        Expr { draft: self, value }
    }

    pub fn finish(&self, name: &str, results: &[Expr]) -> Result<Traced, String> {
        // A result is a step of its own, even where it is an operand or is given twice.
        let results: Vec<usize> = results.iter().map(|result| result.reshape(&result.shape()).value).collect();
        self.error.take().or_else(|| results.is_empty().then(|| "it has no result".into())).map_or(Ok(()), Err)?;
        let (specs, nodes) = (self.specs.take(), self.nodes.take());
        let depth = |node: &Node| {
            if matches!(node.op, Op::Matmul(_)) {
                specs[node.args[0]].shape.last().map_or(0, |len| len / 16)
            } else {
                0
            }
        };
        let work = nodes
            .iter()
            .zip(&specs[self.operands..])
            .map(|(node, spec)| spec.elements().saturating_mul(1 + depth(node)))
            .sum();
        let operands = (0..self.operands).map(|at| format!("a{at}")).collect();
        Ok(Traced {
            results: results.iter().map(|&result| specs[result].clone()).collect(),
            op: Custom::new(name, Formula::new(operands, nodes, results)),
            work,
            written: Vec::new(),
            wide: Vec::new(),
        })
    }
}

/// A tensor in a formula. Operators broadcast as NumPy's do, and axes below 0 count from the back.
///
/// A step that does not fit its operands' shapes tells the search to try other lengths.
#[derive(Clone, Copy)]
pub struct Expr<'a> {
    draft: &'a Draft,
    value: usize,
}

/// What can stand beside an [`Expr`]: another, or a number, which takes that one's dtype.
pub trait Term<'a> {
    #[doc(hidden)]
    fn beside(self, other: Expr<'a>) -> Expr<'a>;
}

impl<'a> Term<'a> for Expr<'a> {
    fn beside(self, _: Expr<'a>) -> Expr<'a> {
        self
    }
}

impl<'a> Term<'a> for f64 {
    fn beside(self, other: Expr<'a>) -> Expr<'a> {
        other.constant(other.dtype(), &[], &[self])
    }
}

macro_rules! functions {
    ($($name:ident),*) => {$(
        #[doc = concat!("The op `", stringify!($name), "` of each element.")]
        #[must_use]
        pub fn $name(self) -> Self {
            self.op(stringify!($name), &[], json!({}))
        }
    )*};
}

macro_rules! pairwise {
    ($($name:ident),*) => {$(
        #[doc = concat!("The op `", stringify!($name), "` of each pair of elements.")]
        #[must_use]
        pub fn $name(self, other: impl Term<'a>) -> Self {
            self.op(stringify!($name), &[other.beside(self)], json!({}))
        }
    )*};
}

macro_rules! reductions {
    ($($name:ident),*) => {$(
        #[doc = concat!("The `", stringify!($name), "` along an axis, which stays with length 1.")]
        #[must_use]
        pub fn $name(self, axis: i64) -> Self {
            self.op(stringify!($name), &[], json!({"axes": [axis]}))
        }
    )*};
}

macro_rules! along_an_axis {
    ($($name:ident),*) => {$(
        #[doc = concat!("The op `", stringify!($name), "` along an axis.")]
        #[must_use]
        pub fn $name(self, axis: i64) -> Self {
            self.op(stringify!($name), &[], json!({"axis": axis}))
        }
    )*};
}

impl<'a> Expr<'a> {
    /// The element type.
    pub fn dtype(self) -> DType {
        self.draft.specs.borrow()[self.value].dtype
    }

    /// The lengths of the axes.
    pub fn shape(self) -> Shape {
        self.draft.specs.borrow()[self.value].shape.clone()
    }

    /// The length of an axis, or 1 if there is no such axis.
    pub fn length(self, axis: i64) -> usize {
        let shape = self.shape();
        crate::internal::axis(axis, shape.len()).map_or(1, |axis| shape[axis])
    }

    /// Any op that a case can hold, by its name and its attributes. `self` is its first operand.
    #[must_use]
    pub fn op(self, name: &str, others: &[Self], attrs: Value) -> Self {
        self.step(name, &[&[self], others].concat(), attrs)
    }

    /// After an invalid step the formula goes on with `self`, and its result is thrown away.
    fn step(self, name: &str, args: &[Self], attrs: Value) -> Self {
        let (mut specs, args) = (self.draft.specs.borrow_mut(), args.iter().map(|arg| arg.value).collect::<Vec<_>>());
        let step = Op::named(name).and_then(|mut op| {
            attrs.as_object().into_iter().flatten().try_for_each(|(name, value)| op.set_attr(name, value))?;
            let spec = op.infer(&args.iter().map(|&arg| &specs[arg]).collect::<Vec<_>>());
            Ok((op, spec.map_err(|invalid| format!("{name}: {invalid}"))?))
        });
        match step {
            Ok((op, spec)) => {
                self.draft.nodes.borrow_mut().push(Node::new(format!("t{}", specs.len()), op, &args));
                specs.push(spec);
                Self { value: specs.len() - 1, ..self }
            }
            Err(cause) => {
                self.draft.error.borrow_mut().get_or_insert(cause);
                self
            }
        }
    }

    /// A tensor of the same formula that holds these values in row-major order.
    #[must_use]
    pub fn constant(self, dtype: DType, shape: &[usize], values: &[f64]) -> Self {
        let data: Vec<Value> = values
            .iter()
            .map(|&value| if value.is_finite() { json!(value) } else { json!(value.to_string()) })
            .collect();
        self.step("constant", &[], json!({"dtype": dtype, "shape": shape, "data": data}))
    }

    /// Each element's position along an axis, in the dtype being checked. It broadcasts against `self`.
    #[must_use]
    pub fn positions(self, axis: i64) -> Self {
        let mut shape = vec![1; self.shape().len()];
        crate::internal::axis(axis, shape.len()).into_iter().for_each(|at| shape[at] = self.length(axis));
        self.constant(self.draft.dtype, &shape, &(0..self.length(axis)).map(|at| at as f64).collect::<Vec<_>>())
    }

    functions!(abs, sqrt, rsqrt, exp, log, log1p, erf, sin, cos, tanh, sigmoid, softplus, relu, gelu, floor, round);
    functions!(stop_gradient, may_round);
    pairwise!(maximum, minimum, pow, matmul, equal, less, less_equal, greater, greater_equal);
    reductions!(sum, mean, max, min);
    along_an_axis!(softmax, log_softmax, cumsum);

    /// `self` where the condition holds, and `other` elsewhere.
    #[must_use]
    pub fn keep_where(self, condition: Self, other: impl Term<'a>) -> Self {
        condition.op("where", &[self, other.beside(self)], json!({}))
    }

    /// The same values in another dtype.
    #[must_use]
    pub fn cast(self, to: DType) -> Self {
        self.op("cast", &[], json!({"to": to}))
    }

    /// The same elements in another shape.
    #[must_use]
    pub fn reshape(self, shape: &[usize]) -> Self {
        self.op("reshape", &[], json!({"shape": shape}))
    }

    /// The same with its last two axes swapped.
    #[must_use]
    pub fn transpose(self) -> Self {
        let mut order: Vec<usize> = (0..self.shape().len()).collect();
        order.rchunks_mut(2).take(1).for_each(<[usize]>::reverse);
        self.op("permute", &[], json!({"perm": order}))
    }

    /// A range of one axis.
    #[must_use]
    pub fn slice(self, axis: i64, range: std::ops::Range<usize>) -> Self {
        self.op("slice", &[], json!({"axes": [axis], "starts": [range.start], "ends": [range.end]}))
    }

    /// `self` and then `other`, along an axis.
    #[must_use]
    pub fn concat(self, other: Self, axis: i64) -> Self {
        self.op("concat", &[other], json!({"axis": axis}))
    }
}

impl Neg for Expr<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.op("neg", &[], json!({}))
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<'a, T: Term<'a>> $operator<T> for Expr<'a> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.op(stringify!($method), &[other.beside(self)], json!({}))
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
