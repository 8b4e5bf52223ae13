//! Every planted fault is found.
#![cfg(feature = "builtin")]

#[path = "../benches/power/search.rs"]
mod search;

use opdiff_planted::faults;

#[test]
fn every_fault_shows_within_the_limit() {
    let runs = faults().iter().flat_map(|fault| [(fault, 0), (fault, 1)]);
    let missed = runs.filter(|&(fault, seed)| search::cases_to_first_failure(fault, seed).is_none());
    assert_eq!(missed.map(|(fault, seed)| (fault.name, seed)).collect::<Vec<_>>(), []);
}
