//! Headless Chromium, driven through its debugging pipe.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

const FLAGS: [&str; 10] = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    // It is to reach no host, for the page or for itself.
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

/// The program that `OPDIFF_CHROMIUM` names, or else the first on the PATH.
pub fn find() -> Option<OsString> {
    let usual = || ["chromium", "chromium-browser", "google-chrome"].map(OsString::from).to_vec();
    let names = std::env::var_os("OPDIFF_CHROMIUM").map_or_else(usual, |name| vec![name]);
    names.into_iter().find(|name| Command::new(name).arg("--version").output().is_ok_and(|run| run.status.success()))
}

pub struct Chromium {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    /// The address of each request that the page made.
    pub requests: Vec<String>,
    /// Errors in the console, such as something that the page's policy blocked.
    pub complaints: Vec<String>,
    profile: tempfile::TempDir,
}

impl Chromium {
    pub fn open(page: &Path) -> Self {
        let program = find().expect("there is no Chromium on the PATH or in OPDIFF_CHROMIUM");
        let profile = tempfile::tempdir().unwrap();
        // It reads descriptor 3 and writes 4. As root it starts only without its sandbox.
        let script = r#"[ "$(id -u)" != 0 ] || set -- "$@" --no-sandbox; exec "$@" 3<&0 4>&1 1>&2"#;
        let mut command = Command::new("sh");
        command.args(["-c", script, "sh"]).arg(program).args(FLAGS);
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        command.stderr(std::fs::File::create(profile.path().join("stderr")).unwrap());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut browser =
            Self { child, replies, session: None, calls: 0, requests: Vec::new(), complaints: Vec::new(), profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}));
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        browser
            .eval("new Promise(done => document.readyState == 'complete' ? done() : addEventListener('load', done))");
        browser
    }

    pub fn show_as(&mut self, scheme: &str, width: u32) {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.call("Emulation.setEmulatedMedia", json!({"features": features}));
        let metrics = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    pub fn eval(&mut self, script: &str) -> Value {
        let request = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut reply = self.call("Runtime.evaluate", request);
        assert!(reply["exceptionDetails"].is_null(), "{reply}");
        reply["result"]["value"].take()
    }

    /// The text of each element that a selector matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!("[...document.querySelectorAll({})].map(each => each.textContent)", json!(selector));
        serde_json::from_value(self.eval(&script)).unwrap()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        // If it has ended, the read below says why.
        _ = self.child.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes());
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            if bytes.pop() != Some(0) {
                panic!("Chromium ended:\n{}", std::fs::read_to_string(self.profile.path().join("stderr")).unwrap());
            }
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            let text = |pointer| message.pointer(pointer).and_then(Value::as_str).map(String::from);
            self.requests.extend(text("/params/request/url"));
            self.complaints.extend(text("/params/entry/text"));
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
        }
    }
}

impl Drop for Chromium {
    /// It ends, with its own processes, when its pipe closes.
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        _ = self.child.wait();
    }
}
