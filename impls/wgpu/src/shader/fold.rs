//! The step that joins rows: sums, scatters, both passes of a resize, and the gradient of a gather.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::lookup::entry_at;
use super::real::{Real, follows};
use super::{NONE, record, word};

/// How a [`Fold`] joins two values.
pub(crate) mod join {
    pub const ADD: u32 = 0;
    pub const MUL: u32 = 1;
    pub const MAX: u32 = 2;
    pub const MIN: u32 = 3;
}

record! {
    /// From `[outer, source_rows, inner]` to `[outer, rows, inner]`. Each row of the result joins a range of
    /// entries in order, and each entry reads one row of the source.
    Fold, read_fold {
        /// One of [`join`].
        join,
        source,
        out,
        /// What each element of the result starts from, or `NONE`.
        seed,
        source_rows,
        rows,
        inner,
        /// The range of positions of each row. With `NONE`, each row has the next `span`.
        ranges,
        span,
        /// The entry at each position, or `NONE`.
        order,
        /// The row that each entry reads. With `NONE`, each `taps` entries read the next row.
        places,
        taps,
        /// A factor for each entry, or `NONE`.
        weights,
        /// The result for each whole block of positions, as `[outer, blocks, inner]`, or `NONE`.
        partials,
        blocks,
        /// A block has two to this power of positions.
        block_bits,
    }
}

#[cube]
pub(crate) fn fold<R: Real>(memory: &mut [u32], record: u32, format: u32, unit: u32) {
    let step = read_fold(&*memory, record);
    let line = unit / step.inner;
    let inner = unit - line * step.inner;
    let outer = line / step.rows;
    let row = line - outer * step.rows;
    let mut position = row * step.span;
    let mut end = position + step.span;
    if step.ranges != NONE {
        position = word(&*memory, step.ranges + 2 * row);
        end = word(&*memory, step.ranges + 2 * row + 1);
    }
    let mut is_started = step.seed != NONE;
    let mut total = R::new(0.0f32);
    if is_started {
        total = R::fetch(&*memory, step.seed + unit * R::words());
    }
    let block = 1u32 << step.block_bits;
    while position < end {
        let mut address = NONE.runtime();
        let mut weight = NONE.runtime();
        if step.partials != NONE && (position & (block - 1)) == 0 && position + block <= end {
            let partial = outer * step.blocks + (position >> step.block_bits);
            address = step.partials + (partial * step.inner + inner) * R::words();
            position += block;
        } else {
            let entry = entry_at(&*memory, step.order, position);
            let mut place = entry;
            if step.places != NONE {
                place = word(&*memory, step.places + entry);
            } else if step.taps != 1 {
                place = entry / step.taps;
            }
            if place != NONE {
                address = step.source + ((outer * step.source_rows + place) * step.inner + inner) * R::words();
            }
            if step.weights != NONE {
                weight = step.weights + entry * R::words();
            }
            position += 1;
        }
        if address != NONE {
            let mut term = R::fetch(&*memory, address);
            if weight != NONE {
                term *= R::fetch(&*memory, weight);
            }
            total = select(is_started, joined::<R>(step.join, total, term), term);
            is_started = true;
        }
    }
    R::put(memory, step.out + unit * R::words(), total, format);
}

#[cube]
fn joined<R: Real>(how: u32, total: R, term: R) -> R {
    let mut result = total;
    if how == join::ADD {
        result = total + term;
    } else if how == join::MUL {
        result = total * term;
    } else if !R::holds_nan(total) && (R::holds_nan(term) || follows::<R>(term, total) == (how == join::MAX)) {
        result = term;
    }
    result
}
