//! The shader's steps as functions from views to views.

use opdiff_oracle::{DType, Shape};

use crate::program::Program;
use crate::shader::elementwise::{Elementwise, formula};
use crate::shader::fold::{Fold, join};
use crate::shader::lookup::{Merge, Ranges, Sorted, Take, range};
use crate::shader::{NONE, kind};
use crate::view::{View, elements, words, working};

/// The sorted runs that one pass merges.
const MERGED_RUNS: usize = 32;
/// A fold over more entries than this goes over blocks of them first.
const LONGEST_FOLD: usize = 1024;

/// A list of places, with the order that puts equal ones side by side.
pub(crate) struct Sorting {
    list: u32,
    order: View,
}

/// The rows of its source that each row of a fold's result joins.
#[derive(Clone, Copy)]
pub(crate) enum Rows<'a> {
    /// The one row of the result joins them all.
    All,
    /// Each joins those that one row of this matrix of places names.
    Named(&'a View),
    /// Each joins one range of a sorted list, in which every `taps` entries stand for one row of the source.
    Ranged { sorting: &'a Sorting, ranges: &'a View, taps: usize },
}

/// A fold along the middle axis of `[outer, rows, inner]`.
#[derive(Clone, Copy)]
pub(crate) struct Folding<'a> {
    pub join: u32,
    pub rows: Rows<'a>,
    /// A dense factor for each entry.
    pub weights: Option<&'a View>,
    /// What the result starts from.
    pub seed: Option<&'a View>,
}

impl<'a> Folding<'a> {
    pub fn sum(rows: Rows<'a>) -> Self {
        Self { join: join::ADD, rows, weights: None, seed: None }
    }
}

/// The elements before, along and after an axis.
pub(crate) fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [elements(&shape[..axis]), shape[axis], elements(&shape[axis + 1..])]
}

impl Program {
    fn move_into(&mut self, formula: u32, operands: &[&View], out: &View) -> usize {
        let parts = words(out.dtype);
        let record = Elementwise { formula, walk: self.walk(operands, out, parts) };
        self.step(kind::MOVE, out.dtype, out.len() * parts, &record.words(), operands)
    }

    /// Fills part of a new tensor. Gives the launches after which that is done.
    pub fn copy_into(&mut self, source: &View, part: &View) -> usize {
        self.move_into(formula::COPY, &[source], part)
    }

    /// The same values in row-major order and in `shape`, copied only if they do not lie so.
    pub fn dense(&mut self, view: &View, shape: &[usize]) -> View {
        if view.is_dense() {
            return view.reshaped(shape);
        }
        let out = self.zeros(view.dtype, &view.shape);
        View { ready: self.copy_into(view, &out), ..out.reshaped(shape) }
    }

    /// `kept`, but `other` where `places` has `NONE`. Those two are broadcast.
    pub fn choose(&mut self, kept: &View, other: &View, places: &View) -> View {
        let out = self.zeros(kept.dtype, &kept.shape);
        let operands = [kept, &other.stretched(&kept.shape), &places.stretched(&kept.shape)];
        View { ready: self.move_into(formula::CHOOSE, &operands, &out), ..out }
    }

    /// One of [`formula`] on operands that are broadcast to `shape`.
    pub fn map(&mut self, formula: u32, operands: &[&View], dtype: DType, shape: &[usize]) -> View {
        let stretched: Vec<View> = operands.iter().map(|view| view.stretched(shape)).collect();
        let out = self.zeros(dtype, shape);
        let record = Elementwise { formula, walk: self.walk(&stretched.iter().collect::<Vec<_>>(), &out, 1) };
        let computed = if formula == formula::TO_F32 { DType::F64 } else { dtype };
        View { ready: self.step(kind::MAP, computed, out.len(), &record.words(), operands), ..out }
    }

    /// Floats in another dtype.
    pub fn cast(&mut self, view: &View, dtype: DType) -> View {
        match view.dtype {
            from if from == dtype => view.clone(),
            DType::F64 => {
                let single = self.map(formula::TO_F32, &[view], DType::F32, &view.shape);
                self.cast(&single, dtype)
            }
            _ if dtype == DType::F32 => View { dtype, ..view.clone() },
            _ => self.map(formula::FROM_F32, &[view], dtype, &view.shape),
        }
    }

    /// The rows that `places` names, of `source` read as `[outer, rows, inner]`.
    pub fn take(&mut self, source: &View, [outer, rows, inner]: [usize; 3], places: &View) -> View {
        let source = self.dense(source, &[outer, rows, inner]);
        let out = self.zeros(source.dtype, &[outer, places.len(), inner]);
        let parts = words(out.dtype);
        let record = Take {
            source: source.address,
            places: places.address,
            out: out.address,
            rows: rows as u32,
            entries: places.len() as u32,
            inner: (inner * parts) as u32,
        };
        View { ready: self.step(kind::TAKE, out.dtype, out.len() * parts, &record.words(), &[&source, places]), ..out }
    }

    pub fn sort(&mut self, places: &View) -> Sorting {
        let (entries, mut run) = (places.len(), 1);
        let mut order = View::dense(DType::I32, &[entries], NONE, places.ready);
        loop {
            let list = Sorted { places: places.address, order: order.address, entries: entries as u32 };
            let list = self.push(&list.words());
            if run >= entries {
                return Sorting { list, order };
            }
            let (out, merged) = (self.zeros(DType::I32, &[entries]), entries.min(run * MERGED_RUNS));
            let record = Merge { list, run: run as u32, merged: merged as u32, out: out.address };
            order = View { ready: self.step(kind::MERGE, out.dtype, entries, &record.words(), &[&order]), ..out };
            run = merged;
        }
    }

    /// One of [`range`], for each of `count` rows or entries.
    pub fn ranges(&mut self, sorting: &Sorting, range: u32, count: usize) -> View {
        let out = self.zeros(DType::I32, &[count, if range == range::LAST { 1 } else { 2 }]);
        let record = Ranges { list: sorting.list, range, out: out.address };
        View { ready: self.step(kind::RANGES, out.dtype, count, &record.words(), &[&sorting.order]), ..out }
    }

    /// Folds `source`, read as `[outer, rows, inner]`.
    pub fn fold(&mut self, source: &View, layout: [usize; 3], folding: Folding, dtype: DType) -> View {
        let [outer, source_rows, inner] = layout;
        let (rows, span, entries, places, order, ranges, taps) = match folding.rows {
            Rows::All => (1, source_rows, source_rows, None, None, None, 1),
            Rows::Named(places) => (places.shape[0], places.shape[1], places.len(), Some(places), None, None, 1),
            Rows::Ranged { sorting: Sorting { order, .. }, ranges, taps } => {
                (ranges.shape[0], order.len(), order.len(), None, Some(order), Some(ranges), taps)
            }
        };
        let source = self.dense(source, &layout);
        let seed = folding.seed.map(|seed| self.dense(seed, &[outer, rows, inner]));
        let address = |view: Option<&View>| view.map_or(NONE, |view| view.address);
        let mut record = Fold {
            join: folding.join,
            source: source.address,
            out: NONE,
            seed: NONE,
            source_rows: source_rows as u32,
            rows: 0,
            inner: inner as u32,
            ranges: NONE,
            span: 0,
            order: address(order),
            places: address(places),
            taps: taps as u32,
            weights: address(folding.weights),
            partials: NONE,
            blocks: 0,
            block_bits: 0,
        };
        let mut operands: Vec<&View> = [Some(&source), places, order, folding.weights].into_iter().flatten().collect();
        // With blocks of about √entries, no unit has more than three times that to join.
        let partials = (span > LONGEST_FOLD).then(|| {
            let bits = entries.ilog2() / 2;
            let out = self.zeros(working(dtype), &[outer, entries >> bits, inner]);
            (record.out, record.rows, record.span) = (out.address, (entries >> bits) as u32, 1 << bits);
            let ready = self.step(kind::FOLD, out.dtype, out.len(), &record.words(), &operands);
            (record.partials, record.blocks, record.block_bits) = (out.address, record.rows, bits);
            View { ready, ..out }
        });
        operands.extend([partials.as_ref(), seed.as_ref(), ranges].into_iter().flatten());
        let out = self.zeros(dtype, &[outer, rows, inner]);
        (record.out, record.rows, record.span) = (out.address, rows as u32, span as u32);
        (record.seed, record.ranges) = (address(seed.as_ref()), address(ranges));
        View { ready: self.step(kind::FOLD, dtype, out.len(), &record.words(), &operands), ..out }
    }

    /// The sum over the axes that `is_summed`, in `shape`.
    pub fn sum(&mut self, view: &View, is_summed: impl Fn(usize) -> bool, dtype: DType, shape: &[usize]) -> View {
        let (summed, kept): (Shape, Shape) = (0..view.rank()).partition(|&axis| is_summed(axis));
        let terms = summed.iter().map(|&axis| view.shape[axis]).product();
        if terms == 1 {
            let rounded = self.cast(view, dtype);
            return self.dense(&rounded, shape);
        }
        // The summed axes gather at the first of them, which moves nothing if they are neighbours.
        let (before, after) = kept.split_at(summed[0]);
        let lengths = |axes: &[usize]| axes.iter().map(|&axis| view.shape[axis]).product();
        let gathered = view.permuted(&[before, &summed, after].concat());
        self.fold(&gathered, [lengths(before), terms, lengths(after)], Folding::sum(Rows::All), dtype).reshaped(shape)
    }

    /// The sum over each axis along which `operand` was broadcast to the shape of `view`.
    pub fn unbroadcast(&mut self, view: &View, operand: &View) -> View {
        let added = view.rank() - operand.rank();
        self.sum(view, |axis| axis < added || operand.shape[axis - added] == 1, operand.dtype, &operand.shape)
    }
}
