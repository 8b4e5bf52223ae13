//! The worker's side.

use std::io::{self, BufRead, BufReader, Write};

use super::ReadError;
use super::hello::write_hello;
use super::message::{Request, read_request, write_answer, write_failure};
use super::test::write_files;
use crate::{Backend, Failure, catch_panic};

/// Makes this process a worker: answers the cases on standard input with `backend`, until they end.
///
/// A panic is answered as an error. On Unix, whatever else the process prints goes to standard error.
///
/// # Errors
/// If standard input or output fails.
pub fn serve(backend: impl Backend) -> io::Result<()> {
    serve_on(backend, BufReader::with_capacity(1 << 16, io::stdin()), take_stdout()?)
}

/// Keeps standard output for answers, so that no stray `print!` lands inside one.
#[cfg(unix)]
fn take_stdout() -> io::Result<impl Write> {
    use std::ffi::c_int;
    use std::os::fd::AsFd;
    unsafe extern "C" {
        fn dup2(from: c_int, to: c_int) -> c_int;
    }
    let mut answers = std::fs::File::from(io::stdout().as_fd().try_clone_to_owned()?);
    // SAFETY: dup2 takes two numbers, and descriptor 1 stays open throughout.
    if unsafe { dup2(2, 1) } < 0 {
        return Err(io::Error::last_os_error());
    }
    // Ends any line that was begun earlier.
    answers.write_all(b"\n")?;
    Ok(answers)
}

#[cfg(not(unix))]
fn take_stdout() -> io::Result<impl Write> {
    Ok(io::stdout())
}

/// [`serve`] on any pair of streams.
///
/// # Errors
/// If one of them fails.
pub fn serve_on(mut backend: impl Backend, mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    let mut message = write_hello(&backend.info());
    loop {
        // Each answer leaves before the next case starts, so that a crash is blamed on the right one.
        match output.write_all(&message).and_then(|()| output.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            written => written?,
        }
        message.clear();
        match read_request(&mut input) {
            Ok(Request::Run(case, framing)) => match catch_panic(|| backend.run(&case)) {
                Ok(answer) => write_answer(&mut message, &case, &answer, framing),
                Err(failure) => write_failure(&mut message, &failure),
            },
            Ok(Request::Test(plan)) => match catch_panic(|| backend.write_test(&plan)) {
                Ok(files) => write_files(&mut message, files),
                Err(failure) => write_failure(&mut message, &failure),
            },
            Err(ReadError::Malformed(cause)) => write_failure(&mut message, &Failure::Error(cause)),
            Err(ReadError::Ended) => return Ok(()),
            Err(ReadError::Io(error)) => return Err(error),
            Err(ReadError::Nonsense(cause)) => return Err(io::Error::new(io::ErrorKind::InvalidData, cause)),
        }
    }
}
