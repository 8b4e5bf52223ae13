//! A vector that carries its instruction set, so that kernels read as arithmetic.
//!
//! A number beside a vector stands for that value in each lane.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Sub};

use pulp::Simd;

use crate::lane::{self, Lane};

/// Compiles `body` for each instruction set, and runs the one for `arch`.
///
/// Only what is inlined into `body` gets those instructions, so closures and functions in it are `inline(always)`.
macro_rules! vectorized {
    ($arch:expr, |$simd:ident| $body:expr) => {
        match $arch {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            pulp::Arch::V3($simd) => $crate::vector::with_instructions(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon($simd) => $crate::vector::with_instructions(
                $simd,
                #[inline(always)]
                || $body,
            ),
            _ => {
                let $simd = pulp::Scalar;
                $body
            }
        }
    };
}
pub(crate) use vectorized;

/// The bound makes `body` a plain `FnOnce`. Any other closure is called through a shim, which may not be inlined.
#[inline(always)]
#[cfg(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) fn with_instructions<T>(simd: impl Simd, body: impl FnOnce() -> T) -> T {
    simd.vectorize(body)
}

#[derive(Clone, Copy)]
pub(crate) struct Vector<R: Lane, S: Simd> {
    simd: S,
    raw: R::Vector<S>,
}

/// The outcome of a comparison in each lane. It is false for a NaN.
#[derive(Clone, Copy)]
pub(crate) struct Mask<R: Lane, S: Simd> {
    simd: S,
    raw: R::Mask<S>,
}

/// A vector, or a number for each lane.
pub(crate) trait Operand<R: Lane, S: Simd>: Copy {
    fn raw(self, simd: S) -> R::Vector<S>;
}

impl<R: Lane, S: Simd> Operand<R, S> for Vector<R, S> {
    #[inline(always)]
    fn raw(self, _: S) -> R::Vector<S> {
        self.raw
    }
}

impl<R: Lane, S: Simd> Operand<R, S> for f64 {
    #[inline(always)]
    fn raw(self, simd: S) -> R::Vector<S> {
        R::splat(simd, R::of(self))
    }
}

impl<R: Lane, S: Simd> Mask<R, S> {
    #[inline(always)]
    pub fn select(self, if_true: impl Operand<R, S>, if_false: impl Operand<R, S>) -> Vector<R, S> {
        let simd = self.simd;
        Vector { simd, raw: R::select(simd, self.raw, if_true.raw(simd), if_false.raw(simd)) }
    }

    #[inline(always)]
    pub fn all(self) -> bool {
        self.select(0.0, 1.0).sum() == R::default()
    }
}

impl<R: Lane, S: Simd> Vector<R, S> {
    pub const LANES: usize = lane::lanes::<R, S>();

    #[inline(always)]
    pub fn from_raw(simd: S, raw: R::Vector<S>) -> Self {
        Self { simd, raw }
    }

    #[inline(always)]
    pub fn into_raw(self) -> R::Vector<S> {
        self.raw
    }

    #[inline(always)]
    pub fn splat(simd: S, value: R) -> Self {
        Self { simd, raw: R::splat(simd, value) }
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, R::default())
    }

    /// A number in each lane of a vector like this one.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self::splat(self.simd, R::of(value))
    }

    /// The first elements of `values`, and zeros past its end.
    #[inline(always)]
    pub fn load(simd: S, values: &[R]) -> Self {
        let is_whole = values.len() >= Self::LANES;
        Self { simd, raw: if is_whole { lane::load::<R, S>(values, 0) } else { R::load_partial(simd, values) } }
    }

    /// Writes as many lanes as `values` has room for.
    #[inline(always)]
    pub fn store(self, values: &mut [R]) {
        if values.len() >= Self::LANES {
            lane::store::<R, S>(values, 0, self.raw);
        } else {
            R::store_partial(self.simd, values, self.raw);
        }
    }

    #[inline(always)]
    pub fn elements(&self) -> &[R] {
        lane::elements::<R, S>(&self.raw)
    }

    #[inline(always)]
    pub fn elements_mut(&mut self) -> &mut [R] {
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.raw))
    }

    /// The first `count` lanes, and `fill` in the others.
    #[inline(always)]
    pub fn first(self, count: usize, fill: f64) -> Self {
        if count >= Self::LANES {
            return self;
        }
        Self::load(self.simd, &R::NUMBERS).less(Self::splat(self.simd, R::NUMBERS[count])).select(self, fill)
    }

    /// For the few operations that `pulp` lacks. The compiler joins the lanes into one instruction again.
    #[inline(always)]
    pub fn lane_by_lane(mut self, change: impl Fn(R) -> R) -> Self {
        for value in self.elements_mut() {
            *value = change(*value);
        }
        self
    }

    /// Replaces the lanes that are not `sound` by `slow(a, b)`. That is for rare arguments, such as huge angles.
    #[inline(always)]
    pub fn patched(self, sound: Mask<R, S>, [a, b]: [Self; 2], slow: fn(f64, f64) -> f64) -> Self {
        if sound.all() {
            return self;
        }
        let mut result = self;
        patch(result.elements_mut(), sound.select(1.0, 0.0).elements(), [a.elements(), b.elements()], slow);
        result
    }

    #[inline(always)]
    pub fn sum(self) -> R {
        R::sum(self.simd, self.raw)
    }

    /// `self · b + c`, fused where that is fast.
    #[inline(always)]
    pub fn mul_add(self, b: impl Operand<R, S>, c: impl Operand<R, S>) -> Self {
        Self { raw: R::mul_add(self.simd, self.raw, b.raw(self.simd), c.raw(self.simd)), ..self }
    }

    /// The same, always with one rounding.
    #[inline(always)]
    pub fn fused(self, b: impl Operand<R, S>, c: impl Operand<R, S>) -> Self {
        Self { raw: R::fused(self.simd, self.raw, b.raw(self.simd), c.raw(self.simd)), ..self }
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self { raw: R::sqrt(self.simd, self.raw), ..self }
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        self.constant(1.0) / self
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self ^ (self & -0.0)
    }

    /// The value, negated where `other` has its sign bit set.
    #[inline(always)]
    pub fn times_sign(self, other: Self) -> Self {
        self ^ (other & -0.0)
    }

    #[inline(always)]
    pub fn floor(self) -> Self {
        self.lane_by_lane(R::floor)
    }

    #[inline(always)]
    pub fn trunc(self) -> Self {
        self.abs().floor().times_sign(self)
    }

    /// A half goes to the even neighbour.
    #[inline(always)]
    pub fn round(self) -> Self {
        self.lane_by_lane(R::round_ties_even)
    }

    #[inline(always)]
    pub fn equal(self, other: impl Operand<R, S>) -> Mask<R, S> {
        Mask { simd: self.simd, raw: R::equal(self.simd, self.raw, other.raw(self.simd)) }
    }

    #[inline(always)]
    pub fn less(self, other: impl Operand<R, S>) -> Mask<R, S> {
        Mask { simd: self.simd, raw: R::less(self.simd, self.raw, other.raw(self.simd)) }
    }

    #[inline(always)]
    pub fn at_most(self, other: impl Operand<R, S>) -> Mask<R, S> {
        Mask { simd: self.simd, raw: R::at_most(self.simd, self.raw, other.raw(self.simd)) }
    }

    #[inline(always)]
    pub fn greater(self, other: impl Operand<R, S>) -> Mask<R, S> {
        Mask { simd: self.simd, raw: R::less(self.simd, other.raw(self.simd), self.raw) }
    }

    /// Whether it is neither zero, subnormal, infinite nor NaN.
    #[inline(always)]
    pub fn is_normal(self) -> Mask<R, S> {
        self.abs().less(f64::INFINITY).select(self.abs(), 0.0).greater(R::MIN_NORMAL)
    }

    /// The greater of the two, or a NaN if either is one.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.less(other).select(other, other.equal(other).select(self, other))
    }

    /// The same for the lesser.
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.greater(other).select(other, other.equal(other).select(self, other))
    }
}

#[cold]
#[inline(never)]
fn patch<R: Lane>(results: &mut [R], sound: &[R], [a, b]: [&[R]; 2], slow: fn(f64, f64) -> f64) {
    for lane in (0..results.len()).filter(|&lane| sound[lane] == R::default()) {
        results[lane] = R::of(slow(a[lane].to_f64(), b[lane].to_f64()));
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $lanes:ident),*) => {$(
        impl<R: Lane, S: Simd, T: Operand<R, S>> $operator<T> for Vector<R, S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: T) -> Self {
                Self { raw: R::$lanes(self.simd, self.raw, other.raw(self.simd)), ..self }
            }
        }
    )*};
}
operators!(Add add add, Sub sub sub, Mul mul mul, Div div div, BitAnd bitand and, BitOr bitor or, BitXor bitxor xor);

impl<R: Lane, S: Simd> Neg for Vector<R, S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self ^ -0.0
    }
}
