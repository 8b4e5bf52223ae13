//! Dense row-major tensors.

use std::fmt;

use ndarray::{ArrayBase, ArrayD, Dimension};
use smallvec::SmallVec;

use super::dtype::Data;
use super::dtype::sealed::Stored;
use crate::{DType, Element, with_any_element};

/// The lengths of a tensor's axes.
pub type Shape = SmallVec<[usize; 6]>;

/// What is known of a value before it is computed.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spec {
    /// The element type.
    pub dtype: DType,
    /// The lengths.
    pub shape: Shape,
}

/// A derived one would copy the lengths one by one.
impl Clone for Spec {
    #[inline]
    fn clone(&self) -> Self {
        Self::new(self.dtype, &self.shape)
    }
}

impl Spec {
    /// A spec of this type and shape.
    #[inline]
    pub fn new(dtype: DType, shape: &[usize]) -> Self {
        Self { dtype, shape: Shape::from_slice(shape) }
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements, or `usize::MAX` if that overflows.
    #[inline]
    pub fn elements(&self) -> usize {
        elements(&self.shape)
    }
}

#[inline]
pub(crate) fn elements(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count: usize, &len| count.saturating_mul(len))
}

/// A dense row-major tensor.
///
/// ```
/// use opdiff_oracle::{DType, Tensor};
/// let tensor = Tensor::new(&[2], vec![0.5f32, 2.0]);
/// assert_eq!(tensor.dtype(), DType::F32);
/// assert_eq!(tensor.to_vec::<f64>(), [0.5, 2.0]);
/// ```
#[derive(Clone)]
pub struct Tensor {
    spec: Spec,
    data: Data,
}

impl Tensor {
    /// Takes `values` in row-major order.
    ///
    /// # Panics
    /// If their count does not match the shape.
    pub fn new<T: Element>(shape: &[usize], values: Vec<T>) -> Self {
        assert_eq!(elements(shape), values.len(), "the values do not fill the shape {shape:?}");
        Self { spec: Spec::new(T::DTYPE, shape), data: T::wrap(values) }
    }

    /// Rounds `values` to `dtype`.
    ///
    /// # Panics
    /// If their count does not match the shape.
    pub fn from_f64(dtype: DType, shape: &[usize], values: &[f64]) -> Self {
        with_any_element!(dtype, T => Self::new(shape, values.iter().map(|&v| <T as Element>::from_f64(v)).collect()))
    }

    /// A tensor of zeros.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Self {
        with_any_element!(dtype, T => Self::new(shape, vec![T::default(); elements(shape)]))
    }

    /// Reads little-endian elements, or returns `None` if `bytes` has the wrong length.
    pub fn from_le_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Option<Self> {
        (elements(shape).checked_mul(dtype.size())? == bytes.len()).then(|| {
            with_any_element!(dtype, T => Self::new(shape, bytes.chunks_exact(size_of::<T>()).map(T::read_le).collect()))
        })
    }

    /// Appends the elements to `out`, little-endian.
    pub fn write_le_bytes(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + self.len() * self.dtype().size(), 0);
        with_any_element!(self.dtype(), T => {
            for (bytes, value) in out[start..].chunks_exact_mut(size_of::<T>()).zip(self.typed::<T>()) {
                value.write_le(bytes);
            }
        });
    }

    /// The element type and shape.
    #[inline]
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The element type.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.spec.dtype
    }

    /// The lengths of the axes.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.spec.shape
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.spec.rank()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.spec.elements()
    }

    /// Whether some axis has length 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements, if they are of type `T`.
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        T::unwrap(&self.data)
    }

    pub(crate) fn typed<T: Element>(&self) -> &[T] {
        self.as_slice().expect("the data has the tensor's dtype")
    }

    /// The elements, converted to `T` as by [`Element::from_f64`].
    #[inline]
    pub fn to_vec<T: Element>(&self) -> Vec<T> {
        match self.as_slice::<T>() {
            Some(same) => same.to_vec(),
            None => {
                with_any_element!(self.dtype(), S => self.typed::<S>().iter().map(|&v| T::from_f64(Element::to_f64(v))).collect())
            }
        }
    }

    /// The elements of a tensor of integers or bools. Unlike `f64`, this type holds them all.
    #[doc(hidden)]
    pub fn to_integers(&self) -> Vec<i128> {
        match &self.data {
            Data::I64(values) => values.iter().map(|&value| value.into()).collect(),
            Data::U64(values) => values.iter().map(|&value| value.into()).collect(),
            _ => self.to_vec::<f64>().into_iter().map(|value| (value as i64).into()).collect(),
        }
    }

    /// Whether `f64` holds each element exactly.
    pub(crate) fn fits_f64(&self) -> bool {
        const MOST: u64 = 1 << f64::MANTISSA_DIGITS;
        match &self.data {
            Data::I64(values) => values.iter().all(|value| value.unsigned_abs() <= MOST),
            Data::U64(values) => values.iter().all(|&value| value <= MOST),
            _ => true,
        }
    }

    /// A tensor of integers or bools that has the low bits of each value.
    #[doc(hidden)]
    pub fn from_integers(dtype: DType, shape: &[usize], values: &[i128]) -> Self {
        let wrapped = values.iter().map(|&value| dtype.wrap(value));
        match dtype {
            DType::I64 => Self::new(shape, wrapped.map(|value| value as i64).collect()),
            DType::U64 => Self::new(shape, wrapped.map(|value| value as u64).collect()),
            _ => Self::from_f64(dtype, shape, &wrapped.map(|value| value as i64 as f64).collect::<Vec<_>>()),
        }
    }

    /// The elements, converted to `T`, as an `ndarray` array.
    pub fn to_array<T: Element>(&self) -> ArrayD<T> {
        ArrayD::from_shape_vec(self.shape(), self.to_vec()).expect("the data fills the shape")
    }

    /// The element at a row-major position.
    ///
    /// # Panics
    /// If there is no such element.
    pub fn get(&self, at: usize) -> f64 {
        with_any_element!(self.dtype(), T => Element::to_f64(self.typed::<T>()[at]))
    }

    /// The same values, rounded to `dtype`.
    pub fn cast(&self, dtype: DType) -> Self {
        match dtype {
            _ if dtype == self.dtype() => self.clone(),
            DType::F32 => Self::new(self.shape(), self.to_vec::<f32>()),
            _ => Self::from_f64(dtype, self.shape(), &self.to_vec()),
        }
    }

    /// A tensor of the elements at these row-major positions.
    ///
    /// # Panics
    /// If a position is out of range, or their count does not match the shape.
    pub fn take(&self, shape: &[usize], positions: &[usize]) -> Self {
        with_any_element!(self.dtype(), T => {
            let values = self.typed::<T>();
            Self::new(shape, positions.iter().map(|&at| values[at]).collect())
        })
    }

    /// Whether no element is NaN or infinite.
    pub fn is_finite(&self) -> bool {
        match &self.data {
            // No early exit, so that the loop is vectorized.
            Data::F32(values) => values.iter().fold(true, |all, v| all & v.is_finite()),
            Data::F64(values) => values.iter().fold(true, |all, v| all & v.is_finite()),
            Data::F16(values) => values.iter().fold(true, |all, v| all & v.is_finite()),
            Data::BF16(values) => values.iter().fold(true, |all, v| all & v.is_finite()),
            _ => !self.dtype().is_float() || (0..self.len()).all(|at| self.get(at).is_finite()),
        }
    }

    /// One element in the fewest digits that read back as the same value of its type.
    pub fn show(&self, at: usize) -> String {
        match &self.data {
            Data::I64(values) => values[at].to_string(),
            Data::U64(values) => values[at].to_string(),
            _ => crate::tensor::text::number(self.get(at), self.dtype()),
        }
    }
}

impl<T: Element, S: ndarray::Data<Elem = T>, D: Dimension> From<ArrayBase<S, D>> for Tensor {
    fn from(array: ArrayBase<S, D>) -> Self {
        Self::new(array.shape(), array.iter().copied().collect())
    }
}

/// Equal in type, shape and values. NaN equals NaN, so that a tensor equals its copy.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        let same = |at| self.get(at) == other.get(at) || (self.get(at).is_nan() && other.get(at).is_nan());
        self.spec == other.spec && (self.data == other.data || (self.dtype().is_float() && (0..self.len()).all(same)))
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 24;
        let values: Vec<_> = (0..self.len().min(SHOWN)).map(|at| self.show(at)).collect();
        let more = if self.len() > SHOWN { ", …" } else { "" };
        write!(f, "{}{:?} [{}{more}]", self.dtype(), self.shape(), values.join(", "))
    }
}
