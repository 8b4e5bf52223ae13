//! The `wgpu` implementation, on the machine's first adapter.

mod gpu;

use std::collections::BTreeSet;
use std::process::Command;

use libtest_mimic::{Arguments, Trial};
use opdiff::generate::{Generator, Options};
use opdiff::{
    Backend, Campaign, Case, CaseFile, Class, DType, Failure, Implementation, Input, Judge, Node, Op, Tensor, Verdict,
    json,
};
use opdiff_wgpu::Wgpu;
use serde_json::Value;

fn open() -> Wgpu {
    Wgpu::open(None).unwrap()
}

fn generated(gpu: &Wgpu, seed: u64, count: u64) -> Vec<Case> {
    let mut options = Options::default();
    options.invalid = true;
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

/// One op, with a gradient for each float operand.
fn single(name: &str, attrs: Value, operands: Vec<Tensor>) -> Case {
    let args: Vec<usize> = (0..operands.len()).collect();
    let input = |(at, tensor): (usize, Tensor)| Input::new(format!("x{at}"), tensor.clone(), tensor.dtype().is_float());
    let inputs = operands.into_iter().enumerate().map(input).collect();
    let mut case = Case::new(inputs, vec![Node::new("y", op(name, &attrs), &args)], None);
    case.upstream = Some(counting(&case.specs().unwrap().pop().unwrap().shape));
    case
}

/// Checks that each case passes, and gives the share of elements that were not judged.
fn all_pass(gpu: &mut Wgpu, cases: &[Case]) -> f64 {
    let (arithmetic, mut elements, mut not_judged) = (gpu.info().arithmetic, 0, 0);
    for (case, outcome) in cases.iter().zip(gpu.run_batch(&cases.iter().collect::<Vec<_>>())) {
        match Judge::new(case, &arithmetic).verdict(&outcome) {
            Verdict::Pass(tally) => (elements, not_judged) = (elements + tally.elements, not_judged + tally.not_judged),
            other if case.input_elements() > 1000 => panic!("{other:?}\n{case}"),
            other => panic!("{other:?}\n{}", CaseFile::new(case.clone())),
        }
    }
    not_judged as f64 / elements as f64
}

fn is_sound(mut gpu: Wgpu, seed: u64) {
    let cases = generated(&gpu, seed, 5000);
    let not_judged = all_pass(&mut gpu, &cases);
    assert!(not_judged < 0.03, "a share of {not_judged} was not judged");
    let (valid, invalid): (Vec<&Case>, Vec<&Case>) = cases.iter().partition(|case| case.specs().is_ok());
    let ops: BTreeSet<&str> = valid.iter().flat_map(|case| &case.nodes).map(|node| node.op.name()).collect();
    assert_eq!(ops, gpu.info().support.ops.keys().map(String::as_str).collect());
    assert!(invalid.len() > 100, "only {} cases were invalid", invalid.len());
}

fn generated_cases_pass() {
    is_sound(open(), 1);
}

fn a_device_without_64_bit_types_lacks_only_f64() {
    let mut gpu = Wgpu::narrow().unwrap();
    assert_eq!(gpu.info().support.dtypes, [DType::F32, DType::F16, DType::BF16]);
    let mut case = single("cast", json!({"to": "f64"}), vec![counting(&[2])]);
    case.upstream = None;
    assert!(matches!(gpu.run(&case), Err(Failure::Unsupported(_))));
    is_sound(gpu, 2);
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
    all_pass(&mut Wgpu::narrow().unwrap(), &cases);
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
    let report = campaign.seed(0).cases(500).jobs(1).run().unwrap();
    println!("{report}");
    assert!(report.findings.iter().all(|finding| finding.op == "resize"));
    let finding = report.findings.iter().find(|finding| finding.class == Class::Value).expect("a finding");
    assert!(finding.signature.contains("cubic"), "{}", finding.signature);
    assert_eq!(finding.case.case.input_elements(), 2);
    all_pass(&mut open(), std::slice::from_ref(&finding.case.case));
}

fn a_lost_device_is_a_finding_and_the_run_goes_on() {
    let mut gpu = open();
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
    let report = campaign.seed(0).cases(200).jobs(1).run().unwrap();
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
    let (status, text) = command("run --impl wgpu:0 --cases 50", None);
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
        a_device_without_64_bit_types_lacks_only_f64,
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
