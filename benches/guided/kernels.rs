//! Products of matrices that pick a routine by shape, as tuned kernels do. In each, one routine drops the last term.

use opdiff::{Failure, OneOp, Tensor, json};

/// Each kernel's name, and the shapes on which it is wrong.
pub const FAULTS: [(&str, &str); 3] = [
    ("tail", "an inner length over 8 that leaves 3 when divided by 4"),
    ("corner", "a certain remainder in each of three tiled lengths"),
    ("tuned", "the one shape 24 × 56 × 40"),
];

pub fn kernel(name: &str) -> OneOp {
    let kernel = match name {
        "tail" => OneOp::new("matmul", |_, args| Product::of(args).map(Product::unrolled)),
        "corner" => OneOp::new("matmul", |_, args| Product::of(args).map(Product::tiled_rows)),
        "tuned" => OneOp::new("matmul", |_, args| Product::of(args).map(Product::tuned_rows)),
        _ => panic!("there is no kernel {name}"),
    };
    kernel.only(json!({"ranks": [2], "without": ["ranks_differ"]}))
}

struct Product {
    a: Vec<f32>,
    b: Vec<f32>,
    rows: usize,
    inner: usize,
    columns: usize,
}

// The routines stay apart, as they would with bodies of their own.
impl Product {
    fn of(args: &[&Tensor]) -> Result<Self, Failure> {
        let (&[rows, inner], &[_, columns]) = (args[0].shape(), args[1].shape()) else {
            return Err(Failure::unsupported("operands that are no matrices"));
        };
        Ok(Self { a: args[0].to_vec(), b: args[1].to_vec(), rows, inner, columns })
    }

    #[inline(never)]
    fn sum_of(&self, terms: usize) -> Tensor {
        let mut sums = vec![0.0; self.rows * self.columns];
        for (row, sums) in sums.chunks_mut(self.columns.max(1)).enumerate() {
            for term in 0..terms {
                let (a, b) = (self.a[row * self.inner + term], &self.b[term * self.columns..]);
                sums.iter_mut().zip(b).for_each(|(sum, b)| *sum += a * b);
            }
        }
        Tensor::new(&[self.rows, self.columns], sums)
    }

    #[inline(never)]
    fn right(self) -> Tensor {
        self.sum_of(self.inner)
    }

    #[inline(never)]
    fn wrong(self) -> Tensor {
        self.sum_of(self.inner - 1)
    }

    fn unrolled(self) -> Tensor {
        if self.inner > 8 && self.inner % 4 == 3 { self.wrong() } else { self.right() }
    }

    fn tiled_rows(self) -> Tensor {
        if self.rows > 14 && self.rows % 14 == 5 { self.tiled_columns() } else { self.right() }
    }

    #[inline(never)]
    fn tiled_columns(self) -> Tensor {
        if self.columns > 32 && self.columns % 32 == 11 { self.tiled_inner() } else { self.right() }
    }

    #[inline(never)]
    fn tiled_inner(self) -> Tensor {
        if self.inner > 16 && self.inner % 16 == 6 { self.wrong() } else { self.right() }
    }

    fn tuned_rows(self) -> Tensor {
        if self.rows == 24 { self.tuned_columns() } else { self.right() }
    }

    #[inline(never)]
    fn tuned_columns(self) -> Tensor {
        if self.columns == 40 { self.tuned_inner() } else { self.right() }
    }

    #[inline(never)]
    fn tuned_inner(self) -> Tensor {
        if self.inner == 56 { self.wrong() } else { self.right() }
    }
}
