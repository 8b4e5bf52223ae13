//! An opdiff worker for burn, on its flex device or one of CubeCL's.

mod call;
mod context;
mod functions;
mod graph;
mod index;
mod layers;
mod quantized;
mod reductions;
mod resize;
#[path = "../../rows/mod.rs"]
mod rows;
#[path = "../../rust_test/mod.rs"]
mod rust_test;
mod source;
mod support;
mod value;
mod view;
mod window;

use std::process::ExitCode;

use burn::tensor::Device;
use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{Answer, Backend, Case, Failure, Info, catch_panic};

use crate::context::Context;
use crate::source::DeviceSource;
use crate::value::Value;

const USAGE: &str = "usage: opdiff-burn [--device flex | --device NAME [--fusion on|off]]";
/// burn refuses by panicking, in these words.
const REFUSALS: &[&str] = &[
    "Asymmetric padding is not yet supported for conv3d",
    "CubeCL backend does not yet support *",
    "* of ND block-quantized tensor is not yet supported.",
    "Reshape with sub-byte values is not supported when the buffer must be recomputed",
    "* is not implemented for this backend",
    "* mode is not supported",
    "*. Indices tensor must not be empty",
    "Default implementation for grid_sample_2d with * unimplemented",
    "dimension * has size 0",
    "input spatial dimensions must be > 0",
    "Reflect padding must be less than dimension size",
];

type Result<T, E = Failure> = std::result::Result<T, E>;

struct Burn {
    device: Device,
    source: DeviceSource,
    info: Info,
}

impl Backend for Burn {
    fn info(&self) -> Info {
        self.info.clone().with_tests()
    }

    fn run(&mut self, case: &Case) -> Result<Answer> {
        catch_panic(|| graph::run(case, &mut Context::new(&self.device, case))).map_err(|failure| match failure {
            Failure::Error(message) if mixes_index_types(case, &message) => {
                Failure::unsupported("burn's own i32 indices beside i64 data")
            }
            Failure::Error(message) => {
                let refusal = message.lines().find(|line| rows::is_refusal(REFUSALS, line));
                refusal.map_or_else(|| Failure::Error(cause_first(&message)), |line| Failure::unsupported(line.trim()))
            }
            other => other,
        })
    }

    fn write_test(&mut self, plan: &TestPlan) -> Result<Vec<TestFile>> {
        source::test(plan, &self.device, &self.source).map(|file| vec![file])
    }
}

/// burn gives indices as i32 where a case has i64, and does not mix the two.
fn mixes_index_types(case: &Case, message: &str) -> bool {
    let gives_indices =
        |name: &str| name.starts_with("arg") || name.ends_with("_with_index") || matches!(name, "sort" | "top_k");
    ["dtype mismatch", "I32", "I64"].iter().all(|word| message.contains(word))
        && case.nodes.iter().any(|node| gives_indices(node.op.name()))
}

/// A device reports a failure when a result is read, and each cause after what it led to. Findings are told apart by
/// their first line.
fn cause_first(message: &str) -> String {
    let mut causes: Vec<&str> = message.split("\nCaused by:\n").map(str::trim).collect();
    causes.reverse();
    causes.join("\n")
}

fn version() -> &'static str {
    option_env!("OPDIFF_FRAMEWORK_VERSION").unwrap_or("0.23.0-pre.1")
}

fn flex() -> Burn {
    let source = DeviceSource { code: "Device::flex()", needs: "`flex`, `simd`, `rayon` and `autodiff`".into() };
    // The default arithmetic fits: under autodiff, `grid_sample_2d` has no f64 coordinates for f32 tensors.
    Burn { device: Device::flex(), source, info: Info::new("burn", version(), support::flex()).with_device("flex") }
}

/// A device of the CubeCL backends, if the worker was built with its feature.
fn cubecl(name: &str, fusion: bool) -> Result<Burn, String> {
    if !fusion {
        // Fusion is compiled in. With no search for fusable ops allowed, each op runs on its own.
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("BURN_FUSION_MAX_EXPLORATIONS", "0") };
    }
    macro_rules! devices {
        ($($name:literal => $open:expr,)*) => {
            match name {
                $(#[cfg(feature = $name)] $name => Some(($open, stringify!($open))),)*
                _ => None,
            }
        };
    }
    #[cfg(any(feature = "wgpu", feature = "vulkan", feature = "metal"))]
    use burn::tensor::DeviceKind;
    let opened: Option<(Device, &str)> = devices! {
        "wgpu" => Device::wgpu(DeviceKind::DefaultDevice),
        "vulkan" => Device::vulkan(DeviceKind::DefaultDevice),
        "metal" => Device::metal(DeviceKind::DefaultDevice),
        "cuda" => Device::cuda(0),
        "rocm" => Device::rocm(0),
    };
    let (device, code) =
        opened.ok_or_else(|| format!("this worker was built without {name}; `opdiff setup burn --device` adds one"))?;
    let info = Info::new(if name == "wgpu" { "burn-wgpu" } else { "burn" }, version(), support::cubecl(&device))
        .with_arithmetic(opdiff_oracle::Arithmetic::wgsl())
        .with_device(format!("{name}, fusion {}", if fusion { "on" } else { "off" }));
    let needs = match fusion {
        true => format!("`{name}`, `fusion` and `autodiff`"),
        false => format!("`{name}` and `autodiff`, and with `fusion` also BURN_FUSION_MAX_EXPLORATIONS=0"),
    };
    Ok(Burn { device, source: DeviceSource { code, needs }, info })
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let backend = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["--device", "flex"] => Ok(flex()),
        ["--device", name] => cubecl(name, true),
        ["--device", name, "--fusion", fusion @ ("on" | "off")]
        | ["--fusion", fusion @ ("on" | "off"), "--device", name] => cubecl(name, fusion == "on"),
        _ => Err(USAGE.into()),
    };
    let served = backend.map_err(std::io::Error::other).and_then(opdiff_oracle::serve);
    served.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
