//! Showing a session's work.

use ao_core::ports::Workspace;

use crate::scene::{Scene, sh};

#[tokio::test]
async fn the_diff_is_all_the_sessions_work_and_no_one_elses() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn("commit x committed; echo secret > .env").await;
    assert!(!scene.git.is_dirty(&worktree).await.unwrap());
    scene.sh("commit m theirs");
    sh(&worktree.site.path, "git merge main; echo untracked > new");
    assert!(scene.git.is_dirty(&worktree).await.unwrap());
    sh(&worktree.site.path, "echo edited > a");
    let live = scene.git.diff(&worktree, None).await.unwrap();
    let added: Vec<_> =
        live.lines().filter(|it| it.starts_with('+') && !it.starts_with("+++")).collect();
    assert_eq!(added, ["+edited", "+untracked", "+committed"]);
    let saved = scene.kill(&worktree).await;
    assert_eq!(scene.git.diff(&worktree, Some(&saved)).await.unwrap(), live);
}

#[tokio::test]
async fn the_diff_names_what_it_does_not_show_and_writes_no_object() {
    let scene = Scene::new("").await;
    let script = r"dd if=/dev/null of=dump bs=1000000 seek=17; git init -q nested; mkfifo pipe
        echo new > new; ln -s new link; echo secret > .env";
    let worktree = scene.spawn(script).await;
    let objects = scene.sh("find .git/objects -type f");
    let live = scene.git.diff(&worktree, None).await.unwrap();
    assert_eq!(scene.sh("find .git/objects -type f"), objects);
    let notes = "\ndiff --git a/dump b/dump\nNot shown: a file of 17 MB\n\
        diff --git a/nested b/nested\nNot shown: the files of a nested repo or submodule\n\
        diff --git a/pipe b/pipe\nNot shown: a pipe, socket or device\n";
    assert!(live.ends_with(notes), "{live}");
    let saved = scene.kill(&worktree).await;
    assert_eq!(scene.git.diff(&worktree, Some(&saved)).await.unwrap(), live);
    std::fs::write(scene.root.path().join("real/patch"), live).unwrap();
    assert_eq!(scene.sh("git apply ../patch; git status -s"), "?? link\n?? new");

    let latin = scene.git.diff(&scene.spawn(r"printf 'caf\351\n' > a").await, None).await.unwrap();
    assert!(latin.contains("\nNot shown exactly: bytes that are not UTF-8"), "{latin}");
}
