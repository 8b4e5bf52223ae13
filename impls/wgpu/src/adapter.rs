//! Finding the machine's adapters, and choosing one.

use cubecl_core::future::block_on;
use cubecl_wgpu::wgpu::{self, Backends, DeviceType};

const NO_ADAPTER: &str = "no graphics adapter was found. Install your GPU's Vulkan, Metal or DirectX 12 driver. \
    Without a GPU, install lavapipe: `apt install mesa-vulkan-drivers`, `dnf install mesa-vulkan-drivers`, \
    or conda-forge's mesa-lavapipe and libvulkan-loader";

/// The adapters that can run compute shaders, real GPUs first.
fn discover() -> (wgpu::Instance, Vec<wgpu::Adapter>) {
    let backends = Backends::from_env().unwrap_or(Backends::PRIMARY);
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let mut adapters = block_on(instance.enumerate_adapters(backends));
    adapters
        .retain(|adapter| adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS));
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    });
    (instance, adapters)
}

/// The adapter's name, with its graphics API and driver.
pub(crate) fn describe(adapter: &wgpu::Adapter) -> String {
    let info = adapter.get_info();
    let driver = [info.driver, info.driver_info].join(" ");
    format!("{}, {:?}, {}", info.name, info.backend, driver.trim()).trim_end_matches([',', ' ']).to_owned()
}

/// Each adapter's name, graphics API and driver. Its position is its number, and the first is the default.
pub fn adapters() -> Vec<String> {
    discover().1.iter().map(describe).collect()
}

/// The adapter of that number, or else the first whose description has that text.
pub(crate) fn choose(wanted: Option<&str>) -> Result<(wgpu::Instance, wgpu::Adapter), String> {
    let (instance, mut adapters) = discover();
    let position = position(&adapters.iter().map(describe).collect::<Vec<_>>(), wanted)?;
    Ok((instance, adapters.swap_remove(position)))
}

fn position(described: &[String], wanted: Option<&str>) -> Result<usize, String> {
    if described.is_empty() {
        return Err(NO_ADAPTER.into());
    }
    let Some(wanted) = wanted.map(str::trim) else { return Ok(0) };
    let found = match wanted.parse::<u8>() {
        // A longer number is part of a name, as in "4090".
        Ok(number) => Some(number.into()).filter(|&number| number < described.len()),
        Err(_) => described.iter().position(|text| text.to_lowercase().contains(&wanted.to_lowercase())),
    };
    found.ok_or_else(|| {
        let all: Vec<String> = described.iter().enumerate().map(|(at, text)| format!("{at} is {text}")).collect();
        format!("no graphics adapter matches {wanted:?}; {}", all.join("; "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_adapter_is_chosen_by_number_or_by_text() {
        let all = ["GeForce RTX 4090, Vulkan, NVIDIA 1", "llvmpipe, Vulkan, Mesa 2"].map(String::from);
        for (wanted, expected) in [(None, 0), (Some("1"), 1), (Some("4090"), 0), (Some(" MESA"), 1)] {
            assert_eq!(position(&all, wanted), Ok(expected), "{wanted:?}");
        }
        assert!(position(&all, Some("2")).unwrap_err().contains("1 is llvmpipe"));
        assert!(position(&[], None).unwrap_err().contains("mesa-vulkan-drivers"));
    }
}
