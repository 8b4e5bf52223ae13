//! The tiled product of two `f32` matrices, for `matmul` and for convolutions.
//!
//! A workgroup computes one tile of the result, and each unit four of its elements. The factors pass through
//! workgroup memory, [`DEPTH`] terms at a time. Tables say where rows, columns and terms lie, so a convolution
//! reads its patches in place.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::{GROUP, Unit, ZERO, record, set_word, word};
use super::float_bits::{INFINITY, MAGNITUDE, NAN};

/// The rows of a tile, and its columns.
pub(crate) const TILE: u32 = 16;
/// The units along each side of a workgroup.
const SIDE: u32 = TILE / 2;
const DEPTH: u32 = GROUP / SIDE;
const FACTORS: usize = (TILE * DEPTH) as usize;

record! {
    /// An entry of a table. Those of a matrix, a row, a column and a term add up to where one product lies.
    Offsets, read_offsets {
        left,
        right,
        out,
        /// The coordinates of the right factor. It counts as zero if one is not below its limit.
        x,
        y,
        z,
    }
}

/// The words of an [`Offsets`].
pub(crate) const OFFSETS: u32 = 6;

record! {
    /// One workgroup for each tile of each matrix of the result.
    Contraction, read_contraction {
        /// The addresses of four tables of [`Offsets`].
        matrices,
        rows,
        columns,
        terms,
        row_count,
        column_count,
        term_count,
        x_limit,
        y_limit,
        z_limit,
    }
}

/// Entry `position` of a table, added to `base`. Past the end, it is the last one.
#[cube]
fn entry(memory: &[u32], table: u32, count: u32, position: u32, base: &Offsets) -> Offsets {
    let own = read_offsets(memory, table + OFFSETS * position.min(count - 1));
    Offsets {
        left: base.left + own.left,
        right: base.right + own.right,
        out: base.out + own.out,
        x: base.x + own.x,
        y: base.y + own.y,
        z: base.z + own.z,
    }
}

#[cube]
fn factor(memory: &[u32], address: u32, exists: bool) -> u32 {
    word(memory, select(exists, address, ZERO))
}

#[cube]
fn right_factor(memory: &[u32], task: &Contraction, column: &Offsets, term: &Offsets, is_term: bool) -> u32 {
    let is_inside =
        column.x + term.x < task.x_limit && column.y + term.y < task.y_limit && column.z + term.z < task.z_limit;
    factor(memory, column.right + term.right, is_term && is_inside)
}

/// The bits of a sum, given those of its factors' largest size. WGSL does not say what an infinite one does to it.
#[cube]
fn finished(total: f32, largest: u32) -> u32 {
    select(largest < INFINITY, u32::reinterpret(total), NAN)
}

/// Writes one element of the result, given the offsets of its row.
#[cube]
fn put(memory: &mut [u32], task: &Contraction, row: &Offsets, is_row: bool, column: u32, total: u32) {
    if is_row && column < task.column_count {
        let at = entry(&*memory, task.columns, task.column_count, column, row);
        set_word(memory, at.out, total);
    }
}

#[cube]
pub(crate) fn contract(memory: &mut [u32], unit: &Unit) {
    let task = read_contraction(&*memory, unit.record);
    let tile = unit.number / GROUP;
    let across = (task.column_count - 1) / TILE + 1;
    let down = (task.row_count - 1) / TILE + 1;
    let matrix = read_offsets(&*memory, task.matrices + OFFSETS * (tile / across / down));
    let first_row = tile / across % down * TILE;
    let first_column = tile % across * TILE;

    // A unit loads term `minor` of the rows and columns `major` and `major + SIDE`.
    // It sums for those rows, and for the columns `minor` and `minor + SIDE`.
    let major = UNIT_POS_X / SIDE;
    let minor = UNIT_POS_X % SIDE;
    let upper = entry(&*memory, task.rows, task.row_count, first_row + major, &matrix);
    let lower = entry(&*memory, task.rows, task.row_count, first_row + major + SIDE, &matrix);
    let near = entry(&*memory, task.columns, task.column_count, first_column + major, &matrix);
    let far = entry(&*memory, task.columns, task.column_count, first_column + major + SIDE, &matrix);
    let has_upper = unit.is_active && first_row + major < task.row_count;
    let has_lower = unit.is_active && first_row + major + SIDE < task.row_count;

    // WGSL allows barriers in the loop only if it can tell that all units take the same turns.
    let mut shared_count = Shared::<[u32]>::new_slice(1usize);
    if UNIT_POS_X == 0 {
        shared_count[0] = task.term_count;
    }
    let count = workgroup_uniform_load(&shared_count[0]);

    let mut lefts = Shared::<[u32]>::new_slice(FACTORS);
    let mut rights = Shared::<[u32]>::new_slice(FACTORS);
    let mut upper_near = 0.0f32;
    let mut upper_far = 0.0f32;
    let mut lower_near = 0.0f32;
    let mut lower_far = 0.0f32;
    let mut in_upper = 0u32;
    let mut in_lower = 0u32;
    let mut in_near = 0u32;
    let mut in_far = 0u32;
    let mut done = 0u32;
    while done < count {
        let is_term = done + minor < count;
        let term = read_offsets(&*memory, task.terms + OFFSETS * (done + minor).min(count - 1));
        let slot = minor * TILE + major;
        lefts[slot as usize] = factor(&*memory, upper.left + term.left, is_term);
        lefts[(slot + SIDE) as usize] = factor(&*memory, lower.left + term.left, is_term);
        rights[slot as usize] = right_factor(&*memory, &task, &near, &term, is_term);
        rights[(slot + SIDE) as usize] = right_factor(&*memory, &task, &far, &term, is_term);
        sync_cube();
        if has_upper {
            #[unroll]
            for level in 0..DEPTH {
                let of_upper = lefts[(level * TILE + major) as usize];
                let of_lower = lefts[(level * TILE + major + SIDE) as usize];
                let of_near = rights[(level * TILE + minor) as usize];
                let of_far = rights[(level * TILE + minor + SIDE) as usize];
                in_upper = in_upper.max(of_upper & MAGNITUDE);
                in_lower = in_lower.max(of_lower & MAGNITUDE);
                in_near = in_near.max(of_near & MAGNITUDE);
                in_far = in_far.max(of_far & MAGNITUDE);
                upper_near += f32::reinterpret(of_upper) * f32::reinterpret(of_near);
                upper_far += f32::reinterpret(of_upper) * f32::reinterpret(of_far);
                lower_near += f32::reinterpret(of_lower) * f32::reinterpret(of_near);
                lower_far += f32::reinterpret(of_lower) * f32::reinterpret(of_far);
            }
        }
        sync_cube();
        done += DEPTH;
    }
    put(memory, &task, &upper, has_upper, first_column + minor, finished(upper_near, in_upper.max(in_near)));
    put(memory, &task, &upper, has_upper, first_column + minor + SIDE, finished(upper_far, in_upper.max(in_far)));
    put(memory, &task, &lower, has_lower, first_column + minor, finished(lower_near, in_lower.max(in_near)));
    put(memory, &task, &lower, has_lower, first_column + minor + SIDE, finished(lower_far, in_lower.max(in_far)));
}
