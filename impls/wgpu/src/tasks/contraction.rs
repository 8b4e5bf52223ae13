//! Sums of products, as tiled products of matrices. Which axes are rows, columns and terms follows from strides.

use opdiff_oracle::{DType, Shape};

use crate::batch::Batch;
use crate::shader::buffer::{GROUP, kind};
use crate::shader::contraction::{Contraction, OFFSETS, Offsets, TILE};
use crate::view::{View, elements};

/// A longer sum is split between workgroups.
const MOST_TERMS: usize = 4096;
/// This many products of two differences of bytes add up to less than 2^24, so an `f32` holds their sum exactly.
const MOST_EXACT_TERMS: usize = 256;

/// `out += left · right` at each position of one shape, which all the views have.
pub(crate) struct Products {
    /// Its address counts from the start of the result.
    pub out: View,
    pub left: View,
    pub right: View,
    /// Up to three coordinates, as the addresses of views. Where one is not below its limit, `right` is zero.
    pub coordinates: Vec<(View, usize)>,
}

impl Products {
    /// In the order of [`Offsets`].
    fn views(&self) -> impl Iterator<Item = &View> {
        [&self.left, &self.right, &self.out].into_iter().chain(self.coordinates.iter().map(|(view, _)| view))
    }

    /// The axes that count matrices, rows, columns and terms.
    fn roles(&self) -> [Shape; 4] {
        let mut roles: [Shape; 4] = Default::default();
        for axis in (0..self.out.rank()).filter(|&axis| self.out.shape[axis] != 1) {
            let moves = |view: &View| view.strides[axis] != 0;
            let right_moves = moves(&self.right) || self.coordinates.iter().any(|(view, _)| moves(view));
            let role = match (moves(&self.out), moves(&self.left), right_moves) {
                (false, ..) => 3,
                (true, true, true) => 0,
                (true, _, false) => 1,
                (true, false, true) => 2,
            };
            roles[role].push(axis);
        }
        roles
    }

    fn count(&self, axes: &[usize]) -> usize {
        axes.iter().map(|&axis| self.out.shape[axis]).product()
    }

    /// The address of a table with the offsets of each position among some axes, from `start` on.
    fn table(&self, batch: &mut Batch, axes: &[usize], start: [u32; OFFSETS as usize]) -> u32 {
        let (mut entry, mut index) = (start, Shape::from_elem(0, axes.len()));
        let word = |at: usize| {
            let field = at % start.len();
            if field == 0 && at > 0 {
                for (index, &axis) in index.iter_mut().zip(axes).rev() {
                    let next = (*index + 1) % self.out.shape[axis];
                    let moved = next.wrapping_sub(std::mem::replace(index, next)) as u32;
                    for (offset, view) in entry.iter_mut().zip(self.views()) {
                        *offset = offset.wrapping_add(moved.wrapping_mul(view.strides[axis]));
                    }
                    if next > 0 {
                        break;
                    }
                }
            }
            entry[field]
        };
        batch.table(&[self.count(axes), start.len()], word).address
    }

    /// Writes the sum over each `most` terms into the next of `partials`. Gives the rounds after which that is done.
    fn add_tasks(&self, batch: &mut Batch, partials: &View, most: usize) -> usize {
        let roles = self.roles();
        let [matrix_count, row_count, column_count, term_count] = roles.each_ref().map(|axes| self.count(axes));
        let [rows, columns, terms] = [1, 2, 3].map(|role| self.table(batch, &roles[role], Default::default()));
        let tiles = matrix_count * row_count.div_ceil(TILE as usize) * column_count.div_ceil(TILE as usize);
        let coordinate =
            |at: usize| self.coordinates.get(at).map_or((0, 1), |(view, limit)| (view.address, *limit as u32));
        let [(x, x_limit), (y, y_limit), (z, z_limit)] = [0, 1, 2].map(coordinate);
        let add_task = |(part, first): (usize, usize)| {
            let start = Offsets {
                left: self.left.address,
                right: self.right.address,
                out: self.out.address.wrapping_add(partials.clone().sliced(0, part, 1, 1).address),
                x,
                y,
                z,
            };
            let record = Contraction {
                matrices: self.table(batch, &roles[0], start.words()),
                rows,
                columns,
                terms: terms.wrapping_add(OFFSETS.wrapping_mul(first as u32)),
                row_count: row_count as u32,
                column_count: column_count as u32,
                term_count: most.min(term_count - first) as u32,
                x_limit,
                y_limit,
                z_limit,
            };
            let units = tiles * GROUP as usize;
            batch.task(kind::CONTRACTION, DType::F32, units, &record.words(), &[&self.left, &self.right])
        };
        (0..term_count).step_by(most).enumerate().map(add_task).max().unwrap_or(0)
    }
}

impl Batch {
    /// `[parts, elements]`, to be summed over the parts.
    fn partial_sums(&mut self, all: &[Products], shape: &[usize], most: usize) -> View {
        let all = || all.iter().filter(|products| products.out.len() > 0);
        let terms = all().map(|products| products.count(&products.roles()[3])).max().unwrap_or(0);
        let partials = self.zeros(DType::F32, &[terms.div_ceil(most), elements(shape)]);
        View { ready: all().map(|products| products.add_tasks(self, &partials, most)).max().unwrap_or(0), ..partials }
    }

    /// A tensor of `shape`, of which no two of `all` write the same element. What none writes is zero.
    pub fn contract(&mut self, all: &[Products], shape: &[usize]) -> View {
        let partials = self.partial_sums(all, shape, MOST_TERMS);
        self.sum(&partials, |axis| axis == 0).reshaped(shape)
    }

    /// The same as exact `i64`, for factors that are whole numbers up to 255 in size.
    pub fn contract_levels(&mut self, all: &[Products], shape: &[usize]) -> View {
        let partials = self.partial_sums(all, shape, MOST_EXACT_TERMS);
        let partials = self.convert(&partials, DType::I64);
        self.sum(&partials, |axis| axis == 0).reshaped(shape)
    }
}
