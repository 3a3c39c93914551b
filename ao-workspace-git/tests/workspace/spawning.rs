//! From a path to a worktree.

use std::{sync::Arc, time::Duration};

use ao_core::{
    ErrorCode,
    ports::{Presence, Workspace},
};
use ao_workspace_git::Git;

use crate::scene::{Scene, formats, request, sh};

/// Gives the project a remote, whose `main` is then one commit ahead.
const BEHIND: &str =
    "git clone -q --bare . ../remote; git remote add origin ../remote; commit a ahead
    git push -q ../remote main main:theirs; git reset -q --hard HEAD~";

#[tokio::test]
async fn a_repo_is_the_same_from_any_of_its_worktrees() {
    for format in formats() {
        let scene = Scene::with(format, "data", "").await;
        assert!(scene.git.check().await.unwrap().starts_with("git "));
        assert_eq!(
            scene.repo.checkout,
            scene.root.path().canonicalize().unwrap().join("real/my app é")
        );
        let worktree = scene.spawn("").await;
        assert_eq!(scene.git.open(&worktree.site.path).await.unwrap(), scene.repo);
        assert_eq!(scene.git.inspect(&worktree.site).await, Presence::Present);
        assert_eq!(sh(&worktree.site.path, "git status -sb"), "## ao/app-1/topic");
    }
}

#[tokio::test]
async fn bare_and_shallow_repos_serve() {
    for option in ["--bare", "--depth=1"] {
        let mut scene =
            Scene::new(&format!("commit a 2; git clone -q --no-local {option} . ../copy")).await;
        scene.repo = scene.git.open(&scene.root.path().join("real/copy")).await.unwrap();
        scene.survives(&scene.spawn("echo edit > a").await).await;
    }
}

#[tokio::test]
async fn what_is_no_repo_or_has_no_commit_is_refused() {
    let scene = Scene::new("git init -q ../empty").await;
    for (path, code) in [
        ("real", ErrorCode::NotARepo),
        ("nowhere", ErrorCode::NotARepo),
        ("real/empty", ErrorCode::NoCommits),
    ] {
        let error = scene.git.open(&scene.root.path().join(path)).await.unwrap_err();
        assert_eq!((error.code, error.hint.is_some()), (code, true), "{path}");
    }
}

#[tokio::test]
async fn a_bad_branch_or_base_is_refused_and_nothing_is_made() {
    for format in formats() {
        let scene =
            Scene::with(format, "data", "git branch ao; git branch ao-work; git branch fix/one")
                .await;
        let refs = scene.sh("git for-each-ref");
        let branches = ["", "-x", "a..b", "a b", "x.lock", "HEAD", "a\0b", "fix", "fix/one/two"];
        let bases = ["nope", "--all", "", "main:a", "a\nb", "a b"];
        let wishes = (branches.map(|branch| request(Some(branch), None)).into_iter())
            .chain(bases.map(|base| request(Some("fine"), Some(base))))
            .chain([request(None, None)]);
        for request in wishes {
            let error = scene.site(request.clone()).await.unwrap_err();
            assert_eq!(
                (error.code, error.hint.is_some()),
                (ErrorCode::InvalidRef, true),
                "{request:?}"
            );
        }
        assert_eq!(
            scene.site(request(Some("main"), None)).await.unwrap_err().code,
            ErrorCode::BranchInUse
        );
        assert_eq!(scene.sh("git for-each-ref"), refs);
        assert!(!scene.home.exists());
    }
}

#[tokio::test]
async fn the_start_is_the_remotes_base_unless_the_local_one_contains_it() {
    let scene = Scene::new(BEHIND).await;
    let start = async |base| {
        let origin = scene.git.plan(&scene.repo, &request(None, base)).await.unwrap();
        (origin.base, origin.commit, origin.warnings.len())
    };
    let first = start(None).await;
    let remote = scene.sh("git -C ../remote rev-parse main");
    assert_eq!(first, ("main".into(), remote.clone(), 0));
    scene.sh("commit b diverged");
    assert_eq!(start(None).await, ("main".into(), remote.clone(), 1));
    let local = scene.sh("git rebase -q origin/main; git tag -am v1 v1; git rev-parse main");
    assert_eq!(start(None).await, ("main".into(), local.clone(), 0));
    assert_eq!(start(Some("origin/main")).await, ("main".into(), remote, 0));
    assert_eq!(start(Some("v1")).await, ("v1".into(), local, 0));
}

#[tokio::test]
async fn a_failed_fetch_is_a_warning() {
    let scene = Scene::new("git remote add origin ../nowhere").await;
    let origin = scene.git.plan(&scene.repo, &request(None, None)).await.unwrap();
    assert_eq!(origin.warnings.len(), 1);
    assert!(scene.git.fetch(&scene.repo, &request(None, None).env).await.is_err());
}

#[tokio::test]
async fn a_branch_at_the_remote_is_continued() {
    let scene = Scene::new(BEHIND).await;
    let worktree = scene.site(request(Some("theirs"), None)).await.unwrap();
    scene.git.make(&worktree, None).await.unwrap();
    assert_eq!(
        sh(&worktree.site.path, "git status -sb; cat a"),
        "## theirs...origin/theirs\nahead"
    );
    scene.kill(&worktree).await;
    assert!(!scene.sh("git config --list; git branch").contains("theirs"));
}

#[tokio::test]
async fn remotes_are_read_afresh_with_the_one_pushed_to_first() {
    let scene = Scene::new("git remote add origin /one; git remote add fork short:two").await;
    scene.sh("git config remote.pushDefault fork; git config url./long/.insteadOf short:");
    assert_eq!(scene.git.remotes(&scene.repo).await.unwrap(), ["/long/two", "/one"]);
}

#[tokio::test]
async fn an_id_is_never_used_twice() {
    for format in formats() {
        let scene =
            Scene::with(format, "data", "git branch ao/app-2/old; git branch ao/app-30/old").await;
        let worktree = scene.spawn("").await;
        scene.kill(&worktree).await;
        scene.git.purge(&worktree).await.unwrap();
        assert_eq!(
            scene.sh("git gc -q; git for-each-ref --format='%(refname)' refs/ao"),
            "refs/ao/app-1/claim"
        );
        let other = Git::new(scene.root.path().join("other"));
        assert_eq!(
            other.claim(&scene.repo, &"app".parse().unwrap(), 1).await.unwrap().as_str(),
            "app-3"
        );
    }
}

#[tokio::test]
async fn the_hook_runs_as_under_git_worktree_add() {
    let scene = Scene::new("").await;
    scene.hook("echo $AO_SESSION_ID $@ $(git branch --show-current) $GIT_DIR > ran");
    let worktree = scene.spawn("").await;
    let expected =
        format!("app-1 {} {} 1 ao/app-1/topic", "0".repeat(40), worktree.site.base_commit);
    assert_eq!(sh(&worktree.site.path, "cat ran"), expected);
}

#[tokio::test]
async fn a_relative_hooks_path_is_found_from_the_projects_checkout() {
    let scene =
        Scene::new("mkdir hooks; echo 'touch ran' > hooks/post-checkout; chmod +x hooks/*").await;
    scene.spawn("test ! -e ran; git config core.hooksPath hooks").await;
    scene.spawn("test -e ran").await;
}

#[tokio::test]
async fn included_files_are_copied_and_the_saved_ones_win() {
    let script = r"printf '\357\273\277.env\r\nout/key\r\nplain\r\n' > .worktreeinclude
        mkdir out; echo project | tee .env out/key out/other > plain; chmod 600 .env";
    let scene = Scene::with("", "real/my app é/out/ao", script).await;
    let worktree = scene.spawn("echo session >> .env").await;
    scene.survives(&worktree).await;
    scene.kill(&worktree).await;
    let second = scene.spawn("").await;
    let copied = sh(&second.site.path, "git ls-files -o; find .env -perm 600");
    assert_eq!(copied, ".env\nout/key\n.env");
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_spawns_mixed_with_kills_and_prunes_all_succeed() {
    let scene = Arc::new(Scene::new(BEHIND).await);
    let mut sessions = tokio::task::JoinSet::new();
    for _ in 0..20 {
        let scene = scene.clone();
        sessions.spawn(async move {
            for _ in 0..2 {
                let worktree = scene.spawn("git worktree prune; echo edit >> a").await;
                assert_eq!(scene.kill(&worktree).await.changed_files, 1);
            }
        });
    }
    sessions.join_all().await;
    scene.assert_no_session_is_left();
    assert_eq!(scene.sh("git for-each-ref 'refs/ao/*/1' | wc -l").trim(), "40");
}

/// An empty file is what git makes of a branch that is deleted while it lists them.
#[tokio::test]
async fn another_branch_that_cannot_be_read_stops_no_fetch_or_save() {
    let scene = Scene::new(BEHIND).await;
    scene.sh("git clone -q -b main ../remote ../other; cd ../other
        git -c user.name=other -c user.email=other@example.com commit -q --allow-empty -m newer; git push -q");
    scene.sh(": > .git/refs/heads/going");
    let worktree = scene.spawn("echo edit >> a").await;
    assert_eq!(sh(&worktree.site.path, "git log -1 --format=%s"), "newer");
    assert_eq!(scene.kill(&worktree).await.changed_files, 1);
}

#[tokio::test]
async fn a_make_dropped_at_any_moment_can_be_repeated_or_removed() {
    let scene = Scene::new("").await;
    for step in 0..24 {
        let worktree = scene.site(request(None, None)).await.unwrap();
        let _ =
            tokio::time::timeout(Duration::from_millis(step / 2), scene.git.make(&worktree, None))
                .await;
        if step % 2 == 0 {
            scene.git.make(&worktree, None).await.unwrap();
            assert_eq!(sh(&worktree.site.path, "git status -s; cat a"), "a");
        }
        scene.remove(&worktree, None).await;
    }
    scene.assert_no_session_is_left();
}

#[tokio::test]
async fn included_files_may_be_listed_in_utf_16_or_beside_other_bytes() {
    let scene = Scene::new("echo project > .env").await;
    let list = |bytes: &[u8]| std::fs::write(scene.repo.checkout.join(".worktreeinclude"), bytes);
    for bytes in [&b"\xff\xfe.\0e\0n\0v\0\r\0\n\0"[..], b"\xfe\xff\0.\0e\0n\0v", b"# caf\xe9\r.env"]
    {
        list(bytes).unwrap();
        scene.spawn("grep project .env").await;
    }
    list(b".\0e\0n\0v\0").unwrap();
    let worktree = scene.site(request(None, None)).await.unwrap();
    let error = scene.git.make(&worktree, None).await.unwrap_err();
    assert!(error.message.contains(".worktreeinclude holds NUL bytes"), "{error}");
}
