//! Kernels with one known fault each, and kernels that are right in different ways.
//!
//! They measure opdiff: it must find every fault, and report nothing on a sound variant.
//!
//! ```
//! let fault = &opdiff_planted::faults()[0];
//! assert_eq!(fault.backend().info().name, "planted:resize-one-output");
//! ```

mod call;
mod faults;
mod flaw;
mod formulas;
mod fused;
mod kernel;
mod sound;
mod subject;
mod tensors;

use std::sync::LazyLock;

use opdiff_oracle::{Backend, Family};

use crate::flaw::{Fault, Flaw};
use crate::kernel::Style;
use crate::subject::Subject;

/// A kernel with one fault, or a sound variant.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Planted {
    /// Its name, without `planted:` or `sound:`.
    pub name: &'static str,
    /// The family that holds the fault. A sound variant names the family where it differs most.
    pub family: Family,
    /// What it does differently.
    pub description: &'static str,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    Faulty(Fault),
    /// A style, and the ops that it is about if it has not all.
    Sound(Style, &'static str),
    /// The same, for one that trades precision for speed and does not say so.
    Undeclared(Style, &'static str),
}

impl Planted {
    /// A new instance, with empty caches.
    pub fn backend(&self) -> Box<dyn Backend> {
        Box::new(match self.kind {
            Kind::Faulty(fault) => Subject::faulty(self.name, vec![fault]),
            Kind::Sound(style, ops) => Subject::sound(self.name, style, ops, true),
            Kind::Undeclared(style, ops) => Subject::sound(self.name, style, ops, false),
        })
    }

    /// The ops that hold its fault, or that a sound variant is about; none for one that has all.
    pub fn ops(&self) -> Vec<&'static str> {
        match self.kind {
            Kind::Faulty(fault) => fault.ops.split(' ').collect(),
            Kind::Sound(_, ops) | Kind::Undeclared(_, ops) => ops.split_whitespace().collect(),
        }
    }

    /// Whether its fault lies behind a threshold of size.
    pub fn needs_large_cases(&self) -> bool {
        matches!(self.kind, Kind::Faulty(Fault { threshold: Some(_), .. }))
    }

    /// Whether its fault is to accept what it must reject, so that no valid case shows it.
    pub fn needs_invalid_cases(&self) -> bool {
        matches!(self.kind, Kind::Faulty(Fault { flaw: Flaw::Accepts(_), .. }))
    }
}

/// The kernels with one fault each. Each supports its family, the views, and what else its fault needs.
pub fn faults() -> &'static [Planted] {
    static ALL: LazyLock<Vec<Planted>> = LazyLock::new(faults::all);
    &ALL
}

/// The kernels that are right. Only `f32-coordinates` may land on the other side of a tie.
pub fn sound_variants() -> &'static [Planted] {
    static ALL: LazyLock<Vec<Planted>> = LazyLock::new(sound::all);
    &ALL
}

/// The sound variants that trade precision for speed, without the line that declares it.
pub fn undeclared_variants() -> &'static [Planted] {
    static ALL: LazyLock<Vec<Planted>> = LazyLock::new(sound::undeclared);
    &ALL
}

/// The names of the faults in [`five_faults`].
pub const FIVE_FAULTS: [&str; 5] = [
    "resize-one-output",
    "resize-inverted-roi-refused",
    "resize-extrapolated-gradient",
    "gather-backward-rank-2",
    "broadcast-gradient-one-axis",
];

/// One kernel with the five independent faults of [`FIVE_FAULTS`].
pub fn five_faults() -> Box<dyn Backend> {
    together("five-at-once", faults().iter().filter(|planted| FIVE_FAULTS.contains(&planted.name)))
}

/// One kernel with all these faults, which calls itself `planted:NAME`.
pub fn together<'a>(name: &'static str, faults: impl IntoIterator<Item = &'a Planted>) -> Box<dyn Backend> {
    let chosen = faults.into_iter().filter_map(|planted| match planted.kind {
        Kind::Faulty(fault) => Some(fault),
        _ => None,
    });
    Box::new(Subject::faulty(name, chosen.collect()))
}
