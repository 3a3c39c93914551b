//! `ao adopt`.

use ao_tests::{Call, Repo, Sandbox};

use super::{SHELL, run_as};
use crate::{assert_has, sandbox};

fn own_worktree(sandbox: &Sandbox) -> Repo<'_> {
    sandbox.app().sh("git worktree add -q -b feature '../my work'; cd '../my work'
        echo .env > .gitignore; git add .; git commit -qm Ignore; echo key > .env; echo edit >> README.md; echo new > new");
    sandbox.repo_at("my work")
}

fn adopt(sandbox: &Sandbox, args: &[&str]) -> Call {
    sandbox.ao(["adopt"]).args(args).args(["--", "sh", "-c", SHELL])
}

#[test]
fn an_adopted_worktree_is_saved_restored_and_landed_like_any_other() {
    let sandbox = sandbox();
    let worktree = own_worktree(&sandbox);
    let before = worktree.fingerprint();
    sandbox.settings("setup = ['touch set-up']");
    assert_has(&adopt(&sandbox, &["../my work"]).exits(2).stderr, "removes the worktree");
    let ask = || adopt(&sandbox, &["../my work"]).terminal();
    ask().expect("removes the worktree").expect("[y/N]").press("\r").finish();
    assert!(sandbox.sessions().is_empty());
    ask().expect("[y/N]").press("y\r").finish().expect(0);

    assert_eq!(run_as(&sandbox, "app-1", "git branch --show-current"), "feature");
    assert_eq!(worktree.fingerprint(), before);
    assert_has(&sandbox.ao(["diff"]).dir(&worktree.path).ok(), "+edit");
    assert_has(
        &adopt(&sandbox, &["../my work", "--yes"]).exits(1).stderr,
        "is the worktree of app-1",
    );
    sandbox.ao(["kill", "app-1"]).ok();
    sandbox.assert_holds_nothing("app-1");
    sandbox.settings("");
    sandbox.ao(["restore", "app-1"]).ok();
    worktree.sh("rm -f set-up");
    assert_eq!(worktree.fingerprint(), before);

    worktree.commit("The rest");
    assert_has(&run_as(&sandbox, "app-1", "ao done"), "app-1");
    sandbox.ao(["merge", "app-1"]).ok();
    assert_eq!(sandbox.app().read("new"), "new\n");
    sandbox.await_status("app-1", "terminated");
    sandbox.assert_holds_nothing("app-1");
}

#[test]
fn what_is_not_a_worktree_of_its_own_is_refused() {
    let sandbox = sandbox();
    sandbox.app().sh("mkdir inner; git worktree add -q --detach ../detached
        git worktree add -q ../outer; git worktree add -q ../outer/nested");
    for (path, why) in [
        (".", "the project's own checkout"),
        ("inner", "the project's own checkout"),
        ("../detached", "on no branch"),
        ("../outer", "another worktree"),
        ("../home", "not in a git repo"),
        ("../nowhere", "nowhere"),
    ] {
        assert_has(&adopt(&sandbox, &[path, "--yes"]).exits(1).stderr, why);
    }
    assert!(sandbox.sessions().is_empty());
}

#[test]
fn an_agent_that_fails_to_start_leaves_the_worktree_where_it_is() {
    let sandbox = sandbox();
    let worktree = own_worktree(&sandbox);
    let before = worktree.fingerprint();
    sandbox.frail("exit 3", "1m");
    sandbox.ao(["adopt", "../my work", "--yes", "--agent", "frail"]).exits(1);
    assert_eq!(worktree.fingerprint(), before);
}
