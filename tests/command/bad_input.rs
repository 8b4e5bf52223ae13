//! Bad files and arguments get a message and an exit status; files as people save them read like clean ones.

use crate::{CASE, Place, corpus};

#[test]
fn a_bad_case_file_exits_2_with_its_name_and_the_cause() {
    let nodes = vec![r#"{"name": "y", "op": "flip", "args": ["x"], "attrs": {"axes": []}}"#; 257].join(",");
    let rows = [
        (CASE[..CASE.len() / 2].to_owned(), "EOF"),
        (String::new(), "empty"),
        (format!("// from the forum\n{CASE}"), "no comments"),
        (CASE.replace("\"x\"", "“x”"), "straight double quotes"),
        (CASE.replace(": [", ":\u{a0}["), "no-break space"),
        (CASE.replace("\"opdiff\": 1", "\"opdiff\": \"1\""), "without quotes"),
        ("[1]".to_owned(), "expected an object"),
        (CASE.replace("\"opdiff\": 1", "\"opdiff\": 2"), "format version 2"),
        (CASE.replace("resize", "resiez"), "\"resize\""),
        (CASE.replace("\"mode\"", "\"mdoe\""), "\"mode\""),
        (CASE.replace("upstream", "upsteam"), "\"upstream\""),
        (CASE.replace("[\"x\"]", "[\"y\"]"), "cycle"),
        (CASE.replace("[4]", "[5]"), "needs 5 values"),
        (CASE.replace("[4]", "[100000, 100000]"), "2^26"),
        (CASE.replace("0.6", "1e9"), "2^26"),
        (CASE.replace("[4]", "[4, 1, 1, 1, 1, 1, 1, 1, 1]"), "limit of 8"),
        (format!(r#"{{"opdiff": 1, "inputs": [], "nodes": [{nodes}]}}"#), "limit of 256"),
        (CASE.replace("0.6", "0"), "\"expect\": \"invalid\""),
        (
            CASE.replace("\"opdiff\": 1,", r#""opdiff": 1, "expect": {"output": {"shape": [2], "data": [13.4, 30]}},"#),
            "does not reproduce",
        ),
    ];
    let place = Place::new();
    for (text, cause) in rows {
        place.write("bad.json", &text);
        let ran = place.run("replay bad.json");
        assert_eq!(ran.status, 2, "{text}");
        assert!(ran.stderr.contains("bad.json") && ran.stderr.contains(cause), "{cause} is not in {}", ran.stderr);
    }
}

#[test]
fn files_as_people_save_them_give_the_same_answer() {
    let place = Place::new();
    place.write("clean.json", CASE);
    let clean = place.run("eval clean.json").stdout;
    let answer: serde_json::Value = serde_json::from_str(&clean).unwrap();
    assert!((answer["output"]["data"][0].as_f64().unwrap() - 40.0 / 3.0).abs() < 1e-5);
    assert!((1e-7..1e-4).contains(&answer["grads"]["x"]["bound"][0].as_f64().unwrap()));
    let utf16: Vec<u8> = format!("\u{feff}{CASE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let shouted =
        CASE.replace("f32", "F32").replace("resize", "Resize").replace("linear", "LINEAR").replace("inputs", "Inputs");
    let texts = [format!("\u{feff}{CASE}"), CASE.replace('\n', "\r\n"), format!("```json\n{CASE}\n```\n"), shouted];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        place.write("saved.json", bytes);
        assert_eq!(place.run("eval saved.json").stdout, clean);
    }
}

#[test]
fn an_invalid_case_evaluates_to_its_cause_and_is_rejected_by_the_built_ins() {
    let place = Place::new();
    let ran = place.run(&format!("eval {}", corpus("invalid/index-past-the-end.json")));
    assert!(ran.status == 0 && ran.stdout.starts_with("{\"error\"") && ran.stdout.contains("index 4 is out of range"));
    let (status, report) = place.report(&format!("replay {}", corpus("invalid")));
    let replayed = report["replayed"].as_array().unwrap();
    assert_eq!((status, replayed.len()), (0, 16));
    assert!(replayed.iter().all(|each| each["outcome"] == "rejected" && each["detail"].is_string()));
}

#[test]
fn bad_arguments_exit_2_and_a_run_that_checks_nothing_exits_3() {
    let place = Place::new();
    place.write("case.json", CASE);
    for (line, status, words) in [
        ("run --op resiez", 2, "resize"),
        ("run --shard 4/4 --seed 1", 2, "I/N"),
        ("run --shard 1/4", 2, "--seed"),
        ("replay nothing.json", 2, "nothing.json"),
        ("explain case.json --index 9", 2, "outside shape"),
        ("run --impl scaler", 3, "scalar"),
        ("run --impl candle", 3, "opdiff setup candle"),
        ("run --cases 0", 3, "checked no case"),
        ("run --impl planted:gather-race --op conv", 3, "no case"),
        ("replay case.json --impl planted:gather-race", 3, "the op resize"),
    ] {
        let ran = place.run(line);
        assert_eq!(ran.status, status, "{line}: {}", ran.stderr);
        assert!(ran.stderr.contains(words), "{line}: {}", ran.stderr);
    }
}
