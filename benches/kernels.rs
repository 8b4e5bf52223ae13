//! Times `simd` against `scalar`, and against `libtorch` under that feature, on one thread.
//!
//! `cargo bench --bench kernels` prints a Markdown table. Each figure is the best of several runs. The large
//! layers have a goal: at least 4× for `scalar`, and at least 0.5× for `libtorch`.

#[path = "common/clock.rs"]
mod clock;

use std::hint::black_box;
use std::time::Duration;

use opdiff_oracle::{Backend, Case, Input, Node, Op, Tensor, json};
use opdiff_scalar::Scalar;
use opdiff_simd::Simd;

const RUNS: usize = 9;
/// An implementation gets no further run of a row that has taken it this long.
const PATIENCE: Duration = Duration::from_secs(1);
const SMALL_CASES: usize = 2000;

fn random(rng: &mut fastrand::Rng, shape: &[usize]) -> Tensor {
    Tensor::new(shape, (0..shape.iter().product()).map(|_| rng.f32() - 0.5).collect())
}

fn resize(rng: &mut fastrand::Rng, mode: &str, from: [usize; 4], to: [usize; 2], backward: bool) -> Case {
    let mut op = Op::named("resize").unwrap();
    let shape = [from[0], from[1], to[0], to[1]];
    op.set_attr("mode", &json!(mode)).unwrap();
    op.set_attr("sizes", &json!(shape)).unwrap();
    let x = Input::new("x", random(rng, &from), backward);
    Case::new(vec![x], vec![Node::new("y", op, &[0])], backward.then(|| random(rng, &shape)))
}

fn lookup(rng: &mut fastrand::Rng, backward: bool) -> Case {
    let table = Input::new("table", random(rng, &[50_000, 256]), backward);
    let ids = Input::new("ids", Tensor::new(&[32, 128], (0..32 * 128).map(|_| rng.i64(0..50_000)).collect()), false);
    let gather = Node::new("y", Op::named("gather").unwrap(), &[0, 1]);
    Case::new(vec![table, ids], vec![gather], backward.then(|| random(rng, &[32, 128, 256])))
}

fn small_resize(rng: &mut fastrand::Rng) -> Case {
    let mode = ["nearest", "linear", "cubic"][rng.usize(..3)];
    let (from, to) = ([(); 4].map(|()| rng.usize(1..=8)), [(); 2].map(|()| rng.usize(1..=8)));
    resize(rng, mode, from, to, true)
}

fn layer(rng: &mut fastrand::Rng, op: Op, shapes: &[&[usize]], backward: bool) -> Case {
    let input = |(shape, name): (&&[usize], &'static str)| Input::new(name, random(rng, shape), backward);
    let inputs = shapes.iter().zip(["a", "b", "c"]).map(input).collect();
    let mut case = Case::new(inputs, vec![Node::new("y", op, &[0, 1, 2][..shapes.len()])], None);
    case.upstream = backward.then(|| random(rng, &case.specs().unwrap().pop().unwrap().shape));
    case
}

fn large_layers(rng: &mut fastrand::Rng, backward: bool) -> [(&'static str, Case); 4] {
    let [matmul, mut conv, softmax, norm] =
        ["matmul", "conv", "softmax", "layer_norm"].map(|name| Op::named(name).unwrap());
    conv.set_attr("pads", &json!([1, 1, 1, 1])).unwrap();
    [
        ("matmul of 512³", layer(rng, matmul, &[&[512, 512], &[512, 512]], backward)),
        (
            "3 × 3 conv of [1, 64, 56, 56] to 64 channels",
            layer(rng, conv, &[&[1, 64, 56, 56], &[64, 64, 3, 3], &[64]], backward),
        ),
        ("softmax of [1024, 1024]", layer(rng, softmax, &[&[1024, 1024]], backward)),
        ("layer_norm of [1024, 1024]", layer(rng, norm, &[&[1024, 1024], &[1024], &[1024]], backward)),
    ]
}

fn small_layer(rng: &mut fastrand::Rng, name: &str) -> Case {
    let ([batch, heads, rows, depth, columns], op) = ([(); 5].map(|()| rng.usize(1..=8)), Op::named(name).unwrap());
    let (x, keys) = ([batch, heads, rows, depth], [batch, heads, columns, depth]);
    match name {
        "layer_norm" => layer(rng, op, &[&x, &[depth], &[depth]], true),
        "attention" => layer(rng, op, &[&x, &keys, &keys], true),
        _ => layer(rng, op, &[&x, &[batch, heads, depth, columns]], true),
    }
}

/// One line of the table: the first implementation's time for a case, and the others' as multiples of it.
fn report(name: &str, cases: &[Case], backends: &mut [Box<dyn Backend>]) {
    // The best time, and the time of all runs. `None` where some case gets no answer.
    let mut times = vec![Some((Duration::MAX, Duration::ZERO)); backends.len()];
    for _ in 0..RUNS {
        for (backend, times) in backends.iter_mut().zip(&mut times) {
            let Some((best, total)) = times.filter(|&(_, total)| total < PATIENCE) else { continue };
            let (is_answered, time) = clock::timed(|| cases.iter().all(|case| black_box(backend.run(case)).is_ok()));
            *times = is_answered.then_some((best.min(time), total + time));
        }
    }
    let (own, _) = times[0].expect("simd has every op");
    let ratio = |times: &Option<(Duration, Duration)>| match times {
        Some((best, _)) => format!(" {:.2}× |", best.div_duration_f64(own)),
        None => " no answer |".to_owned(),
    };
    let ratios: String = times[1..].iter().map(ratio).collect();
    let skipped = if cfg!(feature = "libtorch") { "" } else { " skipped |" };
    println!("| {name} | {:.2?} |{ratios}{skipped}", own / cases.len() as u32);
}

fn main() {
    let mut backends: Vec<Box<dyn Backend>> = vec![
        Box::new(Simd::default()),
        Box::new(Scalar),
        #[cfg(feature = "libtorch")]
        Box::new(opdiff_libtorch::Libtorch::default()),
    ];
    println!("| f32 case | simd ({}) | scalar / simd | libtorch / simd |", backends[0].info().device);
    println!("| --- | ---: | ---: | ---: |");
    let rng = &mut fastrand::Rng::with_seed(1);
    for (backward, passes) in [(false, "forward"), (true, "forward and backward")] {
        for (name, case) in large_layers(rng, backward) {
            report(&format!("{name}, {passes}"), &[case], &mut backends);
        }
        for (mode, side) in [("linear", 512), ("linear", 100), ("cubic", 512), ("cubic", 100)] {
            let case = resize(rng, mode, [4, 3, 256, 256], [side; 2], backward);
            report(&format!("{mode} resize of [4, 3, 256, 256] to {side}², {passes}"), &[case], &mut backends);
        }
        report(&format!("[32, 128] lookup in [50000, 256], {passes}"), &[lookup(rng, backward)], &mut backends);
    }
    let small: Vec<Case> = (0..SMALL_CASES).map(|_| small_resize(rng)).collect();
    report("resize at rank 4 with lengths 1 to 8, forward and backward", &small, &mut backends);
    for name in ["layer_norm", "attention", "matmul"] {
        let small: Vec<Case> = (0..SMALL_CASES).map(|_| small_layer(rng, name)).collect();
        report(&format!("{name} at rank 4 with lengths 1 to 8, forward and backward"), &small, &mut backends);
    }
}
