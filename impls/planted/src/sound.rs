//! Kernels that are right in different ways.

use opdiff_oracle::{Family, Op, Width};

use crate::kernel::{Order, Passes, Style, Trick, Winner};
use crate::{Kind, Planted};

pub fn all() -> Vec<Planted> {
    let variant =
        |name, family, description, style| Planted { name, family, description, kind: Kind::Sound(style, "") };
    let plain = Style { sums: Width::F32, ..Style::WIDE };
    let general = vec![
        variant(
            "reversed-sums",
            Family::Broadcast,
            "sums and products run from the last term; the last of equal maxima wins",
            Style { order: Order::Reversed, winner: Winner::Last, ..plain },
        ),
        variant(
            "pairwise-sums",
            Family::Reduce,
            "sums, products and scans run as trees; equal maxima share the gradient",
            Style { order: Order::Pairwise, winner: Winner::Shared, ..plain },
        ),
        variant(
            "fused-multiply-add",
            Family::Matmul,
            "a product and its addition round once",
            Style { fused: true, ..plain },
        ),
        variant(
            "reciprocals",
            Family::Pool,
            "a division is a product with the reciprocal, and sums run in four lanes",
            Style { reciprocals: true, order: Order::Lanes, ..plain },
        ),
        variant(
            "lerp",
            Family::Resize,
            "two taps blend as a + t(b - a), in the tensor's dtype",
            Style { lerp: true, sums: Width::Tensor, ..plain },
        ),
        variant(
            "last-axis-first",
            Family::Resize,
            "the axes are resized from the last to the first",
            Style { passes: Passes::LastFirst, ..plain },
        ),
        variant(
            "one-2d-pass",
            Family::Resize,
            "two axes are resized in one sum, with products of their weights",
            Style { passes: Passes::Paired, ..plain },
        ),
        variant(
            "f32-coordinates",
            Family::Resize,
            "scales, coordinates and weights are f32, so a tie may fall on the other side",
            Style { coordinates: Width::F32, ..plain },
        ),
        variant(
            "narrow-sums",
            Family::Conv,
            "every step rounds to the tensor's dtype, f16 and bf16 included",
            Style { sums: Width::Tensor, ..plain },
        ),
        variant(
            "toward-zero",
            Family::Broadcast,
            "every step rounds toward zero, and subnormals are flushed",
            Style { truncates: true, sums: Width::Tensor, ..plain },
        ),
    ];
    [general, variants(ALGORITHMS, Kind::Sound), variants(TRADES, Kind::Sound)].concat()
}

pub fn undeclared() -> Vec<Planted> {
    variants(TRADES, Kind::Undeclared)
}

/// A name, the ops that it is about, what it does, and how.
type Row = (&'static str, &'static str, &'static str, Trick);

fn variants(rows: &[Row], kind: fn(Style, &'static str) -> Kind) -> Vec<Planted> {
    let variant = |&(name, ops, description, trick): &Row| {
        let family = ops.split(' ').flat_map(Op::named).next().expect("the tables name only ops that exist").family();
        Planted { name, family, description, kind: kind(Style { sums: Width::F32, trick, ..Style::WIDE }, ops) }
    };
    rows.iter().map(variant).collect()
}

/// These are right in the default arithmetic.
const ALGORITHMS: &[Row] = &[
    ("welford", "variance layer_norm", "the mean and the variance are updated for each element", Trick::Welford),
    (
        "online-softmax",
        "softmax log_softmax cross_entropy",
        "the sum is rescaled whenever the maximum grows",
        Trick::OnlineSoftmax,
    ),
    (
        "base-2-softmax",
        "softmax log_softmax cross_entropy",
        "logits are scaled by log2(e) before the maximum is taken off",
        Trick::Base2Softmax,
    ),
    (
        "blocked-attention",
        "attention",
        "keys come in blocks, with a running maximum and one division",
        Trick::BlockedAttention,
    ),
    ("estimated-rsqrt", "rms_norm rsqrt", "an estimate of 12 bits, and Newton's steps", Trick::EstimatedRsqrt),
    ("sigmoid-tanh", "tanh gelu mish", "tanh(x) is 2·sigmoid(2x) − 1", Trick::SigmoidTanh),
    ("running-mean", "mean", "the mean is updated for each element", Trick::RunningMean),
];

/// These need a weaker one.
const TRADES: &[Row] = &[
    ("winograd-2x2", "conv", "kernels of 3 go by Winograd's transforms, in tiles of 2", Trick::Winograd(2)),
    ("winograd-4x4", "conv", "kernels of 3 go by Winograd's transforms, in tiles of 4", Trick::Winograd(4)),
    ("fft", "conv", "convolutions go by Fourier transforms", Trick::Fft),
    ("tf32", "matmul conv linear", "the factors of products are cut to 11 bits", Trick::Tf32),
    (
        "narrow-accumulator",
        "matmul",
        "a sum of products is rounded to the tensor's dtype after each 32 terms",
        Trick::NarrowAccumulator,
    ),
    ("running-sums", "avg_pool", "a window is the difference of two running sums", Trick::RunningSums),
    (
        "one-pass-variance",
        "variance layer_norm",
        "the variance is the mean square less the squared mean",
        Trick::OnePassVariance,
    ),
];
