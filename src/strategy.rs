//! Cases for `proptest`.

use proptest::prelude::{Strategy, any};

use crate::generate::{Generator, Options};
use crate::{Case, Support};

/// A strategy of cases inside the support and the options.
///
/// It does not shrink: a smaller seed gives no smaller case. opdiff's own shrinker works on the case itself.
///
/// # Panics
/// If no case lies inside both, or an option names an unknown op.
pub fn cases(support: &Support, options: &Options) -> impl Strategy<Value = Case> + use<> {
    let generator = Generator::new(support, options).unwrap_or_else(|error| panic!("{error}"));
    let first = move |seed: u64| generator.cases(seed, 0).into_iter().next();
    any::<u64>().no_shrink().prop_filter_map("no supported case was drawn", first)
}
