//! Showing a session's work, and merging it locally.

use ao_core::{
    ErrorCode,
    ports::{MergeMethod, Workspace},
};

use crate::scene::{Scene, fingerprint, formats, sh};

const METHODS: [MergeMethod; 3] = [MergeMethod::Merge, MergeMethod::Squash, MergeMethod::Rebase];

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
async fn each_method_lands_the_branch_once() {
    let logs = [
        "Merge branch 'ao/app-1/topic'\nm: m",
        "Squash branch 'ao/app-1/topic'\nm: m",
        "y: 2\nx: 1",
    ];
    for format in formats() {
        for (method, log) in METHODS.into_iter().zip(logs) {
            let scene = Scene::with(format, "data", "").await;
            let worktree = scene.spawn("commit x 1; commit y 2").await;
            scene.sh("commit m m; echo mine > b");
            let landed = scene.git.merge(&worktree, method).await.unwrap();
            assert_eq!(scene.git.merge(&worktree, method).await.unwrap(), landed);
            let after = scene.sh(
                "git rev-parse main; git log -2 --first-parent --format=%s; git status -s; cat x y",
            );
            assert_eq!(after, format!("{landed}\n{log}\n M b\n1\n2"));
            assert!(scene.git.branch(&worktree.site).await.unwrap().merged_into.is_some());
        }
    }
}

#[tokio::test]
async fn a_base_that_is_not_checked_out_moves_alone() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn("commit x 1").await;
    scene.sh("git switch -qc elsewhere");
    let landed = scene.git.merge(&worktree, MergeMethod::Merge).await.unwrap();
    assert_eq!(
        scene.sh("git rev-parse main; git status -sb; test ! -e x"),
        format!("{landed}\n## elsewhere")
    );
}

#[tokio::test]
async fn a_refused_merge_leaves_the_checkout_as_it_was() {
    for (work, own, code) in [
        ("", "", ErrorCode::MergeRefused),
        ("commit a session", "commit a conflict", ErrorCode::MergeRefused),
        (
            "commit a session",
            "git config merge.autoStash true; echo mine > a",
            ErrorCode::UncommittedWork,
        ),
        (
            "echo x > .env; git add -f .env; commit x x",
            "echo mine > .env",
            ErrorCode::UncommittedWork,
        ),
    ] {
        let scene = Scene::new("").await;
        let worktree = scene.spawn(work).await;
        scene.sh(own);
        let state = || {
            let mut lines = fingerprint(&scene.repo.checkout);
            lines.retain(|line| !line.contains("/.git/"));
            lines
        };
        let before = state();
        for method in METHODS {
            assert_eq!(scene.git.merge(&worktree, method).await.unwrap_err().code, code, "{own}");
            assert_eq!(state(), before);
        }
    }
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

#[tokio::test]
async fn a_rebase_replays_each_commit_against_its_own_parent() {
    let scene = Scene::new("").await;
    let worktree =
        scene.spawn("commit a 1; commit a 2; commit x x; git rm -q x; git commit -qm gone").await;
    scene.sh("commit m m");
    scene.git.merge(&worktree, MergeMethod::Rebase).await.unwrap();
    assert_eq!(
        scene.sh("git log -5 --format=%s; cat a; test ! -e x"),
        "gone\nx: x\na: 2\na: 1\nm: m\n2"
    );
}
