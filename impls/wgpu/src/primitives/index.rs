//! Gathers and scatters.
//!
//! Whatever writes through indices sorts them first. Each element then joins its own updates in
//! their order, so the result is the same in every run.

use opdiff_oracle::ops::Reduction;
use opdiff_oracle::{DType, Failure, Shape, Spec};

use super::lowered::Lowered;
use crate::batch::Batch;
use crate::shader::buffer::kind;
use crate::shader::elementwise::operator;
use crate::shader::join;
use crate::shader::lookup::{Resolve, range};
use crate::tasks::fold::{Folding, Rows};
use crate::tasks::lookup::Sorting;
use crate::view::{self, View, around, elements};

const DATA: usize = 0;
const INDICES: usize = 1;
const UPDATES: usize = 2;

/// The rows that some indices name, of data that is read as `[outer, rows, inner]`.
pub(super) struct Lookup {
    places: View,
    layout: [usize; 3],
}

/// The index tuples of a lookup.
struct Tuples<'a> {
    /// The first index of each.
    firsts: View,
    /// The words from one index of a tuple to the next.
    stride: u32,
    /// The lengths of the axes that a place counts over.
    space: &'a [usize],
    /// Those of them that the indices are for.
    named: std::ops::Range<usize>,
    /// Those below this that are not named take the tuple's own position.
    shared: usize,
}

impl Tuples<'_> {
    fn resolve(self, batch: &mut Batch) -> View {
        let (strides, shape) = (View::dense(DType::I32, self.space, 0, 0).strides, &self.firsts.shape);
        let own = |axis: usize| if axis < self.shared && !self.named.contains(&axis) { strides[axis] } else { 0 };
        let positions = View { strides: (0..shape.len()).map(own).collect(), ..View::dense(DType::I32, shape, 0, 0) };
        let axes: Vec<u32> = self.named.clone().flat_map(|axis| [self.space[axis] as u32, strides[axis]]).collect();
        let out = batch.zeros(DType::I32, shape);
        let record = Resolve {
            walk: batch.walk(&[&self.firsts, &positions], &out, 1),
            is_wide: (self.firsts.dtype == DType::I64).into(),
            width: self.named.len() as u32,
            stride: self.stride,
            axes: batch.push(&axes),
        };
        View { ready: batch.task(kind::RESOLVE, out.dtype, out.len(), &record.words(), &[&self.firsts]), ..out }
    }
}

impl Lookup {
    /// Each index names a slice across the axis.
    pub fn along(batch: &mut Batch, axis: i64, args: &[View]) -> Self {
        let layout = around(&args[DATA].shape, view::axis(axis, args[DATA].rank()));
        let tuples = Tuples { firsts: args[INDICES].clone(), stride: 0, space: &layout[1..2], named: 0..1, shared: 0 };
        Self { places: tuples.resolve(batch), layout }
    }

    /// Each index names one element, in the line along the axis that it stands in.
    pub fn elements(batch: &mut Batch, axis: i64, args: &[View]) -> Self {
        let (space, axis) = (&args[DATA].shape, view::axis(axis, args[DATA].rank()));
        let tuples =
            Tuples { firsts: args[INDICES].clone(), stride: 0, space, named: axis..axis + 1, shared: space.len() };
        Self { places: tuples.resolve(batch), layout: [1, elements(space), 1] }
    }

    /// Each tuple along the last axis of the indices names a slice, after the first `shared` axes.
    pub fn tuples(batch: &mut Batch, shared: usize, args: &[View]) -> Self {
        let (indices, last) = (&args[INDICES], args[INDICES].rank() - 1);
        let (space, slice) = args[DATA].shape.split_at(shared + indices.shape[last]);
        let firsts = indices.permuted(&(0..last).collect::<Shape>());
        let tuples = Tuples { firsts, stride: indices.strides[last], space, named: shared..space.len(), shared };
        Self { places: tuples.resolve(batch), layout: [1, elements(space), elements(slice)] }
    }

    /// The layout of what it names.
    fn named(&self) -> [usize; 3] {
        [self.layout[0], self.places.len(), self.layout[2]]
    }

    fn take(&self, batch: &mut Batch, source: &View, shape: &[usize]) -> View {
        batch.take(source, self.layout, &self.places).reshaped(shape)
    }

    pub fn gather(self, batch: &mut Batch, data: &View, out: &Spec) -> Lowered {
        let (result, places, shape) = (self.take(batch, data, &out.shape), self.places.clone(), data.shape.clone());
        let lowered = Lowered::new(result, move |batch, upstream, _| {
            let sorting = batch.sort(&self.places);
            let ranges = batch.ranges(&sorting, range::ROW, self.layout[1]);
            let rows = Rows::Ranged { sorting: &sorting, ranges: &ranges, taps: 1 };
            batch.fold(upstream, self.named(), Folding::sum(rows)).reshaped(&shape)
        });
        Lowered { places: Some(places), ..lowered }
    }

    pub fn scatter(self, batch: &mut Batch, reduction: Reduction, args: &[View]) -> Result<Lowered, Failure> {
        let (places, sorting) = (self.places.clone(), batch.sort(&self.places));
        let scatter = Scatter { lookup: self, sorting, data: args[DATA].clone(), updates: args[UPDATES].clone() };
        let lowered = match reduction {
            Reduction::None => scatter.replace(batch),
            Reduction::Add => scatter.add(batch),
            Reduction::Mul => scatter.multiply(batch),
            Reduction::Max => scatter.extreme(batch, join::MAX),
            Reduction::Min => scatter.extreme(batch, join::MIN),
            other => return Err(Failure::unsupported(format!("reduction {other}"))),
        };
        Ok(Lowered { places: Some(places), ..lowered })
    }
}

struct Scatter {
    lookup: Lookup,
    sorting: Sorting,
    data: View,
    updates: View,
}

impl Scatter {
    /// For each update, the element of `source` that it meets.
    fn met(&self, batch: &mut Batch, source: &View) -> View {
        self.lookup.take(batch, source, &self.updates.shape)
    }

    /// Joins `seed` with some of the updates: for [`range::ROW`] it is like the data, and otherwise like them.
    fn fold(&self, batch: &mut Batch, join: u32, range: u32, seed: &View) -> View {
        let count = if range == range::ROW { self.lookup.layout[1] } else { self.lookup.places.len() };
        let ranges = batch.ranges(&self.sorting, range, count);
        let rows = Rows::Ranged { sorting: &self.sorting, ranges: &ranges, taps: 1 };
        let folding = Folding { join, rows, weights: None, seed: Some(seed) };
        batch.fold(&self.updates, self.lookup.named(), folding).reshaped(&seed.shape)
    }

    /// The last update of a place stays. Each of them gets the place's gradient, as in PyTorch.
    fn replace(self, batch: &mut Batch) -> Lowered {
        let layout = self.lookup.layout;
        let last = batch.ranges(&self.sorting, range::LAST, layout[1]);
        let (written, data) = (batch.take(&self.updates, self.lookup.named(), &last), batch.dense(&self.data, &layout));
        Lowered::new(batch.choose(&written, &data, &last).reshaped(&self.data.shape), move |batch, upstream, arg| {
            if arg == UPDATES {
                return self.met(batch, upstream);
            }
            let (zeros, upstream) = (Batch::zero(upstream.dtype).stretched(&layout), batch.dense(upstream, &layout));
            batch.choose(&zeros, &upstream, &last).reshaped(&self.data.shape)
        })
    }

    fn add(self, batch: &mut Batch) -> Lowered {
        let result = self.fold(batch, join::ADD, range::ROW, &self.data);
        Lowered::new(result, move |batch, upstream, arg| match arg {
            UPDATES => self.met(batch, upstream),
            _ => upstream.clone(),
        })
    }

    /// A factor's gradient is the product of the others, so a zero among them is no special case.
    fn multiply(self, batch: &mut Batch) -> Lowered {
        Lowered::new(self.fold(batch, join::MUL, range::ROW, &self.data), move |batch, upstream, arg| {
            if arg == DATA {
                return self.fold(batch, join::MUL, range::ROW, upstream);
            }
            let own = batch.map(operator::MUL, upstream, &self.data);
            let own = self.met(batch, &own);
            let earlier = self.fold(batch, join::MUL, range::EARLIER, &own);
            self.fold(batch, join::MUL, range::LATER, &earlier)
        })
    }

    /// The gradient goes to the first that has the result's value.
    fn extreme(self, batch: &mut Batch, join: u32) -> Lowered {
        let result = self.fold(batch, join, range::ROW, &self.data);
        Lowered::new(result.clone(), move |batch, upstream, arg| {
            if arg == DATA {
                let wins = batch.map(operator::SAME, &self.data, &result);
                return batch.only_where(&wins, upstream);
            }
            let [data, best, grad] = [&self.data, &result, upstream].map(|view| self.met(batch, view));
            let earlier = self.fold(batch, join, range::EARLIER, &data);
            let [ties, is_late] = [&self.updates, &earlier].map(|view| batch.map(operator::SAME, view, &best));
            let grad = batch.only_where(&ties, &grad);
            batch.select(&is_late, &Batch::zero(grad.dtype), &grad)
        })
    }
}
