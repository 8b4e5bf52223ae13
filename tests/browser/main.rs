//! The HTML report, in headless Chromium. The pages stay in cargo's `tmp` folder, to be looked at.

mod chromium;
mod subjects;

use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};
use opdiff::generate::Options;
use opdiff::{Campaign, Failure, Implementation, Info, Support, json};

use self::chromium::Chromium;
use self::subjects::{AWKWARD, HOSTILE};

fn main() {
    let required =
        std::env::var("OPDIFF_REQUIRE").is_ok_and(|list| list.split([',', ' ']).any(|name| name == "chromium"));
    let runs = required || (cfg!(unix) && chromium::find().is_some());
    if !runs {
        eprintln!("skipping the tests that need Chromium: it is not on the PATH or in OPDIFF_CHROMIUM");
    }
    let tests: [(&str, fn()); 4] = [
        ("a_run_shows_its_findings_features_and_errors", a_run_shows_its_findings_features_and_errors),
        ("awkward_tensors_stay_readable", awkward_tensors_stay_readable),
        ("a_workers_words_stay_text", a_workers_words_stay_text),
        ("a_cell_of_the_conformance_page_leads_to_its_case", a_cell_of_the_conformance_page_leads_to_its_case),
    ];
    let trial = |(name, body): (&str, fn())| {
        let body = move || {
            body();
            Ok(())
        };
        Trial::test(name, body).with_ignored_flag(!runs)
    };
    libtest_mimic::run(&Arguments::from_args(), tests.map(trial).into()).exit();
}

fn empty_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pages").join(name);
    _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// Opens the page in an output folder, and checks what must hold for every page.
fn open(out: &Path) -> Chromium {
    let mut page = Chromium::open(&out.join("report.html"));
    page.eval("document.querySelectorAll('details').forEach(each => each.open = true)");
    let mut backgrounds = Vec::new();
    for (scheme, width) in [("light", 1280), ("dark", 360)] {
        page.show_as(scheme, width);
        let lowest = page.eval(include_str!("contrast.js"));
        assert!(lowest[0].as_f64().unwrap() >= 4.5, "{scheme}: {lowest}");
        let overflow = page.eval("document.documentElement.scrollWidth - document.documentElement.clientWidth");
        assert_eq!(overflow, 0, "at width {width}");
        backgrounds.push(page.eval("getComputedStyle(document.body).backgroundColor"));
    }
    assert_ne!(backgrounds[0], backgrounds[1]);
    for link in page.eval("[...document.links].map(link => link.getAttribute('href'))").as_array().unwrap() {
        let link = link.as_str().unwrap();
        assert!(if link.starts_with('#') { page.texts(link).len() == 1 } else { out.join(link).is_file() }, "{link}");
    }
    page.requests.retain(|address| !address.starts_with("data:"));
    assert!(matches!(&page.requests[..], [only] if only.ends_with("report.html")), "{:?}", page.requests);
    assert_eq!(page.complaints, [""; 0]);
    page
}

/// The state of one of resize's features in each implementation.
fn states(page: &mut Chromium, row: &str, name: &str) -> serde_json::Value {
    page.eval(&format!(
        "[...document.querySelector('.matrix details').querySelectorAll('td .is')]
            .filter(chip => chip.closest('tr').cells[0].textContent == '{row}' && chip.textContent == '{name}')
            .map(chip => chip.title)"
    ))
}

fn a_run_shows_its_findings_features_and_errors() {
    let out = empty_folder("run");
    let support = json!({"dtypes": ["f32"], "ops": {"resize": {"mode": ["linear"], "antialias": [0]}}});
    let narrow = subjects::subject(Info::new("narrow", "1", Support::from_json(support).unwrap()), subjects::right);
    let mut options = Options::default();
    (options.ops, options.max_nodes) = (vec!["resize".into(), "flip".into()], Some(1));
    let faulty = Implementation::builtin("planted:resize-one-output").unwrap();
    let campaign = Campaign::new().implementation(faulty).implementation(narrow).options(options);
    campaign.seed(1).cases(400).jobs(1).out(&out).run().unwrap();

    let mut page = open(&out);
    assert_eq!(page.texts("h1"), ["1 new finding in 400 cases"]);
    assert_eq!(page.texts(".heat td"), ["1", "nan", "nan"]);
    assert!(page.texts("article details pre")[0].contains("1 × x[0] (1)"));
    assert_eq!(page.texts(".matrix summary .is"), ["failed", "passed", "passed", "unsupported"]);
    for (row, name, expected) in [
        ("coordinate_transformation_mode", "align_corners", ["failed", "passed"]),
        ("coordinate_transformation_mode", "asymmetric", ["passed", "passed"]),
        ("mode", "cubic", ["passed", "unsupported"]),
        ("attributes", "antialias", ["passed", "unsupported"]),
        ("nearest_mode", "floor", ["passed", "unsupported"]),
        ("attributes", "roi", ["passed", "passed"]),
        ("dtype", "f64", ["passed", "unsupported"]),
        ("graph", "backward", ["passed", "unsupported"]),
        ("graph", "computed", ["never reached", "never reached"]),
    ] {
        assert_eq!(states(&mut page, row, name), json!(expected), "{name}");
    }
    assert!(page.texts(".spreads code").contains(&"resize".to_owned()));
    assert_eq!(page.eval("document.querySelector('.bars i').offsetHeight > 20"), true);
}

fn a_cell_of_the_conformance_page_leads_to_its_case() {
    let (out, mut options) = (empty_folder("conformance"), Options::default());
    (options.ops, options.max_nodes) = (vec!["resize".into(), "flip".into()], Some(1));
    let faulty = Implementation::builtin("planted:five-at-once").unwrap();
    let narrow = subjects::subject(subjects::flips(HOSTILE, "1"), subjects::right);
    for (name, implementation) in [("faulty", faulty), ("narrow", narrow)] {
        let campaign = Campaign::new().implementation(implementation).options(options.clone());
        campaign.seed(1).cases(400).jobs(1).out(out.join(name)).run().unwrap();
    }
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_opdiff"));
    command.args(["conformance", "faulty", "narrow/report.json", "--out", "report.html"]).current_dir(&out);
    assert!(command.output().unwrap().status.success());

    let mut page = open(&out);
    let row = |op: &str| {
        format!("[...document.querySelectorAll('tbody tr')].find(row => row.cells[0].textContent == '{op}')")
    };
    for (op, cells) in [
        ("resize", ["wrong", "unsupported"]),
        ("flip", ["clean", "clean"]),
        ("gather", ["never reached", "unsupported"]),
    ] {
        assert_eq!(page.eval(&format!("[...{}.cells].slice(1).map(cell => cell.textContent)", row(op))), json!(cells));
    }
    page.eval(&format!("{}.querySelector('a').click()", row("resize")));
    let case: opdiff::CaseFile = page.texts("article:target pre.command")[0].parse().unwrap();
    assert_eq!(case.case.nodes[0].op.name(), "resize");
    assert_eq!(page.texts("img, script"), [""; 0]);
}

fn awkward_tensors_stay_readable() {
    let out = empty_folder("tensors");
    let cases = AWKWARD.map(|(name, shape, _)| {
        let path = out.join(format!("{name}.json"));
        std::fs::write(&path, subjects::flip_of(shape).to_string()).unwrap();
        path
    });
    let campaign = AWKWARD.map(subjects::awkward).into_iter().fold(Campaign::new(), Campaign::implementation);
    assert_eq!(campaign.out(&out).replay(&cases).unwrap().findings.len(), AWKWARD.len());

    let mut page = open(&out);
    let mut within = |finding: usize, selector: &str| page.texts(&format!("#finding-{finding} {selector}"));
    assert_eq!(within(1, ".wrong"), ["nan", "-inf", "nan", "-inf"]);
    assert_eq!(within(2, "figcaption"), ["Expected f32[1]", "Actual f32[]"]);
    assert_eq!(within(5, ".empty"), ["no elements"; 2]);
    assert_eq!(within(3, "tr:has(.wrong) th"), ["1,0,1,0,2,:,0"; 2]);
    assert_eq!((within(4, "svg").len(), within(4, "td").len()), (3, 3 * 8 * 6));
    assert!(within(4, ".legend")[0].contains("36 of 468") && !within(4, ".wrong").is_empty());
    assert_eq!(page.eval("getComputedStyle(document.querySelector('.wrong'), '::before').content"), "\"✗\"");
    // The fault is in the last 4 of 52 columns, and a block is 2 wide.
    assert_eq!(page.eval("document.querySelectorAll('#finding-4 .dots')[1].getBBox().x"), 24.5);
    assert_eq!(page.texts(".cases summary"), ["failed 5 results", "passed 20 results"]);
}

fn a_workers_words_stay_text() {
    let out = empty_folder("hostile");
    let info = subjects::flips(HOSTILE, HOSTILE).with_device(HOSTILE.repeat(20));
    let worker = subjects::subject(info, |case| match case.inputs[0].tensor.rank() {
        2 => Err(Failure::unsupported(HOSTILE)),
        _ => Err(Failure::error(HOSTILE)),
    });
    Campaign::new().implementation(worker).seed(1).cases(30).jobs(1).out(&out).run().unwrap();

    let mut page = open(&out);
    assert_eq!(page.texts("img, script"), [""; 0]);
    let shown = HOSTILE.replace('\u{1b}', "\\u{1b}").replace('\u{202e}', "\\u{202e}");
    for place in [".card b", ".card p", ".card li", "article h3", ".fault", ".names"] {
        assert!(page.texts(place)[0].contains(&shown), "{place}: {:?}", page.texts(place));
    }
}
