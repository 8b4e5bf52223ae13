//! What the implementation says of itself.

use opdiff_oracle::{Arithmetic, DType, Family, Op, Support, Width};

/// The families that need no kernel which has only `f32`: no elementary function, contraction or grid.
const FAMILIES_WITH_F64: [Family; 8] = [
    Family::Resize,
    Family::Index,
    Family::Broadcast,
    Family::View,
    Family::Pool,
    Family::Order,
    Family::Logic,
    Family::Move,
];

/// `col2im` is a transposed convolution.
fn takes_f64(op: &Op) -> bool {
    FAMILIES_WITH_F64.contains(&op.family()) && !matches!(op, Op::Col2Im(_))
}

/// Every op, on an adapter that has these dtypes.
pub(crate) fn support(dtypes: &[DType]) -> Support {
    let mut support = Support::latest();
    support.dtypes.retain(|dtype| dtypes.contains(dtype));
    if dtypes.contains(&DType::F64) {
        let others: Vec<DType> = dtypes.iter().copied().filter(|&dtype| dtype != DType::F64).collect();
        for (name, narrowed) in &mut support.ops {
            if Op::named(name).is_ok_and(|op| !takes_f64(&op)) {
                narrowed.dtypes = Some(others.clone());
            }
        }
    }
    support
}

/// What WGSL promises of the four operations. The shaders have their own functions, and their own rules
/// for NaN and infinity, so those need no allowance.
pub(crate) fn arithmetic() -> Arithmetic {
    let mut arithmetic = Arithmetic::wgsl();
    (arithmetic.sums, arithmetic.shader_functions, arithmetic.ieee_nonfinite) = (Width::F32, false, true);
    arithmetic
}
