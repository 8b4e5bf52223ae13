//! All that there is to say of one op.

use std::cell::RefCell;

use smallvec::SmallVec;

use super::expr::{Draft, Expr};
use crate::primitive::Primitive;
use crate::reference::Program;
use crate::tensor::require;
use crate::{DType, Feature, Invalid, MAX_RANK, Shape, Spec};

/// What an operand is for. It decides which data reach an op's hard places, and leave a result that can be judged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Data of any size.
    Any,
    /// It is multiplied with data of any style.
    Weight,
    /// It stays away from zero.
    Divisor,
    /// It is divided.
    Dividend,
    /// Many of its elements are multiplied together.
    Factor,
    /// It is exponentiated after its maximum is taken off.
    Logit,
    /// Its elements are compared.
    Compared,
    /// A gradient that arrives at an output.
    Upstream,
    /// The argument of a function on all numbers, which may have kinks and jumps, and may saturate.
    Argument,
    /// The argument of a function on the positive numbers.
    Positive,
    /// The same for the numbers from −1 to 1.
    WithinOne,
    /// The same for the numbers from 1 on.
    AboveOne,
    /// A power.
    Exponent,
    /// Its mean and its spread are taken.
    Normalized,
    /// A probability that is not near 0 or 1.
    Fraction,
    /// A small whole number that is not negative.
    Count,
    /// Scores or their mask, of which some are −∞.
    Mask,
}

/// The dtypes of an op's data.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Takes {
    Floats,
    Numbers,
    Integers,
    Bytes,
    Bools,
    Anything,
}

impl Takes {
    /// Whether this dtype is among them.
    pub fn has(self, dtype: DType) -> bool {
        match self {
            Takes::Floats => DType::FLOATS.contains(&dtype),
            Takes::Numbers => dtype != DType::Bool && !dtype.is_quantized(),
            Takes::Integers => dtype.is_integer() && !dtype.is_quantized(),
            Takes::Bytes => matches!(dtype, DType::I8 | DType::U8),
            Takes::Bools => dtype == DType::Bool,
            Takes::Anything => true,
        }
    }
}

/// The part of a record that does not depend on the attributes.
#[derive(Clone, Copy, Debug)]
pub struct About {
    /// The name in a case file.
    pub name: &'static str,
    /// The name of the ONNX op that means the same.
    pub onnx: Option<&'static str>,
    /// The names of the operands. `?` marks one that may be left out, and `*` any number more.
    pub operands: &'static str,
    pub(crate) arity: (usize, usize),
    /// The position of the operand whose dtype is "the" dtype of a node.
    pub(crate) data: usize,
    /// The dtypes of that operand.
    pub takes: Takes,
    /// What it is for.
    pub role: Role,
    /// The least and the greatest rank in which it is drawn.
    pub ranks: (usize, usize),
    /// Set if the other operands broadcast with it: what they are for.
    pub partners: Option<Role>,
    /// Whether many of its elements are summed into one result.
    pub sums: bool,
    /// Whether its results after the first are drawn only for an implementation that takes inner outputs.
    pub has_optional_results: bool,
}

/// The choices that a record can ask of the generator.
pub trait Dice {
    /// A number in `0..count`.
    fn below(&mut self, count: usize) -> usize;
    /// True this many times in a hundred.
    fn chance(&mut self, percent: usize) -> bool;
    /// A length of the case's scale that is not 0, for an axis beside this many elements.
    fn length(&mut self, beside: usize) -> usize;
    /// One of these dtypes that the implementation has.
    fn dtype(&mut self, among: &[DType]) -> Option<DType>;
    /// Whether to give the node this flag, which it has this many times in a hundred if the implementation takes it.
    fn wants(&mut self, flag: Feature, percent: usize) -> bool;
}

/// An operand that the generator is to make.
#[derive(Clone, Debug)]
pub struct Operand {
    /// Its lengths.
    pub shape: Shape,
    /// What it is for.
    pub role: Role,
    /// Its dtype, if that is not the data's.
    pub dtype: Option<DType>,
    /// Its values, if the record has drawn them.
    pub values: Option<Vec<f64>>,
}

impl dyn Dice + '_ {
    pub(super) fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Whether to go on with a mean or a softmax over this many elements. Over one or two, the gradient is zero but
    /// for rounding, so such a case says little and is kept rare.
    pub(super) fn is_telling(&mut self, count: usize) -> bool {
        count > 2 || self.chance(8)
    }

    /// A number that divides `len`.
    pub(super) fn divisor(&mut self, len: usize) -> usize {
        self.pick(&(1..=len.max(1)).filter(|&divisor| len.is_multiple_of(divisor)).collect::<Vec<_>>())
    }

    /// A shape that broadcasts to `shape`.
    pub(super) fn narrowed(&mut self, shape: &[usize]) -> Shape {
        let first = if self.chance(50) { self.below(shape.len() + 1) } else { 0 };
        shape[first..].iter().map(|&len| if self.chance(35) { 1 } else { len }).collect()
    }

    /// An `i64` operand of values below `len`.
    pub(super) fn indices(&mut self, shape: &[usize], len: usize) -> Operand {
        let values = Some((0..shape.iter().product()).map(|_: usize| self.below(len) as f64).collect());
        Operand { values, ..Operand::new(shape, Role::Count).of(DType::I64) }
    }
}

impl Operand {
    pub(super) fn new(shape: &[usize], role: Role) -> Self {
        Self { shape: Shape::from_slice(shape), role, dtype: None, values: None }
    }

    pub(super) fn of(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }
}

type Formula<A> = for<'a> fn(&A, &[Expr<'a>]) -> Result<Vec<Expr<'a>>, Invalid>;
/// Sets the attributes that depend on the data's shape, and gives the operands after the data. `None` if none fit.
type Draw<A> = fn(&mut A, &mut dyn Dice, &Spec) -> Option<Vec<Operand>>;

enum Meaning<A: 'static> {
    Primitive(fn(&A) -> Primitive),
    /// A formula of one operand.
    Map(for<'a> fn(&A, Expr<'a>) -> Expr<'a>),
    /// The same of two that broadcast.
    Pair(for<'a> fn(Expr<'a>, Expr<'a>) -> Expr<'a>),
    Formula(Formula<A>),
}

/// An op with attributes of type `A`.
pub(super) struct Record<A: 'static> {
    pub about: About,
    meaning: Meaning<A>,
    pub draw: Draw<A>,
    /// Whether a gradient goes back through the result of this number.
    pub passes_gradient: fn(&A, usize) -> bool,
}

const fn arity(operands: &str) -> (usize, usize) {
    let (bytes, mut at) = (operands.as_bytes(), 0);
    let (mut most, mut optional) = (!bytes.is_empty() as usize, 0);
    while at < bytes.len() {
        match bytes[at] {
            b' ' => most += 1,
            b'?' => optional += 1,
            b'*' => return (most, usize::MAX),
            _ => {}
        }
        at += 1;
    }
    (most - optional, most)
}

impl<A> Record<A> {
    const fn new(name: &'static str, operands: &'static str, meaning: Meaning<A>) -> Self {
        let about = About {
            name,
            onnx: None,
            operands,
            arity: arity(operands),
            data: 0,
            takes: Takes::Floats,
            role: Role::Any,
            ranks: (0, MAX_RANK),
            partners: None,
            sums: false,
            has_optional_results: false,
        };
        Self { about, meaning, draw: |_, _, _| Some(Vec::new()), passes_gradient: |_, _| true }
    }

    /// An op that is one primitive.
    pub const fn primitive(name: &'static str, operands: &'static str, primitive: fn(&A) -> Primitive) -> Self {
        Self::new(name, operands, Meaning::Primitive(primitive))
    }

    /// A formula of one operand `x` that needs no validation of its own.
    pub const fn map(name: &'static str, formula: for<'a> fn(&A, Expr<'a>) -> Expr<'a>) -> Self {
        Self::new(name, "x", Meaning::Map(formula)).on(Role::Argument)
    }

    /// A function of each pair of elements of `a` and `b`, which broadcast.
    pub const fn pair(name: &'static str, formula: for<'a> fn(Expr<'a>, Expr<'a>) -> Expr<'a>) -> Self {
        Self::new(name, "a b", Meaning::Pair(formula)).partners(Role::Any)
    }

    /// Any formula, which validates its operands and gives its results.
    pub const fn formula(name: &'static str, operands: &'static str, formula: Formula<A>) -> Self {
        Self::new(name, operands, Meaning::Formula(formula))
    }

    pub const fn onnx(mut self, name: &'static str) -> Self {
        self.about.onnx = Some(name);
        self
    }

    pub const fn data(mut self, position: usize) -> Self {
        self.about.data = position;
        self
    }

    pub const fn takes(mut self, takes: Takes) -> Self {
        self.about.takes = takes;
        self
    }

    pub const fn on(mut self, role: Role) -> Self {
        self.about.role = role;
        self
    }

    pub const fn ranks(mut self, least: usize, most: usize) -> Self {
        self.about.ranks = (least, most);
        self
    }

    pub const fn partners(mut self, role: Role) -> Self {
        self.about.partners = Some(role);
        self
    }

    pub const fn summing(mut self) -> Self {
        self.about.sums = true;
        self
    }

    pub const fn optional_results(mut self) -> Self {
        self.about.has_optional_results = true;
        self
    }

    pub const fn drawn(self, draw: Draw<A>) -> Self {
        Self { draw, ..self }
    }

    pub const fn gradient_if(self, passes_gradient: fn(&A, usize) -> bool) -> Self {
        Self { passes_gradient, ..self }
    }

    pub const fn no_gradient(self) -> Self {
        self.gradient_if(|_, _| false)
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self.meaning, Meaning::Primitive(_))
    }

    pub fn as_primitive(&self, attrs: &A) -> Option<Primitive> {
        if let Meaning::Primitive(primitive) = self.meaning { Some(primitive(attrs)) } else { None }
    }

    /// Adds its steps, and gives the numbers of its results. There are as many operands as it takes.
    pub fn lower(&self, attrs: &A, program: &mut Program, args: &[usize]) -> Result<SmallVec<[usize; 2]>, Invalid> {
        let draft = Draft { program: RefCell::new(std::mem::take(program)), error: RefCell::default() };
        let args: SmallVec<[Expr; 4]> = args.iter().map(|&value| Expr { draft: &draft, value }).collect();
        let results = self.results(attrs, &args).map(|results| results.iter().map(|result| result.value).collect());
        *program = draft.program.take();
        draft.error.take().map_or(results, Err)
    }

    fn results<'a>(&self, attrs: &A, args: &[Expr<'a>]) -> Result<Vec<Expr<'a>>, Invalid> {
        let (takes, dtype) = (self.about.takes, args[self.about.data].dtype());
        require!(takes.has(dtype), "it takes {}, not {dtype}", format!("{takes:?}").to_lowercase());
        match self.meaning {
            Meaning::Primitive(_) => unreachable!("a primitive is a step of its own"),
            Meaning::Map(formula) => Ok(vec![formula(attrs, args[0])]),
            Meaning::Pair(formula) => Ok(vec![formula(args[0], args[1])]),
            Meaning::Formula(formula) => formula(attrs, args),
        }
    }
}
