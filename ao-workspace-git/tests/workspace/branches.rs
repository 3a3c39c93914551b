//! Whether a branch is merged, and what then becomes of it.

use std::time::Duration;

use ao_core::ports::{BranchFate, Workspace, Worktree};

use crate::scene::{Scene, formats, permit, request, sh};

async fn merged_into(scene: &Scene, worktree: &Worktree) -> Option<String> {
    scene.git.branch(&worktree.site).await.unwrap().merged_into
}

#[tokio::test]
async fn every_way_of_merging_is_seen_and_the_branch_then_goes() {
    for format in formats() {
        for landing in [
            "git merge --ff-only $B",
            "commit m m; git merge $B",
            "commit m m; git cherry-pick ..$B",
            "commit m m; git merge --squash $B; git commit -m squash; commit a 'the same lines'",
        ] {
            let scene = Scene::with(format, "data", "").await;
            let worktree = scene.spawn("commit a 1; commit x 2").await;
            assert_eq!(merged_into(&scene, &worktree).await, None);
            let tip = scene.sh("git rev-parse ao/app-1/topic");
            scene.sh(&format!("B=ao/app-1/topic; {landing}"));
            assert_eq!(merged_into(&scene, &worktree).await.as_deref(), Some("main"), "{landing}");
            scene.kill(&worktree).await;
            scene.assert_no_session_is_left();
            assert_ne!(scene.sh(&format!("git for-each-ref --contains {tip} refs/ao")), "");
        }
    }
}

#[tokio::test]
async fn a_branch_with_no_net_work_of_its_own_is_never_merged() {
    let scene = Scene::new("").await;
    for script in [
        "",
        "git merge main",
        "git rebase main",
        "git reset --hard main",
        "git merge --no-ff main",
        "git merge main; commit x x; git revert HEAD",
    ] {
        let worktree = scene.spawn("").await;
        scene.sh(&format!("commit m {}", worktree.site.session));
        sh(&worktree.site.path, script);
        assert_eq!(merged_into(&scene, &worktree).await, None, "{script}");
        scene.sh(&format!("git merge {}", worktree.site.branch));
        assert_eq!(merged_into(&scene, &worktree).await, None, "{script}");
    }
}

#[tokio::test]
async fn later_commits_keep_a_branch_from_being_merged() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn("commit x 1").await;
    scene.sh("git merge --squash ao/app-1/topic; git commit -m squash");
    assert!(merged_into(&scene, &worktree).await.is_some());
    for script in ["git checkout -q --detach; commit y 1", "git checkout -q -; commit z 1"] {
        sh(&worktree.site.path, script);
        assert_eq!(merged_into(&scene, &worktree).await, None);
    }
    assert_eq!(
        scene.remove(&worktree, None).await.1,
        BranchFate::Kept("it has 2 unmerged commits".into())
    );
    let head = scene.sh("git rev-parse ao/app-1/topic");
    let fate = scene.git.retire_branch(&permit(&worktree), &worktree, Some(&head)).await;
    assert_eq!(
        (fate.unwrap(), scene.sh("git rev-parse refs/ao/app-1/tip")),
        (BranchFate::Deleted, head)
    );
}

#[tokio::test]
async fn a_merge_at_the_remote_is_seen_after_a_fetch() {
    let scene =
        Scene::new("git clone -q --bare . ../remote; git remote add origin \"$PWD/../remote\"")
            .await;
    let worktree = scene.spawn("commit x 1").await;
    scene.sh("git push -q ../remote ao/app-1/topic:main");
    assert_eq!(merged_into(&scene, &worktree).await, None);
    scene.git.fetch(&scene.repo, &worktree.env).await.unwrap();
    assert_eq!(merged_into(&scene, &worktree).await.as_deref(), Some("origin/main"));
}

#[tokio::test]
async fn a_remade_branch_still_has_its_own_commits() {
    for format in formats() {
        let scene = Scene::with(format, "data", "").await;
        let worktree = scene.spawn("commit x 1").await;
        let tip = scene.sh("git merge -q ao/app-1/topic; git rev-parse HEAD");
        scene.survives(&worktree).await;
        assert!(scene.git.diff(&worktree, None).await.unwrap().contains("+++ b/x"));
        assert!(merged_into(&scene, &worktree).await.is_some());
        assert!(scene.git.compare(&worktree.site, &tip).await.unwrap().is_ours);
    }
}

#[tokio::test]
async fn a_branch_that_ao_did_not_make_stays() {
    let scene = Scene::new("git branch mine").await;
    let worktree = scene.site(request(Some("mine"), None)).await.unwrap();
    scene.git.make(&worktree, None).await.unwrap();
    assert!(matches!(scene.remove(&worktree, None).await.1, BranchFate::Kept(_)));
    scene.sh("git rev-parse --verify mine");
}

#[tokio::test]
async fn commits_are_told_from_those_before_and_after() {
    for format in formats() {
        let scene = Scene::with(format, "data", "").await;
        let worktree =
            scene.spawn("commit x 1; commit x 2; git branch old; git commit --amend -m 3").await;
        for (spec, expected) in [
            ("HEAD", (true, Some(0))),
            ("HEAD~", (true, Some(1))),
            ("old", (true, Some(1))),
            ("main", (false, Some(2))),
            ("$(echo x | git hash-object -t blob --stdin)", (false, None)),
        ] {
            let commit = sh(&worktree.site.path, &format!("git rev-parse {spec}"));
            let comparison = scene.git.compare(&worktree.site, &commit).await.unwrap();
            assert_eq!((comparison.is_ours, comparison.later), expected, "{spec}");
        }
    }
}

#[tokio::test]
async fn the_names_are_all_that_the_work_may_be_pushed_as() {
    let scene = Scene::new("git branch unrelated; git branch ao/app-10/topic").await;
    let script = "git branch -u main; git branch ao/app-1/more; git switch -qc visited
        git config branch.visited.merge refs/heads/pushed; git switch -q -";
    let names = scene.git.branch(&scene.spawn(script).await.site).await.unwrap().names;
    assert_eq!(names, ["ao/app-1/topic", "ao/app-1/more", "visited", "pushed"]);
}

#[tokio::test]
async fn any_move_of_a_branch_wakes_the_watcher() {
    for format in formats() {
        for script in [
            "commit a 2",
            "git branch deep/er/name",
            "git branch -D packed",
            "git update-ref refs/remotes/origin/main HEAD",
        ] {
            let scene = Scene::with(format, "data", "git branch packed; git pack-refs --all").await;
            let seen = scene.git.branches_moved(&scene.repo, 0).await;
            scene.sh(script);
            let moved = scene.git.branches_moved(&scene.repo, seen);
            assert_ne!(
                tokio::time::timeout(Duration::from_secs(60), moved).await.expect(script),
                seen
            );
        }
    }
}

#[tokio::test]
async fn looking_at_a_branch_does_not_wake_the_watcher() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn("commit x 1").await;
    let seen = scene.git.branches_moved(&scene.repo, 0).await;
    merged_into(&scene, &worktree).await;
    let moved = scene.git.branches_moved(&scene.repo, seen);
    assert!(tokio::time::timeout(Duration::from_millis(200), moved).await.is_err());
}

#[tokio::test]
async fn a_merge_is_seen_though_the_repo_keeps_no_reflogs() {
    for format in formats() {
        let scene = Scene::with(format, "data", "git config core.logAllRefUpdates false").await;
        let worktree = scene.spawn("commit x 1").await;
        scene.sh("git merge --ff-only ao/app-1/topic");
        assert_eq!(merged_into(&scene, &worktree).await.as_deref(), Some("main"), "{format}");
    }
}

#[tokio::test]
async fn a_squash_is_seen_however_many_commits_have_followed_it() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn("commit x 1; commit y 2").await;
    scene.sh(r"git merge --squash ao/app-1/topic; git commit -m squash; commit x later
        { printf 'reset refs/heads/main\nfrom main^0\n'; for number in $(seq 2100); do
            printf 'commit refs/heads/main\ncommitter T <t@t> 2000000000 +0000\ndata 0\n'; done
        } | git fast-import");
    assert_eq!(merged_into(&scene, &worktree).await.as_deref(), Some("main"));
}
