//! Shapes on both sides of each vector width and block size, judged by the reference.

use opdiff_oracle::{DType, Tensor};

use crate::judged::{Checker, filled, op};

const WIDTHS: [usize; 10] = [0, 1, 3, 4, 7, 8, 9, 16, 31, 37];

#[test]
fn resize() {
    let shapes: [(&[usize], &[usize]); 9] = [
        (&[9, 3, 5], &[9, 7, 2]),
        (&[70, 11, 13], &[70, 12, 9]),
        (&[3, 37, 41], &[3, 19, 67]),
        (&[5, 90, 101], &[5, 95, 103]),
        (&[2, 30, 9], &[2, 70, 9]),
        (&[2, 25, 33, 3], &[2, 31, 17, 3]),
        (&[19, 2100], &[19, 700]),
        (&[7, 9, 11], &[10, 5, 13]),
        (&[600], &[1]),
    ];
    let mut checker = Checker::new();
    for (from, to) in shapes {
        let roi = [vec![1.1; to.len()], vec![0.05; to.len()]].concat();
        for op in [
            op!("resize", {"sizes": to, "mode": "nearest", "coordinate_transformation_mode": "asymmetric"}),
            op!("resize", {"sizes": to, "mode": "linear"}),
            op!("resize", {"sizes": to, "mode": "cubic", "coordinate_transformation_mode": "tf_crop_and_resize", "roi": roi}),
        ] {
            checker.check_shapes(&op, &[from]);
        }
    }
}

#[test]
fn broadcasting() {
    let mut checker = Checker::new();
    for width in WIDTHS {
        for other in [&[2, 3, width][..], &[width], &[3, 1], &[2, 1, width], &[4, 1, 1, 1], &[]] {
            for name in ["add", "sub", "mul", "div", "maximum", "minimum", "atan2"] {
                checker.check_shapes(&op!(name, {}), &[&[2, 3, width], other]);
                checker.check_shapes(&op!(name, {}), &[other, &[2, 3, width]]);
            }
            let condition = Tensor::new(&[3, width], (0..3 * width).map(|at| at % 3 == 1).collect());
            checker.check(&op!("where", {}), vec![condition, filled(DType::F32, other), filled(DType::F32, &[width])]);
        }
    }
}

#[test]
fn reductions() {
    let mut checker = Checker::new();
    for width in WIDTHS {
        for axes in [&[2][..], &[1], &[0, 2], &[0, 1, 2]] {
            for name in ["sum", "mean", "prod", "max", "min"] {
                checker.check_shapes(&op!(name, {"axes": axes}), &[&[2, 3, width]]);
            }
        }
    }
}

#[test]
fn lines() {
    let mut checker = Checker::new();
    for width in WIDTHS {
        for shape in [&[1, width][..], &[width, 5], &[9, width], &[2, 3, width]] {
            for name in ["softmax", "log_softmax"] {
                checker.check_shapes(&op!(name, {"axis": 1}), &[shape]);
            }
            for (name, flags) in
                ["cumsum", "cumprod"].into_iter().flat_map(|name| (0..4).map(move |flags| (name, flags)))
            {
                checker.check_shapes(&op!(name, {"axis": 1, "exclusive": flags % 2, "reverse": flags / 2}), &[shape]);
            }
        }
    }
}

#[test]
fn norms() {
    let mut checker = Checker::new();
    for width in WIDTHS {
        checker.check_shapes(&op!("layer_norm", {}), &[&[3, width], &[width], &[width]]);
        checker.check_shapes(&op!("layer_norm", {"axis": 1}), &[&[3, 2, width], &[2, width]]);
        checker.check_shapes(&op!("layer_norm", {}), &[&[3, width], &[1], &[3, width]]);
        checker.check_shapes(&op!("rms_norm", {}), &[&[3, width], &[width]]);
    }
}

#[test]
fn matmul() {
    let (mut checker, op) = (Checker::new(), op!("matmul", {}));
    for (rows, depth) in [(0, 2), (2, 0), (1, 13), (3, 25), (4, 12), (12, 13), (13, 1), (18, 5)] {
        for columns in WIDTHS {
            checker.check_shapes(&op, &[&[2, rows, depth], &[depth, columns]]);
            checker.check_shapes(&op, &[&[rows, depth], &[2, depth, columns]]);
        }
    }
    for [rows, depth, columns] in [[97, 5, 17], [7, 257, 15], [7, 3, 513]] {
        checker.check_shapes(&op, &[&[rows, depth], &[depth, columns]]);
    }
}

#[test]
fn convolutions() {
    let mut checker = Checker::new();
    for (width, stride) in [3, 8, 9, 19].into_iter().flat_map(|width| [(width, 1), (width, 2)]) {
        for (name, outputs) in [("conv", 14), ("conv_transpose", 4)] {
            let op = op!(name, {"group": 2, "strides": [1, stride], "dilations": [2, 1], "pads": [1, 2, 0, 1]});
            checker.check_shapes(&op, &[&[2, 18 - outputs, 4, width], &[14, 2, 2, 3], &[outputs]]);
        }
        let op = op!("conv", {"strides": [2, 1, stride], "pads": [1, 0, 1, 1, 1, 1]});
        checker.check_shapes(&op, &[&[1, 2, 3, 2, width], &[1, 2, 2, 2, 3]]);
    }
    // The matrix of this one is built in two blocks, which part in the middle of a row.
    let op = op!("conv", {"pads": [1, 1, 1, 1]});
    checker.check(&op, vec![filled(DType::F32, &[1, 16, 31, 31]), filled(DType::F32, &[4, 16, 3, 3])]);
}

#[test]
fn pooling_and_sampling() {
    let mut checker = Checker::new();
    for width in WIDTHS.into_iter().skip(1) {
        for shape in [&[1, 2, 5, width], &[1, width, 4, 3]] {
            for name in ["max_pool", "avg_pool"] {
                checker.check_shapes(
                    &op!(name, {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 1, 1, 1]}),
                    &[shape],
                );
            }
            checker.check_shapes(&op!("adaptive_avg_pool", {"output_size": [3, 5]}), &[shape]);
        }
        checker.check_shapes(&op!("grid_sample", {}), &[&[2, width, 3, 4], &[2, 2, 3, 2]]);
    }
}

#[test]
fn gather_and_scatter() {
    let mut checker = Checker::new();
    for (width, dtype) in
        WIDTHS.into_iter().flat_map(|width| [DType::F32, DType::F64, DType::F16].map(|dtype| (width, dtype)))
    {
        let (table, ids) = (filled(dtype, &[5, width]), Tensor::new(&[4, 1], vec![4i64, 0, -1, 2]));
        checker.check(&op!("gather", {}), vec![table.clone(), ids.clone()]);
        for reduction in ["add", "mul"] {
            let operands = vec![table.clone(), ids.clone(), filled(dtype, &[4, width])];
            checker.check(&op!("scatter_nd", {"reduction": reduction}), operands);
        }
    }
}
