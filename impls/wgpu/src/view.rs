//! Strided views of the device's memory. Making one from another moves no data.

use opdiff_oracle::{DType, Shape};

/// A tensor on the device.
#[derive(Clone, Debug)]
pub(crate) struct View {
    pub dtype: DType,
    pub shape: Shape,
    /// The address of the first element.
    pub address: u32,
    /// In words. A negative stride wraps around.
    pub strides: Vec<u32>,
    /// The number of launches after which it holds its values.
    pub ready: usize,
}

/// The words of one element. Narrower dtypes are widened to a word.
pub(crate) fn words(dtype: DType) -> usize {
    dtype.size().div_ceil(4)
}

/// The dtype that values of a float dtype are computed in.
pub(crate) fn working(dtype: DType) -> DType {
    if dtype == DType::F64 { DType::F64 } else { DType::F32 }
}

pub(crate) fn elements(shape: &[usize]) -> usize {
    shape.iter().product()
}

/// A valid axis that may count from the back.
pub(crate) fn axis(stated: i64, rank: usize) -> usize {
    (if stated < 0 { stated + rank as i64 } else { stated }) as usize
}

/// Valid axes; all of them if none are stated.
pub(crate) fn axes(stated: Option<&[i64]>, rank: usize) -> Shape {
    stated.map_or_else(|| (0..rank).collect(), |stated| stated.iter().map(|&one| axis(one, rank)).collect())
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
