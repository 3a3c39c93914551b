//! The manual's commands and routes against the real program.

use std::{collections::BTreeSet, fs};

use ao_tests::{Lab, json};
use regex_lite::Regex;

use crate::{lab, source};

fn page(name: &str) -> String {
    fs::read_to_string(source("docs").join(name)).unwrap()
}

/// What the first group of `pattern` matches in `text`.
fn matches(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// The commands under `words` that do something, each with the flags that its help shows.
fn commands(lab: &Lab, words: &str) -> Vec<(String, BTreeSet<String>)> {
    let help = lab.sh(&format!("{words} --help")).ok();
    let Some((_, rest)) = help.split_once("\nCommands:").or(help.split_once("\nGive out work:"))
    else {
        let flags = matches(r"(?m)(?:^ {2}-\w, |^ {6}|\[alias(?:es)?:\s+)--([a-z-]+)", &help);
        let own = flags.into_iter().filter(|flag| flag != "json" && flag != "help");
        return vec![(words.to_owned(), own.collect())];
    };
    let names = matches(r"(?m)^  ([a-z][a-z-]*)", rest.split("\nOptions:").next().unwrap());
    let names = names.iter().filter(|name| *name != "help");
    names.flat_map(|name| commands(lab, &format!("{words} {name}"))).collect()
}

/// In the manual, a command's synopsis begins a line of a `text` block, and may go on below.
#[test]
fn the_manual_has_every_command_with_exactly_its_flags() {
    let manual = page("commands.md");
    let blocks = manual.split("```text").skip(1).filter_map(|rest| rest.split("```").next());
    let synopses = blocks.flat_map(|block| block.split("\nao ").skip(1));
    let mut documented = Vec::from_iter(synopses.map(|synopsis| {
        let is_name = |word: &&str| word.starts_with(|c: char| c.is_ascii_lowercase());
        let words: Vec<_> = synopsis.split_whitespace().take_while(is_name).collect();
        (format!("ao {}", words.join(" ")), matches("--([a-z][a-z-]*)", synopsis))
    }));
    documented.sort();

    // A command such as `ao kill` is documented as `ao session kill`. `ao start` is no such form.
    let all = commands(&lab(), "ao");
    let is_short_form = |words: &str| {
        words != "ao start" && all.iter().any(|it| it.0 == words.replacen("ao", "ao session", 1))
    };
    let mut defined = Vec::from_iter(all.iter().filter(|it| !is_short_form(&it.0)).cloned());
    defined.sort();
    for (documented, defined) in documented.iter().zip(&defined) {
        assert_eq!(documented, defined);
    }
    assert_eq!(documented.len(), defined.len());
}

/// In the manual, a route's row begins with its methods and its path.
#[test]
fn the_manual_has_exactly_the_documents_routes() {
    let rows = matches(r"(?m)^\| `([A-Z ]+ /[^`]*)`", &page("http-api.md"));
    let told = rows.iter().filter_map(|row| row.rsplit_once(' ')).flat_map(|(methods, path)| {
        methods.split(' ').map(move |method| format!("{} {path}", method.to_lowercase()))
    });
    let lab = lab();
    lab.ao(["start"]).ok();
    let document = lab.http("GET", "/api/v1/openapi.json", &json!(null)).1;
    let served = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| format!("{method} {path}"))
    });
    assert_eq!(BTreeSet::from_iter(told), BTreeSet::from_iter(served));
}
