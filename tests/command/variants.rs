//! Faults that show only in one way of running a case, or only in a run of ops.

use opdiff::generate::{Generator, Options};
use opdiff::{Answer, Arithmetic, Backend, Campaign, Case, DType, Failure, Implementation, Info, Judge, Op, Report};
use opdiff::{Support, json};

use crate::Place;

/// A runtime whose optimizer gets some cases wrong: it runs another case in their place.
struct Optimizer(Support, fn(&mut Case));

impl Backend for Optimizer {
    fn info(&self) -> Info {
        Info::new("optimizer", "1", self.0.clone())
    }

    fn run(&mut self, case: &Case) -> Result<Answer, Failure> {
        let mut case = case.clone();
        self.1(&mut case);
        let exact = Judge::new(&case, &Arithmetic::default()).answer().map_err(Failure::error)?;
        Ok(Answer::new(exact.output.cast(DType::F32), Vec::new()))
    }
}

fn support(ops: &[&str]) -> Support {
    let mut support = Support::of(ops, &[DType::F32], false);
    let variants = json!({"level": ["all", "basic", "off"], "opset": [15, 14, 13, 12, 11], "threads": [1, 4]});
    (support.variants, support.constants) = (serde_json::from_value(variants).unwrap(), true);
    support
}

fn campaign(ops: &'static [&str], rewrite: fn(&mut Case)) -> Campaign {
    Campaign::new().implementation(Implementation::new(move || Optimizer(support(ops), rewrite))).seed(1).jobs(1)
}

fn signatures(report: &Report) -> Vec<&str> {
    report.findings.iter().map(|finding| finding.signature.as_str()).collect()
}

/// In old opsets, and unless it is off, the optimizer takes a constant divisor for a factor.
fn multiplies_by_a_constant_divisor(case: &mut Case) {
    let is_on = !case.variant.is("level", "off") && case.variant.number("opset").is_some_and(|opset| opset < 14);
    for node in case.nodes.iter_mut().filter(|node| is_on && node.op.name() == "div") {
        if case.inputs.get(node.args[1]).is_some_and(|divisor| divisor.constant) {
            node.op = Op::named("mul").unwrap();
        }
    }
}

#[test]
fn a_fault_of_some_variants_is_one_finding_that_names_them() {
    let report = campaign(&["div"], multiplies_by_a_constant_divisor).cases(600).run().unwrap();
    assert_eq!(signatures(&report), ["div value when constant with level=all|basic, opset=11..13"]);
    let finding = &report.findings[0];
    assert!(finding.count > 20 && finding.when.ends_with("the setting opset is 11 to 13"), "{finding}");
    assert_eq!(finding.case.case.variant.to_string(), "level=all, opset=13, threads=1");
    assert_eq!(finding.case.case.inputs.iter().filter(|input| input.constant).count(), 1);
}

#[test]
fn a_replay_tries_the_variants_that_a_case_leaves_open() {
    let (place, campaign) = (Place::new(), campaign(&["div"], multiplies_by_a_constant_divisor));
    for (variant, findings) in [(json!({}), 1), (json!({"opset": 12}), 1), (json!({"level": "off"}), 0)] {
        let input = |name: &str, value: f32| json!({"name": name, "dtype": "f32", "data": [value]});
        let nodes = json!([{"name": "y", "op": "div", "args": ["a", "b"]}]);
        let case =
            json!({"opdiff": 1, "inputs": [input("a", 6.0), input("b", 3.0)], "nodes": nodes, "variant": variant});
        place.write("case.json", case.to_string());
        let report = campaign.replay(&[place.path("case.json")]).unwrap();
        assert_eq!((report.impls[0].checked, report.findings.len()), (1, findings), "{variant}");
    }
}

#[test]
fn a_setting_that_is_no_plain_word_is_refused() {
    let place = Place::new();
    place.write("case.json", crate::CASE.replace("\"inputs\"", r#""variant": {"level": "a); b("}, "inputs""#));
    let ran = place.run("replay case.json");
    assert!(ran.status == 2 && ran.stderr.contains("case.json") && ran.stderr.contains("variant"), "{}", ran.stderr);
}

/// It drops a factor of one, even where that would have broadcast the other.
fn drops_a_factor_of_one(case: &mut Case) {
    let last = case.nodes.last().filter(|node| node.op.name() == "mul").cloned();
    let is_one = |arg: &usize| case.inputs.get(*arg).is_some_and(|x| x.constant && x.tensor.to_vec::<f32>() == [1.0]);
    if let Some(node) = last.filter(|node| is_one(&node.args[1]) && node.args[0] >= case.inputs.len()) {
        case.nodes.truncate(node.args[0] - case.inputs.len() + 1);
    }
}

#[test]
fn the_near_miss_of_an_identity_is_drawn() {
    let report = campaign(&["mul", "add", "relu", "clip", "matmul"], drops_a_factor_of_one).cases(6000).run().unwrap();
    assert!(!report.findings.is_empty() && report.findings.iter().all(|finding| finding.class == opdiff::Class::Shape));
}

#[test]
fn the_chains_that_optimizers_fuse_are_drawn() {
    let mut all = Support::latest();
    (all.constants, all.max_work) = (true, Some(0));
    let generator = Generator::new(&all, &Options::default()).unwrap();
    let ops = |case: Case| case.nodes.iter().map(|node| node.op.name()).collect::<Vec<_>>().join(" ");
    let drawn: Vec<String> = (0..6000).flat_map(|number| generator.cases(1, number)).map(ops).collect();
    for chain in [
        "pad max_pool",
        "conv batch_norm relu",
        "matmul add",
        "mean sub pow_scalar mean add sqrt div mul add",
        "div erf add mul mul",
        "permute matmul mul add softmax matmul",
        "quantize dequantize conv quantize dequantize",
        "cast cast",
    ] {
        assert!(drawn.iter().any(|ops| ops.contains(chain)), "{chain}");
    }
}

#[test]
fn data_sets_share_what_is_compiled() {
    let mut compiling = support(&["add", "gather", "avg_pool", "softmax"]);
    compiling.data_sets = Some(4);
    let generator = Generator::new(&compiling, &Options::default()).unwrap();
    let compiled = |case: &Case| {
        let constants: Vec<_> = case.inputs.iter().map(|input| input.constant.then(|| input.tensor.clone())).collect();
        (case.nodes.clone(), case.specs().unwrap(), case.variant.clone(), constants)
    };
    let pairs = (0..400).map(|graph| [4 * graph, 4 * graph + 3].map(|number| generator.cases(1, number).remove(0)));
    let (shared, fresh) = pairs.fold((0, 0), |(shared, fresh), [first, last]| {
        (shared + usize::from(compiled(&first) == compiled(&last)), fresh + usize::from(first != last))
    });
    assert!(shared >= 390 && fresh >= 340, "{shared} pairs share their graph, and {fresh} differ in data");
}
