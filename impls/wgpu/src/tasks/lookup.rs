//! Reading through a list of places, and sorting one.

use opdiff_oracle::DType;

use crate::batch::Batch;
use crate::shader::buffer::{NONE, kind};
use crate::shader::lookup::{Merge, Ranges, Sorted, Take, range};
use crate::view::{View, words};

/// The sorted runs that one pass merges.
const MERGED_RUNS: usize = 8;

/// A list of places, with the order that puts equal ones side by side.
pub(crate) struct Sorting {
    list: u32,
    /// The entry at each position. For lines of one entry, its address is `NONE`.
    pub order: View,
}

impl Batch {
    /// The rows that `places` names, of `source` read as `[outer, rows, inner]`.
    pub fn take(&mut self, source: &View, [outer, rows, inner]: [usize; 3], places: &View) -> View {
        let source = self.dense(source, &[outer, rows, inner]);
        let out = self.zeros(source.dtype, &[outer, places.len(), inner]);
        let parts = words(out.dtype);
        let record = Take {
            source: source.address,
            places: places.address,
            out: out.address,
            rows: rows as u32,
            entries: places.len() as u32,
            inner: (inner * parts) as u32,
        };
        View { ready: self.task(kind::TAKE, out.dtype, out.len() * parts, &record.words(), &[&source, places]), ..out }
    }

    pub fn sort(&mut self, places: &View) -> Sorting {
        self.sort_lines(places, places.len())
    }

    /// Sorts each `line` words of a dense view on their own, as unsigned. Equal ones keep their order.
    pub fn sort_lines(&mut self, places: &View, line: usize) -> Sorting {
        let (entries, mut run) = (places.len(), 1);
        let mut order = View::dense(DType::I32, &[entries], NONE, places.ready);
        loop {
            let list = Sorted { places: places.address, order: order.address, entries: entries as u32 };
            let list = self.push(&list.words());
            if run >= line {
                return Sorting { list, order };
            }
            let (out, merged) = (self.zeros(DType::I32, &[entries]), line.min(run * MERGED_RUNS));
            let record = Merge { list, line: line as u32, run: run as u32, merged: merged as u32, out: out.address };
            order = View { ready: self.task(kind::MERGE, out.dtype, entries, &record.words(), &[&order]), ..out };
            run = merged;
        }
    }

    /// One of [`range`], for each of `count` rows or entries.
    pub fn ranges(&mut self, sorting: &Sorting, range: u32, count: usize) -> View {
        let out = self.zeros(DType::I32, &[count, if range == range::LAST { 1 } else { 2 }]);
        let record = Ranges { list: sorting.list, range, out: out.address };
        View { ready: self.task(kind::RANGES, out.dtype, count, &record.words(), &[&sorting.order]), ..out }
    }
}
