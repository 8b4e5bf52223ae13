//! The tables of faults, one for each family.

mod broadcast;
mod conv;
mod functions;
mod index;
mod layers;
mod levels;
mod matmul;
mod pool;
mod reduce;
mod resize;
mod sample;
mod select;
mod sizes;
mod view;

use opdiff_oracle::Op;

use crate::Planted;

pub fn all() -> Vec<Planted> {
    [
        resize::coordinates(),
        resize::weights(),
        resize::attributes(),
        index::faults(),
        broadcast::faults(),
        view::faults(),
        pool::faults(),
        conv::faults(),
        reduce::faults(),
        matmul::faults(),
        sample::faults(),
        select::faults(),
        functions::faults(),
        layers::faults(),
        levels::faults(),
        sizes::faults(),
    ]
    .concat()
}

/// Reads a permuted view as if it were contiguous.
fn ignore_permutation(view: &Op, places: &mut [usize]) {
    if let Op::Permute(_) = view {
        places.sort_unstable();
    }
}

/// Whether `step` lies after the last whole block of `width`, on an axis that has one.
fn in_tail(step: usize, len: usize, width: usize) -> bool {
    len > width && step >= len - len % width
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::{FIVE_FAULTS, faults};

    #[test]
    fn names_are_unique_and_the_five_exist() {
        let names: BTreeSet<&str> = faults().iter().map(|fault| fault.name).collect();
        assert_eq!(names.len(), faults().len());
        assert!(FIVE_FAULTS.iter().all(|name| names.contains(name)));
    }
}
