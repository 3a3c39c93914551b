//! Endings with no forge at all: the branch reaches its base, here or at the remote.

use ao_tests::Repo;

use super::scene::{QUICK, SLOW, Scene};
use crate::assert_has;

/// Ways to land `$branch` on the `main` that is checked out, which has moved on.
const WAYS: [&str; 3] = [
    r#"git merge -q --no-edit "$branch""#,
    r#"git merge -q --squash "$branch"; git commit -qm Squash"#,
    r#"git cherry-pick "main..$branch""#,
];

fn land(repo: &Repo<'_>, branch: &str, way: &str) {
    repo.sh(&format!("branch={branch}; git commit -q --allow-empty -m 'Move on'; {way}"));
}

fn two_commits(scene: &Scene) -> (String, String, String) {
    let id = scene.start_work(&[]);
    scene.commit(&id, &format!("{id}-more.txt"));
    let (branch, head) = scene.tip(&id);
    (id, branch, head)
}

/// Sees another session through to its end, so that the branches have been looked at since now.
fn await_look(scene: &Scene) {
    let id = scene.start_work(&[]);
    scene.app().git(["merge", "-q", "--no-edit", &scene.tip(&id).0]);
    scene.await_end(&id, "branch_merged");
}

#[test]
fn a_local_merge_squash_or_rebase_ends_the_session_with_no_poll() {
    let scene = Scene::new(SLOW);
    let sessions = WAYS.map(|way| (two_commits(&scene), way));
    for ((id, branch, head), way) in sessions {
        scene.assert_lives(&id);
        land(&scene.app(), &branch, way);
        let session = scene.await_end(&id, "branch_merged");
        let cause = &session["cause"];
        assert_eq!([&session["status"], &cause["into"], &cause["head"]], ["merged", "main", &head]);
        assert_eq!(scene.app().git(["branch", "--list", &branch]), "");
    }
    assert_has(&scene.ao(["why", "app-1"]).ok(), "its branch was merged into main");
}

#[test]
fn a_merge_squash_or_rebase_at_the_remote_ends_the_session() {
    let scene = Scene::new(QUICK);
    scene.add_origin();
    let (sessions, colleague) = (WAYS.map(|way| (two_commits(&scene), way)), scene.colleague());
    let before = scene.app().fingerprint();
    for ((_, branch, _), way) in &sessions {
        colleague.git(["fetch", "-q", "../app", &format!("{branch}:{branch}")]);
        land(&colleague, branch, way);
    }
    colleague.git(["push", "-q", "origin", "main"]);
    for ((id, ..), _) in sessions {
        assert_eq!(scene.await_end(&id, "branch_merged")["cause"]["into"], "origin/main");
    }
    assert_eq!(scene.app().fingerprint(), before);
}

#[test]
fn a_session_that_was_killed_and_restored_still_sees_a_merge_at_the_remote() {
    let scene = Scene::new(QUICK);
    scene.add_origin();
    let (id, branch, _) = two_commits(&scene);
    scene.ao(["kill", &id]).ok();
    // So that no look at the branches is still to come.
    scene.ao(["restart"]).ok();
    await_look(&scene);
    scene.ao(["restore", &id]).ok();
    let colleague = scene.colleague();
    colleague.sh(&format!("git pull -q --no-rebase ../app {branch}; git push -q origin main"));
    scene.await_end(&id, "branch_merged");
}

#[test]
fn a_squash_is_seen_though_the_base_has_since_edited_the_same_lines() {
    let scene = Scene::new(SLOW);
    let (id, branch, _) = two_commits(&scene);
    scene.while_down(|| {
        land(&scene.app(), &branch, WAYS[1]);
        scene.app().sh("echo rewritten > app-1.txt; git commit -qam Rewrite");
    });
    scene.await_end(&id, "branch_merged");
}

#[test]
fn a_branch_that_only_followed_its_base_or_is_merged_in_part_is_not_merged() {
    let scene = Scene::new(SLOW);
    let (fresh, (partial, branch, _)) = (scene.start(&[]), two_commits(&scene));
    scene.app().git(["merge", "-q", &format!("{branch}^")]);
    scene.checkout(&fresh).git(["merge", "-q", "--ff-only", "main"]);
    await_look(&scene);
    for id in [fresh, partial] {
        assert_eq!(scene.assert_lives(&id)["status"], "idle");
    }
}

#[test]
fn a_restored_session_keeps_its_dirty_file_and_stays_until_new_work_is_merged() {
    let scene = Scene::new(SLOW);
    let (id, branch, _) = two_commits(&scene);
    scene.checkout(&id).write("notes.txt", "unsaved\n");
    land(&scene.app(), &branch, WAYS[1]);
    scene.await_end(&id, "branch_merged");
    scene.ao(["restore", &id]).ok();
    assert_eq!(scene.checkout(&id).read("notes.txt"), "unsaved\n");
    scene.ao(["restart"]).ok();
    await_look(&scene);
    scene.assert_lives(&id);

    let head = scene.commit(&id, "new.txt");
    land(&scene.app(), &branch, WAYS[0]);
    assert_eq!(scene.await_end(&id, "branch_merged")["cause"]["head"], head);
}

#[test]
fn a_merged_session_that_is_ended_by_hand_stays_done() {
    let scene = Scene::new("");
    let id = scene.start_work(&["--pin"]);
    scene.ao(["merge", &id]).ok();
    scene.await_status(&id, "merged");
    scene.ao(["kill", "--force", &id]).ok();
    scene.ao(["restart"]).ok();
    assert_eq!(scene.await_end(&id, "cli")["status"], "merged");
}

#[test]
fn a_pin_or_the_notify_setting_keeps_a_merged_session_which_shows_as_done() {
    let scene = Scene::new(SLOW);
    let pinned = scene.start_work(&["--pin"]);
    land(&scene.app(), &scene.tip(&pinned).0, WAYS[0]);
    scene.await_field(&pinned, "/note", "merged, pinned");

    scene.app().write("ao.toml", "endings.branch_merged = 'notify'");
    scene.ao(["unpin", &pinned]).ok();
    assert_has(&scene.await_notices("ending", 1)[0], "its branch was merged into main");
    assert_eq!(scene.assert_lives(&pinned)["status"], "merged");
    assert_has(&scene.ao(["ls"]).ok(), "Done");
}
