//! Comments, reviews, and what is new since the last one.

use insta::assert_snapshot;

use super::{scene, turn};
use crate::assert_has;

#[test]
fn comments_reach_the_agent_as_one_message_and_the_next_diff_has_only_what_is_new() {
    let scene = scene("");
    let id = &scene.start(&[]);
    turn(&scene, id, "echo more >> README.md; work 'a é:b'; ao done");
    assert_snapshot!(scene.ao(["diff", id, "--stat"]).ok(), @"
    FILE       ADDED  REMOVED
    README.md  +1     -0
    a é:b      +1     -0
    2 files, +2 -0
    ");
    assert_has(&scene.ao(["comment", id, "README.md", "x"]).exits(2).stderr, "FILE:LINE");
    assert_has(&scene.ao(["comment", id, "nowhere:1", "x"]).exits(1).stderr, "has no file nowhere");
    scene.ao(["comment", id, "README.md:2", "-1: say $(what)"]).ok();
    assert_has(&scene.ao(["comment", id, "a é:b:1", "Rename it"]).ok(), "2 comments");
    scene.ao(["restart"]).ok();
    assert_eq!(scene.session(id)["status"], "ready");

    let messages = scene.events("message_queued").len();
    scene.ao(["review", id, "Nearly there."]).ok();
    let heard = scene.await_heard(id, "Rename it");
    assert_has(&heard, "Nearly there.\n\nREADME.md:2: -1: say $(what)\n\na é:b:1: Rename it\n");
    assert_eq!(scene.events("message_queued").len(), messages + 1);
    assert_eq!(scene.session(id)["comments"], 0);
    assert!(!scene.read("data/journal.jsonl").contains("Rename it"));

    let new = || scene.ao(["diff", id, "--since-review", "--stat"]).ok();
    assert_eq!(new(), "0 files, +0 -0");
    // What the agent merges in from the base is not its work.
    scene.app().sh("touch theirs; git add .; git commit -qm Theirs");
    scene.checkout(id).git(["merge", "-q", "--no-edit", "main"]);
    scene.commit(id, "later");
    assert_has(&new(), "later  +1     -0\n1 file");
    assert_has(&scene.ao(["review", id]).ok(), "nothing to send");
    assert_eq!(new(), "0 files, +0 -0");
}
