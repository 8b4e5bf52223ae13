//! The cases that each device takes.

use opdiff_oracle::{Support, json};

use crate::context::Context;
use crate::rows::{self, Row};
use crate::{functions, index, layers, quantized, reductions, resize, view, window};

pub const TABLES: &[&[Row]] = &[
    functions::ROWS,
    index::ROWS,
    layers::ROWS,
    quantized::ROWS,
    reductions::ROWS,
    resize::ROWS,
    view::ROWS,
    window::ROWS,
];

/// What the flex device supports: what burn has a call for, and documents the result of.
pub fn flex() -> Support {
    let general = json!({
        "dtypes": ["f16", "bf16", "f32", "f64"],
        "integer_dtypes": ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "bool"],
        "ranks": [0, 1, 2, 3, 4, 5, 6],
        "backward": true,
        "also": ["integer_math"],
        "variants": {"way": Context::WAYS},
    });
    rows::support(TABLES, general)
}

/// What a device of the CubeCL backends supports: the dtypes that it has, and their interpolations.
pub fn cubecl(device: &burn::tensor::Device) -> Support {
    use opdiff_oracle::DType;

    let present = |dtypes: &[DType]| -> Vec<DType> {
        let has = |&dtype: &DType| crate::value::to_burn(dtype).is_ok_and(|dtype| device.supports_dtype(dtype));
        dtypes.iter().copied().filter(has).collect()
    };
    let mut support = flex();
    // Shaders have no functions in f64.
    support.dtypes = present(&[DType::F32, DType::F16, DType::BF16]);
    support.integer_dtypes = Some(present(&[DType::I8, DType::U8, DType::I32, DType::I64]));
    support.index_dtypes = Some(present(&[DType::I32, DType::I64]));
    // Its kernels do not check indices.
    support.valid_only = true;
    // A kernel is compiled for each rank, dtype and fusion.
    support.data_sets = Some(4);
    let transforms = json!(["half_pixel", "align_corners"]);
    let narrower = json!({"dtypes": [], "ops": {
        "resize": {
            "ranks": [4], "antialias": [0], "keep_aspect_ratio_policy": ["stretch"], "cubic_coeff_a": [-0.75],
            "without": ["leading_axes", "fractional_scale"],
            "any_of": [
                {"mode": ["nearest"], "coordinate_transformation_mode": ["asymmetric"], "nearest_mode": ["floor"]},
                {
                    "mode": ["linear", "cubic"], "coordinate_transformation_mode": transforms, "exclude_outside": [0],
                    "backward": false,
                },
                {
                    "mode": ["lanczos3"], "coordinate_transformation_mode": transforms, "exclude_outside": [1],
                    "backward": false,
                },
            ],
        },
        "grid_sample": {"ranks": [4], "mode": ["linear"]},
    }});
    support.ops.extend(Support::from_json(narrower).expect("the ops and attributes above exist").ops);
    support
}
