//! A worker and all that it starts, as one process group that never outlives opdiff.

use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use libc::pid_t;

use super::{Command, memory};

/// Leads the group, and kills it when its own input ends, which happens however opdiff dies.
///
/// `PR_SET_PDEATHSIG` would not do: it misses grandchildren, and fires when the spawning thread ends.
const GUARD: &str = "trap '' HUP INT TERM; read line; kill -s KILL 0";

pub(super) struct Group {
    guard: Child,
    worker: Child,
    through_shell: bool,
    status: Option<ExitStatus>,
    members: Vec<pid_t>,
    next_census: Instant,
}

impl Group {
    pub fn start(command: &Command, stdin: PipeReader, stdout: PipeWriter, stderr: PipeWriter) -> io::Result<Self> {
        let (program, args) = command.argv.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let mut guard = std::process::Command::new("/bin/sh")
            .args(["-c", GUARD])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let worker = std::process::Command::new(program)
            .args(args)
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr)
            .process_group(id(&guard))
            .spawn()
            // Waiting closes the guard's input.
            .inspect_err(|_| drop(guard.wait()))?;
        let through_shell = command.line.is_some();
        Ok(Self { guard, worker, through_shell, status: None, members: Vec::new(), next_census: Instant::now() })
    }

    pub fn has_ended(&mut self) -> bool {
        if self.status.is_none() {
            self.status = self.worker.try_wait().ok().flatten();
        }
        self.status.is_some()
    }

    /// How the worker ended, such as "exited with status 3", and whether that was a success.
    pub fn ending(&self) -> Option<(String, bool)> {
        let status = self.status?;
        // A shell reports its child's death by signal N as status 128 + N.
        let relayed = status.code().filter(|code| self.through_shell && signal_name(code - 128).is_some());
        let how = match status.signal().or(relayed.map(|code| code - 128)) {
            Some(signal) => match signal_name(signal) {
                Some(name) => format!("died of signal {signal} ({name})"),
                None => format!("died of signal {signal}"),
            },
            None => format!("exited with status {}", status.code().unwrap_or_default()),
        };
        Some((how, status.success()))
    }

    pub fn resident_bytes(&mut self) -> u64 {
        let start = Instant::now();
        if start >= self.next_census {
            self.members = self.census();
            // Listing every process is dear on a large machine, so it gets 1% of the time at most.
            self.next_census =
                start + (start.elapsed() * 100).clamp(Duration::from_millis(200), Duration::from_secs(2));
        }
        memory::resident(&self.members)
    }

    fn census(&self) -> Vec<pid_t> {
        // Once the worker is reaped, its number may be another's.
        memory::members(id(&self.guard), self.status.is_none().then(|| id(&self.worker)))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        for target in self.census().into_iter().chain([-id(&self.guard)]) {
            // SAFETY: kill takes two numbers. The guard is not yet reaped, so the group's number is still ours.
            unsafe { libc::kill(target, libc::SIGKILL) };
        }
        let _ = self.worker.kill();
        let _ = self.guard.wait();
        // A process that is stuck in a driver does not die even so, and must not hold up the run.
        let start = Instant::now();
        while !self.has_ended() && start.elapsed() < Duration::from_secs(5) {
            std::thread::sleep((start.elapsed() / 4).max(Duration::from_micros(100)));
        }
    }
}

fn id(child: &Child) -> pid_t {
    child.id() as pid_t
}

fn signal_name(signal: i32) -> Option<&'static str> {
    macro_rules! names {
        ($($name:ident)*) => { [$((libc::$name, stringify!($name))),*] };
    }
    names!(SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGSEGV SIGPIPE SIGALRM SIGTERM SIGXCPU SIGSYS)
        .into_iter()
        .find_map(|(number, name)| (number == signal).then_some(name))
}
