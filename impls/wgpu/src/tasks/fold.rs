//! Joining listed rows, each unit on its own.

use super::lookup::Sorting;
use crate::batch::Batch;
use crate::shader::buffer::{NONE, kind};
use crate::shader::fold::Fold;
use crate::shader::join;
use crate::view::View;

/// A fold over more entries than this goes over blocks of them first.
const LONGEST_FOLD: usize = 1024;

/// The rows of its source that each row of a fold's result joins.
#[derive(Clone, Copy)]
pub(crate) enum Rows<'a> {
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

impl Batch {
    /// Folds `source`, read as `[outer, rows, inner]`.
    pub fn fold(&mut self, source: &View, layout: [usize; 3], folding: Folding) -> View {
        let ([outer, source_rows, inner], dtype) = (layout, source.dtype);
        let (rows, span, entries, places, order, ranges, taps) = match folding.rows {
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
            let out = self.zeros(dtype, &[outer, entries >> bits, inner]);
            (record.out, record.rows, record.span) = (out.address, (entries >> bits) as u32, 1 << bits);
            let ready = self.task(kind::FOLD, out.dtype, out.len(), &record.words(), &operands);
            (record.partials, record.blocks, record.block_bits) = (out.address, record.rows, bits);
            View { ready, ..out }
        });
        operands.extend([partials.as_ref(), seed.as_ref(), ranges].into_iter().flatten());
        let out = self.zeros(dtype, &[outer, rows, inner]);
        (record.out, record.rows, record.span) = (out.address, rows as u32, span as u32);
        (record.seed, record.ranges) = (address(seed.as_ref()), address(ranges));
        View { ready: self.task(kind::FOLD, dtype, out.len(), &record.words(), &operands), ..out }
    }
}
