//! Ops that read through indices.

use super::definition::{Definition, Sources, from_first};
use crate::bound::{Balls, Real};
use crate::feature::Site;
use crate::tensor::attrs::attrs;
use crate::tensor::{elements, require, shapes};
use crate::{DType, Facts, Feature, Invalid, Shape, Spec};

attrs! {
    /// The attributes of `gather`, `index_select` and `gather_elements`.
    pub struct Gather {
        /// The axis that the indices count along.
        axis: i64 = 0 => Domain::Axis,
    }
}

attrs! {
    /// The attributes of `gather_nd`.
    pub struct GatherNd {
        /// The number of leading axes that data and indices share.
        batch_dims: i64 = 0,
    }
}

fn index_dtype(indices: &Spec) -> Result<(), Invalid> {
    require!(matches!(indices.dtype, DType::I32 | DType::I64), "indices are {}, and must be i32 or i64", indices.dtype);
    Ok(())
}

fn index<R: Real>(indices: &Balls<R>, at: usize, len: usize) -> Result<usize, Invalid> {
    let (index, len) = (indices.get(at).mid.hi() as i64, len as i64);
    require!((-len..len).contains(&index), "index {index} is out of range for an axis of length {len}");
    Ok(if index < 0 { index + len } else { index } as usize)
}

/// The facts of an op whose second operand holds indices, `width` to a place, the first along `axis`.
fn index_facts(site: &Site, axis: usize, width: usize, facts: &mut Facts) {
    let (data, indices) = (site.args[0], site.args[1]);
    let stated: Vec<i64> = site.roots[1].map_or_else(Vec::new, |root| root.to_vec());
    let from_front = |(at, index): (usize, &i64)| index.rem_euclid(data.shape[axis + at % width].max(1) as i64);
    let places: Vec<i64> = stated.iter().enumerate().map(from_front).collect();
    let mut sorted: Vec<&[i64]> = places.chunks(width).collect();
    sorted.sort_unstable();
    facts.set(Feature::IndexDType, indices.dtype as usize);
    facts.set(Feature::IndexRank, indices.rank());
    facts.flag(Feature::NegativeIndex, stated.iter().any(|&index| index < 0));
    facts.flag(
        Feature::RepeatedIndex,
        indices.elements() > stated.len() || sorted.windows(2).any(|pair| pair[0] == pair[1]),
    );
    facts.flag(Feature::SingleIndex, indices.elements() == width);
}

/// `gather` and `index_select`.
pub(crate) struct Take<'a> {
    pub attrs: &'a Gather,
    pub flatten: bool,
}

impl Definition for Take<'_> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        index_dtype(args[1])?;
        let (data, axis) = (&args[0].shape, shapes::axis(self.attrs.axis, args[0].rank())?);
        let count = [args[1].elements()];
        let middle = if self.flatten { &count[..] } else { &args[1].shape };
        Ok(Spec::new(args[0].dtype, &[&data[..axis], middle, &data[axis + 1..]].concat()))
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        facts.axes(&[self.attrs.axis], site.args[0].rank());
        index_facts(site, shapes::axis(self.attrs.axis, site.args[0].rank()).unwrap_or(0), 1, facts);
    }

    fn sources<R: Real>(&self, args: &[&Balls<R>], _: &Spec) -> Sources {
        let (outer, len, inner) = shapes::split(args[0].shape(), shapes::axis(self.attrs.axis, args[0].spec.rank())?);
        let rows: Vec<usize> = (0..args[1].len()).map(|at| index(args[1], at, len)).collect::<Result<_, _>>()?;
        let starts = (0..outer).flat_map(|block| rows.iter().map(move |row| (block * len + row) * inner));
        let mut places = Vec::with_capacity(outer * rows.len() * inner);
        starts.for_each(|start| places.extend(start as u32..(start + inner) as u32));
        from_first(places)
    }
}

/// Indices that name places in the data: what a gather reads and the matching scatter writes.
pub(crate) trait Addressing {
    /// Validates `data, indices` and gives the shape of what they address.
    fn shape(&self, args: &[&Spec]) -> Result<Shape, Invalid>;
    /// The position in the data of each addressed element.
    fn places<R: Real>(&self, args: &[&Balls<R>]) -> Result<Vec<u32>, Invalid>;
    fn index_facts(&self, site: &Site, facts: &mut Facts);
}

/// The gather of what some indices address.
pub(crate) struct Reading<T>(pub T);

impl<T: Addressing> Definition for Reading<T> {
    fn infer(&self, args: &[&Spec]) -> Result<Spec, Invalid> {
        Ok(Spec { dtype: args[0].dtype, shape: self.0.shape(args)? })
    }

    fn facts(&self, site: &Site, facts: &mut Facts) {
        self.0.index_facts(site, facts);
    }

    fn sources<R: Real>(&self, args: &[&Balls<R>], _: &Spec) -> Sources {
        from_first(self.0.places(args)?)
    }
}

/// One index for each element.
pub(crate) struct Elements<'a>(pub &'a Gather);

impl Addressing for Elements<'_> {
    fn shape(&self, args: &[&Spec]) -> Result<Shape, Invalid> {
        index_dtype(args[1])?;
        let (data, indices, axis) = (&args[0].shape, &args[1].shape, shapes::axis(self.0.axis, args[0].rank())?);
        let fits = indices.len() == data.len() && (0..data.len()).all(|at| at == axis || indices[at] <= data[at]);
        require!(fits, "indices of shape {indices:?} do not fit data of shape {data:?}");
        Ok(indices.clone())
    }

    fn places<R: Real>(&self, args: &[&Balls<R>]) -> Result<Vec<u32>, Invalid> {
        let (data, axis) = (args[0].shape(), shapes::axis(self.0.axis, args[0].spec.rank())?);
        let strides = shapes::strides(data);
        let mut places =
            shapes::positions(args[1].shape(), |other, step| if other == axis { 0 } else { step * strides[other] });
        for (at, place) in places.iter_mut().enumerate() {
            *place += (index(args[1], at, data[axis])? * strides[axis]) as u32;
        }
        Ok(places)
    }

    fn index_facts(&self, site: &Site, facts: &mut Facts) {
        let (data, indices) = (&site.args[0].shape, &site.args[1].shape);
        let axis = shapes::axis(self.0.axis, data.len()).unwrap_or(0);
        facts.axes(&[self.0.axis], data.len());
        index_facts(site, axis, 1, facts);
        facts.flag(Feature::NarrowIndices, (0..data.len()).any(|at| at != axis && indices[at] < data[at]));
        // Equal indices meet only along the axis. Behind a view it is not known which lie there.
        if let Some(root) = site.roots[1]
            .filter(|_| !facts.has(Feature::Permuted) && !facts.has(Feature::Sliced))
            .filter(|root| root.shape() == &indices[..])
        {
            let repeats = |line: shapes::Line| {
                let mut places: Vec<i64> =
                    line.map(|at| (root.get(at) as i64).rem_euclid(data[axis].max(1) as i64)).collect();
                places.sort_unstable();
                places.windows(2).any(|pair| pair[0] == pair[1])
            };
            facts.flag(Feature::RepeatedIndex, shapes::lines(indices, axis).any(repeats));
        }
    }
}

/// A tuple of indices for each slice.
pub(crate) struct Tuples<'a>(pub &'a GatherNd);

impl Addressing for Tuples<'_> {
    fn shape(&self, args: &[&Spec]) -> Result<Shape, Invalid> {
        index_dtype(args[1])?;
        let (data, indices) = (&args[0].shape, &args[1].shape);
        let batch = self.0.batch_dims;
        require!(
            (0..data.len().min(indices.len()) as i64).contains(&batch),
            "batch_dims {batch} does not fit ranks {} and {}",
            data.len(),
            indices.len()
        );
        let (batch, width) = (batch as usize, indices[indices.len() - 1]);
        require!(data[..batch] == indices[..batch], "the batch axes of {data:?} and {indices:?} differ");
        require!(
            (1..=data.len() - batch).contains(&width),
            "tuples of {width} indices do not fit data of shape {data:?}"
        );
        Ok(indices[..indices.len() - 1].iter().chain(&data[batch + width..]).copied().collect())
    }

    fn places<R: Real>(&self, args: &[&Balls<R>]) -> Result<Vec<u32>, Invalid> {
        let (data, indices, batch) = (args[0].shape(), args[1].shape(), self.0.batch_dims as usize);
        let width = indices[indices.len() - 1];
        let (per_batch, inner) = (elements(&indices[batch..indices.len() - 1]), elements(&data[batch + width..]));
        let mut places = Vec::new();
        for tuple in 0..args[1].len() / width {
            let mut slice = tuple / per_batch;
            for (at, &len) in data[batch..batch + width].iter().enumerate() {
                slice = slice * len + index(args[1], tuple * width + at, len)?;
            }
            places.extend((slice * inner) as u32..((slice + 1) * inner) as u32);
        }
        Ok(places)
    }

    fn index_facts(&self, site: &Site, facts: &mut Facts) {
        let width = site.args[1].shape[site.args[1].rank() - 1];
        index_facts(site, self.0.batch_dims as usize, width, facts);
        facts.flag(Feature::BatchDims, self.0.batch_dims > 0);
        facts.flag(Feature::SeveralAxes, width > 1);
        facts.flag(Feature::LastAxis, self.0.batch_dims as usize + width == site.args[0].rank());
    }
}
