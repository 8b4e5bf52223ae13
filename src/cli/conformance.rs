//! `conformance`.

use std::path::PathBuf;

use super::{Status, output};
use crate::files::write_atomically;
use crate::{Error, Report};

#[derive(clap::Args, Debug)]
#[command(after_help = "Example:\n  opdiff conformance out/candle out/torch --out conformance.html")]
pub(super) struct Conformance {
    /// Output folders or JSON reports. Runs of the same release share a column
    #[arg(required = true, value_name = "RUN")]
    paths: Vec<PathBuf>,
    /// The page
    #[arg(long, value_name = "FILE", default_value = "conformance.html")]
    out: PathBuf,
}

impl Conformance {
    pub fn execute(self) -> Result<Status, Error> {
        let read = |path: &PathBuf| Report::read(&if path.is_dir() { path.join("report.json") } else { path.clone() });
        let reports = self.paths.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        write_atomically(&self.out, crate::report::conformance(&reports).as_bytes())
            .map_err(|error| Error::CouldNotRun(format!("cannot write {}: {error}", self.out.display())))?;
        output::print(self.out.display()).map(|()| Status::Clean)
    }
}
