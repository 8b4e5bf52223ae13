//! The kernel of ops that copy elements from listed places. Its backward pass adds each gradient to its source.

use opdiff_oracle::{DType, Element, Shape, Tensor, with_any_element};

use crate::kernel::{Kernel, Real, rounded, widened};

/// An element of an operand.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub arg: usize,
    pub at: usize,
}

pub(crate) struct Moves {
    pub shape: Shape,
    /// Where each run of the result starts reading, or `None` where it is `fill`.
    pub sources: Vec<Option<Source>>,
    /// The neighbouring elements that move together.
    pub run: usize,
    pub fill: f64,
    /// The operand whose dtype the result has.
    pub data: usize,
}

impl Moves {
    pub fn new(shape: Shape, sources: Vec<Option<Source>>) -> Self {
        Self { shape, sources, run: 1, fill: 0.0, data: 0 }
    }

    /// Reads the first operand at these positions.
    pub fn reading(shape: Shape, positions: impl IntoIterator<Item = usize>) -> Self {
        Self::new(shape, positions.into_iter().map(|at| Some(Source { arg: 0, at })).collect())
    }

    fn copy<T: Element>(&self, args: &[&Tensor]) -> Tensor {
        // Operands of other dtypes, such as indices, are never a source.
        let args: Vec<&[T]> = args.iter().map(|arg| arg.as_slice().unwrap_or_default()).collect();
        let mut out = Vec::with_capacity(self.sources.len() * self.run);
        for source in &self.sources {
            for step in 0..self.run {
                out.push(source.map_or_else(|| T::from_f64(self.fill), |Source { arg, at }| args[arg][at + step]));
            }
        }
        Tensor::new(&self.shape, out)
    }

    fn add_back<R: Real>(&self, x: &Tensor, upstream: &Tensor, arg: usize) -> Tensor {
        let (mut grad, upstream) = (vec![R::ZERO; x.len()], widened::<R>(upstream));
        for (out, source) in self.sources.iter().enumerate() {
            if let Some(source) = source.filter(|source| source.arg == arg) {
                for step in 0..self.run {
                    grad[source.at + step] += upstream[out * self.run + step];
                }
            }
        }
        rounded(grad, x.dtype(), x.shape())
    }
}

impl Kernel for Moves {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn forward(self: Box<Self>, args: &[&Tensor]) -> Tensor {
        with_any_element!(args[self.data].dtype(), T => self.copy::<T>(args))
    }

    fn backward(&self, args: &[&Tensor], upstream: &Tensor, arg: usize) -> Tensor {
        match args[arg].dtype() {
            DType::F64 => self.add_back::<f64>(args[arg], upstream, arg),
            _ => self.add_back::<f32>(args[arg], upstream, arg),
        }
    }
}
