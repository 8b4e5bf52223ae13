//! The reference against libtorch. `OPDIFF_CASES` sets the number of cases for each family, and each op gets a
//! fifteenth of that. `OPDIFF_OP` narrows the test of every op to one.
#![cfg(feature = "libtorch")]

use std::collections::{BTreeMap, BTreeSet};

use opdiff::generate::{Generator, Options};
use opdiff::{Arithmetic, Backend, Case, CaseFile, Class, DType, Family, Judge, Op, Support, Verdict, Width};
use opdiff_libtorch::{Libtorch, LibtorchOracle};
use opdiff_scalar::Scalar;

const SEED: u64 = 1;
/// Those of `scatter-add-expanded-i32.json` and `nll-loss-permuted.json` in `corpus/libtorch`.
const KNOWN_ERRORS: [&str; 2] = ["expected scalar type Long but found Int", "grad_input must be contiguous"];

fn count() -> u64 {
    std::env::var("OPDIFF_CASES").map_or(1500, |count| count.parse().expect("OPDIFF_CASES is a number"))
}

fn cases(support: &Support, options: &Options, count: u64) -> impl Iterator<Item = Case> + use<> {
    let generator = Generator::new(support, options).unwrap();
    (0..count).flat_map(move |number| generator.cases(SEED, number))
}

/// The verdicts on many cases.
#[derive(Default)]
struct Verdicts {
    passed: usize,
    /// For the forward cases and for those with gradients: whether there were any, and whether any had a judged element.
    is_drawn: [bool; 2],
    is_judged: [bool; 2],
    unsupported: BTreeMap<String, usize>,
    /// Each fault with its case, after the case's size.
    faults: BTreeSet<(usize, String)>,
}

impl Verdicts {
    fn add(&mut self, case: &Case, verdict: Verdict) {
        let direction = usize::from(case.upstream.is_some());
        self.is_drawn[direction] = true;
        match verdict {
            Verdict::Pass(tally) => {
                self.passed += 1;
                self.is_judged[direction] |= tally.elements > tally.not_judged;
            }
            Verdict::Unsupported(why) => *self.unsupported.entry(why).or_default() += 1,
            Verdict::Fail(fault) => {
                let text = format!("{}: {fault}\n{}", fault.class, CaseFile::new(case.clone()));
                self.faults.insert((text.len(), text));
            }
            other => panic!("{other:?}"),
        }
    }

    /// The share keeps an oracle that refuses everything from passing.
    fn check(&self, least_share: f64) -> Result<(), String> {
        let all = self.passed + self.faults.len() + self.unsupported.values().sum::<usize>();
        println!("{} of {all} cases agree; not judged: {:?}", self.passed, self.unsupported);
        let smallest: Vec<&str> = self.faults.iter().take(4).map(|(_, text)| text.as_str()).collect();
        if !smallest.is_empty() {
            return Err(format!("{} disagreements; the smallest:\n{}", self.faults.len(), smallest.join("\n")));
        }
        if (self.passed as f64) < least_share * all.max(1) as f64 {
            return Err(format!("only {} of {all} cases were judged", self.passed));
        }
        if self.is_judged != self.is_drawn {
            return Err("no element was judged in the forward cases, or none in those with gradients".into());
        }
        Ok(())
    }

    fn assert_clean(&self, least_share: f64) {
        self.check(least_share).unwrap_or_else(|complaint| panic!("{complaint}"));
    }
}

/// The reference's verdicts on the oracle's answers, within the bounds for f64.
fn compared(cases: impl IntoIterator<Item = Case>) -> Verdicts {
    let (mut oracle, mut verdicts) = (LibtorchOracle::default(), Verdicts::default());
    for case in cases {
        let judge = Judge::new(&case, &Arithmetic::ieee(Width::F64, Width::F64));
        verdicts.add(&case, judge.verdict(&oracle.run(&case)));
    }
    verdicts
}

fn assert_agreement(family: Family, least_share: f64) {
    let mut options = Options::default();
    (options.ops, options.dtypes) = (vec![family.name().to_owned()], vec![DType::F64]);
    compared(cases(&Support::everything(), &options, count())).assert_clean(least_share);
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

/// The verdicts on cases of one op, in f64 and in every dtype that the oracle holds exactly.
fn verdicts_on(op: &str) -> Verdicts {
    // The scales of some quantized ops cannot be f64.
    let is_quantized = Family::Quantized.ops().any(|name| name == op);
    let is_rounded = |dtype| matches!(dtype, DType::F16 | DType::BF16) || (dtype == DType::F32 && !is_quantized);
    let mut options = Options::default();
    (options.ops, options.max_work) = (vec![op.to_owned()], Some(0));
    options.dtypes = DType::ALL.iter().copied().filter(|&dtype| !is_rounded(dtype)).collect();
    compared(cases(&Support::latest(), &options, count() / 15))
}

#[test]
fn the_reference_agrees_on_every_op() {
    let only = std::env::var("OPDIFF_OP").ok();
    let is_drawn = |op: &&str| !Family::Formula.ops().any(|name| name == *op);
    let mut complaints = Vec::new();
    for op in Op::NAMES.iter().copied().filter(is_drawn).filter(|op| only.as_deref().is_none_or(|only| only == *op)) {
        print!("{op}: ");
        let least_share = if op == "resize" { 0.4 } else { 0.8 };
        complaints.extend(verdicts_on(op).check(least_share).err().map(|complaint| format!("{op}: {complaint}")));
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

/// The generator draws none of the ops that are there for formulas.
#[test]
fn the_reference_agrees_on_a_formula_of_ones_own() {
    let file: CaseFile = r#"{"opdiff": 1,
        "inputs": [{"name": "x", "dtype": "f64", "shape": [2, 2], "data": [0.3, -1.7, 2.1, 0.9], "grad": true}],
        "nodes": [{"name": ["y", "z"], "op": "custom", "args": ["x"], "attrs": {"name": "mine"},
            "formula": {"operands": ["x"], "results": ["y", "top"], "nodes": [
                {"name": "c", "op": "constant", "attrs": {"data": [0.1, 3], "shape": [2], "dtype": "f64"}},
                {"name": "s", "op": "stop_gradient", "args": ["x"]},
                {"name": "p", "op": "mul", "args": ["x", "s"]},
                {"name": "r", "op": "may_round", "args": ["p"]},
                {"name": "y", "op": "rms_norm", "args": ["r", "c"]},
                {"name": ["top", "at"], "op": "top_k", "args": ["y"], "attrs": {"k": 1}}]}}],
        "upstream": {"shape": [2, 2], "data": [1, 2, 3, 4]},
        "upstreams": {"z": {"shape": [2, 1], "data": [5, 6]}}}"#
        .parse()
        .unwrap();
    compared([file.case]).assert_clean(1.0);
}

/// On these, in turn, libtorch's own kernel crashes, drops a NaN, loses digits, clamps, and saturates.
#[test]
fn the_oracle_avoids_libtorchs_faults() {
    let cases = [
        r#""inputs": [{"name": "x", "dtype": "f64", "shape": [1, 2, 2, 1], "data": [1, 2, 4, 8]},
                {"name": "w", "dtype": "f64", "shape": [1], "data": [3], "grad": true}],
            "nodes": [{"name": "t", "op": "permute", "args": ["x"], "attrs": {"perm": [0, 3, 1, 2]}},
                {"name": "y", "op": "group_norm", "args": ["t", "w", "w"], "attrs": {"num_groups": 1}}],
            "upstream": {"shape": [1, 1, 2, 2], "data": [1, 2, 3, 4]}"#,
        r#""inputs": [{"name": "x", "dtype": "f64", "shape": [2], "data": [1, 2], "grad": true}],
            "nodes": [{"name": "y", "op": "logcumsumexp", "args": ["x"]}],
            "upstream": {"shape": [2], "data": ["nan", 1]}"#,
        r#""inputs": [{"name": "x", "dtype": "f64", "shape": [2], "data": [0.8025754641400902, -0.5265505653679505], "grad": true}],
            "nodes": [{"name": "y", "op": "logcumsumexp", "args": ["x"]}],
            "upstream": {"shape": [2], "data": [2.6247899637906423e153, -1.283490031765906e153]}"#,
        r#""inputs": [{"name": "x", "dtype": "f64", "shape": [], "data": [1e-15], "grad": true},
                {"name": "t", "dtype": "f64", "shape": [], "data": [1]}],
            "nodes": [{"name": "y", "op": "binary_cross_entropy", "args": ["x", "t"]}],
            "upstream": {"shape": [], "data": [1]}"#,
        r#""inputs": [{"name": "x", "dtype": "f64", "shape": [3], "data": [464, 465, -1000]}],
            "nodes": [{"name": "y", "op": "cast", "args": ["x"], "attrs": {"to": "f8e4m3", "saturate": 0}}]"#,
    ];
    let read = |fields| format!(r#"{{"opdiff": 1, {fields}}}"#).parse::<CaseFile>().unwrap().case;
    compared(cases.map(read)).assert_clean(1.0);
}

#[test]
fn the_oracles_values_raise_no_false_alarm_in_any_dtype() {
    let (mut oracle, mut scalar, mut verdicts) = (LibtorchOracle::default(), Scalar, Verdicts::default());
    let info = scalar.info();
    for case in cases(&oracle.info().support, &Options::default(), count()) {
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
    for case in cases(&info.support, &Options::default(), count()) {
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
