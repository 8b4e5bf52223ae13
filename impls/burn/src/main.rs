//! An opdiff worker for burn, on its flex or its wgpu device.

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

const USAGE: &str = "usage: opdiff-burn [--device flex | --device wgpu [--fusion on|off]]";
/// burn refuses by panicking, in these words.
const REFUSALS: &[&str] = &[
    "is not supported",
    "not yet support",
    "not yet implemented",
    "not implemented",
    "Indices tensor must not be empty",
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
            Failure::Error(message) => {
                let refusal = message.lines().find(|line| REFUSALS.iter().any(|words| line.contains(words)));
                refusal.map_or_else(|| Failure::error(&message), |line| Failure::unsupported(line.trim()))
            }
            other => other,
        })
    }

    fn write_test(&mut self, plan: &TestPlan) -> Result<Vec<TestFile>> {
        source::test(plan, &self.device, &self.source).map(|file| vec![file])
    }
}

fn version() -> &'static str {
    option_env!("OPDIFF_FRAMEWORK_VERSION").unwrap_or("0.23.0-pre.1")
}

fn flex() -> Burn {
    let source = DeviceSource { code: "Device::flex()", needs: "`flex`, `simd` and `autodiff`" };
    // The default arithmetic fits: under autodiff, `grid_sample_2d` has no f64 coordinates for f32 tensors.
    Burn { device: Device::flex(), source, info: Info::new("burn", version(), support::flex()).with_device("flex") }
}

#[cfg(feature = "wgpu")]
fn wgpu(fusion: bool) -> Result<Burn, &'static str> {
    if !fusion {
        // Fusion is compiled in. With no search for fusable ops allowed, each op runs on its own.
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("BURN_FUSION_MAX_EXPLORATIONS", "0") };
    }
    let device = Device::wgpu(burn::tensor::DeviceKind::DefaultDevice);
    let info =
        Info::new("burn-wgpu", version(), support::wgpu(&device)).with_arithmetic(opdiff_oracle::Arithmetic::wgsl());
    let needs = match fusion {
        true => "`wgpu`, `fusion` and `autodiff`",
        false => "`wgpu` and `autodiff`, and with `fusion` also BURN_FUSION_MAX_EXPLORATIONS=0",
    };
    let source = DeviceSource { code: "Device::wgpu(DeviceKind::DefaultDevice)", needs };
    Ok(Burn { device, source, info: info.with_device(if fusion { "wgpu, fusion on" } else { "wgpu, fusion off" }) })
}

#[cfg(not(feature = "wgpu"))]
fn wgpu(_fusion: bool) -> Result<Burn, &'static str> {
    Err("this worker was built without the feature `wgpu`; `opdiff setup burn-wgpu` builds one with it")
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let backend = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["--device", "flex"] => Ok(flex()),
        ["--device", "wgpu"] => wgpu(true),
        ["--device", "wgpu", "--fusion", fusion @ ("on" | "off")]
        | ["--fusion", fusion @ ("on" | "off"), "--device", "wgpu"] => wgpu(fusion == "on"),
        _ => Err(USAGE),
    };
    let served = backend.map_err(std::io::Error::other).and_then(opdiff_oracle::serve);
    served.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
