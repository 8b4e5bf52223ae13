//! The frameworks that have a worker, and what each is set up from.

/// A framework as pip knows it.
#[derive(Clone, Copy)]
pub(super) struct Package {
    pub name: &'static str,
    /// The newest release that this version of opdiff was tested with.
    pub pinned: &'static str,
    /// What its adapter needs besides.
    pub needs: &'static [&'static str],
}

/// The frameworks that have a worker.
pub(crate) const FRAMEWORKS: &[&str] = &[
    "burn",
    "burn-wgpu",
    "candle",
    "ggml",
    "jax",
    "mlx",
    "onnx-reference",
    "onnxruntime",
    "openvino",
    "rten",
    "torch",
    "torch-compile",
    "tract",
];

/// Those that take `--device`.
pub(super) const WITH_DEVICES: &[&str] =
    &["burn", "candle", "jax", "mlx", "onnxruntime", "openvino", "torch", "torch-compile"];

/// The package of a framework that has a Python worker.
pub(super) fn package(framework: &str) -> Option<Package> {
    let (name, pinned, needs): (_, _, &[&str]) = match framework {
        "ggml" => ("ggml-python", "0.0.45", &["numpy"]),
        "jax" => ("jax", "0.12.2", &[]),
        "mlx" => (if cfg!(target_os = "macos") { "mlx" } else { "mlx[cpu]" }, "0.32.5", &["numpy"]),
        "onnx-reference" => ("onnx", "1.24.0", &["numpy"]),
        "onnxruntime" => ("onnxruntime", "1.32.0", &["numpy", "onnx==1.24.*"]),
        "openvino" => ("openvino", "2026.5.1", &["numpy", "onnx==1.24.*"]),
        "torch" | "torch-compile" => ("torch", "2.16.0", &["numpy", "ml_dtypes"]),
        _ => return None,
    };
    Some(Package { name, pinned, needs })
}

/// The feature of a Rust worker that a device needs.
pub(super) fn device_feature<'a>(framework: &str, device: &'a str) -> Option<&'a str> {
    (!matches!((framework, device), ("burn", "flex") | ("candle", "cpu"))).then_some(device)
}

/// The configuration of cargo for a worker. candle builds some of its vector code only if the compiler may use it.
pub(super) fn cargo_config(framework: &str) -> &'static str {
    let has_avx2 = cfg_select! {
        target_arch = "x86_64" => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
        _ => false,
    };
    if framework == "candle" && has_avx2 { "build.rustflags = [\"-Ctarget-feature=+avx2,+fma,+f16c\"]\n" } else { "" }
}
