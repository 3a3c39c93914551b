//! The manual against the code. `manual_commands` checks the commands and routes.

use std::{collections::BTreeMap, fs, path::PathBuf};

use ao_core::settings::Settings;

use crate::source;

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(source("docs")).unwrap().map(|page| page.unwrap().path());
    let pages = docs.chain(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(source));
    let pages = pages.filter(|page| page.extension().is_some_and(|it| it == "md"));
    pages.map(|page| (page.clone(), fs::read_to_string(page).unwrap())).collect()
}

/// The dotted keys that the settings take, which serde lists when it meets one that it does not know.
fn keys_under(prefix: &str) -> Vec<String> {
    let complaint = toml::from_str::<Settings>(&format!("{prefix}nonsense = 0")).err();
    let complaint = complaint.as_ref().map_or("", toml::de::Error::message);
    match complaint.strip_prefix("unknown field `nonsense`") {
        None => vec![prefix.trim_end_matches('.').to_owned()],
        Some(expected) => (expected.split('`').skip(1).step_by(2))
            .flat_map(|key| keys_under(&format!("{prefix}{key}.")))
            .collect(),
    }
}

#[test]
fn the_settings_page_has_exactly_the_keys_and_their_defaults() {
    let page = fs::read_to_string(source("docs/settings.md")).unwrap();
    let tables = page.split("| key | default | meaning |\n|---|---|---|\n").skip(1);
    let rows = tables.flat_map(|table| table.lines().take_while(|line| line.starts_with('|')));
    let documented: BTreeMap<_, _> = rows
        .map(|row| row.split('|').map(str::trim).collect::<Vec<_>>())
        .map(|cells| (cells[1].trim_matches('`'), cells[2]))
        .collect();

    let mut keys = keys_under("");
    keys.sort();
    assert_eq!(documented.keys().copied().collect::<Vec<_>>(), keys);

    for (key, default) in documented.into_iter().filter(|(_, cell)| cell.starts_with('`')) {
        let line = format!("{key} = {}", default.trim_matches('`'));
        assert_eq!(toml::from_str::<Settings>(&line).unwrap(), Settings::default(), "{line}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_the_readme_to_every_page() {
    let readme = fs::read_to_string(source("README.md")).unwrap();
    for (page, text) in pages() {
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(page.with_file_name(target).exists(), "{} links to {target}", page.display());
        }
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(name == "README.md" || readme.contains(&format!("{name})")), "no link to {name}");
    }
}

#[test]
fn every_test_that_the_testing_page_names_exists() {
    let page = fs::read_to_string(source("docs/testing.md")).unwrap();
    let mut list = std::process::Command::new(std::env::current_exe().unwrap());
    let tests = String::from_utf8(list.arg("--list").output().unwrap().stdout).unwrap();
    let quoted = page.split('`').skip(1).step_by(2);
    let named: Vec<_> = quoted.filter(|word| word.matches('_').count() > 3).collect();
    assert!(!named.is_empty());
    for name in named {
        crate::assert_has(&tests, &format!("::{name}: test"));
    }
}
