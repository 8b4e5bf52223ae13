//! The code that `docs/rust.md` shows.

use opdiff::{
    Answer, Arithmetic, Campaign, CaseFile, Class, Failure, Implementation, Judge, OneOp, Op, Severity, Tensor,
};

#[test]
fn a_judge_gives_the_right_answer_and_a_verdict() -> Result<(), Box<dyn std::error::Error>> {
    let file: CaseFile = r#"{"opdiff": 1,
        "inputs": [{"name": "x", "dtype": "f32", "shape": [3], "data": [1, 2, 4]}],
        "nodes": [{"name": "y", "op": "mean", "args": ["x"], "attrs": {"keepdims": 1}}]}"#
        .parse()?;
    let judge = Judge::new(&file.case, &Arithmetic::default());
    let (right, bound) = (judge.answer()?.output.to_vec::<f64>()[0], judge.bounds()?.output.to_vec::<f64>()[0]);
    assert!((right - 7.0 / 3.0).abs() < 1e-15 && bound < 1e-5);

    let verdict = |mean: f32| judge.verdict(&Ok(Answer::new(Tensor::new(&[1], vec![mean]), vec![])));
    assert_eq!(verdict(7.0 / 3.0).fault(), None);
    let fault = verdict(3.5).fault().expect("3.5 is outside the bound");
    assert_eq!(fault.class, Class::Value);
    assert_eq!(fault.mismatch.map(|element| (element.index, element.actual)), Some((vec![0], 3.5)));
    Ok(())
}

#[test]
fn a_campaign_gives_findings() -> Result<(), Box<dyn std::error::Error>> {
    fn abs_that_copies(_: &Op, args: &[&Tensor]) -> Result<Tensor, Failure> {
        Ok(args[0].clone())
    }

    let kernel = Implementation::new(|| OneOp::new("abs", abs_that_copies));
    let report = Campaign::new().implementation(kernel).seed(1).cases(50).jobs(1).run()?;
    let finding = report.new_findings().next().expect("the worst finding");
    assert_eq!((finding.op.as_str(), finding.class, finding.severity), ("abs", Class::Value, Severity::Wrong));
    let element = finding.fault.mismatch.as_ref().expect("a wrong element");
    assert_eq!(element.actual, -element.expected);
    Ok(())
}
