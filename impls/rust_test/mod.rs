//! Writing a standalone test in Rust. Each Rust worker includes this folder by path, and spells its own calls.

mod assertions;
mod imports;
mod literals;

use opdiff_oracle::standalone::{TestFile, TestPlan};
use opdiff_oracle::{Case, Class};

pub use literals::*;

/// What differs between frameworks in the frame of a test.
pub struct Dialect {
    /// The crates and features that a test needs.
    pub needs: String,
    /// Paths to import where their last word is used. `path for word` names another word, as a trait needs.
    pub imports: &'static [&'static str],
    /// The type that a function returns, if calls can fail.
    pub result: Option<&'static str>,
    /// The method that gives a tensor's lengths.
    pub lengths: &'static str,
    /// The lengths of a scalar.
    pub scalar: &'static str,
    /// A function `values` from a reference to a tensor to a `Vec<f64>`.
    pub values: &'static str,
}

/// The statements that run one case.
#[derive(Default)]
pub struct Script {
    /// They end with each output in a variable that is named after its node.
    pub forward: Vec<String>,
    /// They put the gradient of each checked input `x` in `grad_x`.
    pub backward: Vec<String>,
}

/// The test file. `earlier` run before the case.
pub fn file(dialect: &Dialect, plan: &TestPlan, earlier: &[Script], script: &Script) -> TestFile {
    let case = &plan.case.case;
    let mut items = Vec::new();
    let mut body = Vec::new();
    for (at, (script, case)) in earlier.iter().zip(&plan.case.before).enumerate() {
        let name = format!("earlier_{}", at + 1);
        items.push(dialect.function(&name, &unchecked(script, case)));
        body.push(format!("let _ = std::panic::catch_unwind({name});"));
    }
    let op = case.nodes.last().map_or("case", |node| node.op.name());
    let claim = if plan.wants_rejection() { "is_rejected" } else { "is_right" };
    let name = format!("{op}_{claim}");
    if plan.wants_rejection() {
        items.push(dialect.function(&format!("run_{name}"), &unchecked(script, case)));
        let rest = if dialect.result.is_some() { "Ok(Ok(()))" } else { "Ok(())" };
        body.push(format!("let outcome = std::panic::catch_unwind(run_{name});"));
        body.push(format!("assert!(!matches!(outcome, {rest}), \"the operands are invalid, but there is a result\");"));
    } else {
        body.extend(assertions::checked(dialect, plan, script));
    }
    if plan.case.repeat > 1 {
        let head = ["// The fault does not show in every run.".into(), format!("for _ in 0..{} {{", plan.case.repeat)];
        body = [&head[..], &indented(&body), &["}".into()]].concat();
    }
    if plan.class == Some(Class::Timeout) {
        body.insert(0, "let _watchdog = watchdog();".into());
    }
    items.push(format!("#[test]\n{}", dialect.function(&name, &body)));
    items.push(dialect.values.into());
    items.extend((!plan.wants_rejection()).then(|| assertions::assert_close(plan)));
    items.extend((plan.class == Some(Class::Timeout)).then(|| WATCHDOG.into()));

    let code = items.join("\n\n");
    let usage = format!("Put it in `tests/` and run `cargo test`. It needs {}.", dialect.needs);
    let about = plan.about.iter().map(String::as_str).chain(["", &usage]).flat_map(|text| text.split(['\n', '\r']));
    let about: String = about.map(|line| format!("// {line}").trim_end().to_owned() + "\n").collect();
    TestFile::new("test_finding.rs", format!("{about}\n{}\n{code}\n", imports::used(dialect.imports, &code)))
}

const WATCHDOG: &str = r#"/// Ends the process unless it is dropped within a minute.
fn watchdog() -> std::sync::mpsc::Sender<()> {
    let (alive, watched) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        if watched.recv_timeout(std::time::Duration::from_secs(60)) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
            eprintln!("no result after a minute");
            std::process::exit(1);
        }
    });
    alive
}"#;

impl Dialect {
    fn function(&self, name: &str, body: &[String]) -> String {
        let (returns, end) =
            self.result.map_or_else(Default::default, |result| (format!(" -> {result}"), "    Ok(())\n"));
        format!("fn {name}(){returns} {{\n{}\n{end}}}", indented(body).join("\n"))
    }
}

/// The variables that hold the outputs, the last node's first.
pub fn outputs(case: &Case) -> Vec<&str> {
    case.outputs().map(|(position, _)| &*case.nodes[position].name).collect()
}

/// The output is read, since a device may put its work off until then.
fn unchecked(script: &Script, case: &Case) -> Vec<String> {
    let reads: Vec<String> = outputs(case).iter().map(|name| format!("values(&{name});")).collect();
    [&script.forward[..], &reads, &script.backward].concat()
}

fn indented(lines: &[String]) -> Vec<String> {
    let lines = lines.iter().flat_map(|text| text.split('\n'));
    lines.map(|line| format!("    {line}").trim_end().to_owned()).collect()
}
