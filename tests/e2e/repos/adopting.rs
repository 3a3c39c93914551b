//! `ao adopt`.

use ao_tests::{Call, Lab, Repo};

use super::{SHELL, run_as};
use crate::{assert_has, lab};

fn own_worktree(lab: &Lab) -> Repo<'_> {
    lab.app().sh("git worktree add -q -b feature '../my work'; cd '../my work'
        echo .env > .gitignore; git add .; git commit -qm Ignore; echo key > .env; echo edit >> README.md; echo new > new");
    lab.repo_at("my work")
}

fn adopt(lab: &Lab, args: &[&str]) -> Call {
    lab.ao(["adopt"]).args(args).args(["--", "sh", "-c", SHELL])
}

#[test]
fn an_adopted_worktree_is_saved_restored_and_landed_like_any_other() {
    let lab = lab();
    let worktree = own_worktree(&lab);
    let before = worktree.fingerprint();
    lab.settings("setup = ['touch set-up']");
    assert_has(&adopt(&lab, &["../my work"]).exits(2).stderr, "removes the worktree");
    let ask = || adopt(&lab, &["../my work"]).terminal();
    ask().expect("removes the worktree").expect("[y/N]").press("\r").finish();
    assert!(lab.sessions().is_empty());
    ask().expect("[y/N]").press("y\r").finish().expect(0);

    assert_eq!(run_as(&lab, "app-1", "git branch --show-current"), "feature");
    assert_eq!(worktree.fingerprint(), before);
    assert_has(&lab.ao(["diff"]).dir(&worktree.path).ok(), "+edit");
    assert_has(&adopt(&lab, &["../my work", "--yes"]).exits(1).stderr, "is the worktree of app-1");
    lab.ao(["kill", "app-1"]).ok();
    lab.assert_holds_nothing("app-1");
    lab.settings("");
    lab.ao(["restore", "app-1"]).ok();
    worktree.sh("rm -f set-up");
    assert_eq!(worktree.fingerprint(), before);

    worktree.commit("The rest");
    assert_has(&run_as(&lab, "app-1", "ao done"), "app-1");
    lab.ao(["merge", "app-1"]).ok();
    assert_eq!(lab.app().read("new"), "new\n");
    lab.await_status("app-1", "terminated");
    lab.assert_holds_nothing("app-1");
}

#[test]
fn what_is_not_a_worktree_of_its_own_is_refused() {
    let lab = lab();
    lab.app().sh("mkdir inner; git worktree add -q --detach ../detached
        git worktree add -q ../outer; git worktree add -q ../outer/nested");
    for (path, why) in [
        (".", "the project's own checkout"),
        ("inner", "the project's own checkout"),
        ("../detached", "on no branch"),
        ("../outer", "another worktree"),
        ("../home", "not in a git repo"),
        ("../nowhere", "nowhere"),
    ] {
        assert_has(&adopt(&lab, &[path, "--yes"]).exits(1).stderr, why);
    }
    assert!(lab.sessions().is_empty());
}

#[test]
fn an_agent_that_fails_to_start_leaves_the_worktree_where_it_is() {
    let lab = lab();
    let worktree = own_worktree(&lab);
    let before = worktree.fingerprint();
    lab.frail("exit 3", "1m");
    lab.ao(["adopt", "../my work", "--yes", "--agent", "frail"]).exits(1);
    assert_eq!(worktree.fingerprint(), before);
}
