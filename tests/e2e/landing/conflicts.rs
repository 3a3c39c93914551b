//! Conflicts, before a merge and in one.

use ao_tests::json;

use super::checked_scene;
use crate::assert_has;

#[test]
fn conflicts_show_as_heads_move_and_go_to_the_agent_at_a_merge() {
    let scene = checked_scene("");
    let [first, second, apart] = [(); 3].map(|()| scene.start(&[]));
    scene.commit(&apart, "apart");
    scene.commit(&first, "shared");
    let head = scene.commit(&second, "shared");
    scene.await_field(&first, "/conflictsWith", json!([second]));
    assert_eq!(scene.await_field(&second, "/conflictsWith", json!([first]))["head"], head);
    assert_eq!(scene.session(&apart)["conflictsWith"], json!([]));
    assert_has(&scene.ao(["ls"]).ok(), "conflicts with app-2");

    scene.ao(["kill", &first]).ok();
    scene.await_field(&second, "/conflictsWith", json!([]));
    scene.ao(["restore", &first]).ok();
    scene.await_field(&second, "/conflictsWith", json!([first]));

    let merged = scene.ao(["merge", &first, &second, &apart]).json_exiting(1);
    assert_eq!(merged["sessions"].as_array().unwrap().len(), 2);
    assert_eq!(merged["failed"][0]["error"]["code"], "MERGE_CONFLICT");
    assert_has(&scene.await_heard(&second, "> shared"), "it conflicts with main");
    scene.await_field(&second, "/conflictsWith", json!(["main"]));
    scene.await_status(&second, "merge_conflict");

    scene.checkout(&second).sh("git merge -q --no-edit -X ours main");
    scene.await_field(&second, "/conflictsWith", json!([]));
    scene.ao(["merge", &second]).ok();
}

#[test]
fn a_head_that_conflicts_only_with_one_that_fails_lands() {
    let scene = checked_scene("");
    let [failing, good] = [(); 2].map(|()| scene.start(&[]));
    for (id, file) in [(&failing, "shared"), (&failing, "bad"), (&good, "shared")] {
        scene.commit(id, file);
    }
    assert_has(&scene.ao(["merge", &failing, &good]).exits(1).stdout, "Merged app-2");
    assert_eq!(scene.app().read("shared"), "app-2\n");
}

#[test]
fn a_pair_of_heads_is_merged_only_once() {
    let scene = checked_scene("");
    let git = scene.sh("command -v git").ok();
    scene.program("git", &format!("echo \"$*\" >> $HOME/gits; exec {git} \"$@\""));
    let [first, second, third] = [(); 3].map(|()| scene.start(&[]));
    scene.commit(&first, "shared");
    scene.commit(&second, "shared");
    scene.await_field(&first, "/conflictsWith", json!([second]));
    let merges = || scene.read("home/gits").matches("merge-tree").count();
    let before = merges();
    assert!(before > 0);

    // The move of a head that shares no file with the others costs no merge of theirs.
    let head = scene.commit(&third, "apart");
    scene.await_field(&third, "/head", head);
    scene.ao(["kill", &first]).ok();
    scene.await_field(&second, "/conflictsWith", json!([]));
    assert_eq!(merges(), before);
}
