//! What a validated op can do, and the types that it computes in.

use std::borrow::Cow;
use std::ops::{Add, AddAssign, Div, Mul, MulAssign, Neg, Rem, Sub};

use opdiff_oracle::{DType, Element, Tensor};
use smallvec::SmallVec;

/// An op whose operands have been validated.
pub(crate) trait Kernel {
    /// The shape of the result.
    fn shape(&self) -> &[usize];
    fn forward(self: Box<Self>, args: &[&Tensor]) -> Tensor;
    /// The gradient of the float operand `arg`.
    fn backward(&self, args: &[&Tensor], upstream: &Tensor, arg: usize) -> Tensor;
}

/// A result that is computed already, and does not change with small changes of the operands.
pub(crate) struct Known(pub Tensor);

impl Kernel for Known {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn forward(self: Box<Self>, _: &[&Tensor]) -> Tensor {
        self.0
    }

    fn backward(&self, args: &[&Tensor], _: &Tensor, arg: usize) -> Tensor {
        Tensor::zeros(args[arg].dtype(), args[arg].shape())
    }
}

/// A [`Kernel`] that does arithmetic. Its operands are widened to `R`, and its results rounded back.
pub(crate) trait FloatKernel {
    /// The operand whose dtype the result has.
    const DATA: usize = 0;
    fn out_shape(&self) -> &[usize];
    fn values<R: Real>(&self, args: &[&[R]]) -> Vec<R>;
    fn gradient<R: Real>(&self, args: &[&[R]], upstream: &[R], arg: usize) -> Vec<R>;
}

/// `f32` or `f64`.
pub(crate) trait Real:
    Element
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + MulAssign
    + std::iter::Sum
{
    const ZERO: Self;
    const ONE: Self;
    fn exp(self) -> Self;
    fn ln(self) -> Self;
}

macro_rules! reals {
    ($($real:ty),*) => {$(
        impl Real for $real {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            fn exp(self) -> Self {
                <$real>::exp(self)
            }
            fn ln(self) -> Self {
                <$real>::ln(self)
            }
        }
    )*};
}
reals!(f32, f64);

pub(crate) fn widened<R: Real>(tensor: &Tensor) -> Cow<'_, [R]> {
    tensor.as_slice().map_or_else(|| tensor.to_vec().into(), Cow::Borrowed)
}

pub(crate) fn rounded<R: Real>(values: Vec<R>, dtype: DType, shape: &[usize]) -> Tensor {
    let wide = Tensor::new(shape, values);
    if dtype == R::DTYPE { wide } else { wide.cast(dtype) }
}

fn with_widened<R: Real>(args: &[&Tensor], work: impl FnOnce(&[&[R]]) -> Vec<R>) -> Vec<R> {
    let wide: SmallVec<[Cow<[R]>; 3]> = args.iter().map(|arg| widened(arg)).collect();
    work(&wide.iter().map(|values| &**values).collect::<SmallVec<[_; 3]>>())
}

impl<K: FloatKernel> Kernel for K {
    fn shape(&self) -> &[usize] {
        self.out_shape()
    }

    fn forward(self: Box<Self>, args: &[&Tensor]) -> Tensor {
        match args[K::DATA].dtype() {
            DType::F64 => rounded(with_widened::<f64>(args, |args| self.values(args)), DType::F64, self.shape()),
            dtype => rounded(with_widened::<f32>(args, |args| self.values(args)), dtype, self.shape()),
        }
    }

    fn backward(&self, args: &[&Tensor], upstream: &Tensor, arg: usize) -> Tensor {
        let (dtype, shape) = (args[arg].dtype(), args[arg].shape());
        if dtype == DType::F64 {
            rounded(with_widened::<f64>(args, |args| self.gradient(args, &widened(upstream), arg)), dtype, shape)
        } else {
            rounded(with_widened::<f32>(args, |args| self.gradient(args, &widened(upstream), arg)), dtype, shape)
        }
    }
}
