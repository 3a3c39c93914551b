//! Saved work against a `git gc --prune=now` that runs at the same time.

use ao_core::ports::{Presence, Workspace};

use crate::scene::{Scene, fingerprint, permit, sh};

const WORK: &str = "commit x x; echo staged > a; git add a; echo more >> a; mkdir new
    echo one > new/one; echo two > new/two";

/// Turns the repo's packs into loose objects, so that a test can delete one.
const UNPACK: &str = "mkdir .git/packs; mv .git/objects/pack/* .git/packs
    for pack in .git/packs/*.pack; do git unpack-objects -q < $pack; done; rm -rf .git/packs";

fn lose(object: &str) -> String {
    format!(r"rm -f .git/objects/$(git rev-parse {object} | sed 's,..,&/,')")
}

#[tokio::test]
async fn a_prune_that_read_the_refs_before_the_session_began_takes_nothing_saved() {
    let scene = Scene::new("git repack -adq").await;
    let worktree = scene.spawn(WORK).await;
    let before = fingerprint(&worktree.site.path);
    let saved = scene.kill(&worktree).await;
    // Such a prune takes every loose object for unreachable.
    scene.sh("rm -rf .git/objects/??; git fsck --no-dangling");
    assert_eq!(scene.sh("find .git/objects -name '*.keep' -o -name '*draft'"), "");
    scene.git.make(&worktree, Some(&saved)).await.unwrap();
    assert_eq!(fingerprint(&worktree.site.path), before);
}

#[tokio::test]
async fn a_staged_blob_that_was_pruned_is_written_again_from_its_file() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn("echo staged > a; git add a").await;
    scene.sh(&lose(&sh(&worktree.site.path, "git rev-parse :a")));
    scene.git.make(&worktree, Some(&scene.kill(&worktree).await)).await.unwrap();
    assert_eq!(sh(&worktree.site.path, "git show :a; cat a"), "staged\nstaged");
}

#[tokio::test]
async fn a_worktree_is_not_removed_while_its_snapshot_lacks_an_object() {
    let scene = Scene::new("").await;
    let worktree = scene.spawn(WORK).await;
    let before = fingerprint(&worktree.site.path);
    let damaged = scene.save(&worktree, 1).await;
    scene.sh(&format!("{UNPACK}; {}", lose("refs/ao/app-1/1:new/one")));
    scene.git.remove(&permit(&worktree), &worktree, Some(&damaged)).await.unwrap_err();
    assert_eq!(fingerprint(&worktree.site.path), before);

    let saved = scene.save(&worktree, 2).await;
    scene.remove(&worktree, Some(&saved)).await;
    scene.sh("git gc -q --prune=now");
    scene.git.make(&worktree, Some(&saved)).await.unwrap();
    assert_eq!(fingerprint(&worktree.site.path), before);
}

#[tokio::test]
async fn a_damaged_snapshot_says_what_is_lost_and_then_gives_the_rest() {
    for (object, lost, files) in [
        (":new/one", "new/one", "new/two"),
        (":new", "new", ""),
        ("^2:entry/HEAD", ".git/entry/HEAD", "new/one\nnew/two"),
    ] {
        let scene = Scene::new("").await;
        let worktree = scene.spawn(WORK).await;
        let saved = scene.kill(&worktree).await;
        scene.sh(&format!("{UNPACK}; {}", lose(&format!("refs/ao/app-1/1{object}"))));
        let error = scene.git.make(&worktree, Some(&saved)).await.unwrap_err();
        assert_eq!(error.detail.as_deref(), Some(lost), "{error}");
        assert_eq!(scene.git.inspect(&worktree.site).await, Presence::Missing);
        scene.sh("git gc -q --prune=now; git fsck --no-dangling");
        scene.git.make(&worktree, Some(&saved)).await.unwrap();
        assert_eq!(sh(&worktree.site.path, "git show :a; cat a x"), "staged\nstaged\nmore\nx");
        assert_eq!(sh(&worktree.site.path, "git ls-files -o"), files);
    }
}
