//! Times the reference on large contractions, against one f64 GEMM with as many products.
//!
//! `cargo bench --bench reference` prints a Markdown table. Each figure is the best of several runs.

#[path = "common/clock.rs"]
mod clock;

use std::hint::black_box;
use std::time::Duration;

use opdiff::ndarray::Array2;
use opdiff::{Arithmetic, Case, Input, Judge, Node, Op, Tensor, json};

const SIDE: usize = 512;

fn best(mut work: impl FnMut()) -> Duration {
    (0..5).map(|_| clock::timed(&mut work).1).min().unwrap_or_default()
}

fn random(shape: &[usize]) -> Tensor {
    let mut rng = fastrand::Rng::with_seed(shape.iter().sum::<usize>() as u64);
    Tensor::new(shape, (0..shape.iter().product()).map(|_: usize| rng.f32() - 0.5).collect())
}

fn main() {
    let mut conv = Op::named("conv").unwrap();
    conv.set_attr("pads", &json!([1, 1, 1, 1])).unwrap();
    let contractions: [(&str, Op, [&[usize]; 2]); 2] = [
        ("`matmul`, 512³", Op::named("matmul").unwrap(), [&[SIDE, SIDE]; 2]),
        ("3 × 3 `conv` of 128 channels on 30²", conv, [&[1, 128, 30, 30], &[128, 128, 3, 3]]),
    ];
    let matrix = Array2::from_shape_vec((SIDE, SIDE), random(&[SIDE, SIDE]).to_vec::<f64>()).unwrap();
    println!(
        "| case in f32 | one GEMM | the reference | ratio | with both gradients, against three |\n| --- | ---: | ---: | ---: | ---: |"
    );
    for (name, op, shapes) in contractions {
        let inputs = ["x", "w"].into_iter().zip(shapes).map(|(name, shape)| Input::new(name, random(shape), true));
        let mut case = Case::new(inputs.collect(), vec![Node::new("y", op, &[0, 1])], None);
        let reference = |case: &Case| best(|| drop(black_box(Judge::new(case, &Arithmetic::default()))));
        let (gemm, forward) = (best(|| drop(black_box(matrix.dot(&matrix)))), reference(&case));
        case.upstream = Some(random(&case.specs().unwrap().pop().unwrap().shape));
        let ratios = [forward, reference(&case) / 3].map(|time| time.div_duration_f64(gemm));
        println!("| {name} | {gemm:.1?} | {forward:.1?} | {:.1}× | {:.1}× |", ratios[0], ratios[1]);
    }
}
