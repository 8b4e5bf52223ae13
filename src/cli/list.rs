//! `list`.

use super::{Status, output};
use crate::builtin::{BUILT_IN, planted};
use crate::internal::printable;
use crate::setup::{self, FRAMEWORKS};
use crate::worker::Command;
use crate::{Error, Family, Implementation, Info, OpSupport};

#[derive(clap::Args, Debug)]
pub(super) struct List {
    /// List the kernels with a planted fault, and the sound variants
    #[arg(long)]
    planted: bool,
    /// Print a Markdown table of ops against the implementations that are there
    #[arg(long, conflicts_with = "planted")]
    table: bool,
}

/// Each name, with what the implementation says of itself or else how to get it.
fn implementations() -> Vec<(&'static str, Result<Info, String>)> {
    let info = |implementation: Implementation| implementation.start().map(|backend| backend.info());
    let built_in = BUILT_IN
        .map(|(name, _)| (name, Implementation::builtin(name).map_err(|error| error.to_string()).and_then(info)));
    let framework = |&name: &&'static str| {
        let installed = setup::installed(name).ok_or_else(|| format!("run `opdiff setup {name}`"));
        (
            name,
            installed.and_then(|worker| {
                info(Implementation::worker(Command::program(worker.argv)))
                    .map_err(|why| format!("{} does not start: {why}", worker.version))
            }),
        )
    };
    built_in.into_iter().chain(FRAMEWORKS.iter().map(framework)).collect()
}

fn describe(info: &Info) -> String {
    let support = &info.support;
    let family = |family: &Family| {
        let had: Vec<&str> = family.ops().filter(|op| support.ops.contains_key(*op)).collect();
        if had.len() == family.ops().count() { vec![family.name()] } else { had }
    };
    let dtypes: Vec<&str> = support.dtypes.iter().map(|dtype| dtype.name()).collect();
    let passes = if support.backward { "forward and backward" } else { "forward only" };
    let device = if info.device.is_empty() { String::new() } else { format!(" on {}", printable(&info.device)) };
    let ops: Vec<&str> = Family::ALL.iter().flat_map(family).collect();
    format!("{}{device}; {}; {passes}\n{:16}{}", printable(&info.version), dtypes.join(" "), "", ops.join(" "))
}

fn table(all: &[(&str, Info)]) -> String {
    let cell = |info: &Info, op: &str| match info.support.ops.get(op) {
        None => "",
        Some(narrowed) => {
            match (info.support.backward && narrowed.backward != Some(false), *narrowed == OpSupport::default()) {
                (true, true) => "FB",
                (true, false) => "fb",
                (false, true) => "F",
                (false, false) => "f",
            }
        }
    };
    let row = |first: &str, cells: Vec<&str>| format!("| {first} | {} |", cells.join(" | "));
    let head = [row("op", all.iter().map(|(name, _)| *name).collect()), row("---", vec!["---"; all.len()])];
    let rows =
        crate::Op::NAMES.iter().map(|op| row(&format!("`{op}`"), all.iter().map(|(_, info)| cell(info, op)).collect()));
    head.into_iter().chain(rows).collect::<Vec<_>>().join("\n")
}

impl List {
    pub fn execute(self) -> Result<Status, Error> {
        if self.planted {
            planted().try_for_each(|(name, kernel)| output::print(format_args!("{name:48}{}", kernel.description)))?;
        } else if self.table {
            output::print(table(
                &implementations().into_iter().filter_map(|(name, info)| Some((name, info.ok()?))).collect::<Vec<_>>(),
            ))?;
        } else {
            for (name, info) in implementations() {
                output::print(format_args!(
                    "{name:16}{}",
                    info.map_or_else(|how| format!("missing: {}", printable(&how)), |info| describe(&info))
                ))?;
                if name == "simd" {
                    let shared = opdiff_simd::SHARED_WITH_SCALAR.join(", ");
                    output::print(format_args!("{:16}runs the code of scalar for: {shared}", ""))?;
                    let prepared = opdiff_simd::PREPARED_BY_SCALAR.join(", ");
                    output::print(format_args!("{:16}also takes from scalar: {prepared}", ""))?;
                }
                #[cfg(feature = "wgpu")]
                if name == "wgpu" {
                    for (number, adapter) in opdiff_wgpu::adapters().iter().enumerate() {
                        output::print(format_args!("{:16}{}", format!("wgpu:{number}"), printable(adapter)))?;
                    }
                }
            }
            output::print(format_args!(
                "{:16}{} kernels with one known fault each; `opdiff list --planted` shows them",
                "planted:NAME",
                opdiff_planted::faults().len()
            ))?;
        }
        Ok(Status::Clean)
    }
}
