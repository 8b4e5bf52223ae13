//! The task that joins listed rows: scatters, pooling, sampling, and the gradient of a gather.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::{NONE, record, word};
use super::join::{MUL, joined};
use super::lookup::entry_at;
use super::value::{either, load, one_word, store, words};

record! {
    /// From `[outer, source_rows, inner]` to `[outer, rows, inner]`. Each row of the result joins a range of
    /// entries in order, and each entry reads one row of the source.
    Fold, read_fold {
        /// One of [`join`](super::join).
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
pub(crate) fn fold(memory: &mut [u32], record: u32, format: u32, unit: u32, #[comptime] has_f64: bool) {
    let task = read_fold(&*memory, record);
    let line = unit / task.inner;
    let inner = unit - line * task.inner;
    let outer = line / task.rows;
    let row = line - outer * task.rows;
    let mut position = row * task.span;
    let mut end = position + task.span;
    if task.ranges != NONE {
        position = word(&*memory, task.ranges + 2 * row);
        end = word(&*memory, task.ranges + 2 * row + 1);
    }
    let mut is_started = task.seed != NONE;
    let mut total = one_word(0u32);
    if is_started {
        total = load(&*memory, task.seed + unit * words(format), format);
    }
    let block = 1u32 << task.block_bits;
    while position < end {
        let mut address = NONE.runtime();
        let mut weight = NONE.runtime();
        if task.partials != NONE && (position & (block - 1)) == 0 && position + block <= end {
            let partial = outer * task.blocks + (position >> task.block_bits);
            address = task.partials + (partial * task.inner + inner) * words(format);
            position += block;
        } else {
            let entry = entry_at(&*memory, task.order, position);
            let mut place = entry;
            if task.places != NONE {
                place = word(&*memory, task.places + entry);
            } else if task.taps != 1 {
                place = entry / task.taps;
            }
            if place != NONE {
                address = task.source + ((outer * task.source_rows + place) * task.inner + inner) * words(format);
            }
            if task.weights != NONE {
                weight = task.weights + entry * words(format);
            }
            position += 1;
        }
        if address != NONE {
            let mut term = load(&*memory, address, format);
            if weight != NONE {
                term = joined(MUL, term, load(&*memory, weight, format), format, has_f64);
            }
            total = either(is_started, joined(task.join, total, term, format, has_f64), term);
            is_started = true;
        }
    }
    store(memory, task.out + unit * words(format), total, format);
}
