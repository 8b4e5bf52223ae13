//! Shapes on both sides of each vector width and block size, judged by the reference.

use opdiff_oracle::{Backend, Case, DType, Input, Judge, Node, Op, Tensor, Verdict, json};
use opdiff_simd::Simd;

const DTYPES: [DType; 3] = [DType::F32, DType::F64, DType::F16];
const WIDTHS: [usize; 8] = [0, 1, 3, 4, 8, 9, 31, 37];

/// Values in `[1, 2)`, no two neighbours alike.
fn filled(dtype: DType, shape: &[usize]) -> Tensor {
    let values: Vec<f64> = (0..shape.iter().product()).map(|at: usize| 1.0 + (at as f64 * 0.618).fract()).collect();
    Tensor::from_f64(dtype, shape, &values)
}

/// One `simd` serves a whole test, so that what an earlier case left in its buffers would show.
fn check(simd: &mut Simd, op: &Op, operands: Vec<Tensor>) {
    let input = |(at, tensor): (usize, Tensor)| Input::new(format!("x{at}"), tensor.clone(), tensor.dtype().is_float());
    let node = Node::new("y", op.clone(), &[0, 1, 2][..operands.len()]);
    let mut case = Case::new(operands.into_iter().enumerate().map(input).collect(), vec![node], None);
    let output = case.specs().unwrap().pop().unwrap();
    case.upstream = Some(filled(output.dtype, &output.shape));
    let verdict = Judge::new(&case, &simd.info().arithmetic).verdict(&simd.run(&case));
    assert!(matches!(verdict, Verdict::Pass(_)), "{op:?} on {:?}: {verdict:?}", case.inputs);
}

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
    let simd = &mut Simd::default();
    for ((from, to), dtype) in shapes.into_iter().flat_map(|pair| DTYPES.map(|dtype| (pair, dtype))) {
        for (mode, coordinates) in
            [("nearest", "asymmetric"), ("linear", "half_pixel"), ("cubic", "tf_crop_and_resize")]
        {
            let mut op = Op::named("resize").unwrap();
            op.set_attr("mode", &json!(mode)).unwrap();
            op.set_attr("sizes", &json!(to)).unwrap();
            op.set_attr("coordinate_transformation_mode", &json!(coordinates)).unwrap();
            if mode == "cubic" {
                op.set_attr("roi", &json!([vec![1.1; to.len()], vec![0.05; to.len()]].concat())).unwrap();
            }
            check(simd, &op, vec![filled(dtype, from)]);
        }
    }
}

#[test]
fn arithmetic() {
    let simd = &mut Simd::default();
    for (width, dtype) in WIDTHS.into_iter().flat_map(|width| DTYPES.map(|dtype| (width, dtype))) {
        for other in [&[2, 3, width][..], &[width], &[3, 1], &[2, 1, width], &[4, 1, 1, 1], &[]] {
            for op in ["add", "sub", "mul", "div"].map(|name| Op::named(name).unwrap()) {
                check(simd, &op, vec![filled(dtype, &[2, 3, width]), filled(dtype, other)]);
                check(simd, &op, vec![filled(dtype, other), filled(dtype, &[2, 3, width])]);
            }
        }
    }
}

#[test]
fn gather_and_scatter() {
    let (simd, mut scatter) = (&mut Simd::default(), Op::named("scatter_nd").unwrap());
    scatter.set_attr("reduction", &json!("add")).unwrap();
    for (width, dtype) in WIDTHS.into_iter().flat_map(|width| DTYPES.map(|dtype| (width, dtype))) {
        let (table, ids) = (filled(dtype, &[5, width]), Tensor::new(&[4, 1], vec![4i64, 0, -1, 2]));
        check(simd, &Op::named("gather").unwrap(), vec![table.clone(), ids.clone()]);
        check(simd, &scatter, vec![table, ids, filled(dtype, &[4, width])]);
    }
}
