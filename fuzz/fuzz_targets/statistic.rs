//! Cases of the `statistic` family.
#![no_main]

opdiff_fuzz::fuzz!("statistic");
