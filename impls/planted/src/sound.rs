//! Kernels that are right in different ways.

use opdiff_oracle::{Family, Width};

use crate::kernel::{Order, Passes, Style, Winner};
use crate::{Kind, Planted};

pub fn all() -> Vec<Planted> {
    let variant = |name, family, description, style| Planted { name, family, description, kind: Kind::Sound(style) };
    let plain = Style { sums: Width::F32, ..Style::WIDE };
    vec![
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
    ]
}
