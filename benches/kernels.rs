//! Times `simd` against `scalar`, and against `libtorch` under that feature, on one thread.
//!
//! `cargo bench --bench kernels` prints a Markdown table. Each figure is the best of several runs.

#[path = "common/clock.rs"]
mod clock;

use std::hint::black_box;
use std::time::Duration;

use opdiff_oracle::{Backend, Case, Input, Node, Op, Tensor, json};
use opdiff_scalar::Scalar;
use opdiff_simd::Simd;

const RUNS: usize = 9;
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

/// One line of the table: the first implementation's time for a case, and the others' as multiples of it.
fn report(name: &str, cases: &[Case], backends: &mut [Box<dyn Backend>]) {
    let mut best = vec![Duration::MAX; backends.len()];
    for _ in 0..RUNS {
        for (backend, best) in backends.iter_mut().zip(&mut best) {
            let ((), time) = clock::timed(|| cases.iter().for_each(|case| drop(black_box(backend.run(case)))));
            *best = time.min(*best);
        }
    }
    let ratio = |(backend, time): (&mut Box<dyn Backend>, &Duration)| {
        if cases.iter().all(|case| backend.run(case).is_ok()) {
            format!(" {:.1}× |", time.div_duration_f64(best[0]))
        } else {
            " no answer |".to_owned()
        }
    };
    let ratios: String = backends.iter_mut().zip(&best).skip(1).map(ratio).collect();
    println!("| {name} | {:.2?} |{ratios}", best[0] / cases.len() as u32);
}

fn main() {
    let mut backends: Vec<Box<dyn Backend>> = vec![
        Box::new(Simd::default()),
        Box::new(Scalar),
        #[cfg(feature = "libtorch")]
        Box::new(opdiff_libtorch::Libtorch::default()),
    ];
    let others: String = backends[1..].iter().map(|backend| format!(" {} / simd |", backend.info().name)).collect();
    println!("| f32 case | simd ({}) |{others}", backends[0].info().device);
    println!("| --- |{}", " ---: |".repeat(backends.len()));
    let rng = &mut fastrand::Rng::with_seed(1);
    for (backward, passes) in [(false, "forward"), (true, "forward and backward")] {
        for (mode, side) in [("linear", 512), ("linear", 100), ("cubic", 512), ("cubic", 100)] {
            let case = resize(rng, mode, [4, 3, 256, 256], [side; 2], backward);
            report(&format!("{mode} resize of [4, 3, 256, 256] to {side}², {passes}"), &[case], &mut backends);
        }
        report(&format!("[32, 128] lookup in [50000, 256], {passes}"), &[lookup(rng, backward)], &mut backends);
    }
    let small: Vec<Case> = (0..SMALL_CASES).map(|_| small_resize(rng)).collect();
    report("resize at rank 4 with lengths 1 to 8, forward and backward", &small, &mut backends);
}
