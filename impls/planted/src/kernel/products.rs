//! Matrix products and convolutions.

use opdiff_oracle::Op;

use super::Kernel;
use crate::tensors::{elements, stretched};

impl Kernel<'_> {
    /// Sums products, each given as its positions in the two operands and in the output.
    fn bilinear(&self, products: Vec<[usize; 3]>) -> Vec<f64> {
        let call = self.call;
        let values = [&call.args[0], &call.args[1], &call.upstream].map(|tensor| tensor.to_vec::<f64>());
        // Each of the three is a sum of products of the other two.
        let target = call.wanted.unwrap_or(2);
        let (a, b) = ((target + 1) % 3, (target + 2) % 3);
        let mut pairs = vec![Vec::new(); call.result().len()];
        products.iter().for_each(|at| pairs[at[target]].push((values[a][at[a]], values[b][at[b]])));
        pairs.iter().map(|pairs| self.numbers.dot(pairs)).collect()
    }

    pub(super) fn matmul(&self) -> Vec<f64> {
        let (a, b) = (self.call.shape(0), self.call.shape(1));
        let (left, right) = (&a[..a.len().saturating_sub(2)], &b[..b.len().saturating_sub(2)]);
        let (rows, depth) = (elements(&a[left.len()..a.len() - 1]), a[a.len() - 1]);
        let columns = elements(&b[right.len() + 1..]);
        let batch = &self.call.output.shape()[..left.len().max(right.len())];
        let (left, right) = (stretched(left, batch), stretched(right, batch));
        let products = (0..self.call.output.len()).flat_map(|out| {
            let (matrix, row, column) = (out / (rows * columns), out / columns % rows, out % columns);
            let (a, b) = ((left[matrix] * rows + row) * depth, right[matrix] * depth * columns + column);
            (0..depth).map(move |step| [a + step, b + step * columns, out])
        });
        self.bilinear(products.collect())
    }

    pub(super) fn convolution(&self) -> Vec<f64> {
        let call = self.call;
        let (x, weight, out) = (call.shape(0), call.shape(1), call.output.shape());
        let channel = |at: usize| at / elements(&out[2..]) % out[1];
        if call.wanted == Some(2) {
            return self.scattered_sums((0..call.upstream.len()).map(|at| (channel(at), call.upstream.get(at))));
        }
        // The windows lie over the wide side, and the narrow side has one value for each.
        let transposed = matches!(call.op, Op::ConvTranspose(_));
        let (wide, narrow) = if transposed { (out, x) } else { (x, out) };
        let windows = self.windows(&wide[2..], &narrow[2..], &weight[2..]);
        let (image, kernel) = (elements(&wide[2..]), elements(&weight[2..]));
        let filters_in_group = weight[0] / call.int("group") as usize;
        let mut products = Vec::new();
        for at in 0..elements(narrow) {
            let (batch, filter) = (at / windows.len() / narrow[1], at / windows.len() % narrow[1]);
            for depth in 0..weight[1] {
                let plane = batch * wide[1] + filter / filters_in_group * weight[1] + depth;
                products.extend(windows[at % windows.len()].taps.iter().map(|&(tap, place)| {
                    let (tap, place) = ((filter * weight[1] + depth) * kernel + tap, plane * image + place);
                    if transposed { [at, tap, place] } else { [place, tap, at] }
                }));
            }
        }
        let mut values = self.bilinear(products);
        if let (Some(bias), None) = (call.args.get(2), call.wanted) {
            for (at, value) in values.iter_mut().enumerate() {
                *value = self.numbers.add(self.stored.round(*value), bias.get(channel(at)));
            }
        }
        values
    }
}
