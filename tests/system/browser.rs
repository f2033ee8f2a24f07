//! The report in headless Chromium.

use std::process::Command;

use crate::support::{Run, Scratch, project};

/// The page as the browser built it, and the lines of its console. The page's own policy forbids
/// every request, so an attempt at one is such a line, as a script's error is.
pub fn open(scratch: &Scratch, page: &str) -> (String, Vec<String>) {
    let mut command = Command::new(project("tests/loopback-only"));
    // Root in the namespace that loopback-only makes, for whom Chromium's sandbox does not start.
    command.args([
        "sh",
        "-c",
        r#"exec chromium $([ "$(id -u)" = 0 ] && echo --no-sandbox) "$@""#,
        "sh",
    ]);
    command.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    command.args(["--disable-background-networking", "--disable-component-update"]);
    command.arg(format!("--user-data-dir={}", scratch.path("profile").display()));
    command.args(["--enable-logging=stderr", "--dump-dom"]).arg(scratch.path(page));
    let run = Run::of(&mut command).succeeds();
    let console = run.stderr.lines().filter(|line| line.contains(":CONSOLE")).map(Into::into);
    (run.stdout, console.collect())
}

#[test]
#[ignore = "needs Chromium: run tests/run-system"]
fn the_page_has_its_plots_and_makes_no_request() {
    let scratch = Scratch::new();
    for (script, json) in [("saxpy", "a.json"), ("saxpy", "b.json"), ("tune_sum", "tuned.json")] {
        let script = project(&format!("scripts/{script}.lua"));
        let flags =
            ["-a", "N[pow2]=[15,16]", "--timeout", "0.05", "--json", json, "--html", "run.html"];
        scratch.run([script.to_str().unwrap()].iter().chain(&flags)).succeeds();
    }
    let (tuned, console) = open(&scratch, "run.html");
    assert_eq!(tuned.matches(r#"<table class="heat">"#).count(), 2);
    assert_eq!(console, [""; 0]);

    scratch.run(["report", "a.json", "b.json", "-o", "both.html"]).succeeds();
    let (both, console) = open(&scratch, "both.html");
    for class in ["chart", "histogram", "interval"] {
        assert_eq!(both.matches(&format!(r#"<svg class="{class}""#)).count(), 8, "{class}");
    }
    assert!(!both.contains("<script"));
    assert_eq!(console, [""; 0]);

    // The console would have told.
    let additions = r#"<img src="other.png"><script>missing()</script></body>"#;
    scratch.write("spoiled.html", scratch.read("both.html").replace("</body>", additions));
    assert_eq!(open(&scratch, "spoiled.html").1.len(), 2);
}

#[test]
#[ignore = "needs Chromium: run tests/run-system"]
fn the_example_search_ends_in_a_checked_winner_and_a_page() {
    let scratch = Scratch::new();
    let [spec, script] = ["configs/search/matmul.toml", "scripts/search/matmul.lua"].map(project);
    let run = scratch.run([spec.to_str().unwrap(), "--html", "r.html", "--winners", "w.json"]);
    run.succeeds().prints("100 tried");
    let winners: serde_json::Value = serde_json::from_str(&scratch.read("w.json")).unwrap();
    assert_eq!(winners["winners"][0]["checked"], true);
    let (page, console) = open(&scratch, "r.html");
    assert_eq!((page.matches(r#"<table class="heat">"#).count(), console.len()), (3, 0));
    assert!(page.contains("Best so far") && page.contains("Roofline"));
    scratch.run([script.to_str().unwrap(), "--budget", "2"]).succeeds().prints("best [BM=");
}
