//! Ops as one pass over their data, the way that fused kernels take them.

use opdiff_oracle::{DType, Failure, Kernels, Op, Tensor};
use opdiff_scalar::Scalar;

use crate::kernel::{Numbers, Style, Trick};
use crate::tensors::{from_front, mapped, ravel, stretched};

/// The `results` of a formula, with the first one computed by the style's own algorithm, if it has one for the op.
pub fn forward(style: Style, op: &Op, args: &[&Tensor], mut results: Vec<Tensor>) -> Result<Vec<Tensor>, Failure> {
    let (x, numbers) = (args[0], Numbers::new(style, style.sums, args[0].dtype()));
    let is_statistic = matches!(style.trick, Trick::Welford | Trick::OnePassVariance);
    match op {
        _ if args.iter().any(|arg| arg.is_empty()) => {}
        Op::Variance(attrs) if is_statistic => {
            let is_reduced = |axis| {
                attrs
                    .axes
                    .as_ref()
                    .is_none_or(|axes| axes.is_empty() || axes.iter().any(|&own| from_front(own, x.rank()) == axis))
            };
            let (_, moments) = moments(style, numbers, x, is_reduced);
            let variances: Vec<f64> = moments
                .iter()
                .map(|&[count, _, squares]| numbers.div(squares, count - attrs.correction as f64))
                .collect();
            results[0] = Tensor::from_f64(x.dtype(), results[0].shape(), &variances);
        }
        Op::LayerNorm(attrs) if is_statistic => {
            let (kept, moments) = moments(style, numbers, x, |axis| axis >= from_front(attrs.axis, x.rank()));
            results[0] = mapped(x, |index, value| {
                let ([count, mean, squares], of) =
                    (moments[ravel(index, &kept)], |arg: &Tensor| arg.get(ravel(index, arg.shape())));
                let spread = numbers.round(numbers.add(numbers.div(squares, count), attrs.epsilon.into()).sqrt());
                let scaled = numbers.mul(numbers.div(numbers.add(value, -mean), spread), of(args[1]));
                args.get(2).map_or(scaled, |bias| numbers.add(scaled, of(bias)))
            });
        }
        Op::Attention(attrs) if style.trick == Trick::BlockedAttention => {
            let mut attrs = attrs.clone();
            attrs.qk_matmul_output_mode = 2;
            let wide = |arg: &&Tensor| {
                if matches!(arg.dtype(), DType::F16 | DType::BF16) { arg.cast(DType::F32) } else { (*arg).clone() }
            };
            let wide: Vec<Tensor> = args.iter().map(wide).collect();
            let parts = Scalar.forward_all(&Op::Attention(attrs), &wide.iter().collect::<Vec<_>>())?;
            results[0] = blocked_attention(numbers, &parts[3], &parts[2], &results[0]);
        }
        _ => {}
    }
    Ok(results)
}

/// The shape with the reduced axes at 1, and for each of its elements the count, the mean and the sum of squares.
fn moments(
    style: Style,
    numbers: Numbers,
    x: &Tensor,
    is_reduced: impl Fn(usize) -> bool,
) -> (Vec<usize>, Vec<[f64; 3]>) {
    let kept: Vec<usize> = (0..x.rank()).map(|axis| if is_reduced(axis) { 1 } else { x.shape()[axis] }).collect();
    let mut all = vec![[0.0; 3]; kept.iter().product()];
    for (at, value) in stretched(&kept, x.shape()).into_iter().zip(x.to_vec::<f64>()) {
        let [count, first, second] = all[at];
        all[at] = if style.trick == Trick::Welford {
            let before = numbers.add(value, -first);
            let mean = numbers.add(first, numbers.div(before, count + 1.0));
            [count + 1.0, mean, numbers.add(second, numbers.mul(before, numbers.add(value, -mean)))]
        } else {
            [count + 1.0, numbers.add(first, value), numbers.add(second, numbers.mul(value, value))]
        };
    }
    for [count, sum, squares] in all.iter_mut().filter(|_| style.trick == Trick::OnePassVariance) {
        let mean = numbers.div(*sum, *count);
        (*sum, *squares) = (mean, numbers.add(*squares, -numbers.mul(*sum, mean)));
    }
    (kept, all)
}

/// Flash attention from the masked scores: a running maximum, weights in the tensor's dtype, and one division at the end.
fn blocked_attention(numbers: Numbers, scores: &Tensor, values: &Tensor, like: &Tensor) -> Tensor {
    const BLOCK: usize = 4;
    let (&[_, heads, _, keys], &[_, groups, _, size]) = (scores.shape(), values.shape()) else { return like.clone() };
    mapped(like, |index, _| {
        let [batch, head, row, column] = match *index {
            [batch, row, column] => [batch, column / size, row, column % size],
            _ => [index[0], index[1], index[2], index[3]],
        };
        let first_score = ravel(&[batch, head, row, 0], scores.shape());
        let first_value = ravel(&[batch, head / (heads / groups), 0, column], values.shape());
        let (mut top, mut total, mut sum) = (f64::NEG_INFINITY, 0.0, 0.0);
        for block in (0..keys).step_by(BLOCK).map(|start| start..keys.min(start + BLOCK)) {
            let new = block.clone().map(|key| scores.get(first_score + key)).fold(top, f64::max);
            let share = |score: f64| {
                if score == f64::NEG_INFINITY { 0.0 } else { numbers.round(numbers.add(score, -new).exp()) }
            };
            (total, sum) = (numbers.mul(total, share(top)), numbers.mul(sum, share(top)));
            for key in block {
                let weight = share(scores.get(first_score + key));
                total = numbers.add(total, weight);
                sum = numbers.add(sum, numbers.mul(like.dtype().round(weight), values.get(first_value + key * size)));
            }
            top = new;
        }
        if total == 0.0 { sum } else { numbers.div(sum, total) }
    })
}
