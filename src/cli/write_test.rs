//! `write-test`: stored cases as tests that need no opdiff.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::targets::Targets;
use super::{Status, output};
use crate::implementation::Instance;
use crate::report::Folder;
use crate::stored::find_all;
use crate::{Error, Failure, Verdict, native};

#[derive(clap::Args, Debug)]
#[command(after_help = "Each test gets a folder that is named after its case, and its path is printed.\n\n\
Example:\n  opdiff write-test corpus/candle --impl candle --out regressions")]
pub(super) struct WriteTest {
    /// Case files, or folders to search for them
    #[arg(required = true, value_name = "CASE")]
    paths: Vec<PathBuf>,
    /// Where the tests go
    #[arg(long, value_name = "DIR", default_value = "opdiff-tests")]
    out: PathBuf,
    #[command(flatten)]
    targets: Targets,
}

impl WriteTest {
    pub fn execute(self) -> Result<Status, Error> {
        let [implementation] = &self.targets.implementations()?[..] else {
            return Err(Error::Usage("name one implementation, with --impl or --worker".into()));
        };
        let mut instance = Instance::start(implementation, None).map_err(Error::CouldNotRun)?;
        if !instance.info.writes_tests {
            return Err(Error::CouldNotRun(format!("{} writes no tests", instance.info.name)));
        }
        let (out, mut taken, mut status) = (Folder(self.out), BTreeSet::new(), Status::Clean);
        for stored in find_all(&self.paths)? {
            let (file, verdict, _) = instance.check_variants(&stored.read()?);
            let files = match verdict {
                Verdict::Unsupported(why) => Err(Failure::Unsupported(why)),
                verdict => native::write(&mut instance, &file, verdict.fault().as_ref()),
            };
            match files {
                Ok(files) => {
                    let stem = stored.name();
                    let mut names = (1..).map(|n| if n == 1 { stem.clone() } else { format!("{stem}-{n}") });
                    let folder = out.0.join(names.find(|name| taken.insert(name.clone())).unwrap_or_default());
                    output::print(folder.join(native::store(&out, &folder, &files)?).display())?;
                }
                Err(failure) => {
                    let cause = crate::internal::printable(&failure.to_string());
                    output::note(format_args!("{} gets no test: {cause}", stored.path.display()));
                    if !matches!(failure, Failure::Unsupported(_)) {
                        status = Status::CouldNotRun;
                    }
                }
            }
        }
        Ok(if taken.is_empty() { Status::CouldNotRun } else { status })
    }
}
