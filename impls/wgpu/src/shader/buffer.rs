//! How tasks lie in the buffer, and how a unit finds its own.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

/// The units of a workgroup.
pub(crate) const GROUP: u32 = 64;
/// In place of an address or a position that is left out. It sorts last.
pub(crate) const NONE: u32 = u32::MAX;

/// The words that every buffer starts with, and that nothing writes.
pub(crate) const PRELUDE: [u32; 10] =
    [0, 0, 0, 0xA2F9_836E, 0x4E44_1529, 0xFC27_57D1, 0xF534_DDC0, 0xDB62_9599, 0x3C43_9041, 0xFE51_63AB];
/// The address of a zero of any dtype. It also stands for an operand that is unused.
pub(crate) const ZERO: u32 = 0;
/// The address of 2/π: a word before the point, and seven after it.
pub(crate) const TWO_OVER_PI: u32 = 2;

/// What a task does, which also decides the shader that runs it.
pub(crate) mod kind {
    pub const MOVE: u32 = 0;
    pub const MAP: u32 = 1;
    pub const RESOLVE: u32 = 2;
    pub const TAKE: u32 = 3;
    pub const MERGE: u32 = 4;
    pub const RANGES: u32 = 5;
    pub const TAPS: u32 = 6;
    pub const GRID_TAPS: u32 = 7;
    pub const FOLD: u32 = 8;
    pub const FUNCTION: u32 = 9;
    pub const STAIRS: u32 = 10;
    pub const REMAINDER: u32 = 11;
    pub const REDUCTION: u32 = 12;
    pub const CONTRACTION: u32 = 13;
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
    /// What every task has.
    Header, read_header {
        /// One of [`kind`].
        kind,
        /// The number of units that run it.
        units,
        /// The [format](super::value::format) of its operands.
        format,
        /// The address of the record that its kind has.
        record,
    }
}

record! {
    /// An entry in the table of one launch.
    Group, read_group {
        /// The address of a [`Header`].
        task,
        /// The number, within that task, of the workgroup's first unit.
        first,
    }
}

/// One unit's part in a task.
#[derive(CubeType)]
pub(crate) struct Unit {
    pub kind: u32,
    pub format: u32,
    pub record: u32,
    pub number: u32,
    /// If not, it only fills up a workgroup or a launch. It must write nothing, but must reach every barrier.
    pub is_active: bool,
}

/// Looks the running unit up in the table at `table`, which has `groups` entries.
#[cube]
pub(crate) fn own_unit(memory: &[u32], table: u32, groups: u32) -> Unit {
    let position = CUBE_POS_Y * CUBE_COUNT_X + CUBE_POS_X;
    let group = read_group(memory, table + 2 * position.min(groups - 1));
    let task = read_header(memory, group.task);
    let number = group.first + UNIT_POS_X;
    let is_active = position < groups && number < task.units;
    Unit { kind: task.kind, format: task.format, record: task.record, number, is_active }
}

#[cube]
pub(crate) fn word(memory: &[u32], address: u32) -> u32 {
    memory[address as usize]
}

#[cube]
pub(crate) fn set_word(memory: &mut [u32], address: u32, value: u32) {
    memory[address as usize] = value;
}
