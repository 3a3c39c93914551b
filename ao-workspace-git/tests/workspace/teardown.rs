//! Removal and restore when things have gone wrong.

use std::time::Duration;

use ao_core::{
    ErrorCode,
    ports::{BranchFate, Presence, Removal, Saved, Workspace, Worktree},
};

use crate::scene::{Scene, fingerprint, kept, permit, sh, until};

const WORK: &str = r"commit x x; echo staged > a; git add a; echo more >> a; echo secret > .env
    git init -q nested; echo '* text=auto' > .gitattributes; printf 'crlf\r\n' > b";

/// A data folder from which git's search for a repo would find the project's own checkout.
const INSIDE: &str = "real/my app é/out/ao";

/// A killed session, with its fingerprint from before.
async fn killed_at_work() -> (Scene, Worktree, Vec<String>, Saved) {
    let scene = Scene::new("").await;
    let worktree = scene.spawn(WORK).await;
    let before = fingerprint(&worktree.site.path);
    let saved = scene.kill(&worktree).await;
    (scene, worktree, before, saved)
}

#[tokio::test]
async fn every_step_can_be_repeated() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn(WORK).await;
    let before = fingerprint(&worktree.site.path);
    scene.save(&worktree, 1).await;
    let saved = scene.save(&worktree, 1).await;
    assert_eq!(fingerprint(&worktree.site.path), before);
    for removal in [Removal::Removed, Removal::AlreadyGone] {
        assert_eq!(scene.remove(&worktree, Some(&saved)).await.0, removal);
    }
    assert_eq!(scene.save(&worktree, 1).await, saved);
    for _ in 0..2 {
        scene.git.make(&worktree, Some(&saved)).await.unwrap();
        assert_eq!(fingerprint(&worktree.site.path), before);
    }
}

#[tokio::test]
async fn a_kill_at_any_moment_of_a_restore_loses_nothing() {
    let (scene, worktree, before, saved) = killed_at_work().await;
    // Each try gets longer than the last, until one is not cut short.
    let mut patience = Duration::from_millis(1);
    for step in 0.. {
        let make = scene.git.make(&worktree, Some(&saved));
        if let Ok(made) = tokio::time::timeout(patience, make).await {
            made.unwrap();
            break;
        }
        if step % 3 != 0 {
            scene.remove(&worktree, Some(&saved)).await;
        }
        patience = patience.mul_f32(1.1);
    }
    assert_eq!(fingerprint(&worktree.site.path), before);
}

#[tokio::test]
async fn files_that_a_failed_restore_had_moved_back_are_kept_again() {
    let (scene, worktree, before, saved) = killed_at_work().await;
    for removed in [true, false] {
        // Included files are copied after the kept ones are back, and that needs the index.
        scene.sh("touch .worktreeinclude; mv .git/index .git/good; echo damaged > .git/index");
        scene.git.make(&worktree, Some(&saved)).await.unwrap_err();
        assert_eq!(sh(&worktree.site.path, "cat .env"), "secret");
        scene.sh("mv .git/good .git/index");
        if removed {
            scene.remove(&worktree, Some(&saved)).await;
        }
    }
    scene.git.make(&worktree, Some(&saved)).await.unwrap();
    assert_eq!(fingerprint(&worktree.site.path), before);
}

#[tokio::test]
async fn a_dropped_restore_ends_its_hook_and_never_replaces_the_snapshot() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn(WORK).await;
    let saved = scene.kill(&worktree).await;
    scene.hook("trap '' TERM; echo $$ > pid.new; mv pid.new ../../pid; exec sleep 600");
    let pid = scene.home.join("worktrees/pid");
    tokio::select! {
        made = scene.git.make(&worktree, Some(&saved)) => panic!("the hook did not hang: {made:?}"),
        () = until("the hook runs", || pid.exists()) => {}
    }
    assert_eq!(scene.save(&worktree, 2).await.commit, saved.commit);
    let state = || sh(&scene.home, "ps -o stat= -p $(cat worktrees/pid) || true");
    until("the hook has ended", || state().is_empty() || state().contains('Z')).await;
}

#[tokio::test]
async fn a_worktree_removed_by_hand_leaves_no_entry() {
    let scene = Scene::new("").await;
    for removal in ["rm -rf \"$PWD\"", "git worktree remove \"$PWD\""] {
        let worktree = scene.spawn(removal).await;
        assert_eq!(scene.git.inspect(&worktree.site).await, Presence::Missing);
        let saved = scene.save(&worktree, 1).await;
        assert!(saved.note.is_some());
        assert_eq!(
            scene.remove(&worktree, Some(&saved)).await,
            (Removal::AlreadyGone, BranchFate::Deleted)
        );
        scene.assert_no_session_is_left();
        scene.git.make(&worktree, Some(&saved)).await.unwrap();
        assert_eq!(sh(&worktree.site.path, "git status -s; cat a"), "a");
        scene.kill(&worktree).await;
    }
}

#[tokio::test]
async fn a_deleted_worktrees_staged_work_and_detached_commits_come_back() {
    let scene = Scene::new("").await;
    for killed in [false, true] {
        let worktree =
            scene.spawn("git checkout -q --detach; commit x x; echo staged > a; git add a").await;
        let before = fingerprint(&worktree.site.path);
        std::fs::remove_dir_all(&worktree.site.path).unwrap();
        let saved = if killed { Some(scene.kill(&worktree).await) } else { None };
        scene.git.make(&worktree, saved.as_ref()).await.unwrap();
        assert_eq!(fingerprint(&worktree.site.path), before);
    }
}

#[tokio::test]
async fn work_is_saved_though_the_git_file_is_lost() {
    let scene = Scene::with("", INSIDE, "echo mine > a").await;
    for prune in ["", "git worktree prune"] {
        let worktree = scene.spawn("echo edit > b; echo new > new; rm .git").await;
        scene.sh(prune);
        assert!(matches!(scene.git.inspect(&worktree.site).await, Presence::Foreign(_)));
        let saved = scene.kill(&worktree).await;
        scene.git.make(&worktree, Some(&saved)).await.unwrap();
        assert_eq!(sh(&worktree.site.path, "git status -s"), " M b\n?? new");
        assert_eq!(scene.sh("git status -sb"), "## main\n M a");
    }
}

#[tokio::test]
async fn what_has_replaced_a_worktree_is_left_alone() {
    let scene = Scene::new("echo mine > a; echo mine > .env").await;
    for replace in ["ln -s \"$OWN\" $NAME", "mkdir $NAME; echo mine | tee $NAME/a > $NAME/.env"] {
        let worktree = scene.spawn("echo session > .env").await;
        let saved = scene.save(&worktree, 1).await;
        let (own, name) = (scene.repo.checkout.display(), &worktree.site.session);
        sh(
            &scene.home,
            &format!("cd worktrees/app; OWN='{own}' NAME={name}; mv $NAME $NAME.old; {replace}"),
        );
        assert!(matches!(scene.git.inspect(&worktree.site).await, Presence::Foreign(_)));
        assert_eq!(scene.save(&worktree, 2).await.changed_files, 0);
        assert!(matches!(scene.remove(&worktree, Some(&saved)).await.0, Removal::Left(_)));
        assert!(scene.git.make(&worktree, Some(&saved)).await.is_err());
        assert_eq!(sh(&worktree.site.path, "cat a .env"), "mine\nmine");
    }
}

#[tokio::test]
async fn a_locked_worktree_says_so_and_goes_when_forced() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn("git worktree lock \"$PWD\"").await;
    assert_eq!(scene.git.inspect(&worktree.site).await, Presence::Locked);
    scene.kill(&worktree).await;
    scene.assert_no_session_is_left();
}

#[tokio::test]
async fn a_permit_ends_only_its_own_session() {
    let scene = Scene::new("").await;
    let (one, other) = (scene.spawn("").await, scene.spawn("").await);
    let error = scene.git.remove(&permit(&one), &other, None).await.unwrap_err();
    assert_eq!(error.code, ErrorCode::NotPermitted);
    assert_eq!(scene.git.inspect(&other.site).await, Presence::Present);
}

#[tokio::test]
async fn a_moved_or_busy_branch_stops_a_restore_until_it_is_freed() {
    let (scene, worktree, before, saved) = killed_at_work().await;
    for (script, code) in [
        ("git switch -q ao/app-1/topic", ErrorCode::BranchInUse),
        ("commit y y; git switch -q main", ErrorCode::BranchMoved),
    ] {
        scene.sh(script);
        assert_eq!(scene.git.make(&worktree, Some(&saved)).await.unwrap_err().code, code);
        assert!(!worktree.site.path.exists());
    }
    scene.sh("git branch -m ao/app-1/topic later");
    scene.git.make(&worktree, Some(&saved)).await.unwrap();
    assert_eq!(fingerprint(&worktree.site.path), before);
}

#[tokio::test]
async fn ignored_files_expire_and_work_stays_until_purged() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn(WORK).await;
    let saved = scene.kill(&worktree).await;
    scene.git.expire(&worktree, &saved).await.unwrap();
    assert_eq!(sh(&worktree.keep, "ls -A"), "b\nnested");
    scene.git.make(&worktree, Some(&saved)).await.unwrap();
    assert_eq!(kept(&scene.kill(&worktree).await), ["b", "nested/"]);
    scene.git.purge(&worktree).await.unwrap();
    assert!(!worktree.keep.exists());
}

#[tokio::test]
async fn with_the_repo_gone_the_whole_folder_is_kept() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn("echo edit > a").await;
    scene.sh("rm -rf .git");
    scene.kill(&worktree).await;
    assert!(!worktree.site.path.exists());
    assert_eq!(sh(&worktree.keep, "cat a"), "edit");
}

#[tokio::test]
async fn the_trash_empties_itself_and_after_a_crash() {
    let scene = Scene::new("").await;
    scene.kill(&scene.spawn("mkdir -p node_modules/x/y; chmod 500 node_modules/x").await).await;
    let is_empty = || scene.home.join("trash").read_dir().unwrap().next().is_none();
    until("the trash is empty", is_empty).await;
    sh(&scene.home, "mkdir -p trash/half/done; ln -s \"$PWD/../my app é\" trash/link");
    scene.git.empty_trash().await.unwrap();
    assert!(is_empty() && scene.repo.checkout.join("a").exists());
}

#[tokio::test]
async fn what_a_teardown_command_discards_is_written_again() {
    let scene = Scene::new("").await;
    let work = r"commit x x; echo staged > a; git add a; echo more >> a; git rm -q b; mkdir new
        echo n > new/n; chmod 600 new/n; ln -s a link; echo edit > src/c";
    for command in
        ["true", "git clean -fdq; git checkout .", "git reset -q --hard", "rm -r *", "git stash -u"]
    {
        let worktree = scene.spawn(work).await;
        let before = fingerprint(&worktree.site.path);
        let saved = scene.save(&worktree, 1).await;
        sh(&worktree.site.path, command);
        scene.git.restore_discarded(&worktree, &saved).await.unwrap();
        assert_eq!(fingerprint(&worktree.site.path), before, "{command}");
    }
}

#[tokio::test]
async fn saving_an_unchanged_worktree_again_adds_nothing_to_the_repo() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn(WORK).await;
    let first = scene.save(&worktree, 1).await;
    let objects = scene.sh("find .git/objects -type f");
    assert_eq!(scene.save(&worktree, 2).await.commit, first.commit);
    assert_eq!(scene.sh("find .git/objects -type f"), objects);
    scene.remove(&worktree, Some(&first)).await;
    assert_eq!(scene.save(&worktree, 3).await.commit, first.commit);
}

#[tokio::test]
async fn a_removal_that_fails_or_crashes_half_way_leaves_a_whole_worktree() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn(&format!("{WORK}; echo x > src/local.db")).await;
    let before = fingerprint(&worktree.site.path);
    let saved = scene.save(&worktree, 1).await;
    // The kept files are moved, and then the worktree cannot be.
    sh(&scene.home, "touch trash");
    scene.git.remove(&permit(&worktree), &worktree, Some(&saved)).await.unwrap_err();
    sh(&scene.home, "rm trash");
    scene.git.cancel_removal(&worktree, &saved).await.unwrap();
    assert_eq!(fingerprint(&worktree.site.path), before);

    sh(
        &scene.home,
        r#"mkdir -p sessions/app-1/kept/src; cd worktrees/app/app-1
        mv .env nested ../../../sessions/app-1/kept; mv src/local.db ../../../sessions/app-1/kept/src
        cd -; record=$(sed 's/"whole":{/"removing":{"copied":[],/' deeds/app-1); echo "$record" > deeds/app-1"#,
    );
    assert_eq!(scene.git.inspect(&worktree.site).await, Presence::Present);
    scene.git.cancel_removal(&worktree, &saved).await.unwrap();
    assert_eq!(fingerprint(&worktree.site.path), before);
}

#[tokio::test]
async fn a_worktree_comes_back_though_its_removal_never_finished() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn(WORK).await;
    let before = fingerprint(&worktree.site.path);
    let saved = scene.save(&worktree, 1).await;
    // The folder goes, and then its entry cannot.
    scene.sh("rm .git/ao/lock; mkdir .git/ao/lock");
    scene.git.remove(&permit(&worktree), &worktree, Some(&saved)).await.unwrap_err();
    scene.sh("rmdir .git/ao/lock");
    scene.git.cancel_removal(&worktree, &saved).await.unwrap();
    assert_eq!(scene.git.inspect(&worktree.site).await, Presence::Missing);
    assert_eq!(scene.save(&worktree, 2).await.commit, saved.commit);
    scene.git.make(&worktree, Some(&saved)).await.unwrap();
    assert_eq!(fingerprint(&worktree.site.path), before);
}

#[tokio::test]
async fn a_dropped_save_ends_its_filter() {
    let scene = Scene::new("").await;
    let pid = scene.root.path().join("pid");
    let filter = format!(
        r#"trap "" TERM; echo $$ > {0}.new; mv {0}.new {0}; exec sleep 600"#,
        pid.display()
    );
    scene.sh(&format!("git config filter.hang.clean '{filter}'"));
    let worktree = scene.spawn("echo '* filter=hang' > .gitattributes").await;
    tokio::select! {
        saved = scene.save(&worktree, 1) => panic!("the filter did not hang: {saved:?}"),
        () = until("the filter runs", || pid.exists()) => {}
    }
    let state = || sh(scene.root.path(), "ps -o stat= -p $(cat pid) || true");
    until("the filter has ended", || state().is_empty() || state().contains('Z')).await;
    scene.sh("git config --remove-section filter.hang");
    scene.survives(&worktree).await;
    assert_eq!(sh(&scene.home, "ls scratch"), "");
}
