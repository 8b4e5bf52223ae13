//! The values in tensors.
//!
//! A tensor is a stretch of a fixed pool of random values, so that filling it costs one copy.

use std::sync::OnceLock;

use fastrand::Rng;

use super::draw::Draw;
pub(super) use crate::internal::Role;
use crate::{DType, Element, Spec, Tensor, with_any_element};

/// How values are distributed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Style {
    Normal,
    /// Small whole numbers: sums are exact, and equal values are common.
    Integers,
    /// Whole numbers from 0 to 255.
    Pixels,
    /// From 0 to 1.
    Unit,
    /// Half of them zeros of either sign.
    Sparse,
    /// Near 1e-6, which an absolute tolerance takes for zero.
    Small,
    /// Around the smallest normal value.
    Tiny,
    /// Far from 1, with room for sums.
    Large,
    /// Near the largest value.
    Huge,
    /// All below zero, so that a maximum that starts from zero shows.
    Negative,
    /// Magnitudes from ½ to 2.
    NearOne,
    /// Whole numbers without zero.
    Divisors,
    /// Small powers of two, and some zeros.
    Factors,
    /// Large enough to overflow an unshifted `exp`.
    Logits,
    /// Multiples of ½, where functions jump or have a kink.
    Halves,
    /// Sizes from near the roundoff to where functions saturate.
    Magnitudes,
    /// Above zero, over many powers of two.
    Positive,
    /// From −1 to 1, and often next to an end.
    WithinOne,
    /// From 1 on, and often next to it.
    AboveOne,
    /// A large mean with a small spread, on which a careless variance cancels.
    Offset,
    /// A variance near the epsilon of a norm.
    Narrow,
    /// Between 1/64 and 63/64.
    Fraction,
    /// Whole numbers from 0 to 7.
    Count,
    /// 1 and −1, whose long sums stay small and exact.
    Signs,
    /// Half of them −∞.
    Masked,
}

const STYLES: usize = Style::Masked as usize + 1;

fn styles(role: Role) -> &'static [(usize, Style)] {
    use Style::*;
    match role {
        Role::Any => &[
            (37, Normal),
            (22, Integers),
            (12, Pixels),
            (8, Unit),
            (9, Sparse),
            (4, Small),
            (2, Negative),
            (2, Tiny),
            (3, Large),
            (1, Huge),
        ],
        Role::Weight => &[(55, Normal), (30, Integers), (8, Unit), (7, Sparse)],
        Role::Divisor => &[(55, NearOne), (35, Divisors), (9, Normal), (1, Integers)],
        Role::Dividend => &[(45, Normal), (40, Integers), (5, Pixels), (8, Sparse), (2, Small)],
        Role::Factor => &[(50, NearOne), (35, Factors), (5, Normal), (5, Integers), (5, Sparse)],
        Role::Logit => &[(45, Normal), (15, Integers), (25, Logits), (5, Pixels), (5, Sparse), (5, Small)],
        Role::Compared => {
            &[(32, Normal), (34, Integers), (6, Pixels), (10, Sparse), (12, Negative), (2, Tiny), (4, Huge)]
        }
        Role::Upstream => {
            &[(116, Normal), (50, Integers), (8, Pixels), (10, Unit), (8, Sparse), (5, Small), (1, Tiny), (2, Large)]
        }
        Role::Argument => &[
            (72, Normal),
            (20, Integers),
            (28, Halves),
            (52, Magnitudes),
            (14, Logits),
            (10, Sparse),
            (2, Small),
            (1, Tiny),
            (1, Large),
        ],
        Role::Positive => {
            &[(45, Positive), (5, Count), (18, Unit), (12, Pixels), (17, AboveOne), (1, Small), (2, Normal)]
        }
        Role::WithinOne => &[(72, WithinOne), (18, Unit), (7, Small), (2, Normal), (1, Sparse)],
        Role::AboveOne => &[(80, AboveOne), (13, Pixels), (2, Positive), (5, Large)],
        Role::Fraction => &[(1, Fraction)],
        Role::Count => &[(1, Count)],
        Role::Mask => &[(60, Masked), (30, Normal), (10, Sparse)],
        Role::Exponent => &[(35, Integers), (30, Halves), (35, Normal)],
        Role::Normalized => {
            &[(40, Normal), (12, Integers), (8, Pixels), (16, Offset), (14, Narrow), (5, Sparse), (5, Unit)]
        }
    }
}

/// The most ordinary of the styles that suit an operand.
pub(super) fn ordinary_style(role: Role) -> Style {
    styles(role)[0].1
}

/// One of the styles that suit an operand.
pub(super) fn style(role: Role, draw: &mut Draw) -> Style {
    draw.weighted(styles(role))
}

impl Style {
    fn value(self, dtype: DType, rng: &mut Rng) -> f64 {
        // A sum of uniform values is near enough to normal, and the same on every platform.
        let normal = (0..3).map(|_| 2.0 * rng.f64() - 1.0).sum::<f64>();
        let sign = if rng.bool() { 1.0 } else { -1.0 };
        let bits = (1.0 / dtype.unit_roundoff()).log2() as i32;
        let near = |power: i32, rng: &mut Rng| 2f64.powi(power) * (1.0 + rng.f64());
        match self {
            Style::Normal => normal,
            Style::Integers => rng.i32(-4..=4).into(),
            Style::Signs => sign,
            Style::Pixels => rng.u8(..).into(),
            Style::Unit => rng.f64(),
            Style::Sparse if rng.bool() => 0.0 * sign,
            Style::Sparse => normal,
            Style::Small => normal * if dtype == DType::F16 { 1e-2 } else { 1e-6 },
            Style::Tiny => normal * dtype.min_normal() * 64.0,
            Style::Large => normal * dtype.max_value().sqrt() / 8.0,
            Style::Huge => normal / 64.0 * dtype.max_value(),
            Style::Negative => -0.25 - normal.abs(),
            Style::NearOne if rng.bool() => sign * (1.0 + rng.f64()),
            Style::NearOne => sign / (1.0 + rng.f64()),
            Style::Divisors => sign * f64::from(rng.u8(1..=5)),
            Style::Factors => sign * [0.0, 0.5, 0.5, 1.0, 1.0, 1.0, 2.0, 2.0][rng.usize(..8)],
            Style::Logits => match dtype {
                DType::F16 | DType::BF16 => 4.0 * normal,
                DType::F32 => 100.0 * normal,
                _ => 600.0 * normal,
            },
            Style::Halves => f64::from(rng.i8(-14..=14)) / 2.0,
            Style::Magnitudes => sign * near(rng.i32(-bits..=4), rng),
            Style::Positive => near(rng.i32(-bits / 2..=bits / 2), rng),
            Style::WithinOne if rng.u8(..4) == 0 => sign * (1.0 - near(rng.i32(-bits / 2..=-2), rng)),
            Style::WithinOne => sign * rng.f64(),
            Style::AboveOne => 1.0 + near(rng.i32(-bits / 2..=bits / 2), rng),
            Style::Offset => normal + 2f64.powi(bits / 3),
            Style::Fraction => (1.0 + 62.0 * rng.f64()) / 64.0,
            Style::Count => rng.u8(..8).into(),
            Style::Masked if rng.bool() => f64::NEG_INFINITY,
            Style::Masked => normal,
            Style::Narrow => normal * 3e-3,
        }
    }
}

/// A prime, so that an offset that is wrong by a power of two reads other values.
const POOL: usize = 8191;

fn pool<T: Element>(style: Style) -> &'static [T] {
    static POOLS: [[OnceLock<Tensor>; STYLES]; DType::ALL.len()] =
        [const { [const { OnceLock::new() }; STYLES] }; DType::ALL.len()];
    let fill = || {
        let mut rng = Rng::with_seed(style as u64);
        let value = |_| match T::DTYPE {
            DType::Bool => rng.u8(..2).into(),
            integer if !integer.is_float() && style == Style::Divisors => {
                f64::from(rng.u8(2..=9)) * if rng.bool() { 1.0 + 2.0 * integer.round(-1.0) } else { 1.0 }
            }
            _ if style == Style::Count => style.value(DType::F32, &mut rng),
            DType::U8 => rng.u8(..).into(),
            DType::I8 => rng.i8(..).into(),
            // Past 2^24, so that a trip through f32 shows.
            DType::I32 if matches!(style, Style::Pixels | Style::Unit) => rng.i32(..).into(),
            DType::I64 if matches!(style, Style::Pixels | Style::Unit) => rng.i64(-(1 << 52)..1 << 52) as f64,
            DType::I32 | DType::I64 => rng.i32(-100..=100).into(),
            integer if integer.is_integer() => {
                // Mostly small values, and in two styles any that the type has, as far as f64 holds them.
                let most = integer.max_value().min(if matches!(style, Style::Pixels | Style::Unit) {
                    2f64.powi(52)
                } else {
                    100.0
                });
                rng.i64(integer.round(-most - 1.0) as i64..=most as i64) as f64
            }
            float => style.value(float, &mut rng),
        };
        Tensor::from_f64(T::DTYPE, &[POOL], &(0..POOL).map(value).collect::<Vec<_>>())
    };
    POOLS[T::DTYPE as usize][style as usize].get_or_init(fill).as_slice().expect("a pool has its own dtype")
}

/// A tensor in this style, with one element replaced by `odd` if that is given.
pub(super) fn fill(spec: &Spec, style: Style, odd: Option<f64>, rng: &mut Rng) -> Tensor {
    let count = spec.elements();
    with_any_element!(spec.dtype, T => {
        let (pool, mut values) = (pool::<T>(style), Vec::with_capacity(count));
        while values.len() < count {
            let wanted = (count - values.len()).min(POOL / 4);
            values.extend_from_slice(&pool[rng.u32(..=(POOL - wanted) as u32) as usize..][..wanted]);
        }
        if let Some(odd) = odd.filter(|_| count > 0) {
            // The ends are where a tap outside the tensor reads.
            let at = [0, 0, count - 1, rng.u32(..count as u32) as usize][rng.u8(..6).min(3) as usize];
            values[at] = <T as Element>::from_f64(odd);
        }
        Tensor::new(&spec.shape, values)
    })
}

/// The tensor with all but about `kept` in `among` of its elements zero. Those at the edges of tiles stay more often.
pub(super) fn thinned(tensor: &Tensor, kept: usize, among: usize, rng: &mut Rng) -> Tensor {
    let width = tensor.shape().last().map_or(1, |&width| width.max(1));
    with_any_element!(tensor.dtype(), T => {
        let mut values = tensor.as_slice::<T>().expect("a tensor has its own dtype").to_vec();
        for (step, value) in values.chunks_mut(width).flat_map(|row| row.iter_mut().enumerate()) {
            let weight = match (step + 1) % 64 {
                _ if width < 64 => 1,
                _ if step + 1 == width => among / (2 * kept) + 1,
                0 | 1 => 4,
                _ => 1,
            };
            if rng.usize(..among.max(1)) >= weight * kept {
                *value = <T as Element>::from_f64(0.0);
            }
        }
        Tensor::new(tensor.shape(), values)
    })
}
