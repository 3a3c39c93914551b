//! Moving the base in a person's own checkout: all or nothing, whatever else happens there.

use std::fs;

use ao_tests::eventually;

use super::{assert_refused, await_empty_queue, await_held, checked_scene, hold, release};
use crate::{
    assert_has,
    pulls::scene::{SLOW, Scene},
};

/// Notes that it has begun, and then waits for as long as a check would.
const WAIT: &str = r#"echo > "$HOME/held"; while [ -e "$HOME/hold" ]; do sleep 0.05; done"#;

/// A session whose merge stops halfway through the files of the person's checkout, until a release.
fn half_merged() -> (Scene, String) {
    let scene = Scene::new(SLOW);
    scene.program("slow", &format!("case $PWD in */app) {WAIT};; esac; exec cat"));
    scene.app().sh("git config filter.slow.smudge slow; mkdir -p .git/info; echo 'm filter=slow' > .git/info/attributes");
    let id = scene.start(&[]);
    scene
        .checkout(&id)
        .sh("for name in a m z; do echo $name > $name; done; git add .; git commit -qm Work");
    scene.app().write("README.md", "mine\n");
    hold(&scene);
    scene.ao(["merge", &id, "--no-wait"]).ok();
    await_held(&scene);
    assert_eq!([scene.app().read("a"), scene.app().read("z")], ["a\n", ""]);
    (scene, id)
}

#[track_caller]
fn assert_whole(scene: &Scene) {
    assert_eq!(
        scene.app().sh("git status -s; git log -1 --format=%s; cat z"),
        " M README.md\nWork\nz"
    );
}

#[test]
fn a_kill_in_the_middle_of_a_merge_does_not_cut_it_off() {
    let (scene, id) = half_merged();
    let kill = scene.ao(["kill", &id]).start();
    scene.await_status(&id, "terminated");
    release(&scene);
    kill.finish().expect(0);
    await_empty_queue(&scene);
    assert_whole(&scene);
    assert_eq!(scene.session(&id)["status"], "merged");
}

#[test]
fn a_merge_is_finished_though_the_daemon_dies_in_the_middle() {
    let (scene, id) = half_merged();
    scene.daemon().kill();
    release(&scene);
    eventually("main had moved", || scene.app().git(["log", "-1", "--format=%s"]) == "Work");
    assert_whole(&scene);
    scene.await_end(&id, "branch_merged");
    assert_eq!(scene.events("merge_made").len(), 1);
}

#[test]
fn a_lock_that_is_held_for_a_moment_is_waited_for() {
    for lock in ["refs/heads/main.lock", "index.lock"] {
        let scene = Scene::new(SLOW);
        let id = scene.start_work(&[]);
        let locks = [
            scene.app().write(format!(".git/{lock}"), ""),
            scene.app().write(format!(".git/worktrees/{id}/index.lock"), ""),
        ];
        let merge = scene.ao(["merge", &id]).start();
        scene.await_file("data/journal.jsonl", "base_moving");
        assert_eq!(scene.app().read("app-1.txt"), "");
        locks.iter().for_each(|lock| fs::remove_file(lock).unwrap());
        merge.finish().expect(0);
        assert_eq!(scene.app().sh("git status -s; cat app-1.txt"), "app-1");
    }
}

#[test]
fn a_slow_post_merge_hook_runs_to_its_end_and_the_merge_succeeds() {
    let scene = Scene::new(SLOW);
    let id = scene.start_work(&[]);
    let hook = scene.program("hook", &format!("{WAIT}; echo finished > $HOME/hook"));
    fs::create_dir_all(scene.path("app/.git/hooks")).unwrap();
    fs::rename(hook, scene.path("app/.git/hooks/post-merge")).unwrap();
    hold(&scene);
    let merge = scene.ao(["merge", &id]).start();
    await_held(&scene);
    let kill = scene.ao(["kill", &id]).start();
    scene.await_status(&id, "terminated");
    release(&scene);
    assert_has(&merge.finish().expect(0).stdout, "Merged app-1");
    kill.finish().expect(0);
    assert_eq!((&*scene.read("home/hook"), scene.events("merge_made").len()), ("finished\n", 1));
}

#[test]
fn a_base_behind_its_remote_catches_up_and_one_that_has_diverged_is_refused() {
    let scene = Scene::new(SLOW);
    scene.add_origin();
    let [first, second] = [(); 2].map(|()| scene.start_work(&[]));
    let colleague = scene.colleague();
    let push = |name: &str| {
        colleague.sh(&format!("touch {name}; git add .; git commit -qm {name}; git push -q"))
    };
    push("theirs");
    scene.ao(["merge", &first]).ok();
    assert_eq!(
        scene.app().sh("git merge-base --is-ancestor origin/main main; echo *"),
        "README.md app-1.txt theirs"
    );

    push("more");
    assert_refused(&scene, &[&second], "MERGE_REFUSED", "main and origin/main have diverged");
    scene.app().git(["merge", "-q", "--no-edit", "origin/main"]);
    scene.ao(["merge", &second]).ok();
}

#[test]
fn a_persons_edit_holds_back_only_the_session_that_would_overwrite_it() {
    let scene = checked_scene("");
    let [clashing, other] = [(); 2].map(|()| scene.start_work(&[]));
    scene.commit(&clashing, "README.md");
    scene.app().write("README.md", "mine\n");
    let merged = scene.ao(["merge", &clashing, &other]).json_exiting(1);
    assert_eq!(
        [&merged["failed"][0]["error"]["code"], &merged["sessions"][0]["id"]],
        ["UNCOMMITTED_WORK", "app-2"]
    );
    assert_eq!(scene.app().sh("cat README.md; git status -s"), "mine\n M README.md");
}
