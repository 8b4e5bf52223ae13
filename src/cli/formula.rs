//! `check-formula`, which Python's `opdiff.check` starts.

use super::Status;
use crate::Error;

pub(super) fn execute() -> Result<Status, Error> {
    // Ctrl-C reaches this process too. The one that started it ends it then.
    let _ = ctrlc::set_handler(|| {});
    crate::formula::pipe::serve(std::io::stdin().lock(), std::io::stdout().lock()).map(|()| Status::Clean)
}
