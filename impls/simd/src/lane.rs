//! `f32` and `f64` behind one interface.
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
    type Mask<S: Simd>: Copy;

    /// The bits of the fraction.
    const FRACTION_BITS: u32;
    /// What is added to an exponent when it is stored.
    const BIAS: f64;
    const MIN_NORMAL: f64;
    /// Each lane's own number.
    const NUMBERS: [Self; MAX_LANES];

    /// The nearest value. A constant is rounded at compile time.
    fn of(value: f64) -> Self;
    fn floor(self) -> Self;
    fn round_ties_even(self) -> Self;
    /// Moves the lowest bits to the place of the exponent.
    fn bits_to_exponent(self) -> Self;
    /// Moves the exponent to the lowest bits.
    fn bits_from_exponent(self) -> Self;

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    /// The first elements of `values`, and zeros where it is shorter than a vector.
    fn load_partial<S: Simd>(simd: S, values: &[Self]) -> Self::Vector<S>;
    fn store_partial<S: Simd>(simd: S, values: &mut [Self], vector: Self::Vector<S>);
    fn add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn sub<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn mul<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn div<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn and<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn or<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn xor<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn sqrt<S: Simd>(simd: S, a: Self::Vector<S>) -> Self::Vector<S>;
    /// The sum of the lanes.
    fn sum<S: Simd>(simd: S, a: Self::Vector<S>) -> Self;
    /// `a · b + c`, fused where that is fast.
    fn mul_add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>, c: Self::Vector<S>) -> Self::Vector<S>;
    /// The same, always with one rounding.
    fn fused<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>, c: Self::Vector<S>) -> Self::Vector<S>;
    fn equal<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Mask<S>;
    fn less<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Mask<S>;
    fn at_most<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Mask<S>;
    fn select<S: Simd>(simd: S, mask: Self::Mask<S>, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;

    fn widened(tensor: &Tensor) -> Cow<'_, [Self]>;
    fn rounded(values: Vec<Self>, dtype: DType, shape: &[usize]) -> Tensor;
}

/// What `f32` and `f64` have alike, and the name of each operation in `pulp`.
macro_rules! operations {
    ($float:ident, $vector:ident, $mask:ident; $($name:ident($($arg:ident: $type:ty),*) -> $out:ty = $method:ident;)*) => {
        type Vector<S: Simd> = S::$vector;
        type Mask<S: Simd> = S::$mask;

        const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
        const BIAS: f64 = ($float::MAX_EXP - 1) as f64;
        const MIN_NORMAL: f64 = $float::MIN_POSITIVE as f64;
        const NUMBERS: [Self; MAX_LANES] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

        #[inline(always)]
        fn of(value: f64) -> Self {
            value as $float
        }
        #[inline(always)]
        fn floor(self) -> Self {
            $float::floor(self)
        }
        #[inline(always)]
        fn round_ties_even(self) -> Self {
            $float::round_ties_even(self)
        }
        #[inline(always)]
        fn bits_to_exponent(self) -> Self {
            Self::from_bits(self.to_bits() << Self::FRACTION_BITS)
        }
        #[inline(always)]
        fn bits_from_exponent(self) -> Self {
            Self::from_bits(self.to_bits() >> Self::FRACTION_BITS)
        }
        $(
            #[inline(always)]
            fn $name<S: Simd>(simd: S, $($arg: $type),*) -> $out {
                simd.$method($($arg),*)
            }
        )*
    };
}

impl Lane for f32 {
    operations! {
        f32, f32s, m32s;
        splat(value: Self) -> S::f32s = splat_f32s;
        load_partial(values: &[Self]) -> S::f32s = partial_load_f32s;
        store_partial(values: &mut [Self], vector: S::f32s) -> () = partial_store_f32s;
        add(a: S::f32s, b: S::f32s) -> S::f32s = add_f32s;
        sub(a: S::f32s, b: S::f32s) -> S::f32s = sub_f32s;
        mul(a: S::f32s, b: S::f32s) -> S::f32s = mul_f32s;
        div(a: S::f32s, b: S::f32s) -> S::f32s = div_f32s;
        and(a: S::f32s, b: S::f32s) -> S::f32s = and_f32s;
        or(a: S::f32s, b: S::f32s) -> S::f32s = or_f32s;
        xor(a: S::f32s, b: S::f32s) -> S::f32s = xor_f32s;
        sqrt(a: S::f32s) -> S::f32s = sqrt_f32s;
        sum(a: S::f32s) -> Self = reduce_sum_f32s;
        mul_add(a: S::f32s, b: S::f32s, c: S::f32s) -> S::f32s = mul_add_e_f32s;
        fused(a: S::f32s, b: S::f32s, c: S::f32s) -> S::f32s = mul_add_f32s;
        equal(a: S::f32s, b: S::f32s) -> S::m32s = equal_f32s;
        less(a: S::f32s, b: S::f32s) -> S::m32s = less_than_f32s;
        at_most(a: S::f32s, b: S::f32s) -> S::m32s = less_than_or_equal_f32s;
        select(mask: S::m32s, a: S::f32s, b: S::f32s) -> S::f32s = select_f32s;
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
            DType::F32 => Tensor::new(shape, values),
            _ => Tensor::new(shape, values).cast(dtype),
        }
    }
}

impl Lane for f64 {
    operations! {
        f64, f64s, m64s;
        splat(value: Self) -> S::f64s = splat_f64s;
        load_partial(values: &[Self]) -> S::f64s = partial_load_f64s;
        store_partial(values: &mut [Self], vector: S::f64s) -> () = partial_store_f64s;
        add(a: S::f64s, b: S::f64s) -> S::f64s = add_f64s;
        sub(a: S::f64s, b: S::f64s) -> S::f64s = sub_f64s;
        mul(a: S::f64s, b: S::f64s) -> S::f64s = mul_f64s;
        div(a: S::f64s, b: S::f64s) -> S::f64s = div_f64s;
        and(a: S::f64s, b: S::f64s) -> S::f64s = and_f64s;
        or(a: S::f64s, b: S::f64s) -> S::f64s = or_f64s;
        xor(a: S::f64s, b: S::f64s) -> S::f64s = xor_f64s;
        sqrt(a: S::f64s) -> S::f64s = sqrt_f64s;
        sum(a: S::f64s) -> Self = reduce_sum_f64s;
        mul_add(a: S::f64s, b: S::f64s, c: S::f64s) -> S::f64s = mul_add_e_f64s;
        fused(a: S::f64s, b: S::f64s, c: S::f64s) -> S::f64s = mul_add_f64s;
        equal(a: S::f64s, b: S::f64s) -> S::m64s = equal_f64s;
        less(a: S::f64s, b: S::f64s) -> S::m64s = less_than_f64s;
        at_most(a: S::f64s, b: S::f64s) -> S::m64s = less_than_or_equal_f64s;
        select(mask: S::m64s, a: S::f64s, b: S::f64s) -> S::f64s = select_f64s;
    }

    fn widened(tensor: &Tensor) -> Cow<'_, [f64]> {
        tensor.as_slice().map_or_else(|| tensor.to_vec().into(), Cow::Borrowed)
    }

    fn rounded(values: Vec<f64>, dtype: DType, shape: &[usize]) -> Tensor {
        let wide = Tensor::new(shape, values);
        if dtype == DType::F64 { wide } else { wide.cast(dtype) }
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

/// At least `len` elements, with whatever they held.
#[inline(always)]
pub(crate) fn room<R: Lane>(buffer: &mut Vec<R>, len: usize) -> &mut [R] {
    if buffer.len() < len {
        buffer.resize(len, R::default());
    }
    buffer
}

/// Room for `count` vectors, none of which straddles a cache line.
#[inline(always)]
pub(crate) fn aligned_room<R: Lane, S: Simd>(buffer: &mut Vec<R>, count: usize) -> &mut [R::Vector<S>] {
    let lanes = lanes::<R, S>();
    let values = room(buffer, (count + 1) * lanes);
    let skipped = (values.as_ptr().addr().wrapping_neg() % size_of::<R::Vector<S>>()) / size_of::<R>();
    bytemuck::cast_slice_mut(&mut values[skipped..][..count * lanes])
}
