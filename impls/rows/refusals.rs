//! Telling a framework's deliberate refusal from an error.

/// Whether `message` is one of `refusals`, whole. In those, `*` stands for a word, a number or a list with no `:` in it.
pub fn is_refusal(refusals: &[&str], message: &str) -> bool {
    refusals.iter().any(|refusal| fits(refusal, message.trim()))
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((front, rest)) = pattern.split_once('*') else { return pattern == text };
    text.strip_prefix(front).is_some_and(|text| {
        let reach = text.find(": ").unwrap_or(text.len());
        (1..=reach).any(|end| text.get(end..).is_some_and(|after| fits(rest, after)))
    })
}
