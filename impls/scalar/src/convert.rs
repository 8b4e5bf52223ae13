//! `constant`, `cast` and `dequantize`.

use opdiff_oracle::ops::{Cast, Constant, Dequantize};
use opdiff_oracle::{DType, Shape, Tensor};

use crate::check::{Result, ensure, floats};
use crate::kernel::{FloatKernel, Kernel, Known, Real};
use crate::shape::{self, count, counts, elements, limited, positions, strides};

pub(crate) fn constant(attrs: &Constant) -> Result<Known> {
    let shape = limited(counts("a length", &attrs.shape, 0)?)?;
    ensure!([1, elements(&shape)].contains(&attrs.data.len()), "{} values do not fill {shape:?}", attrs.data.len());
    Ok(Known(if attrs.data.len() == elements(&shape) {
        Tensor::from_f64(attrs.dtype, &shape, &attrs.data)
    } else {
        Tensor::from_f64(attrs.dtype, &shape, &vec![attrs.data[0]; elements(&shape)])
    }))
}

pub(crate) struct Casting {
    to: DType,
    saturates: bool,
    shape: Shape,
}

impl Casting {
    pub fn new(&Cast { to, saturate, .. }: &Cast, x: &Tensor) -> Self {
        Self { to, saturates: saturate && to.is_float() && to.is_quantized(), shape: x.shape().into() }
    }
}

impl Kernel for Casting {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn forward(self: Box<Self>, args: &[&Tensor]) -> Tensor {
        if !self.saturates {
            return args[0].cast(self.to);
        }
        let most = self.to.max_value();
        Tensor::from_f64(
            self.to,
            &self.shape,
            &args[0].to_vec::<f64>().iter().map(|value| value.clamp(-most, most)).collect::<Vec<_>>(),
        )
    }

    fn backward(&self, args: &[&Tensor], upstream: &Tensor, _: usize) -> Tensor {
        upstream.cast(args[0].dtype())
    }
}

const SCALE: usize = 1;

/// A validated `dequantize`.
pub struct Dequantizing {
    shape: Shape,
    /// For each element, its exact distance from the zero point and the position of its scale.
    pub terms: Vec<(f64, usize)>,
}

impl Dequantizing {
    /// Validates the operands.
    pub fn new(attrs: &Dequantize, args: &[&Tensor]) -> Result<Self> {
        let (levels, scale, zero) = (args[0], args[SCALE], args.get(2));
        let (dtype, block) = (levels.dtype(), count("block_size", attrs.block_size, 0)?);
        ensure!(dtype.is_quantized() || (dtype.is_integer() && dtype.size() <= 4), "{dtype} holds no levels");
        floats(&[scale])?;
        let channels = if block == 0 && scale.len() == 1 {
            vec![0; levels.len()]
        } else {
            let (axis, mut expected) = (shape::axis(attrs.axis, levels.rank())?, Shape::from_slice(levels.shape()));
            for (other, len) in expected.iter_mut().enumerate() {
                *len = if other == axis {
                    len.div_ceil(block.max(1))
                } else if block == 0 {
                    1
                } else {
                    *len
                };
            }
            let fits = if block == 0 { scale.len() == expected[axis] } else { scale.shape() == &expected[..] };
            ensure!(fits, "shape {:?} cannot have scales of shape {:?}", levels.shape(), scale.shape());
            let strides = strides(&expected);
            let number =
                |other: usize, step: usize| if other == axis { step / block.max(1) } else { step % expected[other] };
            positions(levels.shape(), |other, step| number(other, step) * strides[other])
        };
        ensure!(block > 0 || scale.rank() <= 1, "the scale must be a scalar or a vector");
        ensure!(
            zero.is_none_or(|zero| zero.dtype() == dtype
                && zero.rank() <= scale.rank().max(1)
                && zero.len() == scale.len()),
            "expected one {dtype} zero point for each scale"
        );
        let term = |at: usize| (levels.get(at) - zero.map_or(0.0, |zero| zero.get(channels[at])), channels[at]);
        Ok(Self { shape: levels.shape().into(), terms: (0..levels.len()).map(term).collect() })
    }
}

impl FloatKernel for Dequantizing {
    const DATA: usize = SCALE;

    fn out_shape(&self) -> &[usize] {
        &self.shape
    }

    fn values<R: Real>(&self, args: &[&[R]]) -> Vec<R> {
        self.terms.iter().map(|&(level, channel)| R::from_f64(level) * args[SCALE][channel]).collect()
    }

    fn gradient<R: Real>(&self, args: &[&[R]], upstream: &[R], _: usize) -> Vec<R> {
        let mut grad = vec![R::ZERO; args[SCALE].len()];
        for (&(level, channel), &arriving) in self.terms.iter().zip(upstream) {
            grad[channel] += R::from_f64(level) * arriving;
        }
        grad
    }
}
