//! Running cargo, pip and a new worker.

use std::path::Path;
use std::process::{Command, Stdio};

/// Runs a command to its end and gives its standard output. Its progress goes to our standard error.
pub(super) fn output(command: &mut Command) -> Result<String, String> {
    let program = Path::new(command.get_program()).display().to_string();
    let done = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    let done = done.map_err(|error| format!("cannot start {program}: {error}"))?;
    if done.status.success() {
        Ok(String::from_utf8_lossy(&done.stdout).into_owned())
    } else {
        Err(format!("{program} ended with {}; its messages are above", done.status))
    }
}

/// Runs a command that may well fail, and gives its standard output if it did not.
pub(super) fn attempt(command: &mut Command) -> Option<String> {
    let done = command.stdin(Stdio::null()).output().ok().filter(|done| done.status.success())?;
    Some(String::from_utf8_lossy(&done.stdout).into_owned())
}

/// The JSON objects among the lines of `text`.
pub(super) fn objects(text: &str) -> impl Iterator<Item = serde_json::Value> {
    text.lines().filter(|line| line.starts_with('{')).filter_map(|line| serde_json::from_str(line).ok())
}

/// Starts a worker with no cases, and gives the version in its first line.
pub(super) fn greet(program: &Path, args: &[String]) -> Result<String, String> {
    let said = output(Command::new(program).args(args))?;
    let hello = objects(&said).next().ok_or_else(|| format!("{} sent no first line", program.display()))?;
    Ok(hello["version"].as_str().unwrap_or_default().to_owned())
}
