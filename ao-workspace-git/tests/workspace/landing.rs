//! Merging a session's work into a local base.

use std::time::Duration;

use ao_core::{
    ErrorCode, Result,
    ports::{Head, LeftOut, MergeMethod, QueueSite, Workspace, Worktree},
};

use crate::scene::{Scene, fingerprint, formats, sh};

const METHODS: [MergeMethod; 3] = [MergeMethod::Merge, MergeMethod::Squash, MergeMethod::Rebase];

fn queue(scene: &Scene, worktree: &Worktree) -> QueueSite {
    let mut queue = QueueSite::default();
    (queue.path, queue.base) =
        (scene.root.path().join("data/landing/app/app-0"), "main".to_owned());
    (queue.env, queue.time_limit) = (worktree.env.clone(), Duration::from_secs(60));
    queue
}

/// The base's new commit, or why the head was left out.
async fn try_land(
    scene: &Scene,
    worktree: &Worktree,
    method: MergeMethod,
) -> Result<Result<String, LeftOut>> {
    let (git, repo, queue) = (&scene.git, &scene.repo, &queue(scene, worktree));
    let mut head = Head::default();
    head.commit = git.branch(&worktree.site).await?.tip.unwrap();
    (head.branch, head.method) = (worktree.site.branch.clone(), method);
    let tip = git.find_base(repo, queue).await?;
    let mut candidate = git.build_candidate(repo, queue, &tip.start, &[head]).await?;
    if let Some(why) = candidate.left_out.remove(0) {
        return Ok(Err(why));
    }
    assert!(git.move_base(repo, queue, &tip.local, &candidate.commit).await?);
    Ok(Ok(candidate.commit))
}

async fn land(scene: &Scene, worktree: &Worktree, method: MergeMethod) -> String {
    try_land(scene, worktree, method).await.unwrap().unwrap()
}

fn checkout_state(scene: &Scene) -> Vec<String> {
    let mut lines = fingerprint(&scene.repo.checkout);
    lines.retain(|line| !line.contains("/.git/"));
    lines.push(scene.sh("git rev-parse main; git ls-files --stage"));
    lines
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
            let landed = land(&scene, &worktree, method).await;
            assert_eq!(land(&scene, &worktree, method).await, landed);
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
    let landed = land(&scene, &worktree, MergeMethod::Merge).await;
    assert_eq!(
        scene.sh("git rev-parse main; git status -sb; test ! -e x"),
        format!("{landed}\n## elsewhere")
    );
}

#[tokio::test]
async fn uncommitted_work_in_the_way_refuses_the_move_and_stays() {
    for (work, own) in [
        ("commit a session", "git config merge.autoStash true; echo mine > a"),
        ("commit a session", "echo mine > a; git add a"),
        ("commit new session", "echo mine > new"),
        ("echo x > .env; git add -f .env; commit x x", "echo mine > .env"),
    ] {
        let scene = Scene::new("").await;
        let worktree = scene.spawn(work).await;
        scene.sh(own);
        let before = checkout_state(&scene);
        for method in METHODS {
            let error = try_land(&scene, &worktree, method).await.unwrap_err();
            assert_eq!(error.code, ErrorCode::UncommittedWork, "{own}: {error:?}");
            assert_eq!(checkout_state(&scene), before);
        }
    }
}

#[tokio::test]
async fn what_git_would_stop_at_is_a_conflict() {
    for (base, work, own, file) in [
        ("", "commit a session", "commit a mine", "a"),
        (
            "mkdir d0; commit d0/one 1; commit d0/two 2",
            "commit d0/new new",
            "git mv d0 lib; git commit -qm Move",
            "lib/new",
        ),
    ] {
        let scene = Scene::new("").await;
        scene.sh(base);
        let worktree = scene.spawn(work).await;
        scene.sh(own);
        let before = checkout_state(&scene);
        for method in METHODS {
            let left_out = try_land(&scene, &worktree, method).await.unwrap();
            assert_eq!(left_out, Err(LeftOut::Conflict(vec![file.to_owned()])));
            assert_eq!(checkout_state(&scene), before);
        }
    }
}

#[tokio::test]
async fn merge_drivers_and_commit_hooks_are_the_users() {
    let scene = Scene::new("").await;
    scene.sh(
        r#"commit .gitattributes 'a merge=mine'; git config merge.mine.driver 'echo driven > %A'
        mkdir -p .git/hooks; cd .git/hooks
        printf '#!/bin/sh\ntest ! -e vetoed || { echo no way; exit 1; }' > pre-merge-commit
        printf '#!/bin/sh\n(echo; echo Hooked: yes) >> "$1"' > commit-msg
        printf '#!/bin/sh\npwd >> .git/merged-in' > post-merge; chmod +x *"#,
    );
    let (good, vetoed) =
        (scene.spawn("commit a session").await, scene.spawn("commit vetoed x").await);
    scene.sh("commit a mine");
    land(&scene, &good, MergeMethod::Merge).await;
    let said = scene.sh("cat a; git log -1 --format=%B | grep Hooked; cat .git/merged-in");
    assert_eq!(said, format!("driven\nHooked: yes\n{}", scene.sh("pwd -P")));
    let refused = try_land(&scene, &vetoed, MergeMethod::Merge).await.unwrap();
    assert!(
        matches!(&refused, Err(LeftOut::Refused(said)) if said.contains("no way")),
        "{refused:?}"
    );
}

#[tokio::test]
async fn signing_that_a_conditional_include_turns_on_is_done() {
    for condition in ["hasconfig:remote.*.url:https://example.invalid/**", "onbranch:main"] {
        let scene = Scene::new("").await;
        let worktree = scene.spawn("commit x 1").await;
        scene.sh(&format!(r#"commit m m; git remote add work https://example.invalid/app
            printf '#!/bin/sh\ncat > /dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; echo signature' > .git/gpg; chmod +x .git/gpg
            printf '[commit]\ngpgSign = true\n[gpg]\nprogram = %s/.git/gpg\n' "$PWD" > .git/signing
            git config 'includeIf.{condition}.path' signing"#));
        land(&scene, &worktree, MergeMethod::Merge).await;
        assert_eq!(
            scene.sh("git cat-file commit main | grep gpgsig"),
            "gpgsig signature",
            "{condition}"
        );
    }
}

#[tokio::test]
async fn a_split_or_sparse_index_is_merged_into_and_its_squash_is_noticed() {
    for index in [
        "git config core.splitIndex true; git update-index --split-index",
        "git sparse-checkout set --cone --sparse-index kept",
        "git update-index --index-version 4; git config core.untrackedCache true",
    ] {
        let scene = Scene::new("").await;
        scene.sh("mkdir kept far; commit kept/a a; commit far/a a");
        let worktree = scene.spawn("commit kept/x 1; commit far/y 2").await;
        scene.sh(&format!("commit m m; {index}"));
        land(&scene, &worktree, MergeMethod::Squash).await;
        assert_eq!(scene.sh("git status -s; cat kept/x; git show main:far/y"), "1\n2", "{index}");
        scene.sh("commit later later");
        let branch = scene.git.branch(&worktree.site).await.unwrap();
        assert_eq!(branch.merged_into.as_deref(), Some("main"), "{index}");
    }
}

#[tokio::test]
async fn a_lock_that_stays_is_named_and_leaves_nothing_staged() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn("commit x 1").await;
    let before = checkout_state(&scene);
    scene.sh("touch .git/refs/heads/main.lock");
    let error = try_land(&scene, &worktree, MergeMethod::Merge).await.unwrap_err();
    assert!(
        error.code == ErrorCode::WorkspaceFailed && format!("{error:?}").contains("main.lock"),
        "{error:?}"
    );
    assert_eq!(checkout_state(&scene), before);
}

#[tokio::test]
async fn the_queues_worktree_keeps_what_its_setup_made_and_nothing_that_a_check_left() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn("").await;
    let (git, repo, queue) = (&scene.git, &scene.repo, &queue(&scene, &worktree));
    let main = scene.sh("git rev-parse main");
    git.build_candidate(repo, queue, &main, &[]).await.unwrap();
    sh(&queue.path, "echo tool > installed");
    git.note_setup(repo, queue, Some("first")).await.unwrap();
    sh(
        &queue.path,
        "git switch -qc stray; echo edited > a; git commit -qam Stray; echo junk > junk; echo cache > .env",
    );
    git.build_candidate(repo, queue, &main, &[]).await.unwrap();
    let after = sh(
        &queue.path,
        "git status -s --ignored; git rev-parse HEAD; git log -1 --format=%s stray",
    );
    assert_eq!(after, format!("?? installed\n!! .env\n{main}\nStray"));

    sh(&queue.path, "rm .git");
    assert_eq!(git.build_candidate(repo, queue, &main, &[]).await.unwrap().setup, None);
}

#[tokio::test]
async fn a_rebase_replays_each_commit_against_its_own_parent() {
    let scene = Scene::new("").await;
    let worktree =
        scene.spawn("commit a 1; commit a 2; commit x x; git rm -q x; git commit -qm gone").await;
    scene.sh("commit m m");
    land(&scene, &worktree, MergeMethod::Rebase).await;
    assert_eq!(
        scene.sh("git log -5 --format=%s; cat a; test ! -e x"),
        "gone\nx: x\na: 2\na: 1\nm: m\n2"
    );
}
