//! The manual's links resolve, its code is code that runs, and its tutorials give the output that they show.

mod commands;
mod links;
mod rust;
#[cfg(unix)]
mod tutorials;

use std::path::{Path, PathBuf};

use markdown::mdast::{Code, Node};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The README and each page under `docs/`.
fn pages() -> Vec<PathBuf> {
    let docs = root().join("docs");
    let names = crate::entries(&docs).into_iter().filter(|name| name.ends_with(".md"));
    names.map(|name| docs.join(name)).chain([root().join("README.md")]).collect()
}

/// Every node of a page, in the order of the text.
fn nodes(page: &Path) -> Vec<Node> {
    fn flatten(node: &Node) -> Vec<Node> {
        std::iter::once(node.clone()).chain(node.children().into_iter().flatten().flat_map(flatten)).collect()
    }
    flatten(&markdown::to_mdast(&crate::read(page), &markdown::ParseOptions::gfm()).unwrap())
}

fn code_blocks(page: &Path) -> Vec<Code> {
    nodes(page).into_iter().filter_map(|node| if let Node::Code(code) = node { Some(code) } else { None }).collect()
}

/// A block that opens with `from=PATH` after its language is a part of that file, apart from indentation.
#[test]
fn excerpts_are_as_in_their_files() {
    let unindented = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let mut excerpts = 0;
    for page in pages() {
        for block in code_blocks(&page) {
            let Some(path) = block.meta.as_deref().and_then(|meta| meta.strip_prefix("from=")) else { continue };
            let is_there = unindented(&crate::read(root().join(path))).contains(&unindented(&block.value));
            assert!(is_there, "{} shows code that {path} does not have:\n{}", page.display(), block.value);
            excerpts += 1;
        }
    }
    assert!(excerpts > 0);
}
