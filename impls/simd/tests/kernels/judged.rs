//! Holding both passes of one op against the reference.

use opdiff_oracle::{Backend, Case, DType, Input, Judge, Node, Op, Tensor, Verdict};
use opdiff_simd::Simd;

/// The op of this name, with the attributes of a JSON object.
macro_rules! op {
    ($name:expr, $attrs:tt) => {{
        let mut op = opdiff_oracle::Op::named($name).unwrap();
        for (name, value) in opdiff_oracle::json!($attrs).as_object().unwrap() {
            op.set_attr(name, value).unwrap();
        }
        op
    }};
}
pub(crate) use op;

/// The same numbers in `[0, 1)` for the same seed.
pub fn uniform(mut seed: u64) -> impl Iterator<Item = f64> {
    std::iter::repeat_with(move || {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 11) as f64 / (1u64 << 53) as f64
    })
}

/// Values of either sign and a size from 0.75 to 1.25, so that each matters to a sum and no product leaves the range.
pub fn filled(dtype: DType, shape: &[usize]) -> Tensor {
    let len = shape.iter().product();
    let signed = |value: f64| if value < 0.5 { -0.75 - value } else { 0.25 + value };
    let values: Vec<f64> = uniform((len + shape.len()) as u64).map(signed).take(len).collect();
    Tensor::from_f64(dtype, shape, &values)
}

/// One serves a whole test, so that what an earlier case left in the buffers would show.
pub struct Checker(pub [Simd; 2]);

impl Checker {
    pub fn new() -> Self {
        Self([Simd::default(), Simd::without_vector_unit()])
    }

    pub fn check(&mut self, op: &Op, operands: Vec<Tensor>) {
        let node = Node::new("y", op.clone(), &[0, 1, 2][..operands.len()]);
        let input = |(at, x): (usize, Tensor)| Input::new(format!("x{at}"), x.clone(), x.dtype().is_float());
        let mut case = Case::new(operands.into_iter().enumerate().map(input).collect(), vec![node], None);
        let output = case.specs().unwrap().pop().unwrap();
        case.upstream = Some(filled(output.dtype, &output.shape));
        for simd in &mut self.0 {
            let info = simd.info();
            let verdict = Judge::new(&case, &info.arithmetic).verdict(&simd.run(&case));
            assert!(matches!(verdict, Verdict::Pass(_)), "{}: {op:?} on {:?}: {verdict:?}", info.device, case.inputs);
        }
    }

    /// Checks operands of these shapes in each type of lane, and in one dtype that is widened.
    pub fn check_shapes(&mut self, op: &Op, shapes: &[&[usize]]) {
        for dtype in [DType::F32, DType::F64, DType::F16] {
            self.check(op, shapes.iter().map(|shape| filled(dtype, shape)).collect());
        }
    }
}
