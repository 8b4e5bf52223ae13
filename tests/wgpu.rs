//! The `wgpu` implementation, on the machine's first adapter.

mod gpu;

use std::collections::BTreeSet;
use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, PI};
use std::process::Command;
use std::sync::OnceLock;

use libtest_mimic::{Arguments, Trial};
use opdiff::generate::{Generator, Options};
use opdiff::{
    Answer, Arithmetic, Backend, Campaign, Case, CaseFile, Class, DType, Failure, Family, Implementation, Input, Judge,
    Node, Op, Tally, Tensor, Verdict, json,
};
use opdiff_wgpu::Wgpu;
use serde_json::Value;

/// The tests share their devices, since each new one compiles the shaders again.
fn open() -> Wgpu {
    static GPU: OnceLock<Wgpu> = OnceLock::new();
    GPU.get_or_init(|| Wgpu::open(None).unwrap()).clone()
}

/// The same without 64-bit types.
fn narrow() -> Wgpu {
    static GPU: OnceLock<Wgpu> = OnceLock::new();
    GPU.get_or_init(|| Wgpu::narrow().unwrap()).clone()
}

fn generated(gpu: &Wgpu, seed: u64, count: u64) -> Vec<Case> {
    let mut options = Options::default();
    (options.invalid, options.max_work) = (true, Some(0));
    let generator = Generator::new(&gpu.info().support, &options).unwrap();
    (0..count).flat_map(|number| generator.cases(seed, number)).collect()
}

/// Small whole numbers, whose sums are exact, so that one lost term shows.
fn counting(shape: &[usize]) -> Tensor {
    Tensor::new(shape, (0..shape.iter().product()).map(|at: usize| (at * 7 % 11 + 1) as f32).collect())
}

fn op(name: &str, attrs: &Value) -> Op {
    let mut op = Op::named(name).unwrap();
    attrs.as_object().unwrap().iter().for_each(|(name, value)| op.set_attr(name, value).unwrap());
    op
}

/// One op, with a gradient for each float operand if its result is a float.
fn single(name: &str, attrs: Value, operands: Vec<Tensor>) -> Case {
    let args: Vec<usize> = (0..operands.len()).collect();
    let input = |(at, tensor): (usize, Tensor)| Input::new(format!("x{at}"), tensor.clone(), tensor.dtype().is_float());
    let inputs = operands.into_iter().enumerate().map(input).collect();
    let mut case = Case::new(inputs, vec![Node::new("y", op(name, &attrs), &args)], None);
    let out = case.specs().unwrap().pop().unwrap();
    case.upstream = out.dtype.is_float().then(|| counting(&out.shape));
    case
}

fn passed(case: &Case, arithmetic: &Arithmetic, outcome: &Result<Answer, Failure>) -> Tally {
    match Judge::new(case, arithmetic).verdict(outcome) {
        Verdict::Pass(tally) => tally,
        other if case.input_elements() > 1000 => panic!("{other:?}\n{case}"),
        other => panic!("{other:?}\n{}", CaseFile::new(case.clone())),
    }
}

/// Checks that each case passes, and gives the share of elements that were not judged.
fn all_pass(gpu: &mut Wgpu, cases: &[Case]) -> f64 {
    let (arithmetic, mut elements, mut not_judged) = (gpu.info().arithmetic, 0, 0);
    for (case, outcome) in cases.iter().zip(gpu.run_batch(&cases.iter().collect::<Vec<_>>())) {
        let tally = passed(case, &arithmetic, &outcome);
        (elements, not_judged) = (elements + tally.elements, not_judged + tally.not_judged);
    }
    not_judged as f64 / elements as f64
}

fn generated_cases_pass() {
    let mut gpu = open();
    let cases = generated(&gpu, 1, 4000);
    let not_judged = all_pass(&mut gpu, &cases);
    assert!(not_judged < 0.03, "a share of {not_judged} was not judged");
    let invalid = cases.iter().filter(|case| case.specs().is_err()).count();
    assert!(invalid > 100, "only {invalid} cases were invalid");
}

/// Each op passes in each dtype with elements that are judged, and with a gradient if it has one.
fn every_op_runs_without_64_bit_types() {
    let mut gpu = narrow();
    let info = gpu.info();
    assert_eq!(info.support.ops.len(), Op::NAMES.len());
    let mut without_floats = BTreeSet::new();
    for name in Op::NAMES.iter().copied().filter(|name| Op::named(name).unwrap().family() != Family::Formula) {
        let drawn = |dtypes: &[DType]| {
            let mut options = Options::default();
            (options.ops, options.dtypes) = (vec![name.into()], dtypes.to_vec());
            (options.max_nodes, options.max_len, options.max_work) = (Some(1), Some(8), Some(0));
            let generator = Generator::new(&info.support, &options).ok()?;
            // Neighbouring numbers share their switches, and so might all lack a backward pass.
            Some((0..12).flat_map(|number| generator.cases(2, 64 * number)).collect::<Vec<Case>>())
        };
        let mut sets: Vec<Vec<Case>> =
            [DType::F32, DType::F16, DType::BF16].iter().filter_map(|&dtype| drawn(&[dtype])).collect();
        if sets.is_empty() {
            without_floats.insert(name);
            sets.extend(drawn(&[]));
        } else {
            assert_eq!(sets.len(), 3, "{name} lacks a dtype");
        }
        let mut outcomes = gpu.run_batch(&sets.iter().flatten().collect::<Vec<_>>()).into_iter();
        let has_gradient = sets.iter().flatten().any(|case| case.upstream.is_some());
        for cases in &sets {
            let mut judged = 0;
            for (case, outcome) in cases.iter().zip(&mut outcomes) {
                let tally = passed(case, &info.arithmetic, &outcome);
                judged += (tally.elements - tally.not_judged) * u64::from(case.upstream.is_some() == has_gradient);
            }
            assert!(judged > 0, "nothing was judged of {name}, in cases such as\n{}", cases[0]);
        }
    }
    let on_integers =
        "and or xor not bitwise_and bitwise_or bitwise_xor bitwise_not bit_shift matmul_integer qlinear_matmul";
    assert_eq!(without_floats, on_integers.split(' ').collect());
}

fn f64_is_unsupported_where_the_support_says_so() {
    let in_f64 = |name: &str| {
        let input = Input::new("x", counting(&[2]).cast(DType::F64), false);
        Case::new(vec![input], vec![Node::new("y", op(name, &json!({})), &[0])], None)
    };
    for (mut gpu, case) in [(narrow(), in_f64("sum")), (open(), in_f64("exp"))] {
        assert!(gpu.info().support.check(&case).is_err());
        assert!(matches!(gpu.run(&case), Err(Failure::Unsupported(_))));
    }
}

/// A tile has 16 rows and columns and takes 8 terms at a time, and a workgroup takes 4,096 terms.
fn products_are_exact_at_the_edges_of_tiles() {
    let product = |a: &[usize], b: &[usize]| single("matmul", json!({}), vec![counting(a), counting(b)]);
    let mut cases = vec![product(&[3, 1, 17, 9], &[2, 9, 17])];
    for (rows, columns) in [(1, 33), (8, 9), (9, 8), (15, 17), (16, 16), (17, 15), (33, 1)] {
        cases.extend([0, 1, 7, 8, 9, 17].map(|terms| product(&[rows, terms], &[terms, columns])));
    }
    cases.extend([4095, 4096, 4097, 8193].map(|terms| product(&[2, terms], &[terms, 3])));
    for (stride, dilation) in [(1, 1), (2, 1), (2, 2), (3, 2), (4, 6)] {
        let attrs = json!({"strides": [stride, 1], "dilations": [dilation, 1], "pads": [2, 0, 1, 1], "group": 2});
        cases.push(single("conv", attrs.clone(), vec![counting(&[2, 6, 17, 3]), counting(&[34, 3, 3, 2])]));
        cases.push(single("conv_transpose", attrs, vec![counting(&[2, 6, 5, 3]), counting(&[6, 17, 3, 2])]));
    }
    // The sum is odd and far over 2^24.
    let bytes = |shape: &[usize]| Tensor::new(shape, vec![255u8; 1025]);
    cases.push(single("matmul_integer", json!({}), vec![bytes(&[1, 1025]), bytes(&[1025, 1])]));
    assert_eq!(all_pass(&mut narrow(), &cases), 0.0);
}

/// A result gets a unit for each 4 terms, up to a workgroup of 64, which takes 4,096. A sort merges 8 runs at a time.
fn lines_are_exact_at_the_edges_of_workgroups() {
    let mut cases = Vec::new();
    for len in [2, 4, 5, 8, 9, 63, 64, 65, 128, 129, 257, 4095, 4096, 4097] {
        let lines = if len < 100 { 65 } else { 3 };
        // The last element of each line is its greatest.
        let rising = Tensor::new(&[lines, len], (0..lines * len).map(|at| at as f32).collect());
        let long = Tensor::new(&[lines, len], (0..lines * len).map(|at| (at as i64 % 7 - 3) << 31).collect());
        cases.extend([
            single("sum", json!({"axes": [0]}), vec![counting(&[len, lines])]),
            single("sum", json!({"axes": [1]}), vec![long.clone()]),
            single("max", json!({"axes": [1]}), vec![rising]),
            single("argmin", json!({"axis": 1, "select_last_index": 1}), vec![counting(&[lines, len])]),
            single("cumsum", json!({"axis": 1}), vec![counting(&[lines, len])]),
            single("argsort", json!({"stable": 1, "descending": 1}), vec![long]),
        ]);
    }
    assert_eq!(all_pass(&mut narrow(), &cases), 0.0);
}

/// Each function at every power of two, and next to the points where its method changes.
fn functions_hold_over_the_whole_range() {
    let seams =
        [0.0, 0.5, FRAC_1_SQRT_2, FRAC_PI_4, 1.0, FRAC_PI_2, PI, 4096.0, 87.3, 88.7, 89.4, f32::MAX, f32::INFINITY];
    let near = seams.into_iter().flat_map(|seam| [seam.next_down(), seam, seam.next_up()]);
    let spread = (0..f32::INFINITY.to_bits()).step_by(3_141_593).map(f32::from_bits);
    let values: Vec<f32> = near.chain(spread).chain([f32::NAN]).flat_map(|size| [size, -size]).collect();
    let names = "sqrt rsqrt exp expm1 log log1p erf sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh \
        sigmoid softplus floor ceil round trunc sign";
    let all = Tensor::new(&[values.len()], values.clone());
    let mut cases: Vec<Case> = names.split(' ').map(|name| single(name, json!({}), vec![all.clone()])).collect();
    let some: Vec<f32> = values.iter().copied().step_by(29).chain([0.0, -1.0, 3.0, f32::INFINITY, f32::NAN]).collect();
    let pairs = [|at, len| at / len, |at, len| at % len].map(|pick: fn(usize, usize) -> usize| {
        Tensor::new(&[some.len().pow(2)], (0..some.len().pow(2)).map(|at| some[pick(at, some.len())]).collect())
    });
    cases.extend(["pow", "atan2", "add", "sub", "mul", "div"].map(|name| single(name, json!({}), pairs.to_vec())));
    all_pass(&mut narrow(), &cases);
}

fn a_tiny_pixel_meets_a_large_gradient() {
    let [image, grid] =
        [[3.27e-37, 3.18e-37], [0.0, 1.0]].map(|values| Tensor::new::<f32>(&[1, 1, 1, 2], values.into()));
    let mut case = single("grid_sample", json!({}), vec![image, grid]);
    case.upstream = Some(Tensor::new(&[1, 1, 1, 1], vec![1e18f32]));
    all_pass(&mut narrow(), &[case]);
}

/// The generator draws none of these four ops.
fn a_formula_of_ones_own_runs() {
    for dtype in ["f32", "f16", "bf16"] {
        let nodes = json!([
            {"name": "c", "op": "constant", "attrs": {"data": [0.1], "dtype": dtype}},
            {"name": "p", "op": "mul", "args": ["x", "c"]},
            {"name": "r", "op": "may_round", "args": ["p"]},
            {"name": "s", "op": "stop_gradient", "args": ["x"]},
            {"name": "y", "op": "mul", "args": ["r", "s"]},
        ]);
        let file = json!({
            "opdiff": 1,
            "inputs": [{"name": "x", "dtype": dtype, "shape": [3], "data": [1, -2, 7], "grad": true}],
            "nodes": [{"name": "y", "op": "custom", "args": ["x"], "attrs": {"name": "square"},
                "formula": {"operands": ["x"], "results": ["y"], "nodes": nodes}}],
            "upstream": {"dtype": dtype, "shape": [3], "data": [3, 1, 2]},
        });
        let case = file.to_string().parse::<CaseFile>().unwrap().case;
        assert_eq!(all_pass(&mut narrow(), &[case]), 0.0);
    }
}

fn a_batch_gives_the_answers_of_single_runs() {
    let mut gpu = open();
    let cases = generated(&gpu, 3, 300);
    for (case, batched) in cases.iter().zip(gpu.run_batch(&cases.iter().collect::<Vec<_>>())) {
        assert_eq!(gpu.run(case), batched, "{case}");
    }
}

/// Each of these has one element that joins more terms than a loop on lavapipe has turns.
fn long_axes_lose_no_term() {
    const LONG: usize = 70_001;
    let mostly_one = |len: usize| Tensor::new(&[len], (0..len).map(|at| i32::from(at % 97 != 0)).collect());
    let scatter = |reduction: &str, updates: Tensor| {
        let operands = vec![counting(&[3]), mostly_one(updates.len()), updates];
        single("scatter_elements", json!({"reduction": reduction}), operands)
    };
    let rising = Tensor::new(&[LONG], (0..LONG).map(|at| (at / 2) as f32).collect());
    let signs = Tensor::new(&[3000], (0..3000).map(|at| if at % 7 == 0 { -1f32 } else { 1.0 }).collect());
    let cases = [
        single("sum", json!({"axes": [0]}), vec![counting(&[LONG, 2])]),
        single("mul", json!({}), vec![counting(&[LONG]), counting(&[])]),
        single("gather", json!({}), vec![counting(&[3, 2]), mostly_one(LONG)]),
        scatter("add", counting(&[LONG])),
        scatter("none", counting(&[LONG])),
        scatter("max", rising),
        scatter("mul", signs),
        single("resize", json!({"mode": "nearest", "sizes": [LONG]}), vec![counting(&[1])]),
        single("resize", json!({"mode": "cubic", "sizes": [LONG]}), vec![counting(&[2])]),
        single("resize", json!({"mode": "linear", "antialias": 1, "sizes": [1]}), vec![counting(&[LONG])]),
    ];
    assert_eq!(all_pass(&mut open(), &cases), 0.0);
}

/// Even a `tie` fails here: the device must take the exact side, where an `f32` or an `f64` would not.
fn ties_are_exact() {
    let mut cases = Vec::new();
    for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"] {
        let mut resize = |len: usize, transform: &str, mut attrs: Value| {
            (attrs["nearest_mode"], attrs["coordinate_transformation_mode"]) = (rounding.into(), transform.into());
            cases.push(single("resize", attrs, vec![counting(&[len])]));
        };
        for transform in ["half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"] {
            resize(14, transform, json!({"sizes": [49]}));
            resize(20_001, transform, json!({"sizes": [30_001]}));
            resize(30_000, transform, json!({"scales": [0.7]}));
        }
        for roi in [[1e-44, 1.0], [-1e-44, 1.0], [1.0, 1e-30], [0.0, 3e38], [0.5, -3e38], [0.0, 4_294_967_296.0]] {
            resize(4, "tf_crop_and_resize", json!({"sizes": [7], "roi": roi, "extrapolation_value": -5}));
        }
    }
    all_pass(&mut narrow(), &cases);
}

fn a_launch_goes_past_65535_workgroups() {
    let (rows, columns) = (2053, 2049);
    assert!(rows * columns > 65_535 * 64);
    let (a, b) = (counting(&[rows, 1]), counting(&[columns]));
    let expected = (0..rows * columns).map(|at| (a.get(at / columns) - b.get(at % columns)) as f32).collect();
    let inputs = vec![Input::new("a", a, false), Input::new("b", b, false)];
    let case = Case::new(inputs, vec![Node::new("y", op("sub", &json!({})), &[0, 1])], None);
    assert!(open().run(&case).unwrap().output == Tensor::new(&[rows, columns], expected));
}

fn an_index_out_of_range_fails_its_case_alone() {
    let gather =
        |data: &[usize], index: i64| single("gather", json!({}), vec![counting(data), Tensor::new(&[1], vec![index])]);
    let cases = [gather(&[3], 3), gather(&[3], -3), gather(&[3], 1 << 32), gather(&[3], 2), gather(&[3, 0], -4)];
    let outcomes = open().run_batch(&cases.each_ref());
    let rejected: Vec<bool> = outcomes.iter().map(|outcome| matches!(outcome, Err(Failure::Error(_)))).collect();
    assert_eq!(rejected, [true, false, true, false, true]);
}

fn a_fault_in_the_shader_is_found_and_minimized() {
    let gpu = Wgpu::with_planted_fault().unwrap();
    let campaign = Campaign::new().implementation(Implementation::new(move || gpu.clone()));
    let mut options = Options::default();
    options.ops = ["resize", "index", "broadcast", "view"].map(String::from).into();
    let report = campaign.options(options).seed(0).cases(500).jobs(1).run().unwrap();
    println!("{report}");
    assert!(report.findings.iter().all(|finding| finding.op == "resize"));
    let finding = report.findings.iter().find(|finding| finding.class == Class::Value).expect("a finding");
    assert!(finding.signature.contains("cubic"), "{}", finding.signature);
    assert_eq!(finding.case.case.input_elements(), 2);
    all_pass(&mut open(), std::slice::from_ref(&finding.case.case));
}

fn a_lost_device_is_a_finding_and_the_run_goes_on() {
    let mut gpu = Wgpu::narrow().unwrap();
    let case = single("add", json!({}), vec![counting(&[2]), counting(&[2])]);
    let answer = gpu.run(&case).unwrap();
    gpu.lose_device();
    let outcomes = gpu.run_batch(&[&case, &case]);
    assert!(
        matches!(&outcomes[0], Err(Failure::Crash(cause)) if cause.starts_with("the device was lost")),
        "{outcomes:?}"
    );
    assert_eq!(outcomes[1], Ok(answer));

    gpu.lose_device();
    let campaign = Campaign::new().implementation(Implementation::new(move || gpu.clone()));
    let mut options = Options::default();
    options.ops = vec!["view".into()];
    let report = campaign.options(options).seed(0).cases(200).jobs(1).run().unwrap();
    println!("{report}");
    assert_eq!((report.findings.len(), report.impls[0].checked), (1, 200));
    assert!(report.to_string().contains("the device was lost"));
}

/// The exit status, and both streams.
fn command(line: &str, backends: Option<&str>) -> (Option<i32>, String) {
    let (mut command, place) = (Command::new(env!("CARGO_BIN_EXE_opdiff")), tempfile::tempdir().unwrap());
    command.args(line.split(' ')).current_dir(&place).env("OPDIFF_CACHE", place.path()).env_remove("WGPU_ADAPTER_NAME");
    let output = command.envs(backends.map(|backends| ("WGPU_BACKEND", backends))).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn the_command_names_and_chooses_adapters() {
    let adapter = opdiff_wgpu::adapters().swap_remove(0);
    let (_, listed) = command("list", None);
    assert!(listed.lines().any(|line| line.starts_with("wgpu ") && line.contains(&adapter)), "{listed}");
    let (status, text) = command("run --impl wgpu:0 --op flip --cases 50", None);
    assert_eq!(status, Some(0), "{text}");
    let (status, text) = command("run --impl wgpu:abacus --cases 50", None);
    assert!(status == Some(3) && text.contains(&format!("0 is {adapter}")), "{status:?} {text}");
}

fn without_an_adapter_the_command_says_what_to_install() {
    let (status, text) = command("run --impl wgpu --cases 1", Some("noop"));
    assert!(status == Some(3) && text.contains("mesa-vulkan-drivers"), "{status:?} {text}");
}

fn main() {
    macro_rules! trials {
        ($($test:ident),* $(,)?) => {
            [$(Trial::test(stringify!($test), || {
                $test();
                Ok(())
            })),*]
        };
    }
    let on_a_device = trials![
        generated_cases_pass,
        every_op_runs_without_64_bit_types,
        f64_is_unsupported_where_the_support_says_so,
        products_are_exact_at_the_edges_of_tiles,
        lines_are_exact_at_the_edges_of_workgroups,
        functions_hold_over_the_whole_range,
        a_formula_of_ones_own_runs,
        a_tiny_pixel_meets_a_large_gradient,
        a_batch_gives_the_answers_of_single_runs,
        long_axes_lose_no_term,
        ties_are_exact,
        a_launch_goes_past_65535_workgroups,
        an_index_out_of_range_fails_its_case_alone,
        a_fault_in_the_shader_is_found_and_minimized,
        a_lost_device_is_a_finding_and_the_run_goes_on,
        the_command_names_and_chooses_adapters,
    ];
    let skipped = gpu::is_skipped();
    let on_a_device = on_a_device.into_iter().map(|trial| trial.with_ignored_flag(skipped));
    let trials = on_a_device.chain(trials![without_an_adapter_the_command_says_what_to_install]).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
