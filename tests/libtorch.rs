//! The reference against libtorch. `OPDIFF_CASES` sets the number of cases for each family.
#![cfg(feature = "libtorch")]

use std::collections::{BTreeMap, BTreeSet};

use opdiff::generate::{Generator, Options};
use opdiff::{Arithmetic, Backend, Case, CaseFile, Class, DType, Family, Judge, Support, Tensor, Verdict, Width};
use opdiff_libtorch::{Libtorch, LibtorchOracle};
use opdiff_scalar::Scalar;

const SEED: u64 = 1;
/// Those of `scatter-add-expanded-i32.json` and `nll-loss-permuted.json` in `corpus/libtorch`.
const KNOWN_ERRORS: [&str; 2] = ["expected scalar type Long but found Int", "grad_input must be contiguous"];

fn count() -> u64 {
    std::env::var("OPDIFF_CASES").map_or(1500, |count| count.parse().expect("OPDIFF_CASES is a number"))
}

fn cases(support: &Support, options: &Options) -> impl Iterator<Item = Case> + use<> {
    let generator = Generator::new(support, options).unwrap();
    (0..count()).flat_map(move |number| generator.cases(SEED, number))
}

/// The verdicts on many cases.
#[derive(Default)]
struct Verdicts {
    passed: usize,
    unsupported: BTreeMap<String, usize>,
    /// Each fault with its case, after the case's size.
    faults: BTreeSet<(usize, String)>,
}

impl Verdicts {
    fn add(&mut self, case: &Case, verdict: Verdict) {
        match verdict {
            Verdict::Pass(_) => self.passed += 1,
            Verdict::Unsupported(why) => *self.unsupported.entry(why).or_default() += 1,
            Verdict::Fail(fault) => {
                let text = format!("{}: {fault}\n{}", fault.class, CaseFile::new(case.clone()));
                self.faults.insert((text.len(), text));
            }
            other => panic!("{other:?}"),
        }
    }

    /// The share keeps an oracle that refuses everything from passing.
    fn assert_clean(&self, least_share: f64) {
        let all = self.passed + self.faults.len() + self.unsupported.values().sum::<usize>();
        println!("{} of {all} cases agree; not judged: {:#?}", self.passed, self.unsupported);
        let smallest: Vec<&str> = self.faults.iter().take(8).map(|(_, text)| text.as_str()).collect();
        assert!(smallest.is_empty(), "{} disagreements; the smallest:\n{}", self.faults.len(), smallest.join("\n"));
        assert!(self.passed as f64 >= least_share * all as f64, "only {} of {all} cases were judged", self.passed);
    }
}

fn assert_agreement(family: Family, least_share: f64) {
    let mut options = Options::default();
    (options.ops, options.dtypes) = (vec![family.name().to_owned()], vec![DType::F64]);
    let (mut oracle, mut verdicts) = (LibtorchOracle::default(), Verdicts::default());
    for case in cases(&Support::everything(), &options) {
        let judge = Judge::new(&case, &Arithmetic::ieee(Width::F64, Width::F64));
        verdicts.add(&case, judge.verdict(&oracle.run(&case)));
    }
    verdicts.assert_clean(least_share);
}

macro_rules! families {
    ($($name:ident: $family:ident, $least_share:literal;)*) => {
        mod the_reference_agrees_on {
            $(#[test]
            fn $name() {
                super::assert_agreement(opdiff::Family::$family, $least_share);
            })*
        }
    };
}

families! {
    resize: Resize, 0.5;
    index: Index, 0.95;
    broadcast: Broadcast, 0.95;
    view: View, 0.95;
    pool: Pool, 0.95;
    conv: Conv, 0.95;
    reduce: Reduce, 0.95;
    matmul: Matmul, 0.95;
    sample: Sample, 0.85;
    select: Select, 0.95;
}

/// The oracle has only the basic ops, so the others are held against libtorch's own kernels.
#[test]
fn the_reference_agrees_on_the_layers_and_functions() {
    let (mut libtorch, mut verdicts, mut options) = (Libtorch::default(), Verdicts::default(), Options::default());
    let (info, basic) = (libtorch.info(), Support::everything().ops);
    for op in info.support.ops.keys().filter(|&op| !basic.contains_key(op)) {
        (options.ops, options.dtypes, options.max_nodes, options.max_work) =
            (vec![op.clone()], vec![DType::F64], Some(1), Some(0));
        let Ok(generator) = Generator::new(&info.support, &options) else { continue };
        let is_ordinary = |tensor: &Tensor| {
            !tensor.is_empty()
                && tensor.to_vec::<f64>().iter().all(|value| *value == 0.0 || (1e-20..1e4).contains(&value.abs()))
        };
        for case in (0..count() / 10).flat_map(|number| generator.cases(SEED, number)) {
            if case.inputs.iter().map(|input| &input.tensor).chain(&case.upstream).all(is_ordinary) {
                verdicts.add(&case, Judge::new(&case, &info.arithmetic).verdict(&libtorch.run(&case)));
            }
        }
    }
    verdicts.assert_clean(0.95);
}

#[test]
fn the_oracles_values_raise_no_false_alarm_in_any_dtype() {
    let (mut oracle, mut scalar, mut verdicts) = (LibtorchOracle::default(), Scalar, Verdicts::default());
    let info = scalar.info();
    for case in cases(&oracle.info().support, &Options::default()) {
        let mut judge = Judge::new(&case, &info.arithmetic);
        let answer = oracle.run(&case).inspect(|values| judge.use_values(values)).and_then(|_| scalar.run(&case));
        verdicts.add(&case, judge.verdict(&answer));
    }
    verdicts.assert_clean(0.7);
}

#[test]
fn libtorch_takes_what_it_declares() {
    let (mut libtorch, mut verdicts) = (Libtorch::default(), Verdicts::default());
    let info = libtorch.info();
    for case in cases(&info.support, &Options::default()) {
        match Judge::new(&case, &info.arithmetic).verdict(&libtorch.run(&case)) {
            // libtorch has faults of its own. A wrong declaration shows as an error or a shape.
            Verdict::Fail(fault) if !matches!(fault.class, Class::Error | Class::Shape) => verdicts.passed += 1,
            Verdict::Fail(fault) if KNOWN_ERRORS.contains(&fault.message.as_str()) => verdicts.passed += 1,
            verdict => verdicts.add(&case, verdict),
        }
    }
    verdicts.assert_clean(0.99);
}

#[test]
fn libtorch_fails_its_corpus_and_the_oracle_does_not() {
    let (mut libtorch, mut oracle) = (Libtorch::default(), LibtorchOracle::default());
    let files: Vec<_> = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/libtorch")).unwrap().collect();
    assert!(!files.is_empty());
    for path in files.into_iter().map(|file| file.unwrap().path()) {
        let case = CaseFile::read(&path).unwrap().case;
        let judge = Judge::new(&case, &libtorch.info().arithmetic);
        assert!(judge.verdict(&libtorch.run(&case)).fault().is_some(), "libtorch passes {path:?}");
        assert_eq!(judge.verdict(&oracle.run(&case)).fault(), None, "{path:?}");
    }
}
