//! A tensor of any rank, laid out in rows and columns.

use std::ops::Range;

use crate::internal::unravel;

/// The columns are the last axis that is longer than 1, and the rows are all axes before it.
pub(super) struct Layout<'a> {
    pub shape: &'a [usize],
    pub rows: usize,
    pub columns: usize,
    /// The axis of the columns. A scalar has none.
    axis: Option<usize>,
}

impl<'a> Layout<'a> {
    pub fn of(shape: &'a [usize]) -> Self {
        let axis = shape.iter().rposition(|&len| len != 1).or(shape.len().checked_sub(1));
        let (rows, columns) = axis.map_or((1, 1), |axis| (shape[..axis].iter().product(), shape[axis]));
        Self { shape, rows, columns, axis }
    }

    /// The index of a row, with a colon for the axis of the columns, such as "0, 2, :".
    pub fn row_label(&self, row: usize) -> String {
        let step = |(axis, step): (usize, &usize)| if Some(axis) == self.axis { ":".into() } else { step.to_string() };
        unravel(row * self.columns, self.shape).iter().enumerate().map(step).collect::<Vec<_>>().join(",")
    }

    /// At most so many rows and columns, around the element at this flat position.
    pub fn window(&self, centre: usize, (rows, columns): (usize, usize)) -> (Range<usize>, Range<usize>) {
        let around = |centre: usize, most: usize, len: usize| {
            let start = centre.saturating_sub(most / 2).min(len.saturating_sub(most));
            start..len.min(start + most)
        };
        (around(centre / self.columns, rows, self.rows), around(centre % self.columns, columns, self.columns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailing_axes_of_length_one_are_passed_over() {
        let layout = Layout::of(&[2, 1, 3, 5, 1]);
        assert_eq!((layout.rows, layout.columns, layout.row_label(4).as_str()), (6, 5, "1,0,1,:,0"));
        let scalar = Layout::of(&[]);
        assert_eq!((scalar.rows, scalar.columns, scalar.row_label(0).as_str()), (1, 1, ""));
    }

    #[test]
    fn a_window_holds_its_centre_and_stays_inside() {
        let layout = Layout::of(&[20, 65]);
        assert_eq!(layout.window(0, (8, 6)), (0..8, 0..6));
        assert_eq!(layout.window(10 * 65 + 64, (8, 6)), (6..14, 59..65));
        assert_eq!(Layout::of(&[3]).window(2, (8, 6)), (0..1, 0..3));
    }
}
