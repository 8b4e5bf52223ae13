//! Tasks on lists of places: making one from indices, reading through it, and sorting it.
//!
//! Entry `e` of a list names row `places[e]` of a tensor that is read as `[outer, rows, inner]`.

use cubecl_core as cubecl;
use cubecl_core::prelude::*;

use super::buffer::{NONE, record, set_word, word};
use super::walk::locate;

record! {
    /// Turns each tuple of indices into a place, or into `NONE` if it is out of range.
    Resolve, read_resolve {
        /// Operand `a` is the tuple's first index, and `b` the place that its position alone gives.
        walk,
        /// 1 for `i64`.
        is_wide,
        /// The indices in a tuple.
        width,
        /// The words from one of them to the next.
        stride,
        /// For each, the length of its axis and the places that one step along it moves.
        axes,
    }
}

#[cube]
pub(crate) fn resolve(memory: &mut [u32], record: u32, unit: u32) {
    let task = read_resolve(&*memory, record);
    let at = locate(&*memory, task.walk, unit);
    let mut place = at.b;
    let mut faults = 0u32;
    for part in 0..task.width {
        let address = at.a + part * task.stride;
        let stated = word(&*memory, address);
        let sign = (stated >> 31) * NONE;
        let len = word(&*memory, task.axes + 2 * part);
        let index = stated + (len & sign);
        let is_far = task.is_wide == 1 && word(&*memory, address + task.is_wide) != sign;
        faults += u32::cast_from(is_far || index >= len);
        place += index * word(&*memory, task.axes + 2 * part + 1);
    }
    set_word(memory, at.out, select(faults == 0, place, NONE));
}

record! {
    /// Copies the row of each entry, word by word. An entry of `NONE` leaves zeros.
    Take, read_take {
        source,
        places,
        out,
        rows,
        entries,
        inner,
    }
}

#[cube]
pub(crate) fn take(memory: &mut [u32], record: u32, unit: u32) {
    let task = read_take(&*memory, record);
    let line = unit / task.inner;
    let outer = line / task.entries;
    let place = word(&*memory, task.places + line - outer * task.entries);
    if place != NONE {
        let value = word(&*memory, task.source + (outer * task.rows + place - line) * task.inner + unit);
        set_word(memory, task.out + unit, value);
    }
}

record! {
    /// A list of places, with its entries in the order of `(place, entry)`.
    Sorted, read_sorted {
        places,
        /// The entry at each position; `NONE` where each is still at its own.
        order,
        entries,
    }
}

#[cube]
pub(crate) fn entry_at(memory: &[u32], order: u32, position: u32) -> u32 {
    let mut entry = position;
    if order != NONE {
        entry = word(memory, order + position);
    }
    entry
}

/// The first position in the sorted run `begin..end` that does not come before `(place, entry)`.
#[cube]
fn search(memory: &[u32], list: &Sorted, begin: u32, end: u32, place: u32, entry: u32) -> u32 {
    let mut low = begin;
    let mut high = end;
    while low < high {
        let middle = (low + high) >> 1;
        let other = entry_at(memory, list.order, middle);
        let other_place = word(memory, list.places + other);
        if other_place < place || (other_place == place && other < entry) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

record! {
    /// One pass of a merge sort. Each entry counts those that come before it, and so finds its position.
    Merge, read_merge {
        /// The address of a [`Sorted`].
        list,
        /// Each stretch of this many entries is sorted on its own.
        line,
        /// The length of the runs that are sorted already.
        run,
        /// Their length after this pass.
        merged,
        out,
    }
}

#[cube]
pub(crate) fn merge(memory: &mut [u32], record: u32, unit: u32) {
    let task = read_merge(&*memory, record);
    let list = read_sorted(&*memory, task.list);
    let entry = entry_at(&*memory, list.order, unit);
    let place = word(&*memory, list.places + entry);
    let in_line = unit % task.line;
    let mut begin = unit - in_line % task.merged;
    let mut position = begin;
    let end = (begin + task.merged).min(unit - in_line + task.line);
    while begin < end {
        position += search(&*memory, &list, begin, (begin + task.run).min(end), place, entry) - begin;
        begin += task.run;
    }
    set_word(memory, task.out + position, entry);
}

/// Which entries a [`Ranges`] task finds.
pub(crate) mod range {
    /// For each row, those that name it.
    pub const ROW: u32 = 0;
    /// For each row, the last of those or `NONE`: one word, and so a list of places.
    pub const LAST: u32 = 1;
    /// For each entry, the earlier ones with its place.
    pub const EARLIER: u32 = 2;
    /// For each entry, the later ones with its place.
    pub const LATER: u32 = 3;
}

record! {
    /// Writes the first position of some entries of a sorted list, and the one past their last.
    Ranges, read_ranges {
        /// The address of a [`Sorted`].
        list,
        /// One of [`range`].
        range,
        out,
    }
}

#[cube]
pub(crate) fn ranges(memory: &mut [u32], record: u32, unit: u32) {
    let task = read_ranges(&*memory, record);
    let list = read_sorted(&*memory, task.list);
    let mut place = unit;
    if task.range >= range::EARLIER {
        place = word(&*memory, list.places + unit);
    }
    let from = select(task.range == range::LATER, unit + 1, 0u32);
    let to = select(task.range == range::EARLIER, unit, NONE);
    let begin = search(&*memory, &list, 0u32, list.entries, place, from);
    let end = search(&*memory, &list, begin, list.entries, place, to);
    if task.range == range::LAST {
        let mut last = NONE.runtime();
        if begin < end {
            last = entry_at(&*memory, list.order, end - 1);
        }
        set_word(memory, task.out + unit, last);
    } else {
        set_word(memory, task.out + 2 * unit, begin);
        set_word(memory, task.out + 2 * unit + 1, end);
    }
}
