//! `constant`, `cast` and `dequantize`.

use opdiff_oracle::ops::Constant;
use opdiff_oracle::{DType, Shape, Tensor};

use crate::check::{Result, ensure, floats};
use crate::kernel::{FloatKernel, Kernel, Known, Real};
use crate::shape::{self, counts, elements, limited, split};

pub(crate) fn constant(attrs: &Constant) -> Result<Known> {
    let shape = limited(counts("a length", &attrs.shape, 0)?)?;
    ensure!([1, elements(&shape)].contains(&attrs.data.len()), "{} values do not fill {shape:?}", attrs.data.len());
    let values: Vec<f64> = attrs.data.iter().copied().cycle().take(elements(&shape)).collect();
    Ok(Known(Tensor::from_f64(attrs.dtype, &shape, &values)))
}

pub(crate) struct Casting {
    to: DType,
    shape: Shape,
}

impl Casting {
    pub fn new(to: DType, x: &Tensor) -> Self {
        Self { to, shape: x.shape().into() }
    }
}

impl Kernel for Casting {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn forward(&self, args: &[&Tensor]) -> Tensor {
        args[0].cast(self.to)
    }

    fn backward(&self, args: &[&Tensor], upstream: &Tensor, _: usize) -> Tensor {
        upstream.cast(args[0].dtype())
    }
}

const SCALE: usize = 1;

pub(crate) struct Dequantizing {
    shape: Shape,
    /// For each element, its exact distance from the zero point and the position of its scale.
    terms: Vec<(f64, usize)>,
}

impl Dequantizing {
    pub fn new(axis: i64, args: &[&Tensor]) -> Result<Self> {
        let (levels, scale, zero) = (args[0], args[SCALE], args.get(2));
        let dtype = levels.dtype();
        ensure!(matches!(dtype, DType::I8 | DType::U8 | DType::I32), "expected i8, u8 or i32, not {dtype}");
        floats(&[scale])?;
        ensure!(scale.rank() <= 1, "the scale must be a scalar or a vector");
        let (_, len, inner) =
            if scale.len() == 1 { (1, 1, 1) } else { split(levels.shape(), shape::axis(axis, levels.rank())?) };
        ensure!(scale.len() == len, "an axis of length {len} cannot have {} scales", scale.len());
        ensure!(
            zero.is_none_or(|zero| zero.dtype() == dtype && zero.rank() <= 1 && zero.len() == len),
            "expected one {dtype} zero point for each scale"
        );
        let term = |at: usize| {
            let channel = at / inner % len;
            (levels.get(at) - zero.map_or(0.0, |zero| zero.get(channel)), channel)
        };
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
