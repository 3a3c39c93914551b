//! A worktree works as the user's own checkout does.

use std::path::Path;

use ao_tests::{Call, Lab, Repo, eventually};

use super::{has, run_as, spawn};
use crate::{assert_has, lab};

/// Expects the script `works` to succeed in a session's worktree, in that worktree after `work` has
/// been saved and restored, and in the landing queue.
#[track_caller]
fn assert_works(lab: &Lab, checkout: &Repo<'_>, works: &str, work: &str) {
    lab.program("works", &format!("set -ex\n{works}\necho >> \"$HOME/worked\""));
    lab.settings("check = ['works']");
    let spawned = spawn(lab, &[]).dir(&checkout.path).exits(0);
    assert!(!spawned.stderr.contains("warning"), "{}", spawned.stderr);
    let id = spawned.stdout.trim();
    let worktree = lab.worktree(id);
    assert_eq!(worktree.sh("works; git status --porcelain"), "");

    worktree.sh(&format!("echo new > new; git add new; git commit -qm New; {work}"));
    let before = worktree.fingerprint();
    lab.ao(["kill", id]).ok();
    lab.assert_holds_nothing(id);
    lab.ao(["restore", id]).ok();
    assert_eq!(worktree.fingerprint(), before);

    worktree.sh("works; git submodule -q foreach --recursive 'git reset -q --hard; git clean -qfd'
        git add -A; git commit -q --allow-empty -m Rest");
    lab.ao(["merge", id]).ok();
    assert_eq!(lab.read("home/worked"), "\n".repeat(3));
    assert_eq!(checkout.read("new"), "new\n");
    lab.await_status(id, "terminated");
    lab.assert_holds_nothing(id);
}

#[test]
fn git_crypt_is_unlocked_and_no_secret_is_saved_in_the_clear() {
    let lab = lab();
    if !has(&lab, "git-crypt", "git-crypt --version") {
        return;
    }
    let app = lab.app();
    app.sh("git-crypt init; echo '*.key filter=git-crypt diff=git-crypt' > .gitattributes; echo hidden-one > a.key");
    app.commit("Add a secret");
    assert_works(
        &lab,
        &app,
        "grep hidden-one a.key > /dev/null",
        "echo hidden-two | tee -a a.key > b.key",
    );
    assert_eq!(app.read("b.key"), "hidden-two\n");
    assert_eq!(app.sh("git cat-file --batch-all-objects --batch | grep -ac hidden- || true"), "0");
    assert_eq!(
        app.sh("find .git -path '*git-crypt/keys/*' | grep -v app-0"),
        ".git/git-crypt/keys/default"
    );
}

#[test]
fn large_files_have_their_content() {
    let lab = lab();
    if !has(&lab, "git-lfs", "git lfs version") {
        return;
    }
    let app = lab.app();
    app.sh("git lfs install --local; git lfs track '*.bin'; echo large > a.bin");
    app.commit("Add a large file");
    assert_works(&lab, &app, "grep -x large a.bin > /dev/null", "echo more | tee -a a.bin > b.bin");
    assert_has(&app.git(["show", "main:b.bin"]), "oid sha256:");
}

/// Gives `app` the submodules `lib`, which has `lib/inner`, and `unused`, which is not checked out.
/// Their origins are then deleted, so nothing can be downloaded.
fn add_submodules(lab: &Lab) {
    let add = "git -c protocol.file.allow=always submodule -q";
    lab.repo("inner");
    lab.repo("lib").sh(&format!("{add} add ../inner inner; git commit -qm Inner"));
    lab.app().sh(&format!(
        "{add} add ../lib lib; {add} add ../inner unused; {add} update --init --recursive; git commit -qm Modules
        git submodule -q deinit unused; rm -rf ../lib ../inner"
    ));
}

#[test]
fn submodules_are_checked_out_as_in_the_checkout_with_no_download() {
    let lab = lab();
    add_submodules(&lab);
    let works = r#"test -f lib/inner/README.md; test -z "$(ls unused)"; git submodule status --recursive > /dev/null
        test "$(git -C lib remote get-url origin)" = "$(dirname "$HOME")/lib""#;
    assert_works(&lab, &lab.app(), works, "echo edit >> lib/inner/README.md; echo new > lib/new");
    assert_eq!(lab.app().git(["status", "--porcelain"]), "");
}

#[test]
fn a_commit_in_a_submodule_comes_back_after_ignored_files_have_expired() {
    let lab = lab();
    add_submodules(&lab);
    let id = spawn(&lab, &[]).ok();
    let worktree = lab.worktree(&id);
    worktree.sh(
        "cd lib; echo mine > mine; git add mine; git commit -qm Mine; cd ..; git commit -qam Move",
    );
    let before = worktree.fingerprint();
    lab.settings("keep_for = '1ms'");
    lab.sh("ao kill app-1 && ao restart").ok();
    eventually("it had expired", || lab.session(&id)["teardown"]["isExpired"] == true);
    lab.ao(["restore", &id]).ok();
    assert_eq!(worktree.fingerprint(), before);
    lab.settings("check = ['true']");
    assert_has(&lab.ao(["merge", &id]).exits(1).stderr, "the submodule lib is not checked out");
}

#[test]
fn a_bare_repo_with_linked_worktrees_has_its_name_and_its_settings() {
    let lab = lab();
    lab.app().sh(
        "echo .env > .gitignore; echo .env > .worktreeinclude; echo 'base = \"main\"' > ao.toml",
    );
    lab.app().commit("Settings");
    lab.repo_at("").sh(
        "git clone -q --bare app shop/.bare; cd shop; echo 'gitdir: ./.bare' > .git; git remote remove origin
        git worktree add -q main; git worktree add -q another; echo key > main/.env",
    );
    assert_works(&lab, &lab.repo_at("shop/main"), "test -f .env", "echo edit >> README.md");
    for (number, folder) in [(2, "shop"), (3, "shop/another"), (4, "shop/.bare")] {
        assert_eq!(spawn(&lab, &[]).dir(folder).ok(), format!("shop-{number}"));
        assert_has(&lab.ao(["config"]).dir(folder).ok(), "shop/main/ao.toml");
    }
}

#[test]
fn the_hooks_of_husky_run() {
    let lab = lab();
    let app = lab.app();
    app.sh(r#"mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; echo 'test ! -e bad' > .husky/pre-commit
        git add .; git commit -qm Hooks; git config core.hooksPath .husky/_
        printf '#!/bin/sh\nsh -e "$(dirname "$0")/../$(basename "$0")"\n' > .husky/_/pre-commit; chmod +x .husky/_/pre-commit"#);
    let works = "test -x .husky/_/pre-commit; touch bad; if git commit -q --allow-empty -m Bad; then exit 1; fi; rm bad";
    assert_works(&lab, &app, works, "echo edit >> README.md");
}

#[test]
fn a_post_checkout_hook_that_fails_is_a_warning() {
    let lab = lab();
    lab.app().sh("echo 'echo the hook says no >&2; exit 3' > .git/hooks/post-checkout; chmod +x .git/hooks/post-checkout");
    let warning = "the post-checkout hook failed (exit status: 3): the hook says no";
    assert_has(&spawn(&lab, &[]).exits(0).stderr, warning);
    let worktree = lab.worktree("app-1");
    worktree.write("new", "work");
    lab.ao(["kill", "app-1"]).ok();
    assert_has(&lab.ao(["restore", "app-1"]).exits(0).all(), warning);
    assert_eq!(worktree.read("new"), "work");
    worktree.commit("Work");
    lab.ao(["merge", "app-1"]).ok();
}

#[test]
fn a_branch_called_ao_is_in_nobodys_way() {
    let lab = lab();
    lab.app().git(["branch", "ao"]);
    assert_works(&lab, &lab.app(), "true", "echo edit >> README.md");
    assert_has(lab.session("app-1")["branch"].as_str().unwrap(), "ao-work/app-1/");
}

fn monorepo(lab: &Lab) -> Repo<'_> {
    let app = lab.app();
    app.sh("mkdir -p web/src api; touch web/src/page api/server; git add .; git commit -qm Parts");
    app
}

#[test]
fn the_agent_starts_in_the_spawners_folder_or_the_one_given() {
    let lab = lab();
    monorepo(&lab).write("web/untracked/file", "");
    let starts = |call: Call, folder: &str| {
        let id = call.ok();
        let wanted = lab.worktree(&id).path.join(folder);
        assert_eq!(Path::new(&run_as(&lab, &id, "pwd -P")), wanted);
        id
    };
    let id = starts(spawn(&lab, &[]).dir("app/web/src"), "web/src");
    starts(spawn(&lab, &[]).dir("app/web/untracked"), "web");
    starts(spawn(&lab, &["--cwd", "../api"]).dir("app/web"), "api");
    starts(spawn(&lab, &["--cwd", ".."]).dir("app/web"), "");
    starts(spawn(&lab, &["--project", "app", "--cwd", "api"]).dir("home"), "api");
    lab.ao(["kill", &id]).ok();
    lab.ao(["restore", &id]).ok();
    assert!(run_as(&lab, &id, "pwd").ends_with("web/src"));
    assert_has(&lab.ao(["session", "get", &id]).ok(), "starts in");
    for bad in ["nowhere", "..", "README.md", "/tmp"] {
        assert_has(&spawn(&lab, &["--cwd", bad]).exits(1).stderr, "has no folder");
    }
}

#[test]
fn what_a_sparse_checkout_leaves_out_stays_out() {
    let lab = lab();
    let app = monorepo(&lab);
    app.sh("git worktree add -q ../other; git sparse-checkout set web; git -C ../other sparse-checkout set api");
    assert_works(&lab, &app, "test -e web/src/page; test ! -e api", "echo edit > web/src/page");
    let id = spawn(&lab, &[]).dir("other").ok();
    assert_eq!(lab.worktree(&id).sh("echo */"), "api/");
}

#[test]
fn an_agents_local_files_are_copied_and_links_still_lead_somewhere() {
    let lab = lab();
    let app = monorepo(&lab);
    lab.write("notes/mine.md", "outside\n");
    app.sh("printf '*.local\nstore\n.env\n' > .gitignore; echo .env > .worktreeinclude; git add .; git commit -qm Ignore
        ln -s ../notes/mine.md NOTES.local; echo inner > web/NOTES.local; echo other > api/NOTES.local
        mkdir store; echo key > store/env; ln -s store/env .env; ln -s \"$PWD/README.md\" RULES.local; echo unignored > PLAIN");
    lab.settings(
        "[agents.mine]\ncommand = ['cat']\nlocal_files = ['NOTES.local', 'RULES.local', 'PLAIN']",
    );
    let worktree = lab.worktree(&lab.ao(["spawn", "--agent", "mine"]).dir("app/web").ok());
    assert_eq!(
        worktree.sh("echo own > README.md; cat NOTES.local web/NOTES.local .env RULES.local"),
        "outside\ninner\nkey\nown"
    );
    worktree.sh("test ! -e api/NOTES.local; test ! -e PLAIN");
}
