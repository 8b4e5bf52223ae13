//! A worker's three pipes, served by one thread: whoever waits for output also sends input and drains errors.

use std::io::{self, BufRead, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use super::group::Group;
use super::tail::Tail;
use super::{Command, memory};

/// How often the worker's life and memory are looked at.
const TICK: Duration = Duration::from_millis(25);
const BUFFER: usize = 256 << 10;

pub(super) struct Process {
    group: Group,
    /// `None` once closed, as are the next two.
    stdin: Option<PipeWriter>,
    stdout: Option<PipeReader>,
    stderr: Option<PipeReader>,
    /// Held so that writing to a dead worker raises no SIGPIPE, which would end a fuzz target.
    _stdin_reader: PipeReader,
    outbox: Vec<u8>,
    sent: usize,
    inbox: Box<[u8]>,
    unread: std::ops::Range<usize>,
    errors: Tail,
    echo: bool,
    memory_limit: u64,
    last_tick: Instant,
}

impl Process {
    pub fn start(command: &Command) -> io::Result<Self> {
        let memory_limit = command.memory.map_or_else(memory::default_limit, Ok).map_err(io::Error::other)?;
        let (stdin_reader, stdin) = io::pipe()?;
        let (stdout, stdout_writer) = io::pipe()?;
        let (stderr, stderr_writer) = io::pipe()?;
        for end in [stdin.as_raw_fd(), stdout.as_raw_fd(), stderr.as_raw_fd()] {
            // SAFETY: the descriptor is open, and this command takes a number.
            if unsafe { libc::fcntl(end, libc::F_SETFL, libc::O_NONBLOCK) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        #[cfg(target_os = "linux")]
        for end in [stdin.as_raw_fd(), stdout.as_raw_fd()] {
            // SAFETY: as above. If it is refused, the pipe is only slower.
            unsafe { libc::fcntl(end, libc::F_SETPIPE_SZ, BUFFER as libc::c_int) };
        }
        Ok(Self {
            group: Group::start(command, stdin_reader.try_clone()?, stdout_writer, stderr_writer)?,
            stdin: Some(stdin),
            stdout: Some(stdout),
            stderr: Some(stderr),
            _stdin_reader: stdin_reader,
            outbox: Vec::new(),
            sent: 0,
            inbox: vec![0; BUFFER].into(),
            unread: 0..0,
            errors: Tail::default(),
            echo: std::env::var_os("OPDIFF_WORKER_STDERR").is_some_and(|value| !value.is_empty() && value != "0"),
            memory_limit,
            last_tick: Instant::now(),
        })
    }

    /// Queues what `write` appends, and sends as much as the pipe takes now.
    pub fn send(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.outbox);
        self.write_some();
    }

    pub fn has_unsent(&self) -> bool {
        !self.outbox.is_empty()
    }

    /// The worker's output, which fails as `TimedOut` or `OutOfMemory`.
    ///
    /// `most` is the time allowed. It is asked only after `always` has passed.
    pub fn output<'a>(&'a mut self, always: Duration, most: &'a dyn Fn() -> Duration) -> impl BufRead + 'a {
        Output { process: self, always, most, spent: Duration::ZERO, last: None }
    }

    /// The output that has come and has not been read.
    pub fn peek(&mut self) -> &[u8] {
        if self.unread.is_empty() {
            self.read_some();
        }
        &self.inbox[self.unread.clone()]
    }

    pub fn has_ended(&mut self) -> bool {
        self.stdout.is_none() || self.group.has_ended()
    }

    /// Closes the input and waits for the end. Returns how it came, and whether that was a success.
    pub fn finish(&mut self, patience: Duration) -> Option<(String, bool)> {
        self.stdin = None;
        let start = Instant::now();
        while !self.group.has_ended() && start.elapsed() < patience {
            self.unread = 0..0;
            let _ = self.exchange((start.elapsed() / 4).clamp(Duration::from_millis(1), TICK));
        }
        self.group.ending()
    }

    /// The end of its standard error.
    pub fn errors(&mut self) -> String {
        self.drain_errors();
        self.errors.text()
    }

    /// Forgets what it has printed there so far.
    pub fn forget_errors(&mut self) {
        self.drain_errors();
        self.errors = Tail::default();
    }

    fn drain_errors(&mut self) {
        // Enough for a full pipe, and no more, as the worker may still be writing.
        for _ in 0..64 {
            if !self.read_errors() {
                break;
            }
        }
    }

    /// Waits until a pipe is ready, and serves those that are. The inbox must be empty.
    fn exchange(&mut self, patience: Duration) -> io::Result<()> {
        let watch = |fd: Option<i32>, events| libc::pollfd { fd: fd.unwrap_or(-1), events, revents: 0 };
        let mut pipes = [
            watch(self.stdin.as_ref().filter(|_| self.has_unsent()).map(AsRawFd::as_raw_fd), libc::POLLOUT),
            watch(self.stdout.as_ref().map(AsRawFd::as_raw_fd), libc::POLLIN),
            watch(self.stderr.as_ref().map(AsRawFd::as_raw_fd), libc::POLLIN),
        ];
        // SAFETY: the pointer and the count describe `pipes`.
        if unsafe { libc::poll(pipes.as_mut_ptr(), pipes.len() as _, patience.as_millis() as _) } < 0 {
            let error = io::Error::last_os_error();
            return if error.kind() == ErrorKind::Interrupted { Ok(()) } else { Err(error) };
        }
        let [writable, readable, complains] = pipes.map(|pipe| pipe.revents != 0);
        if writable {
            self.write_some();
        }
        if readable {
            self.read_some();
        }
        if complains {
            self.read_errors();
        }
        Ok(())
    }

    fn write_some(&mut self) {
        self.sent += self.stdin.as_mut().and_then(|stdin| stdin.write(&self.outbox[self.sent..]).ok()).unwrap_or(0);
        if self.sent == self.outbox.len() {
            self.sent = 0;
            self.outbox.clear();
            self.outbox.shrink_to(16 * BUFFER);
        }
    }

    fn read_some(&mut self) {
        self.unread = 0..read_or_close(&mut self.stdout, &mut self.inbox);
    }

    fn read_errors(&mut self) -> bool {
        let mut bytes = [0; 16 << 10];
        let count = read_or_close(&mut self.stderr, &mut bytes);
        self.errors.push(&bytes[..count]);
        if self.echo {
            let _ = io::stderr().write_all(&bytes[..count]);
        }
        count > 0
    }

    fn look_after(&mut self, now: Instant) -> io::Result<()> {
        if now - self.last_tick < TICK {
            return Ok(());
        }
        self.last_tick = now;
        // A child of a dead worker may keep the pipe open, so no end of file would come.
        if self.group.has_ended() && self.peek().is_empty() {
            self.stdout = None;
        }
        if self.group.resident_bytes() > self.memory_limit {
            let limit = self.memory_limit >> 20;
            let cause = format!("took more than its {limit} MiB of memory (OPDIFF_WORKER_MEMORY_MB sets the limit)");
            return Err(io::Error::new(ErrorKind::OutOfMemory, cause));
        }
        Ok(())
    }
}

/// The count of bytes that were ready.
fn read_or_close(pipe: &mut Option<PipeReader>, into: &mut [u8]) -> usize {
    match pipe.as_mut().map(|pipe| pipe.read(into)) {
        Some(Ok(count)) if count > 0 => return count,
        Some(Err(error)) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
        _ => *pipe = None,
    }
    0
}

struct Output<'a> {
    process: &'a mut Process,
    always: Duration,
    most: &'a dyn Fn() -> Duration,
    spent: Duration,
    last: Option<Instant>,
}

impl BufRead for Output<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.process.unread.is_empty() && self.process.stdout.is_some() {
            let now = Instant::now();
            // A long gap means that opdiff itself was stopped, which is no fault of the worker.
            self.spent += self.last.replace(now).map_or(Duration::ZERO, |last| (now - last).min(10 * TICK));
            if self.spent > self.always {
                self.always = (self.most)();
                if self.spent > self.always {
                    return Err(ErrorKind::TimedOut.into());
                }
            }
            self.process.look_after(now)?;
            if self.process.unread.is_empty() {
                self.process.exchange(TICK)?;
            }
        }
        Ok(&self.process.inbox[self.process.unread.clone()])
    }

    fn consume(&mut self, count: usize) {
        self.process.unread.start += count;
    }
}

impl Read for Output<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(into)?;
        self.consume(count);
        Ok(count)
    }
}
