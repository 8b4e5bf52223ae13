//! Index arithmetic on dense tensors.

use opdiff_oracle::{Shape, Tensor};

pub fn elements(shape: &[usize]) -> usize {
    shape.iter().product()
}

/// An axis that may be counted from the back, counted from the front.
pub fn from_front(axis: i64, rank: usize) -> usize {
    axis.rem_euclid(rank.max(1) as i64) as usize
}

pub fn unravel(mut at: usize, shape: &[usize]) -> Shape {
    let mut index = Shape::from_slice(shape);
    for step in index.iter_mut().rev() {
        (*step, at) = (at % *step, at / *step);
    }
    index
}

/// The position of `index`. A step past the end of its axis wraps, and so does each step of a broadcast axis.
pub fn ravel(index: &[usize], shape: &[usize]) -> usize {
    index[index.len() - shape.len()..].iter().zip(shape).fold(0, |at, (step, len)| at * len + step % len)
}

/// For each element of shape `to`, the one that it reads when `from` is broadcast.
pub fn stretched(from: &[usize], to: &[usize]) -> Vec<usize> {
    (0..elements(to)).map(|at| ravel(&unravel(at, to), from)).collect()
}

/// A tensor whose elements count up from `first`. An op that moves data shows on it where it reads.
pub fn numbered(shape: &[usize], first: usize) -> Tensor {
    Tensor::new(shape, (first..first + elements(shape)).map(|at| at as f64).collect())
}

pub fn positions(numbered: &Tensor) -> Vec<usize> {
    numbered.to_vec::<f64>().into_iter().map(|at| at as usize).collect()
}

/// `tensor` with each element read from the index that `misplace` makes of its own.
pub fn reread(tensor: &Tensor, misplace: impl Fn(&mut [usize])) -> Tensor {
    let source = |at| {
        let mut index = unravel(at, tensor.shape());
        misplace(&mut index);
        ravel(&index, tensor.shape())
    };
    tensor.take(tensor.shape(), &(0..tensor.len()).map(source).collect::<Vec<_>>())
}

/// `tensor` with each element replaced by a function of its index and value.
pub fn mapped(tensor: &Tensor, change: impl Fn(&[usize], f64) -> f64) -> Tensor {
    let values: Vec<f64> = (0..tensor.len()).map(|at| change(&unravel(at, tensor.shape()), tensor.get(at))).collect();
    Tensor::from_f64(tensor.dtype(), tensor.shape(), &values)
}

/// The same elements in another shape, repeated or cut to fill it.
pub fn refilled(tensor: &Tensor, shape: &[usize]) -> Tensor {
    if tensor.is_empty() {
        return Tensor::zeros(tensor.dtype(), shape);
    }
    tensor.take(shape, &(0..tensor.len()).cycle().take(elements(shape)).collect::<Vec<_>>())
}
