//! The manual's examples run, and its links lead somewhere.

use std::path::PathBuf;

use crate::support::{Scratch, files_in, project};

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = files_in("docs", "md")
        .into_iter()
        .chain(["README.md", "benches/gpu/README.md"].map(project));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
}

/// A block marked `lua fragment` or `toml fragment` needs files or a cluster of the reader's own.
#[test]
fn every_whole_example_runs() {
    let mut examples = 0;
    for (path, text) in pages() {
        for block in text.split("\n```").skip(1).step_by(2) {
            let Some((language @ ("lua" | "toml"), code)) = block.split_once('\n') else {
                continue;
            };
            let scratch = Scratch::new();
            std::os::unix::fs::symlink(project("scripts/kernels"), scratch.path("kernels"))
                .unwrap();
            let run = scratch.run([scratch.write(&format!("example.{language}"), code)]);
            assert_eq!(run.code, 0, "{}:\n{code}\n{}", path.display(), run.stderr);
            examples += 1;
        }
    }
    assert!(examples >= 3);
}

#[test]
fn every_relative_link_has_its_file() {
    for (path, text) in pages() {
        for target in text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            let is_found = target.contains("://") || path.with_file_name(target).exists();
            assert!(is_found, "{} links to {target}", path.display());
        }
    }
}

/// `MOONWARP_REGENERATE=1 cargo test generated` rewrites it.
#[test]
fn the_generated_command_reference_is_current() {
    let scratch = Scratch::new();
    let help = |words: &[&str]| {
        let mut command = scratch.command(words.iter().chain(&["-h"]));
        let text = crate::support::Run::of(command.env("COLUMNS", "100")).succeeds().stdout;
        text.lines().map(|line| line.trim_end().to_owned() + "\n").collect::<String>()
    };
    let overview = help(&[]);
    let mut page = format!(
        "# Commands\n\nThis page is generated from `moonwarp COMMAND -h`.\n\n```text\n{overview}```\n"
    );
    let listed = overview
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    for command in listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
        if !["", "help"].contains(&command) {
            page += &format!("\n## {command}\n\n```text\n{}```\n", help(&[command]));
        }
    }
    let path = project("docs/commands.md");
    if std::env::var_os("MOONWARP_REGENERATE").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "docs/commands.md is stale");
}
