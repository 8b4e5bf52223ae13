//! Turning an implementation's panic into an error.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::Failure;

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static PLACE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs `work`, and turns a panic in it into a [`Failure::Error`] without printing it.
///
/// The first call wraps the panic hook, so this also works under libFuzzer, whose hook aborts.
/// Panics elsewhere still reach the earlier hook.
///
/// # Errors
/// What `work` returns, or its panic's message and place.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !CATCHING.get() {
                return earlier(info);
            }
            // The file's name alone: its folder differs from one machine to the next.
            PLACE.set(info.location().map_or_else(String::new, |place| {
                format!(" at {}:{}", place.file().rsplit(['/', '\\']).next().unwrap_or_default(), place.line())
            }));
        }));
    });
    let outer = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(outer);
    result.unwrap_or_else(|payload| {
        let text =
            payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref::<&str>().copied());
        Err(Failure::Error(format!("panic{}: {}", PLACE.take(), text.unwrap_or("no message"))))
    })
}
