//! Work is the same after a kill, `git gc` and a restore.

use std::path::Path;

use ao_core::ports::{KeptKind, Workspace};

use crate::scene::{Scene, formats, kept, machine_has, sh};

const EDITS: &str = "echo staged > a; git add a; echo unstaged >> a; git mv b renamed; rm src/c
    echo new > new; echo run > tool; chmod +x tool; ln -s a link; ln -s /nowhere dangling";

const SUBMODULE: &str = "git init -q ../lib; git -C ../lib -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m lib
    git -c protocol.file.allow=always submodule -q add \"$PWD/../lib\" lib; git commit -qm lib";

const SUBMODULE_WORK: &str = "git -c protocol.file.allow=always submodule -q update --init; cd lib
    git config user.name T; git config user.email t@example.com; commit inner one; echo dirty > inner";

#[tokio::test]
async fn edits_of_every_kind_survive_in_every_format() {
    for format in formats().into_iter().chain(["--object-format=sha256"]) {
        let scene = Scene::with(format, "data", "").await;
        let worktree = scene.spawn(EDITS).await;
        let saved = scene.survives(&worktree).await;
        assert_eq!((saved.changed_files, kept(&saved)), (8, vec![]), "{format}");
        assert_eq!(scene.sh("git show refs/ao/app-1/1:a; git stash list"), "staged\nunstaged");
    }
}

#[tokio::test]
async fn an_edit_that_keeps_size_and_time_survives() {
    let scene = Scene::new("").await;
    scene.survives(&scene.spawn("cp -p a old; echo z > a; touch -r old a; rm old").await).await;
}

#[tokio::test]
async fn the_flags_of_the_index_survive_with_the_edits_they_hide() {
    let scene = Scene::new("").await;
    let script = "echo n > n; git add -N n; git update-index --assume-unchanged a
        git update-index --skip-worktree b; echo hidden | tee a > b; git rm -q --cached src/c
        git update-index --split-index";
    scene.survives(&scene.spawn(script).await).await;
}

#[tokio::test]
async fn modes_empty_folders_pipes_and_odd_names_survive() {
    let scene = Scene::new("commit d d").await;
    let script = r#"chmod 600 a; mkdir -p empty/inner private; chmod 700 private; echo x > private/x
        chmod 750 private/x; mkfifo pipe; echo x > "$(printf 'new\nline')"; echo x > '"q\ :*'; echo x > ./-f
        echo x > 'git~1'; rm b d; mkdir b d; echo x > b/now-a-folder; rm -r src; ln -s private src
        echo x > "$(printf 'bad\377')" || true; echo x > "$(printf 'bad\376.db')" || true"#;
    scene.survives(&scene.spawn(script).await).await;
}

#[tokio::test]
async fn read_only_and_unreadable_things_survive() {
    let scene = Scene::new("").await;
    let script = "mkdir out; echo x | tee out/x src/.env > closed; chmod 500 out src; chmod 400 a";
    let worktree = scene.spawn(script).await;
    scene.survives(&worktree).await;
    sh(&worktree.site.path, "chmod 0 closed");
    scene.git.make(&worktree, Some(&scene.kill(&worktree).await)).await.unwrap();
    let script = "find closed -perm 0; chmod 700 closed out src; cat closed";
    assert_eq!(sh(&worktree.site.path, script), "closed\nx");
}

#[tokio::test]
async fn line_ends_that_git_would_convert_survive() {
    let scene = Scene::new(
        r"printf '* text=auto\n*.bat eol=crlf\n' > .gitattributes; git add .; commit z.bat z",
    )
    .await;
    let script =
        r"printf 'x\r\n' > a; printf 'y\r\n' > b; git commit -qm crlf b; echo lf > new.bat";
    assert_eq!(kept(&scene.survives(&scene.spawn(script).await).await), ["a", "b"]);
}

#[tokio::test]
async fn new_attributes_do_not_change_old_files() {
    let scene = Scene::new("").await;
    scene.survives(&scene.spawn("echo '* text eol=crlf' > .gitattributes").await).await;
}

#[tokio::test]
async fn commits_on_a_detached_head_or_another_branch_survive() {
    for format in formats() {
        let scene = Scene::with(format, "data", "").await;
        for switch in ["--detach", "-b other", "--orphan unborn"] {
            let work = if switch.contains("orphan") { "" } else { "commit x 1; commit x 2" };
            scene.survives(&scene.spawn(&format!("git checkout -q {switch}; {work}")).await).await;
        }
    }
}

#[tokio::test]
async fn a_stopped_rebase_merge_or_pick_continues_after_a_restore() {
    for format in formats() {
        for (verb, rest) in
            [("rebase", "--autostash side"), ("merge", "side"), ("cherry-pick", "side~ side")]
        {
            let scene = Scene::with(
                format,
                "data",
                "git switch -qc side; commit a side; commit s s; git switch -q main",
            )
            .await;
            let script = format!(
                "commit a mine; commit m m; echo dirty > b; git {verb} {rest} || git branch -D side"
            );
            let worktree = scene.spawn(&script).await;
            scene.survives(&worktree).await;
            let finish =
                format!("echo both > a; git add a; git {verb} --continue >&2; cat a b m s");
            assert_eq!(sh(&worktree.site.path, &finish), "both\ndirty\nm\ns", "{verb} {format}");
        }
    }
}

#[tokio::test]
async fn nested_repos_survive_wherever_they_are() {
    let scene = Scene::new("").await;
    let script =
        "for repo in nested out/deep/repo src; do git init -q $repo; echo x > $repo/x; done";
    let saved = scene.survives(&scene.spawn(script).await).await;
    assert_eq!(kept(&saved), ["nested/", "out/deep/repo/", "src/.git/"]);
    assert!(saved.kept.iter().all(|kept| kept.kind == KeptKind::Work));
}

#[tokio::test]
async fn a_commit_inside_a_submodule_survives() {
    let scene = Scene::new(SUBMODULE).await;
    let untouched = scene.survives(&scene.spawn("").await).await;
    assert!(untouched.kept.iter().all(|kept| kept.kind == KeptKind::Ignored));
    let worktree = scene.spawn(SUBMODULE_WORK).await;
    scene.survives(&worktree).await;
    assert_eq!(sh(&worktree.site.path, "git -C lib show HEAD:inner"), "one");
}

#[tokio::test]
async fn ignored_and_huge_files_survive_outside_the_repo() {
    let scene = Scene::new("").await;
    let script = "echo hunter2 > .env; chmod 600 .env; mkdir out; echo x > out/log
        for file in local.db dump; do dd if=/dev/null of=$file bs=1048576 seek=300; done";
    let saved = scene.survives(&scene.spawn(script).await).await;
    assert_eq!(kept(&saved), [".env", "dump", "local.db", "out/"]);
    let objects = scene.sh("git cat-file --batch-all-objects --batch");
    assert!(!objects.contains("hunter2") && objects.len() < 1 << 20);
}

#[tokio::test]
async fn only_ignored_caches_are_deleted() {
    let scene = Scene::new("mkdir -p vendor/node_modules; echo x > vendor/node_modules/x; git add -f vendor; commit v v").await;
    let script = "mkdir -p node_modules/dep out/a/node_modules out/tagged notes; git init -q node_modules/fork
        touch node_modules/dep/x out/a/node_modules/x out/a/report out/tagged/CACHEDIR.TAG notes/CACHEDIR.TAG";
    let worktree = scene.spawn(script).await;
    let saved = scene.kill(&worktree).await;
    assert_eq!(saved.disposed, ["node_modules/", "out/a/node_modules/", "out/tagged/"]);
    scene.git.make(&worktree, Some(&saved)).await.unwrap();
    let left = sh(&worktree.site.path, "ls -d node_modules/* notes/* out/*/* vendor/*/*");
    assert_eq!(left, "node_modules/fork\nnotes/CACHEDIR.TAG\nout/a/report\nvendor/node_modules/x");
}

#[tokio::test]
async fn a_sparse_checkout_is_inherited_and_survives() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let script = format!("mkdir far; commit far/x x; git sparse-checkout set {index} src");
        let scene = Scene::new(&script).await;
        let worktree =
            scene.spawn("test ! -e far; echo edit > src/c; mkdir new; echo n > new/n").await;
        assert_eq!(scene.survives(&worktree).await.changed_files, 2);
    }
}

#[tokio::test]
async fn large_file_storage_is_checked_out_and_survives() {
    if machine_has("git-lfs", "git lfs version") {
        let script = "git lfs install --local; git lfs track '*.bin'; git add .; commit one.bin 1; commit two.bin 2";
        let scene = Scene::new(script).await;
        let worktree =
            scene.spawn("test $(cat one.bin) = 1; echo 3 > two.bin; echo 4 > new.bin").await;
        assert_eq!(kept(&scene.survives(&worktree).await), ["new.bin", "two.bin"]);
    }
}

#[tokio::test]
async fn saving_needs_no_identity_and_no_index_lock() {
    let scene =
        Scene::new("git config --remove-section user; git config user.useConfigOnly true").await;
    let script = format!("{EDITS}; touch \"$(git rev-parse --git-dir)/index.lock\"");
    scene.survives(&scene.spawn(&script).await).await;
}

#[tokio::test]
async fn the_data_folder_may_be_inside_the_repo_or_have_a_long_path() {
    for home in ["real/my app é/out/ao".to_owned(), vec!["long".repeat(40); 4].join("/")] {
        let scene = Scene::with("", home, "").await;
        scene.survives(&scene.spawn(&format!("{EDITS}; echo x > .env")).await).await;
    }
}

#[tokio::test]
async fn the_data_folder_may_be_on_another_file_system() {
    if cfg!(target_os = "linux") && machine_has("/dev/shm", "test -w /dev/shm") {
        let home = tempfile::tempdir_in(Path::new("/dev/shm")).unwrap();
        let scene = Scene::with("", home.path(), SUBMODULE).await;
        let worktree = scene.spawn(&format!("{EDITS}; echo x > .env; {SUBMODULE_WORK}")).await;
        scene.survives(&worktree).await;
        scene.git.empty_trash().await.unwrap();
        assert_eq!(scene.sh("find .git -name '.ao-trash*'"), "");
    }
}

#[tokio::test]
async fn the_modes_of_files_do_not_follow_the_mode_of_their_worktree() {
    let scene = Scene::new("echo x > tool; chmod +x tool; git add tool; commit d d").await;
    for script in [
        "echo key > key.pem; chmod 600 key.pem; chmod 700 .",
        "mkdir -p empty out/a; echo x > out/a/x; chmod -R go-rwx .; chmod 644 a",
        "chmod -R g+w .; chmod 2775 . src; chmod 4755 tool; chmod 444 b",
    ] {
        scene.survives(&scene.spawn(script).await).await;
    }
}

#[tokio::test]
async fn a_staged_file_in_large_file_storage_survives_a_prune() {
    if machine_has("git-lfs", "git lfs version") {
        let scene =
            Scene::new("git lfs install --local; git lfs track '*.bin'; git add .; commit d d")
                .await;
        let worktree = scene.spawn("echo staged > new.bin; git add new.bin").await;
        let saved = scene.kill(&worktree).await;
        scene.sh("git lfs prune; git config lfs.skipDownloadErrors true");
        scene.git.make(&worktree, Some(&saved)).await.unwrap();
        assert_eq!(sh(&worktree.site.path, "cat new.bin"), "staged");
    }
}

#[tokio::test]
async fn an_empty_file_that_is_to_be_added_and_an_empty_worktree_survive() {
    let scene = Scene::new("").await;
    for script in ["touch n; git add -N n", "git rm -qr ."] {
        scene.survives(&scene.spawn(script).await).await;
    }
}
