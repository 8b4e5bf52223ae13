//! Walking over strided operands in row-major order, one row at a time.

use smallvec::SmallVec;

#[derive(Clone, Copy)]
struct OuterAxis<const N: usize> {
    len: usize,
    at: usize,
    strides: [isize; N],
}

/// Yields where each row starts in each of `N` operands. A row spans as many of the last axes as have one stride.
#[derive(Clone)]
pub struct Rows<const N: usize> {
    /// The elements in a row.
    pub width: usize,
    /// The distance between neighbours in a row.
    pub strides: [isize; N],
    /// From the innermost to the outermost.
    outer: SmallVec<[OuterAxis<N>; 4]>,
    next: [isize; N],
    left: usize,
}

impl<const N: usize> Rows<N> {
    /// `axes` has the length and the strides of each axis, the last one first.
    pub(crate) fn new(starts: [isize; N], axes: impl Iterator<Item = (usize, [isize; N])>) -> Self {
        let mut rows = Self { width: 1, strides: [0; N], outer: SmallVec::new(), next: starts, left: 1 };
        for (len, strides) in axes.filter(|&(len, _)| len != 1) {
            if len == 0 {
                return Self { width: 0, left: 0, ..rows };
            }
            let continues = |inner: [isize; N], len: usize| (0..N).all(|at| strides[at] == inner[at] * len as isize);
            match rows.outer.last_mut() {
                None if rows.width == 1 => (rows.width, rows.strides) = (len, strides),
                None if continues(rows.strides, rows.width) => rows.width *= len,
                Some(last) if continues(last.strides, last.len) => last.len *= len,
                _ => rows.outer.push(OuterAxis { len, at: 0, strides }),
            }
        }
        rows.left = rows.outer.iter().map(|axis| axis.len).product();
        rows
    }

    /// The rows of `shape` in operands that broadcast to it. Their strides in a row are 0 or 1.
    pub fn broadcast(shape: &[usize], operands: [&[usize]; N]) -> Self {
        let mut sizes = [1; N];
        let axis = |(from_end, &len): (usize, &usize)| {
            let mut strides = [0; N];
            for at in (0..N).filter(|&at| operands[at].iter().nth_back(from_end) == Some(&len)) {
                strides[at] = sizes[at];
                sizes[at] *= len as isize;
            }
            (len, strides)
        };
        Self::new([0; N], shape.iter().rev().enumerate().map(axis))
    }
}

impl<const N: usize> Iterator for Rows<N> {
    type Item = [usize; N];

    #[inline]
    fn next(&mut self) -> Option<[usize; N]> {
        self.left = self.left.checked_sub(1)?;
        let starts = self.next.map(|start| start as usize);
        for axis in &mut self.outer {
            let wraps = axis.at + 1 == axis.len;
            let moved = if wraps { -(axis.at as isize) } else { 1 };
            axis.at = axis.at.wrapping_add_signed(moved);
            self.next.iter_mut().zip(axis.strides).for_each(|(start, stride)| *start += moved * stride);
            if !wraps {
                break;
            }
        }
        Some(starts)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<const N: usize> ExactSizeIterator for Rows<N> {}
