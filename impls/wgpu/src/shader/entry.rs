//! The entry point of each shader. Each runs the `groups` entries of the table at `table`.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::{kind, own_unit};
use super::{contraction, elementwise, fold, function, grid, lookup, reduction, taps};

/// A pipeline. The device compiles each when it is first needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Shader {
    Basic,
    Functions,
    Reductions,
    Contractions,
}

impl Shader {
    /// The one that runs a [`kind`] of task.
    pub fn of(kind: u32) -> Self {
        match kind {
            kind::FUNCTION | kind::STAIRS | kind::REMAINDER => Self::Functions,
            kind::REDUCTION => Self::Reductions,
            kind::CONTRACTION => Self::Contractions,
            _ => Self::Basic,
        }
    }
}

/// With `flawed`, it has the planted fault.
#[cube(launch)]
pub(crate) fn basic(memory: &mut [u32], table: u32, groups: u32, #[comptime] has_f64: bool, #[comptime] flawed: bool) {
    let unit = own_unit(&*memory, table, groups);
    if unit.is_active {
        if unit.kind == kind::MOVE {
            elementwise::run_move(memory, unit.record, unit.number);
        } else if unit.kind == kind::MAP {
            elementwise::map(memory, &unit, has_f64);
        } else if unit.kind == kind::RESOLVE {
            lookup::resolve(memory, unit.record, unit.number);
        } else if unit.kind == kind::TAKE {
            lookup::take(memory, unit.record, unit.number);
        } else if unit.kind == kind::MERGE {
            lookup::merge(memory, unit.record, unit.number);
        } else if unit.kind == kind::RANGES {
            lookup::ranges(memory, unit.record, unit.number);
        } else if unit.kind == kind::TAPS {
            taps::taps(memory, unit.record, unit.number, flawed);
        } else if unit.kind == kind::GRID_TAPS {
            grid::grid_taps(memory, unit.record, unit.number);
        } else {
            fold::fold(memory, unit.record, unit.format, unit.number, has_f64);
        }
    }
}

#[cube(launch)]
pub(crate) fn functions(memory: &mut [u32], table: u32, groups: u32) {
    let unit = own_unit(&*memory, table, groups);
    if unit.is_active {
        function::call(memory, &unit);
    }
}

#[cube(launch)]
pub(crate) fn reductions(memory: &mut [u32], table: u32, groups: u32, #[comptime] has_f64: bool) {
    let unit = own_unit(&*memory, table, groups);
    reduction::reduce(memory, &unit, has_f64);
}

#[cube(launch)]
pub(crate) fn contractions(memory: &mut [u32], table: u32, groups: u32) {
    let unit = own_unit(&*memory, table, groups);
    contraction::contract(memory, &unit);
}
