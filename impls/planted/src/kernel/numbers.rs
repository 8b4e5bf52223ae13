//! Arithmetic in any float type, carried in f64.

use opdiff_oracle::{DType, Width};

use super::{Order, Style, Trick};

#[derive(Clone, Copy)]
pub struct Numbers {
    style: Style,
    dtype: DType,
    tensor: DType,
}

impl Numbers {
    /// Arithmetic of this width, or in `tensor` if that is wider.
    pub fn new(style: Style, width: Width, tensor: DType) -> Self {
        let dtype = match width {
            Width::F64 => DType::F64,
            Width::F32 if tensor != DType::F64 => DType::F32,
            _ => tensor,
        };
        Self { style, dtype, tensor }
    }

    pub fn round(self, value: f64) -> f64 {
        self.rounded(value, || 0.0)
    }

    /// Rounds `value + rest`, where `rest` is what f64 lost.
    fn rounded(self, value: f64, rest: impl Fn() -> f64) -> f64 {
        let near = self.dtype.round(value);
        if !self.style.truncates || !value.is_finite() {
            return near;
        }
        let overshoots = near.abs() > value.abs() || (near == value && rest() * value.signum() < 0.0);
        if value.abs() > self.dtype.max_value() {
            self.dtype.max_value().copysign(value)
        } else if value.abs() < self.dtype.min_normal() {
            0.0
        } else if overshoots {
            self.dtype.round(near * (1.0 - self.dtype.unit_roundoff()))
        } else {
            near
        }
    }

    fn flushed(self, value: f64) -> f64 {
        if self.style.truncates && value.abs() < self.dtype.min_normal() { 0.0f64.copysign(value) } else { value }
    }

    pub fn add(self, a: f64, b: f64) -> f64 {
        let (a, b) = (self.flushed(a), self.flushed(b));
        self.rounded(a + b, || if a.abs() > b.abs() { b - (a + b - a) } else { a - (a + b - b) })
    }

    pub fn mul(self, a: f64, b: f64) -> f64 {
        let (a, b) = (self.flushed(a), self.flushed(b));
        self.rounded(a * b, || a.mul_add(b, -(a * b)))
    }

    pub fn div(self, a: f64, b: f64) -> f64 {
        let (a, b) = (self.flushed(a), self.flushed(b));
        if self.style.reciprocals {
            return self.mul(a, self.round(b.recip()));
        }
        self.rounded(a / b, || (a / b).mul_add(-b, a) / b)
    }

    fn fold(self, values: &[f64], empty: f64, join: fn(Self, f64, f64) -> f64) -> f64 {
        let both = |a, b| join(self, a, b);
        let total = match self.style.order {
            Order::Reversed => values.iter().copied().rev().reduce(both),
            Order::Pairwise if values.len() > 2 => {
                let (left, right) = values.split_at(values.len() / 2);
                Some(both(self.fold(left, empty, join), self.fold(right, empty, join)))
            }
            Order::Lanes => {
                (0..4).filter_map(|lane| values.iter().copied().skip(lane).step_by(4).reduce(both)).reduce(both)
            }
            _ => values.iter().copied().reduce(both),
        };
        total.unwrap_or(empty)
    }

    pub fn sum(self, terms: &[f64]) -> f64 {
        self.fold(terms, 0.0, Self::add)
    }

    pub fn product(self, factors: &[f64]) -> f64 {
        self.fold(factors, 1.0, Self::mul)
    }

    /// The sum of the products of the pairs.
    pub fn dot(self, pairs: &[(f64, f64)]) -> f64 {
        match self.style.order {
            _ if self.style.trick == Trick::Tf32 && self.tensor == DType::F32 => {
                let cut = |value: f64| f64::from(f32::from_bits((value as f32).to_bits() & !0x1fff));
                pairs.iter().fold(0.0, |sum, &(a, b)| self.add(sum, cut(a) * cut(b)))
            }
            _ if self.style.trick == Trick::NarrowAccumulator => pairs.chunks(32).fold(0.0, |sum, block| {
                self.tensor.round(block.iter().fold(sum, |sum, &(a, b)| self.add(sum, self.mul(a, b))))
            }),
            _ if self.style.fused => pairs.iter().fold(0.0, |sum, &(a, b)| self.round(a.mul_add(b, sum))),
            Order::Forward => pairs.iter().fold(0.0, |sum, &(a, b)| self.add(sum, self.mul(a, b))),
            _ => self.sum(&pairs.iter().map(|&(a, b)| self.mul(a, b)).collect::<Vec<_>>()),
        }
    }

    /// Replaces each value by the join of those up to it.
    pub fn scan(self, values: &mut [f64], join: fn(Self, f64, f64) -> f64) {
        if self.style.order != Order::Pairwise {
            return (1..values.len()).for_each(|at| values[at] = join(self, values[at - 1], values[at]));
        }
        let mut gap = 1;
        while gap < values.len() {
            (gap..values.len()).rev().for_each(|at| values[at] = join(self, values[at - gap], values[at]));
            gap *= 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncation_goes_toward_zero_in_every_dtype() {
        for &dtype in DType::FLOATS {
            let numbers = Numbers::new(Style { truncates: true, ..Style::WIDE }, Width::Tensor, dtype);
            let u = dtype.unit_roundoff();
            assert_eq!(numbers.add(1.0, 1.5 * u), 1.0);
            assert_eq!(numbers.add(-1.0, 0.25 * u), u - 1.0);
            assert_eq!(numbers.mul(dtype.min_normal(), 0.5), 0.0);
        }
    }
}
