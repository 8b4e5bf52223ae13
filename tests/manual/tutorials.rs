//! Types the commands of each tutorial into one shell, and compares what they print with what the page shows.
//!
//! | block | is |
//! | --- | --- |
//! | `console` | commands after `$ `, each with its output. A line `...` stands for any lines |
//! | `console exit=1` | the same, and the last command exits with that status. All others must succeed |
//! | `sh install` | commands that must succeed. Unless the clone is fresh, what is already installed stands in for the slow ones |
//!
//! Other blocks are not run.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{code_blocks, root};

/// Stands before and after each exit status in the shell's output.
const SEPARATOR: char = '\u{1e}';

struct Step {
    command: String,
    shown: Vec<String>,
    status: String,
}

/// What takes the place of an install step where this build and the tools of `ci/with` are used.
fn stand_in(command: &str) -> String {
    match command.split(' ').collect::<Vec<_>>()[..] {
        ["pip" | "cargo", "install", ..] | ["python3", "-m", "venv", ..] => "true".to_owned(),
        ["opdiff", "setup", name, ..] => format!("opdiff setup {name} --python \"$(command -v python)\""),
        _ => command.to_owned(),
    }
}

fn steps(page: &str, installs: bool) -> Vec<Step> {
    let step = |command: &str, shown| Step { command: command.to_owned(), shown, status: "0".to_owned() };
    let mut steps = Vec::new();
    for block in code_blocks(&root().join("docs").join(page)) {
        match (block.lang.as_deref(), block.meta.as_deref()) {
            (Some("sh"), Some("install")) => {
                let typed = |line: &str| if installs { line.to_owned() } else { stand_in(line) };
                steps.extend(block.value.lines().map(|line| step(&typed(line), vec!["...".to_owned()])));
            }
            (Some("console"), meta) => {
                for line in block.value.lines() {
                    match line.strip_prefix("$ ") {
                        Some(command) => steps.push(step(command, Vec::new())),
                        None => steps.last_mut().unwrap().shown.push(line.to_owned()),
                    }
                }
                steps.last_mut().unwrap().status = meta.unwrap_or("0").trim_start_matches("exit=").to_owned();
            }
            _ => {}
        }
    }
    steps
}

/// The line without a time such as pytest's `2.33s` or opdiff's `(0.7 s`.
fn untimed(line: &str) -> String {
    let is_time = |word: &str| word.strip_suffix('s').is_some_and(|number| number.parse::<f64>().is_ok());
    let line = line.trim_end().replace(" s,", "s").replace(" s)", "s");
    line.split([' ', '(']).filter(|word| !is_time(word)).collect::<Vec<_>>().join(" ")
}

fn matches(shown: &[String], printed: &[&str]) -> bool {
    match shown {
        [] => printed.is_empty(),
        [line, rest @ ..] if line == "..." => (0..=printed.len()).any(|skipped| matches(rest, &printed[skipped..])),
        [line, rest @ ..] => {
            printed.first().is_some_and(|first| untimed(first) == untimed(line)) && matches(rest, &printed[1..])
        }
    }
}

/// A folder that holds a clone in `opdiff/`, and programs in `bin/`.
struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        ["opdiff", "bin"].iter().for_each(|name| std::fs::create_dir(home.path(name)).unwrap());
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A shell in the clone, without the variables that would change what opdiff or pytest do.
    fn shell(&self) -> Command {
        let mut path = OsString::from(self.path("bin"));
        path.extend([":".into(), std::env::var_os("PATH").unwrap()]);
        let mut shell = Command::new("bash");
        for (name, _) in std::env::vars_os() {
            if ["OPDIFF_", "PYTEST_", "PYTHONPATH"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
                shell.env_remove(name);
            }
        }
        shell.current_dir(self.path("opdiff")).env("PATH", path).env("OPDIFF_CACHE", self.path("cache"));
        shell.env("NO_COLOR", "1");
        shell
    }

    /// The same, as the install steps would leave it.
    fn installed_shell(&self) -> Command {
        symlink(env!("CARGO_BIN_EXE_opdiff"), self.path("bin/opdiff")).unwrap();
        ["examples", "ci"].iter().for_each(|name| symlink(root().join(name), self.path("opdiff").join(name)).unwrap());
        let mut shell = self.shell();
        shell.env("PYTHONPATH", root().join("impls/python"));
        shell
    }
}

fn follow(page: &str, installs: bool, mut shell: Command) {
    let steps = steps(page, installs);
    assert!(steps.iter().any(|step| step.status == "1"), "{page} shows no finding");
    let typed = |step: &Step| format!("{}\nprintf '{SEPARATOR}%s{SEPARATOR}' $?\n", step.command);
    let script: String = steps.iter().map(typed).collect();
    let output = shell.args(["-c", &format!("exec 2>&1\n{script}")]).output().unwrap();
    let output = String::from_utf8_lossy(&output.stdout);
    let mut parts = output.split(SEPARATOR);
    for Step { command, shown, status } in &steps {
        let (printed, exit) = (parts.next().unwrap(), parts.next().unwrap_or("none"));
        let is_as_shown = exit == status && matches(shown, &printed.lines().collect::<Vec<_>>());
        assert!(is_as_shown, "docs/{page} is stale: `{command}` exits with {exit}, and prints\n{printed}");
    }
}

#[test]
#[cfg_attr(not(all(feature = "libtorch", feature = "wgpu")), ignore = "needs ci/with and --all-features")]
fn kernel() {
    let home = Home::new();
    follow("start-kernel.md", false, home.installed_shell());
}

#[test]
#[cfg_attr(not(all(feature = "libtorch", feature = "wgpu")), ignore = "needs ci/with and --all-features")]
fn framework() {
    let home = Home::new();
    follow("start-framework.md", false, home.installed_shell());
}

#[test]
#[cfg_attr(not(all(feature = "libtorch", feature = "wgpu")), ignore = "needs ci/with and --all-features")]
fn model() {
    let home = Home::new();
    follow("start-model.md", false, home.installed_shell());
}

#[test]
#[ignore = "builds and installs the last commit three times; ci/package runs it"]
fn each_in_a_fresh_clone() {
    for page in ["start-kernel.md", "start-framework.md", "start-model.md"] {
        let home = Home::new();
        assert!(
            Command::new("git").args(["clone", "-q"]).arg(root()).arg(home.path("opdiff")).status().unwrap().success()
        );
        let mut shell = home.shell();
        // Only that the builds work matters here, so they are kept for the next time and barely optimized.
        shell.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorials"));
        shell.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1").env("CARGO_INSTALL_ROOT", home.0.path());
        follow(page, true, shell);
    }
}

#[test]
fn only_times_and_elided_lines_may_differ() {
    let shown = ["got 0.25", "...", "1 finding (0.7 s, seed 1)"].map(String::from);
    assert!(matches(&shown, &["got 0.25", "a", "b", "1 finding (12.0 s, seed 1)"]));
    assert!(!matches(&shown, &["got 0.5", "1 finding (0.7 s, seed 1)"]));
    assert!(!matches(&shown, &["got 0.25", "2 finding (0.7 s, seed 1)"]));
    assert!(!matches(&shown, &["got 0.25", "1 finding (0.7 s, seed 1)", "a warning"]));
}
