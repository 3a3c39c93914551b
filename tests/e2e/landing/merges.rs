//! `ao diff` and `ao merge`.

use super::assert_refused;
use crate::assert_has;
use crate::pulls::scene::{Hub, QUICK, SLOW, Scene};

#[test]
fn a_diff_holds_all_the_work_and_none_of_the_bases_before_and_after_termination() {
    let scene = Scene::new(SLOW);
    let id = scene.start_work(&[]);
    scene.app().sh("echo base > base.txt; git add .; git commit -qm 'Move on'");
    let worktree = scene.checkout(&id);
    worktree.sh("git merge -q --no-edit main; echo staged > staged.txt; git add staged.txt
         echo edited >> README.md; echo .env > .gitignore; echo secret > .env");
    let before = worktree.fingerprint();
    let diff = scene.ao(["diff"]).dir(&worktree.path).exits(0).stdout;
    let added: Vec<_> =
        diff.lines().filter(|line| line.starts_with('+') && !line.starts_with("+++")).collect();
    assert_eq!(added, ["+.env", "+edited", "+app-1", "+staged"]);
    assert_eq!(worktree.fingerprint(), before);
    scene.command("git", ["apply", "--check"]).stdin(diff.clone()).ok();

    scene.ao(["kill", &id]).ok();
    assert_eq!(scene.ao(["diff", &id]).json()["diff"], diff);
}

#[test]
fn a_local_merge_squash_or_rebase_lands_the_work_and_ends_the_session() {
    let scene = Scene::new(SLOW);
    let app = scene.app();
    app.write("README.md", "the user's own edit\n");
    for (flags, landed) in [
        (&[][..], "Merge branch 'ao/app-1/work'"),
        (&["--squash"], "Squash branch 'ao/app-2/work'"),
        (&["--rebase"], "Add app-3-more.txt\nAdd app-3.txt"),
    ] {
        let id = scene.start_work(&[]);
        scene.commit(&id, &format!("{id}-more.txt"));
        let old = app.sh("git commit -q --allow-empty -m 'Move on'; git rev-parse HEAD");
        let said = scene.steady(&scene.ao(["merge", &id]).args(flags).ok());
        assert_eq!(said, format!("Merged {id} into main, which is now at COMMIT"));
        assert_eq!(app.git(["log", "--first-parent", "--format=%s", &format!("{old}..")]), landed);
        assert_eq!(app.git(["status", "--porcelain"]), " M README.md");
        assert_eq!(scene.await_end(&id, "branch_merged")["status"], "merged");
        assert_has(&scene.ao(["diff", &id]).ok(), &format!("+++ b/{id}-more.txt"));
    }
    assert_eq!(scene.ao(["merge", "app-2"]).ok(), "Nothing to do: app-2 is in main already");
}

#[test]
fn a_refused_merge_leaves_the_checkout_as_it_was() {
    let scene = Scene::new(SLOW);
    let id = &scene.start(&[]);
    let (app, worktree) = (scene.app(), scene.checkout(id));
    assert_refused(&scene, &[id], "MERGE_REFUSED", "has no commits that main lacks");
    worktree.write("README.md", "theirs\n");
    assert_refused(&scene, &[id], "UNCOMMITTED_WORK", "app-1 has uncommitted work");
    worktree.commit("Edit");
    app.write("README.md", "mine\n");
    assert_refused(&scene, &[id], "UNCOMMITTED_WORK", "is in the way");
    app.commit("Edit too");
    for args in [&[id.as_str()][..], &[id, "--squash"], &[id, "--rebase"]] {
        assert_refused(&scene, args, "MERGE_CONFLICT", "conflicts with main");
    }
    assert_has(&scene.ao(["merge", id]).exits(1).stderr, "README.md");

    worktree.git(["checkout", "-qb", "elsewhere"]);
    scene.commit(id, "stray.txt");
    assert_refused(&scene, &[id], "MERGE_REFUSED", "which lacks 1 commit of its work");
    scene.order(id, "ao merge . 2>&1; echo status $?");
    scene.await_output(id, "status 3");
    scene.assert_lives(id);
}

#[test]
fn a_terminated_sessions_commits_can_be_merged_but_not_past_its_saved_changes() {
    let scene = Scene::new(SLOW);
    let [clean, dirty] = [(); 2].map(|()| scene.start_work(&[]));
    scene.checkout(&dirty).write("notes.txt", "unsaved\n");
    scene.ao(["kill", &clean, &dirty, "--yes"]).ok();
    assert_refused(&scene, &[&dirty], "UNCOMMITTED_WORK", "has uncommitted work");
    assert_eq!(scene.ao(["merge", &clean]).json()["session"]["status"], "merged");
    assert_eq!(scene.app().read("app-1.txt"), "app-1\n");
}

#[test]
fn a_merge_goes_through_a_pull_request_that_no_poll_has_seen_and_only_once() {
    let hub = Hub::new(SLOW);
    let before = hub.app().fingerprint();
    for (flags, method) in
        [(&[][..], "MERGE"), (&["--squash"], "SQUASH"), (&["--rebase"], "REBASE")]
    {
        let id = hub.start_work(&[]);
        let pull = hub.open_unseen(&id);
        let what = format!("pull request #{} of {id}, at COMMIT,", pull.number);
        let merge = || hub.steady(&hub.ao(["merge", &id]).args(flags).ok());
        assert_eq!(merge(), format!("Merged {what} into main"));
        assert_eq!(pull.get("mergeMethod"), method);
        hub.await_end(&id, "pr_merged");
        assert_eq!(merge(), format!("Nothing to do: {what} is in main already"));
    }
    assert_eq!(hub.app().fingerprint(), before);
}

#[test]
fn a_pull_request_is_merged_only_at_the_head_that_was_seen_with_all_the_work_in_it() {
    let hub = Hub::new(SLOW);
    let id = &hub.start_work(&[]);
    let pull = hub.while_down(|| hub.open_unseen(id));
    hub.await_pull(id, &pull, "open");
    let seen = hub.tip(id).1;

    pull.push(&"f".repeat(40));
    assert_refused(&hub, &[id, "--head", &seen], "HEAD_MOVED", "was not merged: its head");
    hub.while_down(|| pull.push(&seen));
    hub.await_field(id, "/head", &*seen);
    pull.set("mergeable", "CONFLICTING");
    assert_refused(&hub, &[id], "MERGE_CONFLICT", "it conflicts with main");
    pull.set("mergeable", "MERGEABLE");
    hub.commit(id, "unpushed.txt");
    assert_refused(&hub, &[id], "MERGE_REFUSED", "1 commit that pull request #1 did not have");
    hub.ao(["session", "claim-pr", id, &hub.repo.open_pull("other", &seen).url()]).ok();
    assert_refused(&hub, &[id], "MERGE_REFUSED", "has 2 open pull requests");
    assert_eq!(pull.get("state"), "OPEN");
}

#[test]
fn a_terminated_session_is_done_once_its_pull_request_is_merged_by_ao() {
    let hub = Hub::new(QUICK);
    let id = hub.start_work(&[]);
    let pull = hub.open(&id);
    hub.ao(["kill", &id]).ok();
    let session = hub.ao(["merge", &id]).json()["session"].take();
    assert_eq!([&session["status"], &session["prs"][0]["state"]], ["merged"; 2]);
    assert_eq!(pull.get("state"), "MERGED");
}

#[test]
fn a_base_of_head_is_the_branch_that_is_checked_out_and_a_restore_shows_beside_done() {
    let scene = Scene::new(SLOW);
    scene.app().git(["switch", "-qc", "side"]);
    let id = &scene.start_work(&["--base", "HEAD"]);
    assert_eq!(scene.session(id)["base"], "side");
    scene.ao(["kill", id]).ok();
    scene.ao(["merge", id]).ok();
    assert_has(&scene.ao(["why", id]).ok(), "through side");
    scene.ao(["restore", id]).ok();
    let session = scene.await_status(id, "merged");
    assert_eq!(session["note"], "still running");
}
