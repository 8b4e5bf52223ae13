//! The entrance for `cargo fuzz`.

use std::cell::RefCell;
use std::collections::VecDeque;

use crate::campaign::Ledger;
use crate::findings::Pending;
use crate::generate::{Generator, Options};
use crate::implementation::Instance;
use crate::{Campaign, Case, CaseFile, Error, Implementation, Known, Verdict};

/// The cases kept for a fault that depends on an earlier one.
const HISTORY: usize = 256;

thread_local! {
    static TARGET: RefCell<Option<Target>> = const { RefCell::new(None) };
}

struct Target {
    instances: Vec<(Instance, Generator, VecDeque<Case>)>,
    ledger: Ledger,
    inputs: u64,
}

/// The body of a fuzz target for the implementations that `OPDIFF_IMPL` (names with commas between) and
/// `OPDIFF_WORKER` (a shell command) give; with neither, `scalar` and `simd`. See [`target`].
#[cfg(feature = "builtin")]
pub fn from_env(ops: &[&str], bytes: &[u8]) {
    feed(ops, bytes, count_features, || {
        let worker = std::env::var("OPDIFF_WORKER").ok().filter(|line| !line.is_empty());
        let names = std::env::var("OPDIFF_IMPL")
            .unwrap_or_else(|_| if worker.is_some() { String::new() } else { "scalar,simd".into() });
        let built_in = names.split([',', ' ']).filter(|name| !name.is_empty()).map(Implementation::builtin);
        built_in
            .chain(worker.map(|line| {
                Ok(Implementation::worker(crate::worker::Command::shell(&line)).named_by(&["--worker", &line]))
            }))
            .collect()
    });
}

/// The body of a fuzz target for your own implementation. `ops` are ops or families; none means all.
///
/// On a finding that `opdiff.toml` does not accept, it prints the minimized case, stores it under
/// `OPDIFF_OUT` (default `opdiff-out`) and aborts. It prints the signature as libFuzzer's dedup
/// token, so that `cargo fuzz tmin` stays on the same fault.
pub fn target<B: crate::Backend + 'static>(ops: &[&str], bytes: &[u8], make: impl Fn() -> B + Send + Sync + 'static) {
    // Features would fill the corpus with cases that take the same way through the kernel.
    feed(ops, bytes, |_| {}, || Ok(vec![Implementation::new(make)]));
}

/// The body of a `fuzz_mutator!`: it adds, replaces or removes one edit to the case. libFuzzer's own mutations
/// work too, but most of them give another case altogether.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let next = crate::generate::next_bytes(&data[..size], &mut fastrand::Rng::with_seed(seed.into()));
    let len = next.len().min(max_size).min(data.len());
    data[..len].copy_from_slice(&next[..len]);
    len
}

#[cfg(feature = "builtin")]
fn count_features(case: &Case) {
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

    /// libFuzzer reads this section as further coverage, which is all it gets of a worker or a GPU.
    // SAFETY: libFuzzer takes the section for plain byte counters, which these are.
    #[cfg_attr(target_os = "linux", unsafe(link_section = "__libfuzzer_extra_counters"))]
    static COUNTERS: [AtomicU8; 1 << 14] = [const { AtomicU8::new(0) }; 1 << 14];
    crate::coverage::counters(case, |hash| COUNTERS[hash % COUNTERS.len()].store(1, Relaxed));
}

fn feed(
    ops: &[&str],
    bytes: &[u8],
    note: fn(&Case),
    implementations: impl FnOnce() -> Result<Vec<Implementation>, Error>,
) {
    let outcome = TARGET.with_borrow_mut(|started| match started {
        Some(target) => target.feed(bytes, note),
        None => started.insert(Target::start(ops, implementations()?)?).feed(bytes, note),
    });
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        std::process::exit(3);
    }
}

impl Target {
    fn start(ops: &[&str], implementations: Vec<Implementation>) -> Result<Self, Error> {
        let options = Options { ops: ops.iter().map(|&op| op.to_owned()).collect(), ..Options::default() };
        let out = std::env::var_os("OPDIFF_OUT").unwrap_or_else(|| "opdiff-out".into());
        let campaign = implementations.into_iter().fold(
            Campaign::new().known(Known::discover()?).options(options.clone()).out(out),
            Campaign::implementation,
        );
        let mut instances = campaign.start()?;
        let ledger = Ledger::new(&campaign, &mut instances, 0, &|op| campaign.asks_for(op));
        let with_generator = |instance: Instance| match Generator::new(&instance.info.support, &options) {
            Ok(generator) => Ok((instance, generator, VecDeque::new())),
            Err(why) => Err(Error::CouldNotRun(format!("{} can check no case: {why}", instance.info.name))),
        };
        Ok(Self { instances: instances.into_iter().map(with_generator).collect::<Result<_, _>>()?, ledger, inputs: 0 })
    }

    fn feed(&mut self, bytes: &[u8], note: fn(&Case)) -> Result<(), Error> {
        self.inputs += 1;
        for (position, (instance, generator, history)) in self.instances.iter_mut().enumerate() {
            for case in generator.from_bytes(bytes) {
                note(&case);
                if let Verdict::Fail(fault) = instance.check(&case) {
                    let failure = Pending::new(self.inputs - 1, CaseFile::new(case.clone()), fault);
                    let finding = self.ledger.file(position, failure, &|| history.iter().cloned().collect(), &[])?;
                    if finding.known.is_none() {
                        let token = finding.causes().next().map(|cause| cause.token());
                        eprintln!(
                            "\nfinding {finding}\nDEDUP_TOKEN: {}",
                            crate::internal::printable(&format!(
                                "{} {}",
                                finding.implementation,
                                token.unwrap_or_default()
                            ))
                        );
                        std::process::abort();
                    }
                }
                if let Some(cause) = &instance.lost {
                    return Err(Error::CouldNotRun(format!("{} cannot go on: {cause}", instance.info.name)));
                }
                history.push_back(case);
                history.drain(..history.len().saturating_sub(HISTORY));
            }
        }
        Ok(())
    }
}
