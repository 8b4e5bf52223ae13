//! How something came out, shown by a sign and a word as well as by a colour.

use maud::{Markup, html};

/// The most pressing comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    Failed,
    Known,
    Unsupported,
    NeverReached,
    Passed,
}

impl State {
    pub const ALL: [State; 5] = [State::Passed, State::Failed, State::Known, State::Unsupported, State::NeverReached];

    /// The class in the style sheet, which also gives the sign, and the word.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            State::Failed => ("failed", "failed"),
            State::Known => ("known", "known"),
            State::Unsupported => ("unsupported", "unsupported"),
            State::NeverReached => ("unreached", "never reached"),
            State::Passed => ("passed", "passed"),
        }
    }

    pub fn badge(self) -> Markup {
        self.badge_with(self.names().1)
    }

    /// The sign before a name, with the word as a tooltip.
    pub fn chip(self, name: &str) -> Markup {
        html! { span class={ "is " (self.names().0) } title=(self.names().1) { (name) } }
    }

    pub fn badge_with(self, text: &str) -> Markup {
        html! { span class={ "is " (self.names().0) } { (text) } }
    }
}
