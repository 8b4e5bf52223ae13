//! Functions, norms, attention, losses, orderings and the like. tch leaves out the optional numbers of some calls.

use opdiff_oracle::ops::{Approximation, Direction, LossReduction, Reduce};
use tch::{Reduction, Tensor};

use super::basic::slice;
use super::row::rows;
use crate::attrs::{axes, axis, reduced_axes, sized_or};
use crate::error::{Result, unsupported};

const FLOATS: [&str; 4] = ["f32", "f64", "f16", "bf16"];
/// For a constant of which an attribute holds only the digits of an f32.
const UP_TO_F32: [&str; 3] = ["f32", "f16", "bf16"];
const NONE: Option<&Tensor> = None;

rows! { x, args =>
    Abs(_) {} => x.f_abs();
    Neg(_) {} => x.f_neg();
    Sign(_) {} => x.f_sign();
    Floor(_) {} => x.f_floor();
    Ceil(_) {} => x.f_ceil();
    Round(_) {} => x.f_round();
    Trunc(_) {} => x.f_trunc();
    Reciprocal(_) {} => x.f_reciprocal();
    Sqrt(_) {} => x.f_sqrt();
    Rsqrt(_) {} => x.f_rsqrt();
    Exp(_) {} => x.f_exp();
    Expm1(_) {} => x.f_expm1();
    Log(_) {} => x.f_log();
    Log1p(_) {} => x.f_log1p();
    Erf(_) {} => x.f_erf();
    Sin(_) {} => x.f_sin();
    Cos(_) {} => x.f_cos();
    Tan(_) {} => x.f_tan();
    Asin(_) {} => x.f_asin();
    Acos(_) {} => x.f_acos();
    Atan(_) {} => x.f_atan();
    Sinh(_) {} => x.f_sinh();
    Cosh(_) {} => x.f_cosh();
    Tanh(_) {} => x.f_tanh();
    Asinh(_) {} => x.f_asinh();
    Acosh(_) {} => x.f_acosh();
    Atanh(_) {} => x.f_atanh();
    Sigmoid(_) {} => x.f_sigmoid();
    Relu(_) {} => x.f_relu();
    Mish(_) {} => x.f_mish();
    LogSigmoid(_) {} => x.f_log_sigmoid();
    HardSwish(_) {} => x.f_hardswish();
    IsNan(_) {} => x.f_isnan();
    Not(_) {} => x.f_logical_not();
    BitwiseNot(_) {} => x.f_bitwise_not();
    Pow(_) {} => x.f_pow(args[1]);
    Atan2(_) {} => x.f_atan2(args[1]);
    Equal(_) {} => x.f_eq_tensor(args[1]);
    NotEqual(_) {} => x.f_ne_tensor(args[1]);
    Less(_) {} => x.f_lt_tensor(args[1]);
    LessEqual(_) {} => x.f_le_tensor(args[1]);
    Greater(_) {} => x.f_gt_tensor(args[1]);
    GreaterEqual(_) {} => x.f_ge_tensor(args[1]);
    And(_) {} => x.f_logical_and(args[1]);
    Or(_) {} => x.f_logical_or(args[1]);
    Xor(_) {} => x.f_logical_xor(args[1]);
    BitwiseAnd(_) {} => x.f_bitwise_and_tensor(args[1]);
    BitwiseOr(_) {} => x.f_bitwise_or_tensor(args[1]);
    BitwiseXor(_) {} => x.f_bitwise_xor_tensor(args[1]);
    AddScalar(attrs) {} => x.f_add_scalar(f64::from(attrs.value));
    SubScalar(attrs) {} => x.f_sub_scalar(f64::from(attrs.value));
    MulScalar(attrs) {} => x.f_mul_scalar(f64::from(attrs.value));
    DivScalar(attrs) {} => x.f_div_scalar(f64::from(attrs.value));
    PowScalar(attrs) {} => x.f_pow_tensor_scalar(f64::from(attrs.value));
    Clip(attrs) {"dtypes": FLOATS} => match (attrs.min.map(f64::from), attrs.max.map(f64::from)) {
        (Some(min), Some(max)) => x.f_clamp(min, max),
        (Some(min), None) => x.f_clamp_min(min),
        (None, max) => x.f_clamp_max(max.unwrap_or(f64::INFINITY)),
    };
    IsInf(_) {"detect_negative": [1], "detect_positive": [1]} => x.f_isinf();
    BitShift(attrs) {} => match attrs.direction {
        Direction::Left => x.f_bitwise_left_shift(args[1]),
        _ => x.f_bitwise_right_shift(args[1]),
    };
    LeakyRelu(_) {"alpha": [0.01], "dtypes": UP_TO_F32} => x.f_leaky_relu();
    Elu(_) {"alpha": [1]} => x.f_elu();
    Celu(_) {"alpha": [1]} => x.f_celu();
    Selu(_) {"alpha": [1.673_263_2], "gamma": [1.050_701], "dtypes": UP_TO_F32} => x.f_selu();
    ThresholdedRelu(attrs) {} => x.f_threshold(f64::from(attrs.alpha), 0.0);
    // Past 20 it gives `x`, which is not right to the last digit of an f64.
    Softplus(_) {"dtypes": UP_TO_F32} => x.f_softplus();
    Gelu(attrs) {} => x.f_gelu(if attrs.approximate == Approximation::Tanh { "tanh" } else { "none" });
    Silu(_) {"alpha": [1]} => x.f_silu();
    HardSigmoid(_) {"alpha": [1.0 / 6.0], "beta": [0.5], "dtypes": UP_TO_F32} => x.f_hardsigmoid();
    PRelu(_) {} => {
        let (slope, count) = (args[1].size(), args[1].numel() as i64);
        let along_channels = (slope.len() + 1).checked_sub(x.dim()).and_then(|at| slope.get(at)) == Some(&count);
        only(count == 1 || along_channels, "a slope that varies along another axis than the channels")?;
        x.f_prelu(&args[1].f_flatten(0, -1)?)
    };
    Glu(attrs) {} => x.f_glu(attrs.axis);
    LayerNorm(attrs) {} => {
        let shape = normalized_shape(args, attrs.axis)?;
        x.f_layer_norm(shape, Some(args[1]), args.get(2).copied(), attrs.epsilon.into(), false)
    };
    RmsNorm(attrs) {} =>
        x.f_rms_norm(normalized_shape(args, attrs.axis)?, Some(args[1]), f64::from(attrs.epsilon));
    GroupNorm(attrs) {} => x.f_group_norm(attrs.num_groups, Some(args[1]), Some(args[2]), attrs.epsilon.into(), false);
    InstanceNorm(attrs) {"without": ["empty"]} =>
        x.f_instance_norm(Some(args[1]), Some(args[2]), NONE, NONE, true, 0.0, attrs.epsilon.into(), false);
    BatchNorm(attrs) {"backward_args": [0, 1, 2], "without": ["empty"]} => {
        // Training updates the running statistics in place.
        let [mean, variance] = [args[3], args[4]].map(|running| Some(running).filter(|_| !attrs.training_mode));
        x.f_batch_norm(Some(args[1]), Some(args[2]), mean, variance, attrs.training_mode, 0.0, attrs.epsilon.into(), false)
    };
    ArgMax(attrs) {"select_last_index": [0]} => x.f_argmax(attrs.axis, attrs.keepdims);
    ArgMin(attrs) {"select_last_index": [0]} => x.f_argmin(attrs.axis, attrs.keepdims);
    MaxWithIndex(attrs) {"select_last_index": [0]} => x.f_max_dim(attrs.axis, attrs.keepdims);
    MinWithIndex(attrs) {"select_last_index": [0]} => x.f_min_dim(attrs.axis, attrs.keepdims);
    ArgSort(attrs) {} => x.f_argsort_stable(attrs.stable, attrs.axis, attrs.descending);
    Sort(attrs) {} => x.f_sort_stable(attrs.stable, attrs.axis, attrs.descending);
    TopK(attrs) {} => x.f_topk(attrs.k, attrs.axis, attrs.largest, true);
    Variance(attrs) {} => {
        let mut reduce = Reduce::default();
        reduce.axes.clone_from(&attrs.axes);
        x.f_var_correction(reduced_axes(&reduce, x.dim())?, attrs.correction, attrs.keepdims)
    };
    L1(attrs) {} => x.f_norm_scalaropt_dim(1, reduced_axes(attrs, x.dim())?, attrs.keepdims);
    L2(attrs) {} => x.f_norm_scalaropt_dim(2, reduced_axes(attrs, x.dim())?, attrs.keepdims);
    LogSumExp(attrs) {} => x.f_logsumexp(reduced_axes(attrs, x.dim())?, attrs.keepdims);
    LogCumSumExp(attrs) {"reverse": [0]} => x.f_logcumsumexp(attrs.axis);
    Attention(attrs) {"ranks": [4], "softcap": [0], "left_window_size": [-1], "right_window_size": [-1]} => {
        only(args.len() <= 3 + usize::from(!attrs.is_causal), "a past, or a mask beside is_causal")?;
        let (mask, scale, is_grouped) = (args.get(3).copied(), attrs.scale.map(f64::from), x.size()[1] != args[1].size()[1]);
        Tensor::f_scaled_dot_product_attention(x, args[1], args[2], mask, 0.0, attrs.is_causal, scale, is_grouped)
    };
    Gemm(attrs) {"alpha": [1], "beta": [1], "with": ["bias"]} => {
        let turned = |x: &Tensor, is_turned: bool| if is_turned { x.f_transpose(0, 1) } else { Ok(x.shallow_clone()) };
        args[2].f_addmm(&turned(x, attrs.trans_a)?, &turned(args[1], attrs.trans_b)?)
    };
    Linear(_) {} => x.f_linear(args[1], args.get(2).copied());
    Einsum(attrs) {"dtypes": FLOATS} => Tensor::f_einsum(&attrs.equation, args, None::<i64>);
    NllLoss(attrs) {"backward_args": [0]} =>
        x.f_nll_loss_nd(args[1], args.get(2).copied(), joined(attrs.reduction), attrs.ignore_index.unwrap_or(-100));
    CrossEntropy(attrs) {"backward_args": [0]} => {
        let ignored = attrs.ignore_index.unwrap_or(-100);
        x.f_cross_entropy_loss(args[1], args.get(2).copied(), joined(attrs.reduction), ignored, 0.0)
    };
    MseLoss(attrs) {} => x.f_mse_loss(args[1], joined(attrs.reduction));
    // It refuses what is no probability.
    BinaryCrossEntropy(attrs) {"without": ["computed", "nonfinite"]} =>
        x.f_binary_cross_entropy(args[1], NONE, joined(attrs.reduction));
    BinaryCrossEntropyWithLogits(attrs) {} =>
        x.f_binary_cross_entropy_with_logits(args[1], NONE, NONE, joined(attrs.reduction));
    KlDiv(attrs) {} => x.f_kl_div(args[1], joined(attrs.reduction), false);
    Split(attrs) {"without": ["empty"]} => match &attrs.split {
        Some(sizes) => x.f_split_with_sizes(sizes, attrs.axis),
        None => x.f_chunk(attrs.num_outputs.unwrap_or(1), attrs.axis),
    };
    Squeeze(attrs) {} => attrs.axes.as_ref().map_or_else(|| x.f_squeeze(), |axes| x.f_squeeze_dims(axes));
    Unsqueeze(attrs) {} => {
        let mut axes = axes(Some(&attrs.axes), x.dim() + attrs.axes.len())?;
        axes.sort_unstable();
        axes.into_iter().try_fold(x.shallow_clone(), |x, axis| x.f_unsqueeze(axis as i64))
    };
    Flatten(_) {"axis": [1], "ranks": [2, 3, 4, 5, 6]} => x.f_flatten(1, -1);
    Trilu(attrs) {} => if attrs.upper { x.f_triu(attrs.k) } else { x.f_tril(attrs.k) };
    MaskedFill(attrs) {"dtypes": FLOATS} => x.f_masked_fill(args[1], f64::from(attrs.value));
    SliceAssign(attrs) {} => {
        let copy = x.f_mul_scalar(1).and_then(|copy| copy.f_to_kind(x.kind()))?;
        slice(attrs, &copy)?.f_copy_(args[1]).map(|()| copy)
    };
    IndexAdd(attrs) {} => x.f_index_add(attrs.axis, args[1], args[2]);
    DepthToSpace(attrs) {"mode": ["crd"]} => x.f_pixel_shuffle(attrs.blocksize);
    SpaceToDepth(attrs) {"mode": ["crd"]} => x.f_pixel_unshuffle(attrs.blocksize);
    Col2Im(attrs) {"without": ["empty"]} => {
        let pads = sized_or("pads", &attrs.pads, 4, 0)?;
        only(pads[..2] == pads[2..], "uneven pads")?;
        let (dilations, strides) = (sized_or("dilations", &attrs.dilations, 2, 1)?, sized_or("strides", &attrs.strides, 2, 1)?);
        x.f_col2im(&attrs.image_shape, &attrs.block_shape, dilations, &pads[..2], strides)
    };
}

fn only(condition: bool, other: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(unsupported(other)) }
}

fn joined(reduction: LossReduction) -> Reduction {
    match reduction {
        LossReduction::Mean => Reduction::Mean,
        LossReduction::Sum => Reduction::Sum,
        _ => Reduction::None,
    }
}

fn normalized_shape(args: &[&Tensor], first: i64) -> Result<Vec<i64>> {
    let shape = args[0].size().split_off(axis(first, args[0].dim())?);
    if args[1..].iter().all(|arg| arg.size() == shape) {
        Ok(shape)
    } else {
        Err(unsupported("a scale that is broadcast"))
    }
}
