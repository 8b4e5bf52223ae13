//! Normalization.

use super::record::{Operand, Record, Role};
use crate::MAX_RANK;
use crate::primitive::Function;
use crate::tensor::attrs::attrs;
use crate::tensor::{require, shapes};

attrs! {
    /// The attributes of `layer_norm`.
    pub struct LayerNorm {
        /// The first of the normalized axes, which run to the last.
        axis: i64 = -1 => Domain::Axis,
        /// What is added to the variance.
        epsilon: f32 = 1e-5 => Domain::Among(&[1e-6, 1e-3, 1e-12, 0.25]),
    }
}

pub(super) const LAYER_NORM: Record<LayerNorm> =
    Record::<LayerNorm>::formula("layer_norm", "x scale bias?", |attrs, args| {
        let (x, scale) = (args[0], args[1]);
        let axes = shapes::axis(attrs.axis, x.rank())?..x.rank();
        let mean = x.mean(axes.clone());
        let centred = x - mean;
        let inverse = ((centred * centred).mean(axes) + f64::from(attrs.epsilon)).function(Function::Rsqrt);
        let scaled = (centred * inverse).may_round() * scale;
        let y = args.get(2).map_or(scaled, |&bias| scaled.may_round() + bias);
        require!(y.shape() == x.shape(), "the scale and the bias must broadcast to {:?}", x.shape());
        Ok(vec![y])
    })
    .onnx("LayerNormalization")
    .on(Role::Normalized)
    .ranks(1, MAX_RANK)
    .summing()
    .drawn(|attrs, dice, x| {
        let normalized = &x[shapes::axis(attrs.axis, x.len()).ok()?..];
        Some(vec![Operand::new(normalized, Role::Weight); 1 + usize::from(dice.chance(70))])
    });
