//! Moves, arithmetic and functions. Their operands broadcast.

use opdiff_oracle::DType;
use opdiff_oracle::internal::Function;

use crate::batch::{Batch, format_of};
use crate::shader::buffer::{NONE, kind};
use crate::shader::elementwise::{Map, Move, operator};
use crate::shader::function::Call;
use crate::view::{View, common_shape, held, words};

impl Batch {
    fn stretched_walk(&mut self, operands: &[&View], out: &View, parts: usize) -> u32 {
        let stretched: Vec<View> = operands.iter().map(|view| view.stretched(&out.shape)).collect();
        self.walk(&stretched.iter().collect::<Vec<_>>(), out, parts)
    }

    fn move_into(&mut self, operands: &[&View], marker: u32, out: &View) -> usize {
        let parts = words(out.dtype);
        let record = Move { walk: self.stretched_walk(operands, out, parts), marker };
        self.task(kind::MOVE, out.dtype, out.len() * parts, &record.words(), operands)
    }

    /// Fills part of a new tensor. Gives the rounds after which that is done.
    pub fn copy_into(&mut self, source: &View, part: &View) -> usize {
        self.move_into(&[source], NONE, part)
    }

    /// The same values in row-major order and in `shape`, copied only if they do not lie so.
    pub fn dense(&mut self, view: &View, shape: &[usize]) -> View {
        if view.is_dense() {
            return view.reshaped(shape);
        }
        let out = self.zeros(view.dtype, &view.shape);
        View { ready: self.copy_into(view, &out), ..out.reshaped(shape) }
    }

    fn pick(&mut self, operands: [&View; 3], marker: u32) -> View {
        let out = self.zeros(operands[0].dtype, &common_shape(&operands));
        View { ready: self.move_into(&operands, marker, &out), ..out }
    }

    /// `kept`, but `other` where `places` has `NONE`.
    pub fn choose(&mut self, kept: &View, other: &View, places: &View) -> View {
        self.pick([kept, other, places], NONE)
    }

    pub fn select(&mut self, condition: &View, then: &View, otherwise: &View) -> View {
        self.pick([then, otherwise, condition], false.into())
    }

    /// `view` where the condition holds, and else zero.
    pub fn only_where(&mut self, condition: &View, view: &View) -> View {
        self.select(condition, view, &Batch::zero(view.dtype))
    }

    /// Fills part of a new tensor by one of [`operator`], narrowed to `to`. Gives the rounds after which that is done.
    pub(super) fn map_into(&mut self, operator: u32, operands: &[&View], to: DType, part: &View) -> usize {
        let record = Map { operator, walk: self.stretched_walk(operands, part, 1), to: format_of(to) };
        self.task(kind::MAP, operands[0].dtype, part.len(), &record.words(), operands)
    }

    fn mapped(&mut self, operator: u32, operands: &[&View], to: DType) -> View {
        let out = self.zeros(held(to), &common_shape(operands));
        View { ready: self.map_into(operator, operands, to, &out), ..out }
    }

    /// One of [`operator`] that takes two operands.
    pub fn map(&mut self, operator: u32, a: &View, b: &View) -> View {
        let compares = (operator::SAME..=operator::LESS_EQUAL).contains(&operator);
        self.mapped(operator, &[a, b], if compares { DType::Bool } else { a.dtype })
    }

    /// The same with a number for the second operand.
    pub fn map_with(&mut self, operator: u32, a: &View, b: f64) -> View {
        let b = self.scalar(a.dtype, b);
        self.map(operator, a, &b)
    }

    pub fn negated(&mut self, view: &View) -> View {
        // `0 − x` would lose the sign of a zero, and an unsigned integer has no −1.
        if view.dtype.is_float() {
            self.map_with(operator::MUL, view, -1.0)
        } else {
            self.map(operator::SUB, &Batch::zero(view.dtype), view)
        }
    }

    /// Adds `part` to a total that may not have begun.
    pub fn accumulate(&mut self, total: &mut Option<View>, part: View) {
        *total = Some(match total.take() {
            Some(earlier) => self.map(operator::ADD, &earlier, &part),
            None => part,
        });
    }

    /// Integers without a sign that are in the order of the values.
    pub fn keys(&mut self, view: &View) -> View {
        self.mapped(operator::KEY, &[view], if words(view.dtype) == 1 { DType::U32 } else { DType::U64 })
    }

    /// The values as `to` has them: rounded, or wrapped around.
    pub fn convert(&mut self, view: &View, to: DType) -> View {
        match to {
            _ if to == view.dtype => view.clone(),
            DType::Bool => self.map(operator::NOT_EQUAL, view, &Batch::zero(view.dtype)),
            _ => self.mapped(operator::CONVERT, &[view], to),
        }
    }

    /// A task of the shader for functions. With `derived`, it gives the slope by the operand at that position.
    pub fn call(&mut self, kind: u32, function: u32, args: &[View], derived: Option<usize>) -> View {
        let operands: Vec<&View> = args.iter().collect();
        let out = self.zeros(DType::F32, &common_shape(&operands));
        let derived = derived.map_or(NONE, |arg| arg as u32);
        let record = Call { function, walk: self.stretched_walk(&operands, &out, 1), derived };
        View { ready: self.task(kind, out.dtype, out.len(), &record.words(), &operands), ..out }
    }

    pub fn function(&mut self, function: Function, x: &View) -> View {
        self.call(kind::FUNCTION, function as u32, std::slice::from_ref(x), None)
    }
}
