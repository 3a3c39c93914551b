//! A session starts from the commit that the user means.

use ao_tests::{Lab, Repo};

use super::spawn;
use crate::{assert_has, lab};

/// Makes `app` a clone of `remote`, with these options, and returns a colleague's clone.
fn cloned<'a>(lab: &'a Lab, options: &str) -> Repo<'a> {
    let script = "git clone -q --bare app remote; mv app colleague; git -C colleague remote add origin ../remote";
    lab.repo_at("").sh(&format!("{script}; git clone -q {options} file://$PWD/remote app"));
    lab.repo_at("colleague")
}

fn push(colleague: &Repo<'_>, branch: &str) -> String {
    colleague.sh(&format!(
        "git commit -q --allow-empty -m {branch}; git push -q origin HEAD:refs/heads/{branch}; git rev-parse HEAD"
    ))
}

#[track_caller]
fn start_of(lab: &Lab, flags: &[&str]) -> String {
    let spawned = spawn(lab, flags).exits(0);
    assert!(!spawned.stderr.contains("warning"), "{}", spawned.stderr);
    lab.worktree(spawned.stdout.trim()).git(["rev-parse", "HEAD"])
}

#[test]
fn what_was_pushed_a_moment_ago_is_found_however_the_repo_was_cloned() {
    for options in
        ["", "--single-branch", "--depth=1", "--bare", "--origin=upstream", "--filter=blob:none"]
    {
        let lab = lab();
        let colleague = cloned(&lab, options);
        start_of(&lab, &[]);
        let main = push(&colleague, "main");
        assert_eq!(start_of(&lab, &[]), main, "{options}");
        let theirs = push(&colleague, "theirs");
        assert_eq!(start_of(&lab, &["--branch", "theirs"]), theirs, "{options}");
        let release = push(&colleague, "release");
        assert_eq!(start_of(&lab, &["--base", "release"]), release, "{options}");
        let tag = colleague.sh("git commit -q --allow-empty -m v1; git tag v1; git push -q origin v1; git rev-parse v1");
        assert_eq!(start_of(&lab, &["--base", "v1"]), tag, "{options}");
    }
}

#[test]
fn branches_that_the_remote_has_deleted_replaced_or_renamed_mislead_no_spawn() {
    let lab = lab();
    let colleague = cloned(&lab, "");
    let main = push(&colleague, "main");
    for branch in ["fix", "gone", "forced"] {
        push(&colleague, branch);
    }
    lab.app().git(["fetch", "-q"]);
    colleague.sh("git push -q origin :fix :gone :forced; git reset -q --hard HEAD~2");
    let (nested, forced) = (push(&colleague, "fix/login"), push(&colleague, "forced"));
    assert_eq!(start_of(&lab, &["--branch", "fix/login"]), nested);
    assert_eq!(start_of(&lab, &["--branch", "forced"]), forced);
    assert_eq!(start_of(&lab, &["--branch", "gone"]), main);

    lab.repo_at("remote").git(["branch", "-m", "main", "trunk"]);
    let trunk = push(&colleague, "trunk");
    assert_eq!(start_of(&lab, &[]), trunk);
    assert_eq!(lab.session("app-4")["base"], "trunk");
}

#[test]
fn the_tasks_of_one_spawn_share_a_fetch() {
    let lab = lab();
    cloned(&lab, "");
    let counter = lab.program("upload", r#"echo >> "$HOME/fetches"; exec git upload-pack "$@""#);
    lab.app().git(["config", "remote.origin.uploadpack", counter.to_str().unwrap()]);
    lab.write(
        "tasks.toml",
        (1..=5)
            .map(|n| format!("[[task]]\nname = 't{n}'\ncommand = ['cat']\n"))
            .collect::<String>(),
    );
    assert_eq!(lab.ao(["spawn", "--tasks", "../tasks.toml"]).ok().lines().count(), 5);
    assert_eq!(lab.read("home/fetches"), "\n");
}

#[test]
fn every_spawn_says_that_its_fetch_has_failed() {
    let lab = lab();
    lab.app().git(["remote", "add", "origin", "../nowhere"]);
    for _ in 0..2 {
        assert_has(&spawn(&lab, &[]).exits(0).stderr, "main may be out of date");
    }
    assert_has(
        &spawn(&lab, &["--branch", "theirs"]).exits(0).stderr,
        "origin could not be asked what it has of theirs",
    );
}
