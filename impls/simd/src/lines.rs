//! Running a kernel on the lines along one axis, with one line in each lane.

use opdiff_scalar::shared::split;
use pulp::{Arch, Simd};

use crate::lane::{Lane, MAX_LANES};
use crate::vector::Vector;

/// Lines in tensors of shape `[outer, len, inner]`. Operands and result may differ in `len`.
#[derive(Clone, Copy)]
pub(crate) struct Lines {
    pub outer: usize,
    pub inner: usize,
}

/// Runs a kernel on the lines of two operands, and gives a result whose lines have `len` elements.
///
/// The kernel may overwrite its copies of the operands' lines. It finds the line of the result zeroed.
macro_rules! map_lines {
    ($arch:expr, $lines:expr, $operands:expr, $len:expr, |$simd:ident, $first:pat_param, $second:pat_param, $out:pat_param| $kernel:expr) => {{
        let lines: $crate::lines::Lines = $lines;
        $crate::vector::vectorized!(lines.arch($arch), |$simd| lines.each_group(
            $simd,
            $operands,
            $len,
            #[inline(always)]
            |$first, $second, $out| $kernel
        ))
    }};
}
pub(crate) use map_lines;

impl Lines {
    /// The lines along an axis, and their length.
    pub fn along(shape: &[usize], axis: usize) -> (Self, usize) {
        let (outer, len, inner) = split(shape, axis);
        (Self { outer, inner }, len)
    }

    pub fn count(self) -> usize {
        self.outer * self.inner
    }

    /// A single line would leave all other lanes empty, in buffers of many times its size.
    pub fn arch(self, arch: Arch) -> Arch {
        if self.count() == 1 { Arch::Scalar } else { arch }
    }

    #[inline(always)]
    pub fn each_group<R: Lane, S: Simd>(
        self,
        simd: S,
        operands: [&[R]; 2],
        len: usize,
        mut kernel: impl FnMut(&mut [Vector<R, S>], &mut [Vector<R, S>], &mut [Vector<R, S>]),
    ) -> Vec<R> {
        let (count, lanes) = (self.count(), Vector::<R, S>::LANES);
        if count == 0 {
            return Vec::new();
        }
        let lens = [operands[0].len() / count, operands[1].len() / count];
        let mut result = vec![R::default(); count * len];
        let mut buffer = vec![Vector::zero(simd); lens[0] + lens[1] + len];
        let (first, rest) = buffer.split_at_mut(lens[0]);
        let (second, out) = rest.split_at_mut(lens[1]);
        let mut group = Group { inner: self.inner, places: [(0, 0); MAX_LANES], count: 0, next: (0, 0) };
        for done in (0..count).step_by(lanes) {
            group.advance(lanes.min(count - done));
            group.read(operands[0], first);
            group.read(operands[1], second);
            out.fill(Vector::zero(simd));
            kernel(first, second, out);
            group.write(out, &mut result);
        }
        result
    }
}

/// The lines that share the vectors.
struct Group {
    inner: usize,
    /// For each line, its index before the axis and after it.
    places: [(usize, usize); MAX_LANES],
    count: usize,
    next: (usize, usize),
}

impl Group {
    /// Goes on to the next `count` lines.
    fn advance(&mut self, count: usize) {
        self.count = count;
        for place in &mut self.places[..count] {
            *place = self.next;
            self.next = if place.1 + 1 == self.inner { (place.0 + 1, 0) } else { (place.0, place.1 + 1) };
        }
    }

    /// Whether the lines lie side by side and fill a vector.
    fn is_adjacent(&self, lanes: usize) -> bool {
        self.places[0].1 + lanes <= self.inner
    }

    fn start(&self, lane: usize, len: usize) -> usize {
        self.places[lane].0 * len * self.inner + self.places[lane].1
    }

    /// Lanes without a line get zeros.
    #[inline(never)]
    fn read<R: Lane, S: Simd>(&self, values: &[R], line: &mut [Vector<R, S>]) {
        let (lanes, len) = (Vector::<R, S>::LANES, line.len());
        if self.is_adjacent(lanes) {
            let start = self.start(0, len);
            for (step, vector) in line.iter_mut().enumerate() {
                vector.elements_mut().copy_from_slice(&values[start + step * self.inner..][..lanes]);
            }
            return;
        }
        if self.count < lanes {
            line.iter_mut().for_each(|vector| vector.elements_mut().fill(R::default()));
        }
        for lane in 0..self.count.min(lanes) {
            let start = self.start(lane, len);
            for (step, vector) in line.iter_mut().enumerate() {
                vector.elements_mut()[lane] = values[start + step * self.inner];
            }
        }
    }

    #[inline(never)]
    fn write<R: Lane, S: Simd>(&self, line: &[Vector<R, S>], values: &mut [R]) {
        let (lanes, len) = (Vector::<R, S>::LANES, line.len());
        if self.is_adjacent(lanes) {
            let start = self.start(0, len);
            for (step, vector) in line.iter().enumerate() {
                values[start + step * self.inner..][..lanes].copy_from_slice(vector.elements());
            }
            return;
        }
        for lane in 0..self.count.min(lanes) {
            let start = self.start(lane, len);
            for (step, vector) in line.iter().enumerate() {
                values[start + step * self.inner] = vector.elements()[lane];
            }
        }
    }
}
