//! What an error's text says, and which part of it stays the same from case to case.

/// Far more than a sentence. A message may be a whole dump.
const MOST_CHARACTERS: usize = 1500;

/// The first line of a message, and those that it leads on to with a colon.
pub(crate) fn headline(message: &str) -> String {
    let mut lines = Vec::new();
    for line in message.lines().map(str::trim).filter(|line| !line.is_empty()) {
        lines.push(line);
        if !line.ends_with(':') {
            break;
        }
    }
    lines.join(" ").chars().take(MOST_CHARACTERS).collect()
}

/// The words of a headline, without what varies from case to case: numbers, lists, names and dtypes.
pub(crate) fn gist(message: &str) -> Vec<String> {
    let (mut kept, mut depth, mut quoted) = (String::new(), 0usize, false);
    for c in headline(message).chars() {
        match c {
            '"' => quoted = !quoted,
            '[' | '{' | '(' => depth += 1,
            ']' | '}' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        kept.push(if depth == 0 && !quoted && (c.is_ascii_alphanumeric() || c == '_') { c } else { ' ' });
    }
    let varies = |word: &str| {
        word.len() < 2
            || word.contains(|c: char| c.is_ascii_digit())
            || ["float", "double", "half", "nan", "inf"].contains(&&*word.to_lowercase())
    };
    kept.split_whitespace().filter(|word| !varies(word)).take(48).map(str::to_owned).collect()
}

/// The file and the line of a panic, as [`catch_panic`](crate::catch_panic) words them.
pub(crate) fn panic_location(message: &str) -> Option<&str> {
    let (location, _) = message.strip_prefix("panic at ")?.split_once(": ")?;
    location.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok()).then_some(location)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gist_holds_no_shapes_or_values() {
        let words = gist("cannot add [2, 3] to f32 tensor \"x1\" of 7 elements\nline 2");
        assert_eq!(words.join(" "), "cannot add to tensor of elements");
    }

    #[test]
    fn a_headline_goes_on_to_the_reason() {
        let message = "Exception from core.cpp:104:\nCheck failed:\n  indices must be 32-bit integers\nat frame 1";
        assert_eq!(headline(message), "Exception from core.cpp:104: Check failed: indices must be 32-bit integers");
        assert_eq!(panic_location("panic at mod.rs:12: no: really"), Some("mod.rs:12"));
        assert_eq!(panic_location("panic at mod rs no: really"), None);
    }
}
