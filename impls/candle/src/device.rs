//! The device that the worker was started on.

use std::sync::OnceLock;

use candle_core::Device;

/// Its name, the device, and the expression that makes it in a test.
pub struct Chosen {
    pub name: &'static str,
    pub device: Device,
    pub code: &'static str,
}

static CHOSEN: OnceLock<Chosen> = OnceLock::new();
const CPU: Chosen = Chosen { name: "", device: Device::Cpu, code: "Device::Cpu" };

/// Opens the device of this name.
pub fn choose(name: &str) -> Result<(), String> {
    let opened = match name {
        "cpu" => Ok(CPU),
        "cuda" => Device::new_cuda(0).map(|device| Chosen { name: "cuda", device, code: "device" }),
        "metal" => Device::new_metal(0).map(|device| Chosen { name: "metal", device, code: "device" }),
        _ => return Err(format!("candle has no device {name:?}; it has cpu, cuda and metal")),
    };
    let opened = opened.map_err(|error| error.to_string())?;
    CHOSEN.get_or_init(|| opened);
    Ok(())
}

pub fn chosen() -> &'static Chosen {
    CHOSEN.get_or_init(|| CPU)
}

/// The statement that a test needs before it can use [`Chosen::code`].
pub fn opening() -> Option<String> {
    (!chosen().device.is_cpu()).then(|| format!("let device = Device::new_{}(0)?;", chosen().name))
}
