//! Running sums and products. Each pass doubles the elements that a result covers, so no unit has a long loop.

use crate::batch::Batch;
use crate::view::View;

impl Batch {
    /// Each element moved `by` places on along an axis. What comes in is the identity of one of `join`.
    pub fn shifted(&mut self, view: &View, axis: usize, by: usize, join: u32) -> View {
        let (out, fill) = (self.zeros(view.dtype, &view.shape), self.identity(join, view.dtype));
        let rest = view.shape[axis] - by;
        let filled = self.copy_into(&fill, &out.clone().sliced(axis, 0, 1, by));
        let moved = self.copy_into(&view.clone().sliced(axis, 0, 1, rest), &out.clone().sliced(axis, by, 1, rest));
        View { ready: filled.max(moved), ..out }
    }

    /// Each element joined with those before it along an axis, which is not empty.
    pub fn scan(&mut self, view: &View, axis: usize, join: u32, is_exclusive: bool) -> View {
        let mut totals = if is_exclusive { self.shifted(view, axis, 1, join) } else { view.clone() };
        let (len, mut covered) = (view.shape[axis], 1);
        while covered < len {
            let out = self.zeros(view.dtype, &view.shape);
            let first = |whole: &View, count: usize| whole.clone().sliced(axis, 0, 1, count);
            let later = |whole: &View| whole.clone().sliced(axis, covered, 1, len - covered);
            let copied = self.copy_into(&first(&totals, covered), &first(&out, covered));
            let joined =
                self.map_into(join, &[&first(&totals, len - covered), &later(&totals)], out.dtype, &later(&out));
            (totals, covered) = (View { ready: copied.max(joined), ..out }, 2 * covered);
        }
        totals
    }
}
