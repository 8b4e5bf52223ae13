//! Telling a framework's deliberate refusal from an error.

/// Whether `message` ends in one of `refusals`, whole. A framework puts where it was in front, each part before a colon.
///
/// In a refusal, `*` stands for a name, a number or a list.
pub fn is_refusal(refusals: &[&str], message: &str) -> bool {
    let message = message.trim();
    let mut starts = [0].into_iter().chain(message.match_indices(": ").map(|(at, colon)| at + colon.len()));
    starts.any(|start| refusals.iter().any(|refusal| fits(refusal, &message[start..])))
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((front, rest)) = pattern.split_once('*') else { return pattern == text };
    text.strip_prefix(front).is_some_and(|text| {
        let reach = text.find(": ").unwrap_or(text.len());
        (1..=reach).any(|end| text.get(end..).is_some_and(|after| fits(rest, after)))
    })
}
