//! Strided views of the device's memory. Making one from another moves no data.

use opdiff_oracle::{DType, Shape};

/// A tensor on the device.
#[derive(Clone, Debug)]
pub(crate) struct View {
    /// One that [`held`] gives.
    pub dtype: DType,
    pub shape: Shape,
    /// The address of the first element.
    pub address: u32,
    /// In words. A negative stride wraps around.
    pub strides: Vec<u32>,
    /// The number of rounds after which it holds its values.
    pub ready: usize,
}

/// The words of one element. Narrower dtypes are widened to a word.
pub(crate) fn words(dtype: DType) -> usize {
    dtype.size().div_ceil(4)
}

/// The dtype that values of this one are held and computed in.
pub(crate) fn held(dtype: DType) -> DType {
    if dtype.is_float() && dtype != DType::F64 { DType::F32 } else { dtype }
}

pub(crate) fn elements(shape: &[usize]) -> usize {
    shape.iter().product()
}

/// The elements before, along and after an axis.
pub(crate) fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [elements(&shape[..axis]), shape[axis], elements(&shape[axis + 1..])]
}

/// The shape that views which fit together broadcast to.
pub(crate) fn common_shape(views: &[&View]) -> Shape {
    let mut common = Shape::from_elem(1, views.iter().map(|view| view.rank()).max().unwrap_or(0));
    for view in views {
        let lens = common.iter_mut().rev().zip(view.shape.iter().rev());
        lens.filter(|(_, len)| **len != 1).for_each(|(common, &len)| *common = len);
    }
    common
}

/// A valid axis that may count from the back.
pub(crate) fn axis(stated: i64, rank: usize) -> usize {
    (if stated < 0 { stated + rank as i64 } else { stated }) as usize
}

/// Valid axes; all of them if none are stated.
pub(crate) fn axes(stated: Option<&[i64]>, rank: usize) -> Shape {
    stated.map_or_else(|| (0..rank).collect(), |stated| stated.iter().map(|&one| axis(one, rank)).collect())
}

/// The order of axes that undoes this one.
pub(crate) fn inverse(order: &[usize]) -> Shape {
    let mut inverse: Shape = (0..order.len()).collect();
    inverse.sort_by_key(|&axis| order[axis]);
    inverse
}

impl View {
    /// Row-major at `address`.
    pub fn dense(dtype: DType, shape: &[usize], address: u32, ready: usize) -> Self {
        let strides = (1..=shape.len()).map(|after| (elements(&shape[after..]) * words(dtype)) as u32).collect();
        Self { dtype, shape: shape.into(), address, strides, ready }
    }

    pub fn len(&self) -> usize {
        elements(&self.shape)
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn is_dense(&self) -> bool {
        let mut expected = words(self.dtype);
        let follows_on = |(&len, &stride): (&usize, &u32)| {
            let fits = len == 1 || stride as usize == expected;
            expected *= len;
            fits
        };
        self.len() == 0 || self.shape.iter().zip(&self.strides).rev().all(follows_on)
    }

    /// A dense view in another shape.
    pub fn reshaped(&self, shape: &[usize]) -> Self {
        Self::dense(self.dtype, shape, self.address, self.ready)
    }

    /// With these axes, in this order. One that is left out stays at its first index.
    pub fn permuted(&self, order: &[usize]) -> Self {
        Self {
            shape: order.iter().map(|&axis| self.shape[axis]).collect(),
            strides: order.iter().map(|&axis| self.strides[axis]).collect(),
            ..*self
        }
    }

    /// With `len` indices of one axis, `step` apart from `start` on.
    pub fn sliced(mut self, axis: usize, start: usize, step: i64, len: usize) -> Self {
        self.address = self.address.wrapping_add(self.strides[axis].wrapping_mul(start as u32));
        self.strides[axis] = self.strides[axis].wrapping_mul(step as u32);
        self.shape[axis] = len;
        self
    }

    /// With one axis running the other way.
    pub fn flipped(self, axis: usize) -> Self {
        let len = self.shape[axis];
        self.sliced(axis, len.saturating_sub(1), -1, len)
    }

    /// With one axis as two, of which the first counts `parts`.
    pub fn split(mut self, axis: usize, parts: usize) -> Self {
        self.shape[axis] /= parts;
        self.strides.insert(axis, self.strides[axis].wrapping_mul(self.shape[axis] as u32));
        self.shape.insert(axis, parts);
        self
    }

    /// With a new axis, along which nothing changes.
    pub fn repeated(mut self, axis: usize, len: usize) -> Self {
        self.shape.insert(axis, len);
        self.strides.insert(axis, 0);
        self
    }

    /// Broadcast to `shape`.
    pub fn stretched(&self, shape: &[usize]) -> Self {
        let own = self.shape.iter().zip(&self.strides).map(|(&len, &stride)| if len == 1 { 0 } else { stride });
        let strides = std::iter::repeat_n(0, shape.len() - self.rank()).chain(own).collect();
        Self { shape: shape.into(), strides, ..*self }
    }

    /// Its elements, in row-major order, along one axis of `shape` and repeated along the others. It must be dense.
    pub fn along(&self, axis: usize, shape: &[usize]) -> Self {
        let mut upright = Shape::from_elem(1, shape.len());
        upright[axis] = self.len();
        self.reshaped(&upright).stretched(shape)
    }
}
