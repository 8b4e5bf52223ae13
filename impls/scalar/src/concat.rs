//! `concat`.

use opdiff_oracle::{Element, Shape, Tensor, with_any_element};

use crate::check::{Result, ensure, one_dtype};
use crate::kernel::Kernel;
use crate::shape::{self, elements, limited};

pub(crate) struct Concatenation {
    shape: Shape,
    axis: usize,
}

impl Concatenation {
    pub fn new(axis: i64, args: &[&Tensor]) -> Result<Self> {
        one_dtype(args)?;
        let (first, axis) = (args[0].shape(), shape::axis(axis, args[0].rank())?);
        let mut shape = Shape::from_slice(first);
        for other in args[1..].iter().map(|arg| arg.shape()) {
            ensure!(
                other.len() == first.len() && other[..axis] == first[..axis] && other[axis + 1..] == first[axis + 1..],
                "shapes {first:?} and {other:?} differ off axis {axis}"
            );
            shape[axis] += other[axis];
        }
        Ok(Self { shape: limited(shape)?, axis })
    }

    /// The elements from the axis on, which stay together.
    fn run(&self, part: &Tensor) -> usize {
        elements(&part.shape()[self.axis..])
    }

    fn joined<T: Element>(&self, args: &[&Tensor]) -> Tensor {
        let mut out = Vec::with_capacity(elements(&self.shape));
        for block in 0..elements(&self.shape[..self.axis]) {
            for part in args {
                let (values, run) = (part.as_slice::<T>().unwrap_or_default(), self.run(part));
                out.extend_from_slice(&values[block * run..][..run]);
            }
        }
        Tensor::new(&self.shape, out)
    }

    fn part<T: Element>(&self, args: &[&Tensor], whole: &Tensor, arg: usize) -> Tensor {
        let (skipped, run) = (args[..arg].iter().map(|part| self.run(part)).sum(), self.run(args[arg]));
        let mut out = Vec::with_capacity(args[arg].len());
        for block in whole.as_slice::<T>().unwrap_or_default().chunks_exact(self.run(whole).max(1)) {
            out.extend_from_slice(&block[skipped..][..run]);
        }
        Tensor::new(args[arg].shape(), out)
    }
}

impl Kernel for Concatenation {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn forward(self: Box<Self>, args: &[&Tensor]) -> Tensor {
        with_any_element!(args[0].dtype(), T => self.joined::<T>(args))
    }

    fn backward(&self, args: &[&Tensor], upstream: &Tensor, arg: usize) -> Tensor {
        let part = with_any_element!(upstream.dtype(), T => self.part::<T>(args, upstream, arg));
        if part.dtype() == args[arg].dtype() { part } else { part.cast(args[arg].dtype()) }
    }
}
