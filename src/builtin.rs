//! The implementations that can be named without a worker command.

use crate::{Error, Implementation};

/// Those that are part of the library, and the cargo feature that each needs, if any.
pub(crate) const BUILT_IN: [(&str, Option<&str>); 4] =
    [("scalar", None), ("simd", None), ("libtorch", Some("libtorch")), ("wgpu", Some("wgpu"))];
const FIVE_FAULTS: &str = "planted:five-at-once";

/// The names of the kernels that measure opdiff itself.
pub(crate) fn planted() -> impl Iterator<Item = (String, &'static opdiff_planted::Planted)> {
    let named = |prefix: &'static str, all: &'static [opdiff_planted::Planted]| {
        all.iter().map(move |each| (format!("{prefix}:{}", each.name), each))
    };
    named("planted", opdiff_planted::faults())
        .chain(named("sound", opdiff_planted::sound_variants()))
        .chain(named("undeclared", opdiff_planted::undeclared_variants()))
}

pub(crate) fn missing_feature(name: &str, feature: &str) -> Error {
    Error::CouldNotRun(format!(
        "this opdiff was built without {name}; build it with `--features {feature}` (see docs/{feature}.md)"
    ))
}

/// Its instances share one device, which opens when the first of them starts.
#[cfg(feature = "wgpu")]
fn wgpu(adapter: Option<&str>) -> Result<Implementation, Error> {
    let adapter = adapter.map(str::to_owned).or_else(|| std::env::var("WGPU_ADAPTER_NAME").ok());
    let opened = std::sync::OnceLock::new();
    Ok(Implementation::fallible(move || opened.get_or_init(|| opdiff_wgpu::Wgpu::open(adapter.as_deref())).clone()))
}

#[cfg(not(feature = "wgpu"))]
fn wgpu(_: Option<&str>) -> Result<Implementation, Error> {
    Err(missing_feature("wgpu", "wgpu"))
}

impl Implementation {
    /// A built-in implementation: `scalar`, `simd`, `libtorch`, `wgpu`, `planted:NAME`, `sound:NAME` or `undeclared:NAME`.
    /// `wgpu:ADAPTER` chooses a graphics adapter, by its number or by part of its name.
    ///
    /// # Errors
    /// If there is none of that name, or it needs a cargo feature that is off.
    pub fn builtin(name: &str) -> Result<Self, Error> {
        Self::builtin_among(name, &[])
    }

    /// `others` are further names to suggest for a misspelt one.
    pub(crate) fn builtin_among(name: &str, others: &[&str]) -> Result<Self, Error> {
        if let Some((_, adapter)) = name.split_once(':').filter(|(front, _)| front.eq_ignore_ascii_case("wgpu")) {
            return Ok(wgpu(Some(adapter))?.named_by(&["--impl", name]));
        }
        let planted: Vec<_> = planted().collect();
        let names: Vec<&str> = BUILT_IN
            .iter()
            .map(|(name, _)| *name)
            .chain(planted.iter().map(|(name, _)| name.as_str()))
            .chain([FIVE_FAULTS])
            .chain(others.iter().copied())
            .collect();
        let name = names[crate::internal::find("implementation", name, &names)
            .map_err(|error| Error::CouldNotRun(format!("{error}; `opdiff list` shows all")))?];
        let implementation = match name {
            "scalar" => Self::new(opdiff_scalar::Scalar::default),
            "simd" => Self::new(opdiff_simd::Simd::default),
            #[cfg(feature = "libtorch")]
            "libtorch" => Self::new(opdiff_libtorch::Libtorch::default),
            "wgpu" => wgpu(None)?,
            FIVE_FAULTS => Self::new(opdiff_planted::five_faults),
            _ => match planted.iter().find(|(known, _)| known == name) {
                Some(&(_, kernel)) => Self::new(|| kernel.backend()),
                None => return Err(missing_feature(name, name)),
            },
        };
        Ok(implementation.named_by(&["--impl", name]))
    }
}
