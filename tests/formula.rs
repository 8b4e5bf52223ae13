//! Rust closures against formulas.

use opdiff::formula::{Check, Values};
use opdiff::{Class, DType, Error, Failure, Tensor};

fn row_sums(x: &Tensor, most: usize) -> Tensor {
    let sums = x.to_vec::<f32>().chunks(x.shape()[1]).map(|row| row.iter().take(most).sum::<f32>()).collect();
    Tensor::new(&[x.shape()[0], 1], sums).cast(x.dtype())
}

fn map(x: &Tensor, function: impl Fn(usize, f32) -> f32) -> Tensor {
    Tensor::new(x.shape(), x.to_vec().into_iter().enumerate().map(|(at, x)| function(at, x)).collect())
}

/// One test, since the folder for stored failures is set for the whole process.
#[test]
fn closures_are_held_against_formulas() {
    let out = tempfile::tempdir().unwrap();
    // SAFETY: no other thread of this process reads the environment.
    unsafe { std::env::set_var("OPDIFF_OUT", out.path()) };

    let sums = || Check::new("b n", |[x]| x.sum(-1)).dtypes([DType::F32, DType::BF16]).lengths("b", 1..9);
    let report = sums().run(|[x]| row_sums(x, usize::MAX)).unwrap();
    assert!(report.findings().count() == 0 && report.judged() > 100, "{report}");
    let said = sums().run(|[x]| row_sums(x, 1024)).unwrap().to_string();
    assert!(said.contains("b = 1, n = 1025") && said.contains("should be 1025") && said.contains("got 1024"), "{said}");

    let class = |check: Check<1>, kernel: fn([&Tensor; 1]) -> Tensor| {
        check.cases(40).run(kernel).unwrap().findings().next().map(|finding| finding.class)
    };
    let log = |name| Check::new("n", |[x]| x.log()).values(0, Values::positive()).name(name);
    let with_slope = |name, factor: f32| {
        log(name).backward(move |upstream, [x]| vec![map(x, |at, x| factor * upstream[0].get(at) as f32 / x)])
    };
    let kernel = |[x]: [&Tensor; 1]| map(x, |_, x| x.ln());
    assert_eq!(class(with_slope("right", 1.0), kernel), None);
    assert_eq!(class(with_slope("steep", 1.001), kernel), Some(Class::Gradient));
    assert_eq!(class(log("wide"), |[x]| map(x, |_, x| x.ln()).cast(DType::F64)), Some(Class::DType));
    assert_eq!(class(log("panics"), |[x]| map(x, |at, x| [x.ln(); 4][at])), Some(Class::Error));

    let both = Check::with_outputs("2*n", |[x]| vec![-x, x.relu()]).cases(40);
    let said = both.run(|[x]| [map(x, |_, x| -x), map(x, |_, x| x.abs())]).unwrap().to_string();
    assert!(said.contains("output_1") && said.contains("n = 1"), "{said}");

    let declined = log("declines").cases(20).run(|_| Err::<Tensor, _>(Failure::unsupported("no device")));
    assert!(matches!(declined, Err(Error::CouldNotRun(why)) if why.contains("no device")));
    for mistaken in
        [Check::new("n, n", |[x]| x), Check::new("n+1", |[x]| x), log("a").lengths("m", [1]), log("b").dtypes([])]
    {
        assert!(matches!(mistaken.run(kernel), Err(Error::Usage(_))));
    }
}
