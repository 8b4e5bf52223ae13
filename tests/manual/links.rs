//! Relative links, and the anchors in them.

use std::path::Path;

use markdown::mdast::Node;

use super::{nodes, pages, root};

fn links(page: &Path) -> Vec<String> {
    let url = |node| match node {
        Node::Link(link) => Some(link.url),
        Node::Image(image) => Some(image.url),
        Node::Definition(definition) => Some(definition.url),
        _ => None,
    };
    nodes(page).into_iter().filter_map(url).filter(|url| !url.contains(':')).collect()
}

/// The anchors that GitHub gives the page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &Node| {
        let text = heading.to_string().to_lowercase().replace(' ', "-");
        text.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
    };
    nodes(page).iter().filter(|node| matches!(node, Node::Heading(_))).map(anchor).collect()
}

#[test]
fn each_link_resolves() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in links(&page) {
            let (path, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if path.is_empty() { page.clone() } else { page.parent().unwrap().join(path) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).iter().any(|own| own == anchor)) {
                broken.push(format!("{}: {link}", page.strip_prefix(root()).unwrap().display()));
            }
        }
    }
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn the_readme_lists_each_page() {
    let readme = root().join("README.md");
    let listed: Vec<_> = links(&readme).iter().map(|link| root().join(link)).collect();
    let missing: Vec<_> = pages().into_iter().filter(|page| *page != readme && !listed.contains(page)).collect();
    assert!(missing.is_empty(), "the README has no link to {missing:?}");
}
