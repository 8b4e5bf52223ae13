//! The reference and its bounds, on generated cases. `OPDIFF_OP=NAME` narrows the checks of single ops to one.

mod builtin;
mod composed;
mod fast;
mod formulas;
mod gradients;
mod limits;
mod sound;
mod tightness;

use opdiff::generate::{Generator, Options};
use opdiff::{Case, CaseFile, DType, Family, Op, Support};

fn only_op() -> Option<&'static str> {
    std::env::var("OPDIFF_OP").ok().map(|name| Op::named(&name).unwrap().name())
}

/// The ops that the generator draws.
fn drawn_ops() -> impl Iterator<Item = Op> {
    let only = only_op();
    let ops = Op::NAMES.iter().filter(move |&&name| only.is_none_or(|only| only == name));
    ops.map(|name| Op::named(name).unwrap()).filter(|op| op.family() != Family::Formula)
}

/// Cases of one op, perhaps behind views, with floats of one dtype. Some ops have none in f64.
fn cases_of(op: &Op, float: DType, seed: u64, count: u64) -> impl Iterator<Item = Case> + use<> {
    let (mut support, mut options) = (Support::latest(), Options::default());
    support.ops.retain(|name, _| name == op.name() || Op::named(name).unwrap().is_view());
    (support.dtypes, support.also) = (vec![float], Vec::new());
    // A name may also be that of a family, of which the support leaves this one op.
    options.ops = vec![op.name().to_owned()];
    options.max_work = Some(0);
    let generator = Generator::new(&support, &options);
    assert!(generator.is_ok() || float == DType::F64, "{generator:?}");
    (0..count).flat_map(move |number| generator.iter().flat_map(|each| each.cases(seed, number)).collect::<Vec<_>>())
}

fn parsed(text: &str) -> Case {
    text.parse::<CaseFile>().unwrap().case
}
