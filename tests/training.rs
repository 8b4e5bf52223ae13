//! Trains an embedding table through each implementation's gather and its gradient.

#[cfg(feature = "wgpu")]
mod gpu;

use libtest_mimic::{Arguments, Trial};
use opdiff_oracle::{Answer, Arithmetic, Backend, Case, Input, Judge, Node, Op, Tensor};

const TOKENS: usize = 40;
const WIDTH: usize = 19;
const IDS: [usize; 2] = [6, 11];
const STEPS: i32 = 200;

struct AdamW {
    means: Vec<f32>,
    squares: Vec<f32>,
}

impl AdamW {
    const RATE: f32 = 0.03;
    const DECAY: f32 = 0.01;
    const BETAS: (f32, f32) = (0.9, 0.999);

    fn update(&mut self, step: i32, weights: &mut [f32], grads: &[f32]) {
        let (first, second) = Self::BETAS;
        for (at, (weight, grad)) in weights.iter_mut().zip(grads).enumerate() {
            self.means[at] = first * self.means[at] + (1.0 - first) * grad;
            self.squares[at] = second * self.squares[at] + (1.0 - second) * grad * grad;
            let (mean, square) =
                (self.means[at] / (1.0 - first.powi(step)), self.squares[at] / (1.0 - second.powi(step)));
            *weight -= Self::RATE * (mean / (square.sqrt() + 1e-8) + Self::DECAY * *weight);
        }
    }
}

/// Fits each token's row to a fixed target by mean squared error, and gives the loss at each step.
fn train(mut run: impl FnMut(&Case) -> Answer) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(7);
    let [mut table, targets] = [(); 2].map(|()| (0..TOKENS * WIDTH).map(|_| 2.0 * rng.f32() - 1.0).collect::<Vec<_>>());
    let mut optimizer = AdamW { means: vec![0.0; table.len()], squares: vec![0.0; table.len()] };
    let step = |step| {
        // More ids than tokens, so that gradients of repeated ids must add.
        let ids: Vec<i64> = (0..IDS[0] * IDS[1]).map(|_| rng.i64(0..TOKENS as i64)).collect();
        let inputs = vec![
            Input::new("table", Tensor::new(&[TOKENS, WIDTH], table.clone()), true),
            Input::new("ids", Tensor::new(&IDS, ids.clone()), false),
        ];
        let mut case = Case::new(inputs, vec![Node::new("rows", Op::named("gather").unwrap(), &[0, 1])], None);
        let rows = run(&case).output;
        assert_eq!(rows.shape(), [IDS[0], IDS[1], WIDTH]);

        let wanted = ids.iter().flat_map(|&id| &targets[id as usize * WIDTH..][..WIDTH]);
        let errors: Vec<f32> = rows.to_vec::<f32>().iter().zip(wanted).map(|(got, wanted)| got - wanted).collect();
        let count = errors.len() as f32;
        case.upstream = Some(Tensor::new(rows.shape(), errors.iter().map(|error| 2.0 * error / count).collect()));
        let grad = run(&case).grads.swap_remove(0).expect("the table takes a gradient");
        optimizer.update(step, &mut table, &grad.to_vec::<f32>());
        errors.iter().map(|error| error * error).sum::<f32>() / count
    };
    (1..=STEPS).map(step).collect()
}

fn follows_the_reference(mut backend: impl Backend) {
    let expected = train(|case| Judge::new(case, &Arithmetic::default()).answer().unwrap());
    let losses = train(|case| backend.run(case).unwrap());
    let (first, last) = (losses[0], losses[losses.len() - 1]);
    assert!(last < first / 1000.0, "the loss only fell from {first} to {last}");
    for (step, (loss, expected)) in losses.iter().zip(expected).enumerate() {
        assert!((loss - expected).abs() <= 1e-3 * expected, "step {step}: {loss}, but the reference has {expected}");
    }
}

fn trial<B: Backend>(name: &str, make: impl FnOnce() -> B + Send + 'static) -> Trial {
    Trial::test(format!("{name}_trains_an_embedding"), || {
        follows_the_reference(make());
        Ok(())
    })
}

fn main() {
    let trials = vec![
        trial("scalar", opdiff_scalar::Scalar::default),
        trial("simd", opdiff_simd::Simd::default),
        #[cfg(feature = "libtorch")]
        trial("libtorch", opdiff_libtorch::Libtorch::default),
        #[cfg(feature = "wgpu")]
        trial("wgpu", || opdiff_wgpu::Wgpu::open(None).unwrap()).with_ignored_flag(gpu::is_skipped()),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
