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
