//! Reductions over axes, in workgroups. Their results are dense, and keep each reduced axis at length 1.

use opdiff_oracle::{DType, Shape};

use crate::batch::Batch;
use crate::shader::buffer::{GROUP, kind};
use crate::shader::elementwise::operator;
use crate::shader::join;
use crate::shader::reduction::{BLOCK, Reduction};
use crate::view::{View, elements};

/// A result gets another unit for each this many terms, up to a whole workgroup.
const TERMS_PER_UNIT: usize = 4;

impl Batch {
    /// What one of [`join`] gives for no values.
    pub(super) fn identity(&mut self, join: u32, dtype: DType) -> View {
        let value = match join {
            join::ADD => 0.0,
            join::MUL => 1.0,
            join::MAX => f64::NEG_INFINITY,
            _ => f64::INFINITY,
        };
        self.scalar(dtype, value)
    }

    pub fn reduce(&mut self, view: &View, join: u32, is_reduced: impl Fn(usize) -> bool) -> View {
        let (reduced, kept): (Shape, Shape) = (0..view.rank()).partition(|&axis| is_reduced(axis));
        let shape: Shape = (0..view.rank()).map(|axis| if is_reduced(axis) { 1 } else { view.shape[axis] }).collect();
        let lengths = |axes: &[usize]| axes.iter().map(|&axis| view.shape[axis]).product();
        let mut rows: usize = lengths(&reduced);
        if rows <= 1 {
            let values = if rows == 0 { self.identity(join, view.dtype).stretched(&shape) } else { view.clone() };
            return self.dense(&values, &shape);
        }
        // The reduced axes gather at the first of them, which moves nothing if they are neighbours.
        let (before, after) = kept.split_at(reduced[0]);
        let (outer, inner) = (lengths(before), lengths(after));
        let mut source = self.dense(&view.permuted(&[before, &reduced, after].concat()), &[outer, rows, inner]);
        while rows > 1 {
            let blocks = rows.div_ceil(BLOCK as usize);
            let lanes = rows.div_ceil(TERMS_PER_UNIT).next_power_of_two().min(GROUP as usize);
            let out = self.zeros(view.dtype, &[outer, blocks, inner]);
            let record = Reduction {
                join,
                source: source.address,
                out: out.address,
                rows: rows as u32,
                blocks: blocks as u32,
                inner: inner as u32,
                lane_bits: lanes.ilog2(),
            };
            let ready = self.task(kind::REDUCTION, out.dtype, out.len() * lanes, &record.words(), &[&source]);
            (source, rows) = (View { ready, ..out }, blocks);
        }
        source.reshaped(&shape)
    }

    pub fn sum(&mut self, view: &View, is_summed: impl Fn(usize) -> bool) -> View {
        self.reduce(view, join::ADD, is_summed)
    }

    /// The sum over each axis along which `operand` was broadcast to the shape of `view`.
    pub fn unbroadcast(&mut self, view: &View, operand: &View) -> View {
        if view.shape == operand.shape {
            return view.clone();
        }
        let added = view.rank() - operand.rank();
        self.sum(view, |axis| axis < added || operand.shape[axis - added] == 1).reshaped(&operand.shape)
    }

    /// The row-major position of each element among the axes that count, in a shape that broadcasts to `shape`.
    pub fn positions(&mut self, shape: &[usize], counts: impl Fn(usize) -> bool) -> View {
        let counted: Shape = (0..shape.len()).map(|axis| if counts(axis) { shape[axis] } else { 1 }).collect();
        self.table(&counted, |at| at as u32)
    }

    /// For each of the extremes `best`, the position of the first element that has its value.
    pub fn first_of(&mut self, view: &View, best: &View) -> View {
        let is_reduced = |axis: usize| best.shape[axis] == 1;
        let (positions, ties) = (self.positions(&view.shape, is_reduced), self.map(operator::SAME, view, best));
        let last = self.scalar(DType::I32, elements(&positions.shape) as f64 - 1.0);
        let candidates = self.select(&ties, &positions, &last);
        self.reduce(&candidates, join::MIN, is_reduced)
    }

    /// Sends the gradient of each of the extremes `best` to the first element that has its value.
    pub fn extreme_gradient(&mut self, view: &View, best: &View, upstream: &View) -> View {
        let (positions, first) = (self.positions(&view.shape, |axis| best.shape[axis] == 1), self.first_of(view, best));
        let wins = self.map(operator::EQUAL, &positions, &first);
        self.only_where(&wins, upstream)
    }
}
