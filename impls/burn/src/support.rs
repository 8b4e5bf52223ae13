//! The cases that burn has calls for, and whose result it documents.

use opdiff_oracle::{Support, json};

/// What the flex device supports.
pub fn flex() -> Support {
    // burn has no scalars. Ops without an axis take one as a tensor of shape `[1]`.
    let ranked = json!({"ranks": [1, 2, 3, 4, 5, 6]});
    let scan = json!({"exclusive": [0], "reverse": [0]});
    let extreme = json!({"without": ["empty_reduction"]});
    let pool = json!({
        "auto_pad": ["notset", "valid"],
        "any_of": [{"ranks": [3, 4]}, {"ranks": [5], "without": ["wide_pads"]}],
    });
    let mut ops = json!({
        "resize": {
            "antialias": [0], "keep_aspect_ratio_policy": ["stretch"], "without": ["leading_axes"],
            "any_of": [
                {"ranks": [4], "mode": ["nearest", "linear"], "exclude_outside": [0]},
                {"ranks": [4], "mode": ["cubic"]},
                {"ranks": [4], "mode": ["lanczos3"], "exclude_outside": [1], "backward": false},
                {"ranks": [3], "axes": [2, -1], "mode": ["nearest", "linear"], "exclude_outside": [0]},
                {"ranks": [3], "axes": [2, -1], "mode": ["cubic"]},
                {"ranks": [3], "axes": [2, -1], "mode": ["lanczos3"], "exclude_outside": [1], "backward": false},
            ],
        },
        "gather": {"index_ranks": [1, 2, 3, 4, 5], "without": ["negative_index"]},
        "index_select": {"without": ["negative_index"]},
        "gather_elements": {"without": ["negative_index", "narrow_indices"]},
        "gather_nd": {
            "ranks": [1, 2, 3, 4, 5], "index_ranks": [1, 2, 3], "batch_dims": [0], "without": ["negative_index"],
        },
        // The result of a repeated index is documented as undefined in the other combinations.
        "scatter_elements": {
            "without": ["negative_index", "narrow_indices"],
            "any_of": [
                {"reduction": ["add"]},
                {"reduction": ["mul", "max", "min"], "backward": false},
                {"without": ["repeated_index"]},
            ],
        },
        "scatter_nd": {
            "ranks": [1, 2, 3, 4, 5], "index_ranks": [1, 2, 3], "without": ["negative_index"],
            "any_of": [{"reduction": ["add"]}, {"without": ["repeated_index"]}],
        },
        "dequantize": {
            "dtypes": ["f32"], "index_dtypes": ["i8"], "ranks": [1, 2, 3, 4, 5], "backward": false,
            "without": ["bias", "empty"],
        },
        "permute": ranked,
        "slice": ranked,
        "flip": ranked,
        "tile": ranked,
        "max": extreme,
        "min": extreme,
        "cumsum": scan,
        "cumprod": scan,
        "matmul": {"without": ["vector_operand"]},
        "max_pool": pool,
        "avg_pool": pool,
        "conv": {
            "auto_pad": ["notset", "valid"],
            "any_of": [{"ranks": [3, 4]}, {"ranks": [5], "without": ["uneven_pads"]}],
        },
        "conv_transpose": {"auto_pad": ["notset", "valid"], "without": ["uneven_pads", "output_shape"]},
        "grid_sample": {"ranks": [4], "any_of": [{"mode": ["linear"]}, {"mode": ["nearest"], "backward": false}]},
        "pad": {
            "ranks": [1, 2, 3, 4, 5, 6], "without": ["negative_pad"],
            "any_of": [{"mode": ["constant", "edge"]}, {"mode": ["reflect"], "without": ["wide_pads"]}],
        },
    });
    let whole = "add sub mul div maximum minimum remainder where expand reshape concat cast sum mean prod softmax \
        log_softmax adaptive_avg_pool";
    whole.split(' ').for_each(|op| ops[op] = json!({}));
    let support = json!({
        "dtypes": ["f16", "bf16", "f32", "f64"], "integer_dtypes": ["i8", "u8", "i32", "i64"],
        "ranks": [0, 1, 2, 3, 4, 5, 6], "backward": true, "ops": ops,
    });
    Support::from_json(support).expect("the ops and attributes above exist")
}

/// What a wgpu device supports: the dtypes that it has, and the interpolations of the CubeCL backends.
#[cfg_attr(not(feature = "wgpu"), expect(dead_code))]
pub fn wgpu(device: &burn::tensor::Device) -> Support {
    use opdiff_oracle::DType;

    let present = |dtypes: &[DType]| -> Vec<DType> {
        let has = |&dtype: &DType| crate::value::to_burn(dtype).is_ok_and(|dtype| device.supports_dtype(dtype));
        dtypes.iter().copied().filter(has).collect()
    };
    let mut support = flex();
    support.dtypes = present(DType::FLOATS);
    support.integer_dtypes = Some(present(&[DType::I8, DType::U8, DType::I32, DType::I64]));
    support.index_dtypes = Some(present(&[DType::I32, DType::I64]));
    // Its kernels do not check indices.
    support.valid_only = true;
    let transforms = json!(["half_pixel", "align_corners"]);
    let narrower = json!({"dtypes": [], "ops": {
        "resize": {
            "ranks": [4], "antialias": [0], "keep_aspect_ratio_policy": ["stretch"], "cubic_coeff_a": [-0.75],
            "without": ["leading_axes", "fractional_scale"],
            "any_of": [
                {"mode": ["nearest"], "coordinate_transformation_mode": ["asymmetric"], "nearest_mode": ["floor"]},
                {
                    "mode": ["nearest"], "coordinate_transformation_mode": ["half_pixel"],
                    "nearest_mode": ["round_prefer_ceil"],
                },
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
