//! Gathers and scatters. A scatter writes the places that the matching gather reads.

use std::borrow::Cow;

use opdiff_oracle::ops::Reduction;
use opdiff_oracle::{DType, Failure, Shape, Tensor};

use crate::check::{Result, ensure, floats, one_dtype, unknown};
use crate::fold::{self, Fold};
use crate::kernel::Kernel;
use crate::moves::{Moves, Source};
use crate::shape::{self, elements, from_front, limited, positions, split, strides};

const DATA: usize = 0;
const INDICES: usize = 1;
const UPDATES: usize = 2;

/// The places in `data` that `indices` name, validated.
pub struct Lookup {
    /// The shape of what is named.
    pub shape: Shape,
    /// Where each run of neighbouring elements starts in the data.
    pub starts: Vec<usize>,
    /// The length of a run.
    pub run: usize,
}

fn stated(indices: &Tensor) -> Result<Cow<'_, [i64]>> {
    ensure!(matches!(indices.dtype(), DType::I32 | DType::I64), "indices must be i32 or i64, not {}", indices.dtype());
    Ok(indices.as_slice().map_or_else(|| indices.to_vec().into(), Cow::Borrowed))
}

fn place(index: i64, len: usize) -> Result<usize> {
    from_front(index, len).ok_or_else(|| Failure::Error(format!("index {index} is out of range for length {len}")))
}

impl Lookup {
    /// The shape of the indices replaces the axis.
    pub fn gather(axis: i64, args: &[&Tensor]) -> Result<Self> {
        Self::along(axis, args, args[INDICES].shape())
    }

    /// The number of the indices replaces the axis.
    pub fn index_select(axis: i64, args: &[&Tensor]) -> Result<Self> {
        Self::along(axis, args, &[args[INDICES].len()])
    }

    fn along(axis: i64, args: &[&Tensor], replacement: &[usize]) -> Result<Self> {
        let (data, axis) = (args[DATA].shape(), shape::axis(axis, args[DATA].rank())?);
        let shape = limited(data[..axis].iter().chain(replacement).chain(&data[axis + 1..]).copied().collect())?;
        let (outer, len, run) = split(data, axis);
        let rows: Vec<usize> = stated(args[INDICES])?.iter().map(|&index| place(index, len)).collect::<Result<_>>()?;
        let mut starts = Vec::with_capacity(outer * rows.len());
        for block in 0..outer {
            starts.extend(rows.iter().map(|row| (block * len + row) * run));
        }
        Ok(Self { shape, starts, run })
    }

    /// Each index replaces its own position along the axis.
    pub fn elements(axis: i64, args: &[&Tensor]) -> Result<Self> {
        let (data, shape, axis) = (args[DATA].shape(), args[INDICES].shape(), shape::axis(axis, args[DATA].rank())?);
        ensure!(
            shape.len() == data.len() && (0..data.len()).all(|other| other == axis || shape[other] <= data[other]),
            "indices of shape {shape:?} do not fit data of shape {data:?}"
        );
        let strides = strides(data);
        let mut starts = positions(shape, |other, step| if other == axis { 0 } else { step * strides[other] });
        for (start, &index) in starts.iter_mut().zip(&*stated(args[INDICES])?) {
            *start += place(index, data[axis])? * strides[axis];
        }
        Ok(Self { shape: shape.into(), starts, run: 1 })
    }

    /// The last axis of the indices holds tuples, each of which names a slice of its batch.
    pub fn tuples(batch_dims: i64, args: &[&Tensor]) -> Result<Self> {
        let (data, indices) = (args[DATA].shape(), args[INDICES].shape());
        let batch = shape::count("batch_dims", batch_dims, 0)?;
        ensure!(
            batch < data.len().min(indices.len()) && data[..batch] == indices[..batch],
            "shapes {data:?} and {indices:?} do not share {batch} axes and have one more"
        );
        let (listed, width) = (&indices[..indices.len() - 1], indices[indices.len() - 1]);
        ensure!(width > 0 && batch + width <= data.len(), "tuples of {width} do not fit data of shape {data:?}");
        let (slice, strides) = (&data[batch + width..], strides(data));
        let shape = limited(listed.iter().chain(slice).copied().collect())?;
        let mut starts = positions(listed, |axis, step| if axis < batch { step * strides[axis] } else { 0 });
        for (start, tuple) in starts.iter_mut().zip(stated(args[INDICES])?.chunks(width)) {
            for (axis, &index) in (batch..).zip(tuple) {
                *start += place(index, data[axis])? * strides[axis];
            }
        }
        Ok(Self { shape, starts, run: elements(slice) })
    }

    /// Checks the updates of a scatter to these places.
    pub fn check_updates(&self, reduction: Reduction, args: &[&Tensor]) -> Result<()> {
        let given = args[UPDATES].shape();
        ensure!(given == &self.shape[..], "expected updates of shape {:?}, not {given:?}", self.shape);
        let joined = [args[DATA], args[UPDATES]];
        if reduction == Reduction::None { one_dtype(&joined) } else { floats(&joined) }
    }

    pub(crate) fn moves(self) -> Moves {
        Moves { run: self.run, ..Moves::reading(self.shape, self.starts) }
    }

    pub(crate) fn scatter(self, reduction: Reduction, args: &[&Tensor]) -> Result<Box<dyn Kernel>> {
        self.check_updates(reduction, args)?;
        let fold = match reduction {
            Reduction::None => Fold::Last,
            Reduction::Add => Fold::Sum,
            Reduction::Mul => Fold::Product,
            Reduction::Max => Fold::Max,
            Reduction::Min => Fold::Min,
            other => return Err(unknown("reduction", other)),
        };
        let own = (0..args[DATA].len()).map(|at| (at, Source { arg: DATA, at }));
        let places = self.starts.iter().flat_map(|&start| start..start + self.run);
        let updates = places.enumerate().map(|(at, place)| (place, Source { arg: UPDATES, at }));
        Ok(fold::kernel(fold, args[DATA].shape().into(), own.chain(updates).collect::<Vec<_>>(), args))
    }
}
