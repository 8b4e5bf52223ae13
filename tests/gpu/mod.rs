//! Whether the tests that need a graphics adapter run.

/// They are skipped without an adapter, unless `OPDIFF_REQUIRE` lists `wgpu`: then they run, and fail.
pub fn is_skipped() -> bool {
    let required = std::env::var("OPDIFF_REQUIRE").is_ok_and(|list| list.split([',', ' ']).any(|name| name == "wgpu"));
    !required && opdiff_wgpu::adapters().is_empty()
}
