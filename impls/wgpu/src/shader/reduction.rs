//! Reductions within a workgroup: each unit joins some terms, and a tree in workgroup memory joins the units.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::{GROUP, Unit, record};
use super::join::joined;
use super::value::{Value, load, one_word, store, words};

/// The most terms of one result.
pub(crate) const BLOCK: u32 = 4096;
const SLOTS: usize = GROUP as usize;
const HALF_GROUP: u32 = GROUP / 2;

record! {
    /// From `[outer, rows, inner]` to `[outer, blocks, inner]`. Each [`BLOCK`] of rows gives one.
    Reduction, read_reduction {
        /// One of [`join`](super::join).
        join,
        source,
        out,
        rows,
        blocks,
        inner,
        /// Two to this power of neighbouring units share a result, so a workgroup can serve several short ones.
        lane_bits,
    }
}

#[cube]
pub(crate) fn reduce(memory: &mut [u32], unit: &Unit, #[comptime] has_f64: bool) {
    let task = read_reduction(&*memory, unit.record);
    let lanes = 1u32 << task.lane_bits;
    let lane = unit.number & (lanes - 1);
    let element = unit.number >> task.lane_bits;
    let line = element / task.inner;
    let outer = line / task.blocks;
    let first_row = (line - outer * task.blocks) * BLOCK;
    let terms = select(unit.is_active, (task.rows - first_row).min(BLOCK), 0u32);
    let first = (outer * task.rows + first_row - line) * task.inner + element;

    let mut total = one_word(0u32);
    let mut row = lane;
    while row < terms {
        let term = load(&*memory, task.source + (first + row * task.inner) * words(unit.format), unit.format);
        if row == lane {
            total = term;
        } else {
            total = joined(task.join, total, term, unit.format, has_f64);
        }
        row += lanes;
    }

    let mut lows = Shared::<[u32]>::new_slice(SLOTS);
    let mut highs = Shared::<[u32]>::new_slice(SLOTS);
    let slot = UNIT_POS_X as usize;
    lows[slot] = total.low;
    highs[slot] = total.high;
    // WGSL allows a barrier only where control flow is plainly uniform, so the turns do not depend on the task.
    let mut distance = HALF_GROUP.runtime();
    while distance > 0 {
        sync_cube();
        if lane < distance && lane + distance < terms.min(lanes) {
            let other = slot + distance as usize;
            total = joined(task.join, total, Value { low: lows[other], high: highs[other] }, unit.format, has_f64);
            lows[slot] = total.low;
            highs[slot] = total.high;
        }
        distance >>= 1;
    }
    if unit.is_active && lane == 0 {
        store(memory, task.out + element * words(unit.format), total, unit.format);
    }
}
