//! The cases that candle has calls for.

use opdiff_oracle::{Support, json};

/// What this release of candle supports.
pub fn support() -> Support {
    // The CPU's matmul has no bf16, and convolutions and cumsum are built on it.
    let matmul_dtypes = json!(["f16", "f32", "f64"]);
    let indexing = json!({"without": ["negative_index"]});
    let extreme = json!({
        "without": ["empty_reduction"],
        "any_of": [{"without": ["several_axes"]}, {"axes": [], "keepdims": [0]}],
    });
    let pool = json!({
        "ranks": [4], "auto_pad": ["notset", "valid"], "ceil_mode": [0], "without": ["padded", "dilated"],
        // The backward pass also refuses strides over the kernel's size, which no flag names.
        "any_of": [{"backward": false}, {"without": ["overlapping"]}],
    });
    let mut resizes = vec![json!({
        "mode": ["nearest"], "coordinate_transformation_mode": ["asymmetric"], "nearest_mode": ["floor"],
        // It takes sizes, and has a backward pass for one whole factor on all axes.
        "without": ["fractional_scale"],
        "any_of": [
            {"ranks": [4], "backward": false},
            {"ranks": [3], "axes": [2, -1], "backward": false},
            {
                "ranks": [4], "dtypes": matmul_dtypes,
                "with": ["several_axes"], "without": ["fractional_ratio", "unequal_axes"],
            },
            {"ranks": [3], "axes": [2, -1], "dtypes": matmul_dtypes, "without": ["fractional_ratio"]},
        ],
    })];
    if crate::image::has_bilinear() {
        resizes.push(json!({
            "mode": ["linear"], "coordinate_transformation_mode": ["half_pixel", "align_corners"],
            "antialias": [0], "exclude_outside": [0], "ranks": [4], "backward": false,
        }));
    }
    let mut ops = json!({
        "resize": {"keep_aspect_ratio_policy": ["stretch"], "without": ["leading_axes"], "any_of": resizes},
        "gather": {"without": ["negative_index"], "any_of": [{"index_ranks": [1]}, {"ranks": [2], "axis": [0, -2]}]},
        "index_select": indexing,
        "gather_elements": indexing,
        "scatter_elements": {"reduction": ["none", "add"], "without": ["negative_index", "narrow_indices"]},
        "slice": {"steps": [1]},
        "max": extreme,
        "min": extreme,
        "max_pool": pool,
        "avg_pool": pool,
        "cumsum": {"dtypes": matmul_dtypes, "exclusive": [0], "reverse": [0]},
        // Its kernel takes two batch axes, unless they fold into the rows.
        "matmul": {
            "dtypes": matmul_dtypes, "without": ["vector_operand"],
            "any_of": [{"ranks": [2, 3, 4]}, {"with": ["ranks_differ"]}],
        },
        "pad": {
            "without": ["negative_pad"],
            "any_of": [{"mode": ["constant"], "constant_value": [0]}, {"mode": ["edge"], "without": ["empty"]}],
        },
        // In 2 dimensions the kernel's lengths may differ, but not the strides, pads or dilations.
        "conv": {
            "dtypes": matmul_dtypes, "ranks": [3, 4], "auto_pad": ["notset", "valid"], "without": ["uneven_pads"],
            "any_of": [{"without": ["unequal_axes"]}, {"strides": [1], "dilations": [1], "pads": [0]}],
        },
        "conv_transpose": {
            "dtypes": matmul_dtypes, "auto_pad": ["notset", "valid"], "without": ["uneven_pads", "output_shape"],
            "any_of": [
                {"ranks": [3], "backward": false},
                {"ranks": [4], "group": [1], "without": ["unequal_axes"]},
                {"ranks": [4], "group": [1], "strides": [1], "dilations": [1], "pads": [0]},
            ],
        },
    });
    for whole in [
        "add",
        "sub",
        "mul",
        "div",
        "maximum",
        "minimum",
        "where",
        "expand",
        "permute",
        "reshape",
        "flip",
        "concat",
        "tile",
        "cast",
        "sum",
        "mean",
        "softmax",
        "log_softmax",
    ] {
        ops[whole] = json!({});
    }
    let support =
        json!({"dtypes": ["f16", "bf16", "f32", "f64"], "integer_dtypes": ["u8", "i64"], "backward": true, "ops": ops});
    Support::from_json(support).expect("the ops and attributes above exist")
}
