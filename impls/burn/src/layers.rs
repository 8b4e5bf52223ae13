//! Products, norms, attention and losses.

use burn::nn::loss::{KLDivLossConfig, MseLoss, Reduction};
use burn::tensor::ops::{AttentionModuleOptions, CausalAlignment};
use burn::tensor::{Bool, Tensor, module};
use opdiff_oracle::DType;
use opdiff_oracle::ops::LossReduction;

use crate::call::call;
use crate::functions::FLOATS;
use crate::rows::attrs::{only, refuse};
use crate::rows::{Literal, rows};

rows! { _ =>
    Matmul(_) [a b] {"without": ["vector_operand"]} => {
        only(a.rank().min(b.rank()) > 1, "matmul with a vector")?;
        call!(floats a, b => a.matmul(b))
    };
    // burn holds the weight the other way round.
    Linear(_) [x weight ? bias] {} => {
        let rank = x.rank();
        only(bias.as_ref().is_none_or(|bias| bias.shape.first() == weight.shape.first()), "a bias that broadcasts")?;
        call!(floats(x) [D = rank] x: Tensor<D, K>, weight: Tensor<2>, bias: Option<Tensor<1>> => module::linear(x, weight.t(), bias))
    };
    Einsum(attrs) [a ? b] {"dtypes": FLOATS, "ranks": [1, 2, 3, 4]} => {
        let Some((b, (_, result))) = b.zip(attrs.equation.split_once("->")) else { return refuse("this equation") };
        only(b.rank() > 0, "a scalar operand")?;
        let (left, right, rank, equation) = (a.rank(), b.rank(), result.len().max(1), attrs.equation.as_str());
        call!(
            floats(a) [D = left in 1 2 3 4, E = right in 1 2 3 4, F = rank in 1 2 3 4] a: Tensor<D, K>, b: Tensor<E>;
            equation => Tensor::<F>::einsum(equation, [a.into(), b.into()])
        )
    };
    LayerNorm(attrs) [x scale ? bias] {"with": ["last_axis"]} => {
        let rank = x.rank();
        call!(
            floats(x) [D = rank] x: Tensor<D, K>, scale: Tensor<1>, bias: Option<Tensor<1>>;
            eps = f64::from(attrs.epsilon) => module::layer_norm(x, scale, bias, eps)
        )
    };
    BatchNorm(attrs) [x scale bias mean variance] {
        "any_of": [{"training_mode": [0]}, {"backward_args": [0, 1, 2]}],
    } => {
        let (rank, eps) = (x.rank(), f64::from(attrs.epsilon));
        if attrs.training_mode {
            return call!(
                floats(x) [D = rank] x: Tensor<D, K>, scale: Tensor<1>, bias: Tensor<1>, mean: Tensor<1>, variance: Tensor<1>;
                eps => (module::batch_norm_train(x, scale, bias, eps).output, mean, variance).0
            );
        }
        call!(
            floats(x) [D = rank] x: Tensor<D, K>, scale: Tensor<1>, bias: Tensor<1>, mean: Tensor<1>, variance: Tensor<1>;
            eps => module::batch_norm(x, scale, bias, mean, variance, eps)
        )
    };
    Attention(attrs) [q k v ? mask] {"ranks": [4], "left_window_size": [-1], "right_window_size": [-1]} => {
        only(q.shape[1] == k.shape[1], "grouped heads")?;
        let scores = [q.shape[0], q.shape[1], q.shape[2], k.shape[2]];
        let (hidden, added) = match mask.map(|mask| mask.expand(&scores)).transpose()? {
            Some(seen) if seen.dtype == DType::Bool => (Some(call!(bools seen => seen.bool_not())?), None),
            added => (None, added),
        };
        call!(
            floats(q) [] q: Tensor<4, K>, k: Tensor<4>, v: Tensor<4>, hidden: Option<Tensor<4, Bool>>, added: Option<Tensor<4>>;
            factor = attrs.scale.map(f64::from),
            cap = Some(f64::from(attrs.softcap)).filter(|&cap| cap > 0.0),
            causal = attrs.is_causal
            => module::attention(q, k, v, hidden, added, AttentionModuleOptions {
                scale: factor, softcap: cap, is_causal: causal, causal_alignment: CausalAlignment::TopLeft,
            })
        )
    };
    MseLoss(attrs) [x target] {} => match reduction(attrs.reduction) {
        Some(join) => call!(floats x, target; join => MseLoss::new().forward(x, target, join)),
        None => call!(floats x, target => MseLoss::new().forward_no_reduction(x, target)),
    };
    KlDiv(attrs) [x target] {} => match reduction(attrs.reduction) {
        Some(join) => call!(floats x, target; join => KLDivLossConfig::new().init().forward(x, target, join)),
        None => call!(floats x, target => KLDivLossConfig::new().init().forward_no_reduction(x, target)),
    };
}

impl Literal for Reduction {
    fn literal(&self) -> String {
        format!("Reduction::{self:?}")
    }
}

fn reduction(stated: LossReduction) -> Option<Reduction> {
    match stated {
        LossReduction::Mean => Some(Reduction::Mean),
        LossReduction::Sum => Some(Reduction::Sum),
        _ => None,
    }
}
