//! A fused kernel in Rust, checked against its formula: `cargo run --release --example rms_norm`.

use opdiff::Tensor;
use opdiff::formula::Check;

fn rms_norm([x, w]: [&Tensor; 2]) -> Tensor {
    let (mut values, w) = (x.to_vec::<f32>(), w.to_vec::<f32>());
    for row in values.chunks_mut(w.len()) {
        let scale = (row.iter().map(|x| x * x).sum::<f32>() / w.len() as f32 + 1e-6).sqrt().recip();
        row.iter_mut().zip(&w).for_each(|(x, w)| *x *= scale * w);
    }
    Tensor::new(x.shape(), values)
}

fn main() {
    Check::new("b n, n", |[x, w]| x * ((x * x).mean(-1) + 1e-6).rsqrt() * w).test(rms_norm);
}
