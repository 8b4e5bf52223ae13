//! The generator gives valid cases, stays inside the support and the options, and reaches the boundaries.

use std::collections::{BTreeMap, BTreeSet};

use opdiff::generate::{Generator, Options};
use opdiff::ops::CoordinateMode;
use opdiff::{Arithmetic, Case, CaseFile, DType, Facts, Family, Feature, Judge, Op, Support, json};

fn options(value: serde_json::Value) -> Options {
    serde_json::from_value(value).unwrap()
}

fn support(ops: serde_json::Value) -> Support {
    Support::from_json(json!({"dtypes": ["f32"], "backward": true, "ops": ops})).unwrap()
}

/// The cases of the first numbers, each of which must have one that is inside the support.
fn cases(support: &Support, options: &Options, numbers: u64) -> Vec<Case> {
    let generator = Generator::new(support, options).unwrap();
    let checked = |number| {
        let cases = generator.cases(11, number);
        assert!(!cases.is_empty(), "number {number} has no case");
        cases.iter().for_each(|case| assert_eq!(support.check(case), Ok(()), "{case:?}"));
        cases
    };
    (0..numbers).flat_map(checked).collect()
}

fn facts(case: &Case) -> Vec<(&'static str, Facts)> {
    let specs = case.specs().unwrap();
    case.nodes.iter().enumerate().map(|(at, node)| (node.op.name(), Facts::of(case, &specs, at))).collect()
}

fn share(cases: &[Case], test: impl Fn(&Case) -> bool) -> f64 {
    cases.iter().filter(|case| test(case)).count() as f64 / cases.len() as f64
}

fn cause(case: &Case) -> Option<String> {
    Judge::new(case, &Arithmetic::default()).invalid().map(ToString::to_string)
}

#[test]
fn cases_are_valid_and_survive_a_file() {
    for case in cases(&Support::latest(), &Options::default(), 8000) {
        assert_eq!(cause(&case), None, "{case:?}");
        let is_output = |value| case.outputs().any(|(position, _)| case.inputs.len() + position == value);
        let used = |value| is_output(value) || case.nodes.iter().any(|node| node.args.contains(&value));
        assert!((0..case.inputs.len() + case.nodes.len() - 1).all(used), "a value is unused in {case:?}");
        assert!(case.nodes.iter().all(|node| node.op.stated_attrs().iter().all(|attr| node.op.uses_attr(attr.0))));
        if case.input_elements() < 1000 {
            assert_eq!(CaseFile::new(case.clone()).to_string().parse::<CaseFile>().unwrap().case, case);
        }
    }
}

/// A kernel that was written against the first release says what it takes in one of these ways.
#[test]
fn a_support_from_the_first_release_gets_only_what_that_release_had() {
    let families: Vec<&str> = Family::ALL.iter().map(|family| family.name()).collect();
    for support in [
        Support::everything(),
        Support::of(Op::NAMES, DType::FLOATS, true),
        Support::of(&families, DType::FLOATS, true),
    ] {
        assert_eq!((support.ops.len(), support.dtypes.len()), (41, 4));
        for case in cases(&support, &Options::default(), 3000) {
            assert_eq!(case.outputs().count(), 1, "{case:?}");
            assert!(facts(&case).iter().all(|(_, facts)| !facts.has(Feature::IntegerMath)), "{case:?}");
        }
    }
    let later = cases(&Support::latest(), &options(json!({"ops": ["broadcast", "cast", "dequantize"]})), 3000);
    for flag in Feature::OPT_IN {
        let flagged: Vec<_> =
            later.iter().filter(|case| facts(case).iter().any(|(_, facts)| facts.has(*flag))).collect();
        assert!(!flagged.is_empty() && flagged.iter().all(|case| Support::everything().check(case).is_err()), "{flag}");
    }
}

#[test]
fn a_case_depends_only_on_its_seed_and_number() {
    let [one, other] = [(); 2].map(|()| Generator::new(&Support::everything(), &Options::default()).unwrap());
    let forwards: Vec<_> = (0..300).map(|number| one.cases(5, number)).collect();
    for number in (0..300).rev() {
        assert_eq!(other.cases(5, number), forwards[number as usize]);
        assert!(!forwards.contains(&other.cases(6, number)));
    }
}

#[test]
fn any_bytes_give_a_valid_case() {
    let generator = Generator::new(&Support::latest(), &Options::default()).unwrap();
    let mut rng = fastrand::Rng::with_seed(3);
    let flat = (0..=255).map(|byte| vec![byte; 16]);
    let extreme = (0..600).map(|len| (0..len / 4).map(|_| [0, 255, rng.u8(..)][rng.usize(..3)]).collect());
    for bytes in flat.chain(extreme) {
        let cases = generator.from_bytes(&bytes);
        assert!(!cases.is_empty() && cases.iter().all(|case| case.specs().is_ok()), "{bytes:?}");
    }
}

#[test]
fn a_long_attention_stays_within_the_limit_on_work() {
    let cases = cases(&Support::latest(), &options(json!({"ops": ["attention"], "max_work": 0})), 6000);
    let most = cases.iter().map(Case::work).max().unwrap();
    assert!((1 << 23..=1 << 25).contains(&most), "{most}");
}

/// The bytes of a numbered case, with one edit.
fn with_edit(number: u32, edit: [u8; 6]) -> Vec<u8> {
    [&number.to_le_bytes()[..], &edit].concat()
}

#[test]
fn a_small_change_in_the_bytes_is_a_small_change_in_the_case() {
    let generator = Generator::new(&Support::latest(), &options(json!({"max_work": 0, "max_len": 40}))).unwrap();
    let (mut rng, mut changed) = (fastrand::Rng::with_seed(4), BTreeMap::new());
    for number in 0..2000 {
        let plain = generator.from_bytes(&u32::to_le_bytes(number)).remove(0);
        let edited = generator.from_bytes(&with_edit(number, [(); 6].map(|()| rng.u8(..)))).remove(0);
        if plain.specs().unwrap().iter().any(|spec| spec.elements() > 2000) {
            continue;
        }
        let wiring =
            |case: &Case| case.nodes.iter().map(|node| (node.op.name(), node.args.clone())).collect::<Vec<_>>();
        assert_eq!(wiring(&plain), wiring(&edited), "{plain}\n{edited}");
        assert_eq!(cause(&edited), None);
        let pairs = || plain.inputs.iter().zip(&edited.inputs);
        let what = if pairs().any(|(old, new)| old.tensor.shape() != new.tensor.shape()) {
            "length"
        } else if pairs().any(|(old, new)| old.tensor.dtype() != new.tensor.dtype()) {
            "dtype"
        } else if plain.nodes.iter().zip(&edited.nodes).any(|(old, new)| old.op != new.op) {
            "attribute"
        } else if pairs().any(|(old, new)| old.grad != new.grad) {
            "gradient"
        } else {
            let values = |case: &Case| case.inputs.iter().flat_map(|input| input.tensor.to_vec::<f64>()).collect();
            let (old, new): (Vec<_>, Vec<_>) = (values(&plain), values(&edited));
            let differing = old.iter().zip(&new).filter(|(old, new)| old.total_cmp(new).is_ne()).count();
            assert!(differing <= 1, "{plain}\n{edited}");
            ["nothing in the inputs", "element"][differing]
        };
        *changed.entry(what).or_insert(0) += 1;
    }
    assert!(changed.len() == 6 && changed.values().all(|&count| count > 50), "{changed:?}");
}

#[test]
fn an_edit_to_a_length_takes_its_partners_along() {
    let matrices = support(json!({"matmul": {"ranks": [2], "without": ["ranks_differ", "empty"]}}));
    let generator = Generator::new(&matrices, &options(json!({"max_work": 0, "max_len": 64, "max_nodes": 1}))).unwrap();
    let first = |bytes: &[u8]| generator.from_bytes(bytes).remove(0);
    let plain = (0..).map(|number: u32| (number, first(&number.to_le_bytes())));
    for (number, plain) in plain.filter(|(_, case)| case.nodes[0].args[..] == [0, 1]).take(50) {
        let edited = first(&with_edit(number, [0, 1, 0, 0, 37, 0]));
        assert_eq!(edited.inputs[0].tensor.shape(), [plain.inputs[0].tensor.shape()[0], 37]);
        assert_eq!(edited.inputs[1].tensor.shape(), [37, plain.inputs[1].tensor.shape()[1]], "{plain}");
    }
}

#[test]
fn the_mutator_keeps_edits_whole_and_mostly_stays_with_its_case() {
    let (mut data, mut size, mut stays, mut longest) = ([0; 64], 0, 0, 0);
    for seed in 0..1000 {
        let before = data;
        size = opdiff::fuzz::mutate(&mut data, size, 64, seed);
        assert_eq!(size % 6, 4);
        (stays, longest) = (stays + usize::from(data[..4] == before[..4]), longest.max(size));
    }
    assert!((750..900).contains(&stays) && longest > 30, "{stays} {longest}");
    assert_eq!(opdiff::fuzz::mutate(&mut data, size, 3, 0), 3);
}

#[test]
fn each_family_has_a_fuzz_target() {
    let manifest = std::fs::read_to_string("fuzz/Cargo.toml").unwrap();
    for family in Family::ALL.iter().filter(|&&family| family != Family::Formula) {
        let path = format!("fuzz_targets/{}.rs", family.name());
        let source = std::fs::read_to_string(format!("fuzz/{path}")).unwrap();
        assert!(manifest.contains(&path) && source.contains(&format!("({:?})", family.name())), "{path}");
    }
}

#[cfg(feature = "proptest")]
#[test]
fn proptest_shrinks_a_case_and_stays_inside_the_support() {
    use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

    let narrow = support(json!({"softmax": {"ranks": [3]}}));
    let strategy = opdiff::strategy::cases(&narrow, &options(json!({"max_work": 0})));
    for seed in 0..8 {
        let config = Config { rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() };
        let outcome = TestRunner::new(config).run(&strategy, |case| match case.inputs[0].tensor.shape()[1] {
            ..7 => Ok(()),
            _ => Err(TestCaseError::fail("long")),
        });
        let Err(TestError::Fail(_, case)) = outcome else { panic!("{outcome:?}") };
        assert_eq!((case.nodes.len(), case.inputs[0].tensor.shape(), case.upstream), (1, &[1, 7, 1][..], None));
    }
}

#[test]
fn narrow_supports_are_filled_with_variety() {
    let narrow = [
        json!({"gather": {}}),
        json!({"resize": {"ranks": [4], "axes": [[2, 3]], "mode": ["nearest"], "nearest_mode": ["floor"],
                          "coordinate_transformation_mode": ["asymmetric"]}}),
        json!({"resize": {"sizes": [], "axes": [], "without": ["fractional_scale", "leading_axes", "downsampling"]}}),
        json!({"gather": {"axis": [0], "ranks": [2], "index_ranks": [2], "index_dtypes": ["i32"],
                          "without": ["negative_index", "repeated_index"]}}),
        json!({"scatter_elements": {"reduction": ["add"], "backward_args": [2], "without": ["narrow_indices"]}}),
        json!({"add": {"without": ["broadcast", "ranks_differ"]}, "sum": {"with": ["last_axis"], "keepdims": [1]}}),
        json!({"conv": {"ranks": [4], "group": [1], "strides": [1, 2], "dilations": [], "auto_pad": ["notset"],
                        "without": ["uneven_pads", "unequal_axes", "bias"]}}),
        json!({"max_pool": {"kernel_shape": [[2, 2]], "strides": [[2, 2]], "pads": [], "with": ["strided"]}}),
    ];
    for ops in narrow {
        let cases = cases(&support(ops.clone()), &Options::default(), 600);
        let shapes: BTreeSet<_> = cases.iter().map(|case| case.specs().unwrap().pop().unwrap().shape).collect();
        assert!(shapes.len() > 120, "only {} shapes for {ops}", shapes.len());
        assert!(share(&cases, |case| case.upstream.is_some()) > 0.6, "{ops}");
    }
}

#[test]
fn an_op_whose_lists_are_narrowed_is_still_drawn() {
    for (op, list) in [("slice_assign", "steps"), ("lp_pool", "strides"), ("col2im", "dilations")] {
        assert!(cases(&support(json!({op: {list: [1]}})), &Options::default(), 50).len() >= 50);
    }
}

#[test]
fn no_combination_starves() {
    let rare = json!({"mode": ["cubic"], "cubic_coeff_a": [-0.5], "antialias": [1], "exclude_outside": [1],
                      "coordinate_transformation_mode": ["half_pixel"], "with": ["unit_width"]});
    let support = support(json!({"resize": {"any_of": [{"mode": ["nearest"]}, rare]}}));
    let cases = cases(&support, &Options::default(), 600);
    let cubic = share(&cases, |case| case.nodes[0].op.attr("mode") == Some(json!("cubic")));
    assert!((0.4..0.6).contains(&cubic), "{cubic}");
}

#[test]
fn limits_on_all_tensors_leave_every_op() {
    let mut support = Support::everything();
    (support.max_len, support.max_elements, support.max_nodes) = (Some(20), Some(64), Some(3));
    (support.ranks, support.integer_dtypes) = (Some(vec![1, 2, 3, 4]), None);
    support.without = vec![Feature::Empty, Feature::Nonfinite, Feature::NegativeIndex, Feature::NegativeAxis];
    let cases = cases(&support, &Options::default(), 3000);
    let ops: BTreeSet<_> = cases.iter().flat_map(|case| &case.nodes).map(|node| node.op.name()).collect();
    assert_eq!(ops.len(), support.ops.len());
    assert!(cases.iter().all(|case| case.specs().unwrap().last().unwrap().dtype.is_float()));
}

#[test]
fn options_hold() {
    let asked = options(json!({"ops": ["resize", "index", "broadcast", "cast"], "dtypes": ["f64", "f16"], "rank": 3,
                               "max_len": 5, "max_nodes": 3}));
    for case in cases(&Support::everything(), &asked, 3000) {
        assert!(case.nodes.len() <= 3 && case.inputs[0].tensor.rank() == 3, "{case:?}");
        for spec in case.specs().unwrap() {
            assert!(spec.shape.iter().all(|&len| len <= 5) && !matches!(spec.dtype, DType::F32 | DType::BF16));
        }
        let is_asked = |op: &Op| asked.ops.iter().any(|name| name == op.name() || name == op.family().name());
        assert!(case.nodes.iter().all(|node| node.op.is_view() || is_asked(&node.op)));
        assert!(is_asked(&case.nodes.last().unwrap().op));
    }
}

#[test]
fn a_small_cap_gives_uniform_lengths() {
    let asked = options(json!({"ops": ["resize"], "rank": 4, "max_len": 8, "max_nodes": 1}));
    let cases = cases(&Support::everything(), &asked, 2000);
    for (axis, len) in (0..4).flat_map(|axis| (1..=8).map(move |len| (axis, len))) {
        let share = share(&cases, |case| case.inputs[0].tensor.shape()[axis] == len);
        assert!((0.07..0.2).contains(&share), "length {len} on axis {axis}: {share}");
    }
}

#[test]
fn asking_for_nothing_supported_is_an_error() {
    let error = |asked| Generator::new(&support(json!({"conv": {}})), &options(asked)).unwrap_err();
    assert!(error(json!({"ops": ["resize"]})).starts_with("no case of resize is supported"));
    assert!(error(json!({"dtypes": ["f64"]})).starts_with("no case in f64"));
    assert!(error(json!({"rank": 2})).starts_with("no case at rank 2"));
    assert!(error(json!({"ops": ["resise"]})).contains("\"resize\""));
    assert!(error(json!({"max_len": 0})).contains("limit of 0"));
}

#[test]
fn invalid_cases_come_only_on_request() {
    let (mut support, asked) = (Support::everything(), options(json!({"invalid": true})));
    let mut invalid = cases(&support, &asked, 2000);
    invalid.retain(|case| cause(case).is_some());
    assert!((220..380).contains(&invalid.len()), "{}", invalid.len());
    assert!(invalid.iter().all(|case| case.upstream.is_none() && case.inputs.iter().all(|x| !x.tensor.is_empty())));
    let causes: String = invalid.iter().filter_map(cause).collect();
    for cause in ["cannot both be given", "above 0", "do not broadcast", "out of range"] {
        assert!(causes.contains(cause), "{cause}");
    }
    support.valid_only = true;
    assert_eq!(cases(&support, &asked, 300).iter().find_map(cause), None);
}

#[test]
fn a_twin_differs_in_one_attribute_or_the_dtype() {
    let generator = Generator::new(&Support::everything(), &Options::default()).unwrap();
    let mut changed = BTreeMap::<&str, usize>::new();
    for cases in (0..40_000).map(|number| generator.cases(2, number)) {
        let [case, twin] = &cases[..] else { continue };
        let differing = |(one, other): (&opdiff::Node, &opdiff::Node)| -> Vec<&str> {
            one.op.attr_names().iter().copied().filter(|name| one.op.attr(name) != other.op.attr(name)).collect()
        };
        let mut names: Vec<_> = case.nodes.iter().zip(&twin.nodes).flat_map(differing).collect();
        names.extend((case.inputs != twin.inputs).then_some("dtype"));
        assert_eq!(names.len(), 1, "{case:?} {twin:?}");
        *changed.entry(names[0]).or_default() += 1;
    }
    assert!((1200..3200).contains(&changed.values().sum::<usize>()), "{changed:?}");
    for name in Op::named("resize").unwrap().attr_names().iter().chain(&["dtype", "axis", "strides"]) {
        assert!(changed.contains_key(name), "no twin differs in {name}");
    }
}

#[test]
fn every_flag_of_every_op_is_reached_both_ways() {
    // ONNX has neither of the first two, and `dequantize` only ever starts a graph.
    let fixed =
        [("permute", Feature::NegativeAxis), ("scatter_nd", Feature::BatchDims), ("dequantize", Feature::Computed)];
    let mut seen = BTreeMap::<_, BTreeSet<usize>>::new();
    for case in cases(&Support::everything(), &Options::default(), 40_000) {
        for (op, facts) in facts(&case) {
            facts.iter().for_each(|(feature, value)| _ = seen.entry((op, feature)).or_default().insert(value));
        }
    }
    let missing: Vec<_> = seen.iter().filter(|(key, values)| values.len() < 2 && !fixed.contains(key)).collect();
    assert!(missing.is_empty(), "{missing:?}");
    assert!((0..=5).all(|rank| seen[&("gather", Feature::IndexRank)].contains(&rank)));
    assert!((0..=5).all(|rank| seen[&("add", Feature::Rank)].contains(&rank)));
    assert_eq!(seen[&("resize", Feature::Coordinates)].len(), CoordinateMode::ALL.len());
    assert_eq!(seen[&("resize", Feature::Length)].len(), Feature::Length.values().len());
}

#[test]
fn most_cases_are_small_and_many_are_graphs() {
    let cases = cases(&Support::everything(), &Options::default(), 6000);
    let has = |flag| share(&cases, |case| facts(case).iter().any(|(_, facts)| facts.has(flag)));
    assert!(share(&cases, |case| case.input_elements() <= 200) > 0.8);
    assert!((0.68..0.82).contains(&share(&cases, |case| case.upstream.is_some())));
    assert!((0.3..0.5).contains(&share(&cases, |case| case.nodes.len() > 1)));
    assert!(share(&cases, |case| case.nodes.len() == 6) > 0.002);
    for flag in [Feature::FanOut, Feature::Untracked, Feature::Permuted, Feature::Sliced, Feature::Nonfinite] {
        assert!(has(flag) > 0.03, "{flag}: {}", has(flag));
    }
}

#[test]
fn nearest_ties_are_solved_for() {
    // Whether multiplying by an `f32` ratio picks another element than exact arithmetic does.
    let misses = |(&n, &m): (&usize, &usize)| (0..m).any(|j| (j as f32 * (n as f32 / m as f32)) as usize != j * n / m);
    let misrounds =
        |case: &Case| matches!(&case.specs().unwrap()[..], [x, y] if x.shape.iter().zip(&y.shape).any(misses));
    let narrow = support(json!({"resize": {"mode": ["nearest"], "nearest_mode": ["floor"], "scales": [],
                                           "coordinate_transformation_mode": ["asymmetric"]}}));
    let rate = share(&cases(&narrow, &Options::default(), 2000), misrounds);
    assert!(rate > 0.04, "{rate}");
}

#[test]
fn resize_boundaries_are_common() {
    use Feature::*;
    let cases = cases(&Support::everything(), &options(json!({"ops": ["resize"]})), 3000);
    for flag in [FractionalScale, LengthKept, UnitWidth, UnitInput, InvertedRoi, RoiOutside, LeadingAxes, Antialias] {
        let rate = share(&cases, |case| facts(case).iter().any(|(op, facts)| *op == "resize" && facts.has(flag)));
        assert!(rate > 0.03, "{flag}: {rate}");
    }
}

#[cfg(feature = "proptest")]
#[test]
fn the_strategy_gives_supported_cases() {
    let support = support(json!({"gather": {"axis": [0]}}));
    let strategy = opdiff::strategy::cases(&support, &Options::default());
    let check = |case: Case| support.check(&case).map_err(proptest::test_runner::TestCaseError::fail);
    proptest::test_runner::TestRunner::deterministic().run(&strategy, check).unwrap();
}
