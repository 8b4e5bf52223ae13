//! What the workers for ONNX runtimes share. Each includes this folder by path.

mod model;
mod nodes;
mod probe;
mod proto;

use std::process::ExitCode;

use opdiff_oracle::{Backend, CaseFile};

pub use model::Model;
pub use probe::narrow;

/// Serves `backend`, or with `--model CASE.json OUT.onnx` writes the model that it would run.
pub fn main(args: &[&str], usage: &str, backend: impl Backend) -> ExitCode {
    let outcome = match args {
        [] => opdiff_oracle::serve(backend).map_err(|error| error.to_string()),
        ["--model", case, out] => write_model(case, out),
        _ => Err(format!("usage: {usage} [--model CASE.json OUT.onnx]")),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::from(2)
        }
    }
}

fn write_model(case: &str, out: &str) -> Result<(), String> {
    let file = CaseFile::read(case).map_err(|error| error.to_string())?;
    let model = Model::of(&file.case).map_err(|error| format!("{case}: {error}"))?;
    std::fs::write(out, model.bytes).map_err(|error| format!("{out}: {error}"))
}
