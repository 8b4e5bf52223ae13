//! The values that an operand may hold.

use serde::{Deserialize, Serialize};

use super::plan::{Axis, Lengths};
use crate::generate::formula::{Choices, Theme};
use crate::{Spec, Tensor};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(crate) enum Domain {
    Real,
    Positive,
    Interval {
        low: Option<f64>,
        high: Option<f64>,
    },
    /// Positive, with a sum of 1 along the last axis.
    Probabilities,
    Index {
        below: Axis,
        ignore: Option<i64>,
    },
    Integers {
        low: i64,
        high: i64,
    },
    Mask,
    /// As text, since JSON has no infinity. They repeat to fill the operand.
    Fixed {
        values: Vec<String>,
    },
}

impl Domain {
    /// Values for an operand, which [`Domain::fit`] still has to bring inside.
    pub(super) fn draw(
        &self,
        spec: &Spec,
        lengths: &Lengths,
        theme: Theme,
        is_factor: bool,
        choices: &mut Choices,
    ) -> Vec<f64> {
        let mut spread = |low: f64, width: f64| -> Vec<f64> {
            choices.fractions(&spec.shape, theme).into_iter().map(|share| low + share * width).collect()
        };
        match *self {
            Self::Interval { low: Some(low), high: Some(high) } => spread(low, high - low),
            Self::Integers { low, high } => spread(low as f64 - 0.5, high as f64 - low as f64 + 1.0),
            Self::Index { ref below, ignore } => {
                let mut indices = spread(-0.5, below.length(lengths) as f64);
                if let Some(ignore) = ignore.filter(|_| choices.chance(50)) {
                    indices.iter_mut().filter(|_| choices.chance(30)).for_each(|index| *index = ignore as f64);
                }
                indices
            }
            Self::Mask => {
                let percent = choices.pick(&[50, 50, 90, 90, 10, 100]);
                (0..spec.elements()).map(|_| f64::from(choices.chance(percent))).collect()
            }
            Self::Interval { low, high } => {
                let away = |value: f64| low.map_or(high.unwrap_or_default() - value.abs(), |low| low + value.abs());
                choices.reals(spec, theme, is_factor).into_iter().map(away).collect()
            }
            _ => choices.reals(spec, theme, is_factor),
        }
    }

    /// The nearest tensor that is inside the domain after it has been rounded to its dtype.
    pub(super) fn fit(&self, spec: &Spec, lengths: &Lengths, mut values: Vec<f64>) -> Tensor {
        let (dtype, least) = (spec.dtype, spec.dtype.min_normal());
        let mut each = |change: &dyn Fn(f64) -> f64| values.iter_mut().for_each(|value| *value = change(*value));
        let above_zero = |value: f64| if value == 0.0 { 1.0 / 64.0 } else { value.abs().max(least) };
        match *self {
            Self::Real if dtype.is_float() => {}
            Self::Real => each(&f64::round),
            Self::Positive => each(&above_zero),
            Self::Probabilities => {
                each(&above_zero);
                for row in values.chunks_mut(spec.shape.last().map_or(1, |&len| len.max(1))) {
                    let total: f64 = row.iter().sum();
                    row.iter_mut().for_each(|value| *value = (*value / total).max(least * dtype.unit_roundoff() * 2.0));
                }
            }
            Self::Interval { low, high } => {
                let rounded = |value: f64| Tensor::from_f64(dtype, &[], &[value]).get(0);
                // An end that the dtype lacks moves inward, and never out.
                let inward = |end: f64, side: f64| match rounded(end) {
                    near if (near - end) * side >= 0.0 => near,
                    near => rounded(near + side * 1.5 * dtype.unit_roundoff() * near.abs().max(least)),
                };
                let (low, high) =
                    (low.map_or(f64::MIN, |end| inward(end, 1.0)), high.map_or(f64::MAX, |end| inward(end, -1.0)));
                each(&|value| value.max(low).min(high));
            }
            Self::Index { ref below, ignore } => {
                let (last, ignore) = ((below.length(lengths).max(1) - 1) as f64, ignore.map(|ignore| ignore as f64));
                each(&|value| if Some(value) == ignore { value } else { value.round().clamp(0.0, last) });
            }
            Self::Integers { low, high } => each(&|value| value.round().max(low as f64).min(high as f64)),
            Self::Mask => each(&|value| f64::from(value != 0.0)),
            Self::Fixed { values: ref fixed } => {
                values
                    .iter_mut()
                    .zip(fixed.iter().cycle())
                    .for_each(|(value, text)| *value = text.parse().unwrap_or(0.0));
            }
        }
        Tensor::from_f64(dtype, &spec.shape, &values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DType;

    #[test]
    fn rounding_never_leaves_an_interval() {
        let domain = Domain::Interval { low: Some(1e-9), high: Some(0.999) };
        for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64] {
            let ends = domain.fit(&Spec::new(dtype, &[2]), &Lengths::new(), vec![0.0, 1.0]).to_vec::<f64>();
            assert!((1e-9..1e-7).contains(&ends[0]) && (0.99..=0.999).contains(&ends[1]), "{dtype}: {ends:?}");
        }
    }
}
