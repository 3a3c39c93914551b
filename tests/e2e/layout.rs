//! What each crate may depend on.

use std::process::Command;

use crate::source;

pub(crate) const OURS: [&str; 7] = [
    "ao-core",
    "ao-actors",
    "ao-runtime-tmux",
    "ao-workspace-git",
    "ao-forge",
    "ao-hosts",
    "ao-cli",
];

/// Which of `among` a program compiles if it depends on `package`.
fn brings<'a>(package: &str, among: &[&'a str]) -> Vec<&'a str> {
    let tree = Command::new(env!("CARGO"))
        .args(["tree", "--frozen", "--edges=normal,build", "--prefix=none", "--package", package])
        .current_dir(source(""))
        .output()
        .unwrap();
    assert!(tree.status.success(), "{}", String::from_utf8_lossy(&tree.stderr));
    let tree = String::from_utf8(tree.stdout).unwrap();
    let below: Vec<_> = tree.lines().skip(1).filter_map(|line| line.split(' ').next()).collect();
    among.iter().copied().filter(|name| below.contains(name)).collect()
}

#[test]
fn each_library_knows_the_core_and_its_own_tools_alone() {
    let tools = ["tokio", "ractor", "sled", "tmux_interface", "git2", "reqwest"];
    let for_programs = ["anyhow", "axum", "clap", "ratatui", "rmcp", "tracing-subscriber"];
    let watched = [&OURS[..], &tools, &for_programs].concat();
    let allowed: [(&str, &[&str]); 6] = [
        ("ao-core", &[]),
        ("ao-actors", &["ao-core", "tokio", "ractor", "sled"]),
        ("ao-runtime-tmux", &["ao-core", "tokio", "tmux_interface"]),
        ("ao-workspace-git", &["ao-core", "tokio", "git2"]),
        ("ao-forge", &["ao-core", "tokio", "reqwest"]),
        (
            "ao-hosts",
            &["ao-core", "ao-runtime-tmux", "ao-workspace-git", "tokio", "tmux_interface", "git2"],
        ),
    ];
    for (package, allowed) in allowed {
        assert_eq!(brings(package, &watched), allowed, "{package}");
    }
}
