//! Gathers and scatters.
//!
//! Whatever writes through indices sorts them first. Each element then joins its own updates in
//! their order, so the result is the same in every run.

use opdiff_oracle::ops::Reduction;
use opdiff_oracle::{DType, Failure, Shape, Spec};

use super::Lowered;
use crate::program::Program;
use crate::shader::elementwise::formula;
use crate::shader::fold::join;
use crate::shader::kind;
use crate::shader::lookup::{Resolve, range};
use crate::steps::{Folding, Rows, Sorting, around};
use crate::view::{self, View, elements, working};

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
    fn resolve(self, program: &mut Program) -> View {
        let (strides, shape) = (View::dense(DType::I32, self.space, 0, 0).strides, &self.firsts.shape);
        let own = |axis: usize| if axis < self.shared && !self.named.contains(&axis) { strides[axis] } else { 0 };
        let positions = View { strides: (0..shape.len()).map(own).collect(), ..View::dense(DType::I32, shape, 0, 0) };
        let axes: Vec<u32> = self.named.clone().flat_map(|axis| [self.space[axis] as u32, strides[axis]]).collect();
        let out = program.zeros(DType::I32, shape);
        let record = Resolve {
            walk: program.walk(&[&self.firsts, &positions], &out, 1),
            is_wide: (self.firsts.dtype == DType::I64).into(),
            width: self.named.len() as u32,
            stride: self.stride,
            axes: program.push(&axes),
        };
        View { ready: program.step(kind::RESOLVE, out.dtype, out.len(), &record.words(), &[&self.firsts]), ..out }
    }
}

impl Lookup {
    /// Each index names a slice across the axis.
    pub fn along(program: &mut Program, axis: i64, args: &[View]) -> Self {
        let layout = around(&args[DATA].shape, view::axis(axis, args[DATA].rank()));
        let tuples = Tuples { firsts: args[INDICES].clone(), stride: 0, space: &layout[1..2], named: 0..1, shared: 0 };
        Self { places: tuples.resolve(program), layout }
    }

    /// Each index names one element, in the line along the axis that it stands in.
    pub fn elements(program: &mut Program, axis: i64, args: &[View]) -> Self {
        let (space, axis) = (&args[DATA].shape, view::axis(axis, args[DATA].rank()));
        let tuples =
            Tuples { firsts: args[INDICES].clone(), stride: 0, space, named: axis..axis + 1, shared: space.len() };
        Self { places: tuples.resolve(program), layout: [1, elements(space), 1] }
    }

    /// Each tuple along the last axis of the indices names a slice of its batch.
    pub fn tuples(program: &mut Program, batch: usize, args: &[View]) -> Self {
        let (indices, last) = (&args[INDICES], args[INDICES].rank() - 1);
        let (space, slice) = args[DATA].shape.split_at(batch + indices.shape[last]);
        let firsts = indices.permuted(&(0..last).collect::<Shape>());
        let tuples = Tuples { firsts, stride: indices.strides[last], space, named: batch..space.len(), shared: batch };
        Self { places: tuples.resolve(program), layout: [1, elements(space), elements(slice)] }
    }

    /// The layout of what it names.
    fn named(&self) -> [usize; 3] {
        [self.layout[0], self.places.len(), self.layout[2]]
    }

    fn take(&self, program: &mut Program, source: &View, shape: &[usize]) -> View {
        program.take(source, self.layout, &self.places).reshaped(shape)
    }

    pub fn gather(self, program: &mut Program, data: &View, out: &Spec) -> Lowered {
        let (result, places, shape) = (self.take(program, data, &out.shape), self.places.clone(), data.shape.clone());
        let lowered = Lowered::new(result, move |program, upstream, _| {
            let sorting = program.sort(&self.places);
            let ranges = program.ranges(&sorting, range::ROW, self.layout[1]);
            let rows = Rows::Ranged { sorting: &sorting, ranges: &ranges, taps: 1 };
            program.fold(upstream, self.named(), Folding::sum(rows), upstream.dtype).reshaped(&shape)
        });
        Lowered { places: Some(places), ..lowered }
    }

    pub fn scatter(self, program: &mut Program, reduction: Reduction, args: &[View]) -> Result<Lowered, Failure> {
        let (places, sorting) = (self.places.clone(), program.sort(&self.places));
        let scatter = Scatter { lookup: self, sorting, data: args[DATA].clone(), updates: args[UPDATES].clone() };
        let lowered = match reduction {
            Reduction::None => scatter.replace(program),
            Reduction::Add => scatter.add(program),
            Reduction::Mul => scatter.multiply(program),
            Reduction::Max => scatter.extreme(program, join::MAX),
            Reduction::Min => scatter.extreme(program, join::MIN),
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
    fn met(&self, program: &mut Program, source: &View) -> View {
        self.lookup.take(program, source, &self.updates.shape)
    }

    /// Joins `seed` with some of the updates: for [`range::ROW`] it is like the data, and otherwise like them.
    fn fold(&self, program: &mut Program, join: u32, range: u32, seed: &View, dtype: DType) -> View {
        let count = if range == range::ROW { self.lookup.layout[1] } else { self.lookup.places.len() };
        let ranges = program.ranges(&self.sorting, range, count);
        let rows = Rows::Ranged { sorting: &self.sorting, ranges: &ranges, taps: 1 };
        let folding = Folding { join, rows, weights: None, seed: Some(seed) };
        program.fold(&self.updates, self.lookup.named(), folding, dtype).reshaped(&seed.shape)
    }

    /// The last update of a place stays. Each of them gets the place's gradient, as in PyTorch.
    fn replace(self, program: &mut Program) -> Lowered {
        let layout = self.lookup.layout;
        let last = program.ranges(&self.sorting, range::LAST, layout[1]);
        let (written, data) =
            (program.take(&self.updates, self.lookup.named(), &last), program.dense(&self.data, &layout));
        Lowered::new(
            program.choose(&written, &data, &last).reshaped(&self.data.shape),
            move |program, upstream, arg| {
                if arg == UPDATES {
                    return self.met(program, upstream);
                }
                let (zeros, upstream) =
                    (Program::zero(upstream.dtype).stretched(&layout), program.dense(upstream, &layout));
                program.choose(&zeros, &upstream, &last).reshaped(&self.data.shape)
            },
        )
    }

    fn add(self, program: &mut Program) -> Lowered {
        let result = self.fold(program, join::ADD, range::ROW, &self.data, self.data.dtype);
        Lowered::new(result, move |program, upstream, arg| match arg {
            UPDATES => self.met(program, upstream),
            _ => upstream.clone(),
        })
    }

    /// A factor's gradient is the product of the others, so a zero among them is no special case.
    fn multiply(self, program: &mut Program) -> Lowered {
        let (dtype, wide) = (self.data.dtype, working(self.data.dtype));
        Lowered::new(self.fold(program, join::MUL, range::ROW, &self.data, dtype), move |program, upstream, arg| {
            if arg == DATA {
                return self.fold(program, join::MUL, range::ROW, upstream, dtype);
            }
            let own = program.map(formula::MUL, &[upstream, &self.data], wide, &self.data.shape);
            let own = self.met(program, &own);
            let earlier = self.fold(program, join::MUL, range::EARLIER, &own, wide);
            self.fold(program, join::MUL, range::LATER, &earlier, dtype)
        })
    }

    /// The gradient goes to the first that has the result's value.
    fn extreme(self, program: &mut Program, join: u32) -> Lowered {
        let dtype = self.data.dtype;
        let result = self.fold(program, join, range::ROW, &self.data, dtype);
        Lowered::new(result.clone(), move |program, upstream, arg| {
            if arg == DATA {
                return program.map(formula::WHERE_SAME, &[&self.data, &result, upstream], dtype, &result.shape);
            }
            let [data, best, grad] = [&self.data, &result, upstream].map(|view| self.met(program, view));
            let earlier = self.fold(program, join, range::EARLIER, &data, dtype);
            let grad = program.map(formula::WHERE_SAME, &[&self.updates, &best, &grad], dtype, &best.shape);
            program.map(formula::WHERE_OTHER, &[&earlier, &best, &grad], dtype, &best.shape)
        })
    }
}
