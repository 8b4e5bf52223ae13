//! Vectors of `f32` or `f64` behind one interface.
//!
//! Whatever takes a [`Simd`] is `inline(always)`: only code inlined into [`pulp::Arch::dispatch`]
//! is compiled with the chosen instructions.

use std::borrow::Cow;
use std::ops::AddAssign;

use bytemuck::Pod;
use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;
use half::{bf16, f16};
use opdiff_oracle::{DType, Element, Tensor};
use pulp::Simd;

/// The most lanes of any vector.
pub(crate) const MAX_LANES: usize = 16;

/// A type that vectors hold. The 16-bit floats are computed as `f32`.
pub(crate) trait Lane: Element + Pod + AddAssign + std::fmt::Debug {
    type Vector<S: Simd>: Pod;

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    /// The first elements of `values`, and zeros where it is shorter than a vector.
    fn load_partial<S: Simd>(simd: S, values: &[Self]) -> Self::Vector<S>;
    fn add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn sub<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn mul<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn div<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    /// `a · b + c`, fused where that is fast.
    fn mul_add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>, c: Self::Vector<S>) -> Self::Vector<S>;
    fn widened(tensor: &Tensor) -> Cow<'_, [Self]>;
    fn rounded(values: Vec<Self>, dtype: DType, shape: &[usize]) -> Tensor;
}

macro_rules! arithmetic {
    ($vector:ident, $splat:ident, $load:ident, $mul_add:ident, $($name:ident = $method:ident),*) => {
        type Vector<S: Simd> = S::$vector;

        #[inline(always)]
        fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
            simd.$splat(value)
        }
        #[inline(always)]
        fn load_partial<S: Simd>(simd: S, values: &[Self]) -> S::$vector {
            simd.$load(values)
        }
        #[inline(always)]
        fn mul_add<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
            simd.$mul_add(a, b, c)
        }
        $(
            #[inline(always)]
            fn $name<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                simd.$method(a, b)
            }
        )*
    };
}

impl Lane for f32 {
    arithmetic! {
        f32s, splat_f32s, partial_load_f32s, mul_add_e_f32s,
        add = add_f32s, sub = sub_f32s, mul = mul_f32s, div = div_f32s
    }

    fn widened(tensor: &Tensor) -> Cow<'_, [f32]> {
        match (tensor.as_slice::<f32>(), tensor.as_slice::<f16>(), tensor.as_slice::<bf16>()) {
            (Some(values), ..) => values.into(),
            (_, Some(values), _) => values.to_f32_vec().into(),
            (.., Some(values)) => values.to_f32_vec().into(),
            _ => tensor.to_vec().into(),
        }
    }

    fn rounded(values: Vec<f32>, dtype: DType, shape: &[usize]) -> Tensor {
        match dtype {
            DType::F16 => Tensor::new(shape, Vec::<f16>::from_f32_slice(&values)),
            DType::BF16 => Tensor::new(shape, Vec::<bf16>::from_f32_slice(&values)),
            _ => Tensor::new(shape, values),
        }
    }
}

impl Lane for f64 {
    arithmetic! {
        f64s, splat_f64s, partial_load_f64s, mul_add_e_f64s,
        add = add_f64s, sub = sub_f64s, mul = mul_f64s, div = div_f64s
    }

    fn widened(tensor: &Tensor) -> Cow<'_, [f64]> {
        tensor.as_slice().map_or_else(|| tensor.to_vec().into(), Cow::Borrowed)
    }

    fn rounded(values: Vec<f64>, _: DType, shape: &[usize]) -> Tensor {
        Tensor::new(shape, values)
    }
}

/// The elements in one vector.
pub(crate) const fn lanes<R: Lane, S: Simd>() -> usize {
    size_of::<R::Vector<S>>() / size_of::<R>()
}

/// The vector that starts at `at`.
#[inline(always)]
pub(crate) fn load<R: Lane, S: Simd>(values: &[R], at: usize) -> R::Vector<S> {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[at..at + lanes::<R, S>()]))
}

/// The same, with zeros past the end of `values`.
#[inline(always)]
pub(crate) fn load_padded<R: Lane, S: Simd>(simd: S, values: &[R], at: usize) -> R::Vector<S> {
    if at + lanes::<R, S>() <= values.len() {
        load::<R, S>(values, at)
    } else {
        R::load_partial(simd, &values[at.min(values.len())..])
    }
}

#[inline(always)]
pub(crate) fn store<R: Lane, S: Simd>(values: &mut [R], at: usize, vector: R::Vector<S>) {
    values[at..at + lanes::<R, S>()].copy_from_slice(elements::<R, S>(&vector));
}

#[inline(always)]
pub(crate) fn elements<R: Lane, S: Simd>(vector: &R::Vector<S>) -> &[R] {
    bytemuck::cast_slice(std::slice::from_ref(vector))
}
