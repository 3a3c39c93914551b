//! A session starts from the commit that the user means.

use ao_tests::{Repo, Sandbox};

use super::spawn;
use crate::{assert_has, sandbox};

/// Makes `app` a clone of `remote`, with these options, and returns a colleague's clone.
fn cloned<'a>(sandbox: &'a Sandbox, options: &str) -> Repo<'a> {
    let script = "git clone -q --bare app remote; mv app colleague; git -C colleague remote add origin ../remote";
    sandbox.repo_at("").sh(&format!("{script}; git clone -q {options} file://$PWD/remote app"));
    sandbox.repo_at("colleague")
}

fn push(colleague: &Repo<'_>, branch: &str) -> String {
    colleague.sh(&format!(
        "git commit -q --allow-empty -m {branch}; git push -q origin HEAD:refs/heads/{branch}; git rev-parse HEAD"
    ))
}

#[track_caller]
fn start_of(sandbox: &Sandbox, flags: &[&str]) -> String {
    let spawned = spawn(sandbox, flags).exits(0);
    assert!(!spawned.stderr.contains("warning"), "{}", spawned.stderr);
    sandbox.worktree(spawned.stdout.trim()).git(["rev-parse", "HEAD"])
}

#[test]
fn what_was_pushed_a_moment_ago_is_found_however_the_repo_was_cloned() {
    for options in
        ["", "--single-branch", "--depth=1", "--bare", "--origin=upstream", "--filter=blob:none"]
    {
        let sandbox = sandbox();
        let colleague = cloned(&sandbox, options);
        start_of(&sandbox, &[]);
        let main = push(&colleague, "main");
        assert_eq!(start_of(&sandbox, &[]), main, "{options}");
        let theirs = push(&colleague, "theirs");
        assert_eq!(start_of(&sandbox, &["--branch", "theirs"]), theirs, "{options}");
        let release = push(&colleague, "release");
        assert_eq!(start_of(&sandbox, &["--base", "release"]), release, "{options}");
        let tag = colleague.sh("git commit -q --allow-empty -m v1; git tag v1; git push -q origin v1; git rev-parse v1");
        assert_eq!(start_of(&sandbox, &["--base", "v1"]), tag, "{options}");
    }
}

#[test]
fn branches_that_the_remote_has_deleted_replaced_or_renamed_mislead_no_spawn() {
    let sandbox = sandbox();
    let colleague = cloned(&sandbox, "");
    let main = push(&colleague, "main");
    for branch in ["fix", "gone", "forced"] {
        push(&colleague, branch);
    }
    sandbox.app().git(["fetch", "-q"]);
    colleague.sh("git push -q origin :fix :gone :forced; git reset -q --hard HEAD~2");
    let (nested, forced) = (push(&colleague, "fix/login"), push(&colleague, "forced"));
    assert_eq!(start_of(&sandbox, &["--branch", "fix/login"]), nested);
    assert_eq!(start_of(&sandbox, &["--branch", "forced"]), forced);
    assert_eq!(start_of(&sandbox, &["--branch", "gone"]), main);

    sandbox.repo_at("remote").git(["branch", "-m", "main", "trunk"]);
    let trunk = push(&colleague, "trunk");
    assert_eq!(start_of(&sandbox, &[]), trunk);
    assert_eq!(sandbox.session("app-4")["base"], "trunk");
}

#[test]
fn the_tasks_of_one_spawn_share_a_fetch() {
    let sandbox = sandbox();
    cloned(&sandbox, "");
    let counter =
        sandbox.program("upload", r#"echo >> "$HOME/fetches"; exec git upload-pack "$@""#);
    sandbox.app().git(["config", "remote.origin.uploadpack", counter.to_str().unwrap()]);
    sandbox.write(
        "tasks.toml",
        (1..=5)
            .map(|n| format!("[[task]]\nname = 't{n}'\ncommand = ['cat']\n"))
            .collect::<String>(),
    );
    assert_eq!(sandbox.ao(["spawn", "--tasks", "../tasks.toml"]).ok().lines().count(), 5);
    assert_eq!(sandbox.read("home/fetches"), "\n");
}

#[test]
fn every_spawn_says_that_its_fetch_has_failed() {
    let sandbox = sandbox();
    sandbox.app().git(["remote", "add", "origin", "../nowhere"]);
    for _ in 0..2 {
        assert_has(&spawn(&sandbox, &[]).exits(0).stderr, "main may be out of date");
    }
    assert_has(
        &spawn(&sandbox, &["--branch", "theirs"]).exits(0).stderr,
        "origin could not be asked what it has of theirs",
    );
}
