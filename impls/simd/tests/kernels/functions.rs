//! The error of the polynomials, and what they give at the ends of their ranges.

use opdiff_oracle::{DType, Kernels, Tensor};
use opdiff_scalar::Scalar;

use crate::judged::{Checker, op, uniform};

const FUNCTIONS: [&str; 21] = [
    "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "erf", "sin", "cos", "tan", "asin", "acos", "atan", "sinh",
    "cosh", "tanh", "asinh", "acosh", "atanh", "sigmoid", "softplus",
];

/// Each type of lane, with its unit roundoff and its least normal value.
const LANES: [(DType, f64, f64); 2] = [
    (DType::F32, f32::EPSILON as f64 / 2.0, f32::MIN_POSITIVE as f64),
    (DType::F64, f64::EPSILON / 2.0, f64::MIN_POSITIVE),
];

/// `count` values in each of some ranges, and as many whose exponents are spread over those of the dtype.
fn arguments(dtype: DType, count: usize) -> Vec<f64> {
    let ranges = [1.0, 4.0, 100.0, 800.0, 1e5].into_iter().zip(1..);
    let even = ranges.flat_map(|(reach, seed)| uniform(seed).take(count).map(move |x| (2.0 * x - 1.0) * reach));
    let spread = uniform(0).take(count).map(|x| dtype.max_value().powf(2.2 * x - 1.2));
    even.chain(spread.zip([1.0, -1.0].into_iter().cycle()).map(|(size, sign)| size * sign)).collect()
}

fn edges(dtype: DType, least_normal: f64) -> Vec<f64> {
    let (most, quarter_turn) = (dtype.max_value(), std::f64::consts::FRAC_PI_2);
    let sizes = [0.0, 0.5, 1.0, 2.0, 3.0, 40.0, 1e18, quarter_turn, 2.0 * quarter_turn, f64::INFINITY, f64::NAN];
    let limits = [most, most.ln(), most.ln() + 0.5, least_normal, least_normal / 64.0, least_normal.ln() - 3.0];
    sizes.into_iter().chain(limits).flat_map(|size| [size, -size]).collect()
}

#[test]
fn each_function_is_within_six_roundings_of_the_standard_library() {
    for (name, (dtype, roundoff, least_normal)) in FUNCTIONS.into_iter().flat_map(|name| LANES.map(|lane| (name, lane)))
    {
        let values = arguments(dtype, 4000);
        let (op, x) = (op!(name, {}), Tensor::from_f64(dtype, &[values.len()], &values));
        let right = Scalar.forward(&op, &[&x.cast(DType::F64)]).unwrap();
        for simd in &mut Checker::new().0 {
            let got = simd.forward(&op, &[&x]).unwrap();
            let is_normal = |&at: &usize| (least_normal..dtype.max_value()).contains(&right.get(at).abs());
            let error = |at: usize| ((got.get(at) - right.get(at)) / right.get(at)).abs() / roundoff;
            let worst = (0..x.len()).filter(is_normal).max_by(|&a, &b| error(a).total_cmp(&error(b))).unwrap();
            assert!(error(worst) <= 6.0, "{name}({}) in {dtype} is off by {} roundings", x.get(worst), error(worst));
        }
    }
}

#[test]
fn values_and_slopes_keep_their_bounds_over_the_whole_range() {
    let mut checker = Checker::new();
    for (dtype, _, least_normal) in LANES {
        let values = [edges(dtype, least_normal), arguments(dtype, 500)].concat();
        for name in FUNCTIONS.into_iter().chain(["floor", "ceil", "round", "sign"]) {
            checker.check(&op!(name, {}), vec![Tensor::from_f64(dtype, &[values.len()], &values)]);
        }
    }
}

#[test]
fn so_do_those_of_two_operands() {
    let mut checker = Checker::new();
    for (dtype, _, least_normal) in LANES {
        let values = [edges(dtype, least_normal), arguments(dtype, 6)].concat();
        // Not by broadcasting, whose sums would hide most slopes behind a NaN.
        let (first, second): (Vec<f64>, Vec<f64>) =
            values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).unzip();
        let operands = [first, second].map(|values| Tensor::from_f64(dtype, &[values.len()], &values));
        for op in [op!("pow", {}), op!("atan2", {}), op!("maximum", {}), op!("minimum", {})] {
            checker.check(&op, operands.to_vec());
        }
        // A remainder is exact but for one addition, so it has one right answer.
        for (op, simd) in
            [op!("remainder", {"fmod": 0}), op!("remainder", {"fmod": 1})].iter().flat_map(|op| [(op, 0), (op, 1)])
        {
            assert_eq!(checker.0[simd].forward(op, &operands.each_ref()), Scalar.forward(op, &operands.each_ref()));
        }
    }
}
