//! The one shader, and the steps that it runs.
//!
//! Tensors, steps and the table of workgroups all lie in one buffer of 32-bit words, and an address is a
//! position in it. Each workgroup looks up its step, so one launch serves any mix of ops, shapes and dtypes.
//!
//! No unit writes a word that another of the same launch uses, so there are no atomics and no barriers. Long
//! work is split over launches, because lavapipe silently leaves all loops after 65,535 turns.

pub(crate) mod elementwise;
pub(crate) mod fold;
pub(crate) mod lookup;
pub(crate) mod real;
pub(crate) mod taps;
pub(crate) mod walk;

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

/// The units of a workgroup.
pub(crate) const GROUP: u32 = 64;
/// In place of an address or a position that is left out. It sorts last.
pub(crate) const NONE: u32 = u32::MAX;

/// What a step does. The words after its [`Header`] are the record of that name.
pub(crate) mod kind {
    pub const MOVE: u32 = 0;
    pub const MAP: u32 = 1;
    pub const RESOLVE: u32 = 2;
    pub const TAKE: u32 = 3;
    pub const MERGE: u32 = 4;
    pub const RANGES: u32 = 5;
    pub const TAPS: u32 = 6;
    pub const FOLD: u32 = 7;
}

/// Declares a struct of words that the host writes and the shader reads, so that both have one layout.
macro_rules! record {
    ($(#[$meta:meta])* $name:ident, $read:ident { $($(#[$field_meta:meta])* $field:ident,)* }) => {
        $(#[$meta])*
        #[derive(CubeType)]
        pub(crate) struct $name {
            $($(#[$field_meta])* pub $field: u32,)*
        }

        impl $name {
            pub fn words(&self) -> [u32; [$(stringify!($field)),*].len()] {
                [$(self.$field),*]
            }
        }

        #[cube]
        #[allow(unused_assignments)]
        pub(crate) fn $read(memory: &[u32], address: u32) -> $name {
            let mut next = address as usize;
            $(let $field = memory[next]; next += 1;)*
            $name { $($field,)* }
        }
    };
}
pub(crate) use record;

record! {
    /// The start of every step.
    Header, read_header {
        /// One of [`kind`].
        kind,
        /// The number of units that run it.
        units,
        /// One of [`real::format`]: the floats that it computes.
        format,
        /// The address of its record.
        record,
    }
}

record! {
    /// An entry in the table of one launch.
    Group, read_group {
        /// The address of a [`Header`].
        step,
        /// The number, within that step, of the workgroup's first unit.
        first,
    }
}

#[cube]
pub(crate) fn word(memory: &[u32], address: u32) -> u32 {
    memory[address as usize]
}

#[cube]
pub(crate) fn set_word(memory: &mut [u32], address: u32, value: u32) {
    memory[address as usize] = value;
}

/// Runs the `groups` entries of the table at `table`. With `flawed`, it has the planted fault.
#[cube(launch)]
pub(crate) fn run_steps(
    memory: &mut [u32],
    table: u32,
    groups: u32,
    #[comptime] has_f64: bool,
    #[comptime] flawed: bool,
) {
    let number = CUBE_POS_Y * CUBE_COUNT_X + CUBE_POS_X;
    if number < groups {
        let group = read_group(&*memory, table + 2 * number);
        let step = read_header(&*memory, group.step);
        let unit = group.first + UNIT_POS_X;
        if unit < step.units {
            if step.kind == kind::MOVE {
                elementwise::run_move(memory, step.record, unit);
            } else if step.kind == kind::RESOLVE {
                lookup::resolve(memory, step.record, unit);
            } else if step.kind == kind::TAKE {
                lookup::take(memory, step.record, unit);
            } else if step.kind == kind::MERGE {
                lookup::merge(memory, step.record, unit);
            } else if step.kind == kind::RANGES {
                lookup::ranges(memory, step.record, unit);
            } else if step.kind == kind::TAPS {
                taps::taps(memory, step.record, unit, flawed);
            } else if step.format != real::format::F64 {
                compute::<f32>(memory, &step, unit);
            } else if has_f64 {
                compute::<f64>(memory, &step, unit);
            }
        }
    }
}

#[cube]
fn compute<R: real::Real>(memory: &mut [u32], step: &Header, unit: u32) {
    if step.kind == kind::MAP {
        elementwise::map::<R>(memory, step.record, step.format, unit);
    } else {
        fold::fold::<R>(memory, step.record, step.format, unit);
    }
}
