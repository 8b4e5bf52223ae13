//! Text from a case or a worker, made fit for a terminal, Markdown and the shell. maud does the rest for HTML and XML.

/// The most characters of one line that are shown, and the most lines of a message.
const LONGEST_LINE: usize = 2000;
const MESSAGE_LINES: usize = 40;

/// Control characters, those that turn or break the line around them, and the two that XML forbids.
pub(super) fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// One line of bounded length, with its unsafe characters spelled out.
pub(crate) fn plain(text: &str) -> String {
    let (mut out, mut rest) = (String::new(), text.chars());
    for c in rest.by_ref().take(LONGEST_LINE) {
        if is_unsafe(c) { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out.extend(rest.next().map(|_| '…'));
    out
}

/// [`plain`] for each line.
pub(crate) fn plain_lines(text: &str) -> String {
    text.lines().map(plain).collect::<Vec<_>>().join("\n")
}

/// The same JSON, with the unsafe characters that JSON allows in its strings spelled out too.
pub(crate) fn plain_json(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        if c > ' ' && is_unsafe(c) { out += &format!("\\u{:04x}", u32::from(c)) } else { out.push(c) }
    }
    out
}

/// The first and last lines of a long message: a worker's error comes first, and its last words last.
pub(crate) fn abridged(text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    if lines.len() <= MESSAGE_LINES {
        return plain_lines(text);
    }
    let (head, tail) = (&lines[..MESSAGE_LINES / 2], &lines[lines.len() - MESSAGE_LINES / 2..]);
    let gap = format!("… {} left out …", counted((lines.len() - MESSAGE_LINES) as u64, "line"));
    plain_lines(&[head, &[&gap], tail].concat().join("\n"))
}

/// An implementation's name and version.
pub(crate) fn labelled(name: &str, version: &str) -> String {
    plain(format!("{name} {version}").trim_end())
}

pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// More backticks than any run of them in `text`.
fn backticks(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

/// A Markdown code span. Unlike escaped text, it is not searched for links and mentions.
pub(crate) fn code(text: &str) -> String {
    let text = if text.is_empty() { " ".to_owned() } else { plain(text) };
    let (ticks, pad) = (backticks(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// A fenced block of Markdown. The text stays as it is, so that code can be copied out of it.
pub(crate) fn fenced(language: &str, text: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// Markdown for one of opdiff's own sentences, which is shown as code if a stored report has altered it.
pub(crate) fn prose(text: &str) -> String {
    let is_word = |word: &str| {
        word.chars().all(|c| c.is_ascii_alphanumeric() || "_-,.'".contains(c))
            && !word.starts_with('_')
            && !word.starts_with("www.")
    };
    if text.split(' ').all(is_word) { text.to_owned() } else { code(text) }
}

/// One word of a shell command, on one line. `$'…'` spells out what a terminal would act on.
pub(crate) fn shell_word(word: &str) -> String {
    if let Some(quoted) = shlex::try_quote(word).ok().filter(|_| !word.contains(is_unsafe)) {
        return quoted.into_owned();
    }
    // With no quote inside, it is one word even to a shell that lacks this form.
    let spelled = |c: char| match is_unsafe(c) || "'\\!".contains(c) {
        true => c.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect(),
        false => c.to_string(),
    };
    format!("$'{}'", word.chars().map(spelled).collect::<String>())
}
