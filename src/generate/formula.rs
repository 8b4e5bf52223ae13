//! Lengths, values and views for the operands of a formula.

use serde::{Deserialize, Serialize};

use super::data::{self, Role, Style};
use super::draw::Draw;
use super::lengths::Scale;
use crate::{DType, Spec, Tensor};

/// How an operand lies in its buffer. Axes count from the back, so that a layout fits any shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Layout {
    #[default]
    Dense,
    /// Dense, with more of the buffer behind it.
    Followed,
    /// These two axes have changed places.
    Permuted(usize, usize),
    /// The axis takes each `step`th element of a longer one, and leaves `margin` at each end.
    Sliced {
        axis: usize,
        step: usize,
        margin: usize,
    },
    Flipped(usize),
    Expanded(usize),
}

/// A kind of [`Layout`] that a library has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum View {
    Followed,
    Permuted,
    Sliced,
    Flipped,
    Expanded,
}

/// The length of a buffer, and where a tensor lies in it, in elements.
#[cfg(feature = "cli")]
#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Placement {
    pub size: usize,
    pub strides: Vec<isize>,
    pub offset: usize,
}

impl Layout {
    #[cfg(feature = "cli")]
    pub fn place(self, shape: &[usize]) -> Placement {
        let at = |axis: usize| shape.len().checked_sub(axis + 1);
        let (mut stored, mut order) = (shape.to_vec(), (0..shape.len()).collect::<Vec<_>>());
        let (axis, step, first) = match self {
            Self::Sliced { axis, step, margin } if let Some(axis) = at(axis) => {
                stored[axis] = shape[axis].saturating_sub(1) * step + 1 + 2 * margin;
                (axis, step as isize, margin)
            }
            Self::Flipped(axis) if let Some(axis) = at(axis) => (axis, -1, shape[axis].saturating_sub(1)),
            Self::Expanded(axis) if let Some(axis) = at(axis) => {
                stored[axis] = 1;
                (axis, 0, 0)
            }
            Self::Permuted(one, other) if let Some((one, other)) = at(one).zip(at(other)) => {
                order.swap(one, other);
                (one, 1, 0)
            }
            _ => (0, 1, 0),
        };
        let (mut strides, mut size, mut offset) = (vec![0; shape.len()], 1, 0);
        for &axis in order.iter().rev() {
            (strides[axis], size) = (size as isize, size * stored[axis]);
        }
        if let Some(stride) = strides.get_mut(axis) {
            (offset, *stride) = (first * *stride as usize, step * *stride);
        }
        // A kernel that forgets a mask reads on to the end of a block.
        let behind =
            if self == Self::Followed { shape.last().map_or(0, |len| len.next_power_of_two()) + 1024 } else { 0 };
        Placement { size: size + behind, strides, offset }
    }

    /// The nearest tensor that can have this layout: along an expanded axis, the first elements repeat.
    pub fn fit(self, tensor: Tensor) -> Tensor {
        let shape = tensor.shape();
        let Self::Expanded(axis) = self else { return tensor };
        let Some(axis) = shape.len().checked_sub(axis + 1) else { return tensor };
        let inner: usize = shape[axis + 1..].iter().product();
        let first = |at: usize| at - at / inner % shape[axis] * inner;
        tensor.take(shape, &(0..tensor.len()).map(first).collect::<Vec<_>>())
    }
}

/// The kind of data in one case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Theme {
    /// Normal values.
    Ordinary,
    /// Small positive values. Nothing cancels, so each bound is small against its result.
    OneSign,
    /// Small whole numbers, whose sums are exact.
    Whole,
    /// Values of a hard kind, such as large, tiny, rising, or far from zero.
    Hard,
}

/// The choices for one shape, or for one case.
pub(crate) struct Choices(Draw<'static>);

impl Choices {
    /// The choices that a seed and these numbers stand for.
    pub fn new(seed: u64, numbers: &[u64]) -> Self {
        let mut draw = Draw::seeded(0);
        draw.bulk.seed(numbers.iter().fold(seed, |seed, &number| super::mix(seed, number)));
        Self(draw)
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.0.chance(percent)
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.0.below(count)
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        self.0.pick(items)
    }

    pub fn short(&mut self) -> usize {
        Scale::Small.length(&mut self.0)
    }

    /// A length up to the hundreds, mostly around the width of a vector or a tile.
    pub fn long(&mut self) -> usize {
        let scale = self.0.weighted(&[(2, Scale::Medium), (4, Scale::Wide), (2, Scale::Tiled), (3, Scale::Long)]);
        scale.length(&mut self.0)
    }

    pub fn layout(&mut self, rank: usize, views: &[View]) -> Layout {
        let draw = &mut self.0;
        let axis = if draw.chance(50) { 0 } else { draw.below(rank) };
        match draw.among(views.iter()) {
            Some(View::Followed) => Layout::Followed,
            Some(View::Permuted) if rank > 1 => Layout::Permuted(axis, (axis + draw.between(1, rank - 1)) % rank),
            Some(View::Sliced | View::Permuted) if rank > 0 => {
                let step = draw.pick(&[1, 1, 2, 3]);
                Layout::Sliced { axis, step, margin: draw.between(usize::from(step == 1), 2) }
            }
            Some(View::Flipped) if rank > 0 => Layout::Flipped(axis),
            Some(View::Expanded) if rank > 0 => Layout::Expanded(axis),
            _ => Layout::Dense,
        }
    }

    fn styled(&mut self, spec: &Spec, style: Style) -> Vec<f64> {
        data::fill(spec, style, None, &mut self.0.bulk).to_vec()
    }

    /// Values from 0 to 1. With a hard theme, many are at the ends, or all are alike.
    pub fn fractions(&mut self, shape: &[usize], theme: Theme) -> Vec<f64> {
        let mut values = self.styled(&Spec::new(DType::F64, shape), Style::Unit);
        match (theme, self.0.below(4)) {
            (Theme::Hard, 0) => values.fill(self.0.pick(&[0.0, 0.5, 1.0])),
            (Theme::Hard, 1) => values.iter_mut().for_each(|value| *value = value.powi(8)),
            (Theme::Hard | Theme::Whole, _) => {
                values.iter_mut().for_each(|value| *value = (*value * 2.0 - 0.5).clamp(0.0, 1.0));
            }
            _ => {}
        }
        values
    }

    /// Finite values. Weights and upstream gradients keep to milder ones, so that products stay in range.
    pub fn reals(&mut self, spec: &Spec, theme: Theme, is_factor: bool) -> Vec<f64> {
        match theme {
            Theme::Ordinary => self.styled(spec, Style::Normal),
            Theme::Whole => self.styled(spec, Style::Integers),
            Theme::OneSign => {
                let scale = self.0.pick(&[1.0, 0.5, 0.125]);
                self.styled(spec, Style::Unit).into_iter().map(|value| value * scale).collect()
            }
            Theme::Hard if is_factor => {
                let style = data::style(Role::Weight, &mut self.0);
                self.styled(spec, style)
            }
            Theme::Hard => self.hard(spec),
        }
    }

    fn hard(&mut self, spec: &Spec) -> Vec<f64> {
        use Style::*;
        // The mean that leaves a few bits for the spread around it.
        let far = if spec.dtype.size() > 2 { 1000.0 } else { 30.0 };
        let (style, scale, shift) = self.0.weighted(&[
            (3, (Normal, 100.0, 0.0)),
            (2, (Normal, 10.0, 0.0)),
            (3, (Normal, 1.0 / 512.0, 0.0)),
            (3, (Normal, 1.0, far)),
            (2, (Normal, 1.0, -far)),
            (2, (Pixels, 1.0, 0.0)),
            (2, (Negative, 1.0, 0.0)),
            (2, (Sparse, 1.0, 0.0)),
            (1, (Small, 1.0, 0.0)),
            (1, (NearOne, 1.0, 0.0)),
            (6, (Unit, 1.0, 0.0)),
        ]);
        let mut values: Vec<f64> = self.styled(spec, style).into_iter().map(|value| value * scale + shift).collect();
        if style == Unit || self.0.chance(20) {
            self.give_structure(&mut values, &spec.shape);
        }
        values
    }

    /// Makes the place of an element matter, along one axis, as it does to running maxima and to the last block.
    fn give_structure(&mut self, values: &mut [f64], shape: &[usize]) {
        let longest = (0..shape.len()).max_by_key(|&axis| shape[axis]);
        let Some(axis) = longest.map(|axis| if self.0.chance(60) { axis } else { self.0.below(shape.len()) }) else {
            return;
        };
        let (len, inner) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
        let anywhere = self.0.below(len);
        let (chosen, kind) = (self.0.pick(&[0, len - 1, len - 1, anywhere]), self.0.below(6));
        let first = values.first().copied().unwrap_or_default();
        for (at, value) in values.iter_mut().enumerate() {
            let step = at / inner % len;
            *value = match kind {
                0 => *value + 8.0 * step as f64 / len as f64,
                1 => *value - 8.0 * step as f64 / len as f64,
                2 if step == chosen => *value + 16.0,
                3 if step != chosen => 0.0,
                4 if step == chosen => 0.0,
                5 => first,
                _ => *value,
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layout_gives_the_strides_that_numpy_would() {
        let placed = |size, strides: &[isize], offset| Placement { size, strides: strides.to_vec(), offset };
        for (layout, right) in [
            (Layout::Dense, placed(6, &[3, 1], 0)),
            // np.empty((3, 2)).T
            (Layout::Permuted(0, 1), placed(6, &[1, 2], 0)),
            // np.empty((2, 7))[:, 1:6:2]
            (Layout::Sliced { axis: 0, step: 2, margin: 1 }, placed(14, &[7, 2], 1)),
            // np.empty((2, 3))[::-1]
            (Layout::Flipped(1), placed(6, &[-3, 1], 3)),
            (Layout::Expanded(0), placed(2, &[1, 0], 0)),
            // An axis that the shape lacks.
            (Layout::Flipped(2), placed(6, &[3, 1], 0)),
        ] {
            assert_eq!(layout.place(&[2, 3]), right, "{layout:?}");
        }
    }
}
