//! Products, norms and losses.

use candle_core::{Module, ModuleT};
use candle_nn::{BatchNorm, GroupNorm, LayerNorm, Linear, RmsNorm, loss, rotary_emb};
use opdiff_oracle::json;

use crate::rows::attrs::{count, only, refuse};
use crate::rows::rows;
use crate::value::{MATMUL_FLOATS, call};

rows! { _ =>
    // Its kernel takes two batch axes, unless they fold into the rows.
    Matmul(_) [a b] {
        "dtypes": MATMUL_FLOATS,
        "without": ["vector_operand"],
        "any_of": [{"ranks": [2, 3, 4]}, {"with": ["ranks_differ"]}],
    } => {
        only(a.rank().min(b.rank()) > 1, "matmul with a vector")?;
        call!(a, b => a.broadcast_matmul(&b)?)
    };
    Linear(_) [x weight ? bias] {"dtypes": MATMUL_FLOATS, "ranks": [2, 3, 4]} =>
        call!(x, weight, bias => Linear::new(weight.clone(), bias).forward(&x)?);
    LayerNorm(attrs) [x scale ? bias] {"with": ["last_axis"]} => match (bias, f64::from(attrs.epsilon)) {
        _ if scale.shape() != &x.shape()[x.rank() - 1..] => refuse("a scale that broadcasts"),
        (Some(bias), eps) => call!(x, scale, bias; eps => LayerNorm::new(scale.clone(), bias.clone(), eps).forward(&x)?),
        (None, eps) => call!(x, scale; eps => LayerNorm::new_no_bias(scale.clone(), eps).forward(&x)?),
    };
    RmsNorm(attrs) [x scale] {"with": ["last_axis"]} =>
        call!(x, scale; eps = f64::from(attrs.epsilon) => if x.track_op() || scale.track_op() {
            RmsNorm::new(scale.clone(), eps).forward_diff(&x)?
        } else {
            RmsNorm::new(scale.clone(), eps).forward(&x)?
        });
    GroupNorm(attrs) [x scale bias] {"ranks": [3, 4, 5]} => {
        let (channels, groups, eps) = (x.shape()[1], count(attrs.num_groups)?, f64::from(attrs.epsilon));
        call!(x, scale, bias; channels, groups, eps =>
            GroupNorm::new(scale.clone(), bias.clone(), channels, groups, eps)?.forward(&x)?)
    };
    // The module detaches the running statistics.
    BatchNorm(attrs) [x scale bias mean variance] {"backward_args": [0, 1, 2]} => {
        let (channels, eps, trains) = (x.shape()[1], f64::from(attrs.epsilon), attrs.training_mode);
        call!(x, scale, bias, mean, variance; channels, eps, trains =>
            BatchNorm::new(channels, mean.copy()?, variance.copy()?, scale.clone(), bias.clone(), eps)?
                .forward_t(&x, trains)?)
    };
    RotaryEmbedding(attrs) [x cos sin] {
        "ranks": [4], "rotary_embedding_dim": [0], "without": ["bias"], "backward": false,
    } => match attrs.interleaved {
        true => call!(x, cos, sin => rotary_emb::rope_i(&x.contiguous()?, &cos.contiguous()?, &sin.contiguous()?)?),
        false => call!(x, cos, sin => rotary_emb::rope(&x.contiguous()?, &cos.contiguous()?, &sin.contiguous()?)?),
    };
    NllLoss(_) [x targets] (class_loss()) => call!(x, targets => loss::nll(&x.contiguous()?, &targets)?);
    CrossEntropy(_) [x targets] (class_loss()) => call!(x, targets => loss::cross_entropy(&x, &targets)?);
    MseLoss(_) [x target] {"reduction": ["mean"]} => call!(x, target => loss::mse(&x, &target)?);
    BinaryCrossEntropyWithLogits(_) [x target] {"reduction": ["mean"]} =>
        call!(x, target => loss::binary_cross_entropy_with_logit(&x, &target)?);
}

fn class_loss() -> serde_json::Value {
    json!({"ranks": [2], "reduction": ["mean"], "ignore_index": [null], "without": ["bias"]})
}
