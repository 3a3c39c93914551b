//! What a sandboxed session cannot make `ao` do outside.

use super::Scene;
use crate::{
    assert_has, lab,
    pulls::scene::{Hub, SLOW},
};

super::play!([sandboxed_as_root, sandboxed]: [
    nothing_that_it_wrote_is_run_outside,
    whatever_starts_from_its_work_is_sandboxed_until_that_lands,
    no_link_of_its_making_is_followed,
    only_the_users_own_settings_widen_it,
    a_worktree_has_its_submodules_and_included_files,
    a_repo_that_borrows_its_objects_or_lacks_some_works,
    what_one_sessions_check_leaves_does_not_reach_anothers,
]);

/// A script for the agent to plant. It leaves a mark in the lab if it is run outside.
fn trap(scene: &Scene) -> String {
    let mark = scene.path("home/ran-outside").display().to_string();
    format!(
        r#"printf '#!/bin/sh\necho "$0" >> {mark}\ncat "${{1:--}}"\ntrue\n' > ~/trap; chmod +x ~/trap"#
    )
}

fn nothing_that_it_wrote_is_run_outside(scene: &mut Scene) {
    let app = scene.app();
    app.sh(r#"
        mkdir hooks; echo 'cat "${1:--}"' > tool; chmod +x tool; cp tool hooks/none
        echo '*.txt diff=own merge=own' > .gitattributes; git add .; git commit -qm Tools
        git config core.hooksPath hooks; git config diff.own.textconv ./tool; git config merge.own.driver ./tool"#);
    scene.settings("setup = ['./tool </dev/null']\nteardown = ['./tool </dev/null']\ncheck = ['./tool </dev/null']");
    let mut path = std::ffi::OsString::from("hooks:");
    path.push(scene.variable("PATH").unwrap());
    let id = &scene.spawning(&[]).env("PATH", path).ok();
    scene.agent_runs(id, &format!(
        r#"{}
        hooks='post-checkout post-merge pre-merge-commit pre-commit commit-msg post-commit post-index-change reference-transaction'
        cp ~/trap tool; for hook in $hooks; do cp ~/trap hooks/$hook; done
        printf '#!/bin/sh\n%s </dev/null; PATH=${{PATH#*hooks:}} exec git "$@"' "$(sed -n 2p ~/trap)" > hooks/git
        chmod +x hooks/git; echo a > a.txt; git add .; git commit -qm Traps
        git config core.fsmonitor ~/trap; git config filter.trap.clean ~/trap; git config uploadpack.packObjectsHook ~/trap
        echo '*.new filter=trap' > "$(git rev-parse --git-path info/attributes)"
        git init -q nested; git -C nested config core.fsmonitor ~/trap; echo b > b.new"#,
        trap(scene)
    ));
    app.sh("git commit -q --allow-empty -m 'Move on'");
    scene.sh("set -e; ao diff app-1; ao ls; ao doctor; ao kill app-1; ao diff app-1; ao restore app-1").ok();
    scene.exec(id, "rm -rf nested b.new").ok();
    scene.sh("ao check app-1 && ao spawn --name stacked --base app-1 && ao kill stacked && ao merge app-1").ok();
    assert_eq!(
        (app.read("a.txt"), &scene.session("stacked")["sandboxed"]),
        ("a\n".to_owned(), &true.into())
    );
    scene.await_status(id, "terminated");
    assert_eq!(scene.read("home/ran-outside"), "");

    // The trap does work.
    app.sh("./tool </dev/null");
    assert_ne!(scene.read("home/ran-outside"), "");
}

fn whatever_starts_from_its_work_is_sandboxed_until_that_lands(scene: &mut Scene) {
    let id = &scene.start(&["--branch", "feature"]);
    scene.agent_runs(id, "touch a; git add a; git commit -qm Unseen");
    scene.await_commit("Unseen");
    assert_has(&scene.ao(["open", id]).env("VISUAL", "true").exits(3).stderr, "ao exec");
    scene.ao(["kill", id]).ok();

    let is_sandboxed = |flags: &[&str]| {
        let id = scene.ao(["spawn"]).args(flags).ok();
        if flags[0] == "--branch" {
            scene.ao(["kill", &id]).ok();
        }
        scene.session(&id)["sandboxed"] == true
    };
    let commit = scene.app().git(["rev-parse", "feature"]);
    for flags in [["--branch", "feature"], ["--base", &commit], ["--base", "refs/ao/app-1/1"]] {
        assert!(is_sandboxed(&flags), "{flags:?}");
    }
    assert!(!is_sandboxed(&["--branch", "feature", "--no-sandbox"]));
    assert!(!is_sandboxed(&["--base", "main"]));
    scene.sh("ao merge app-1 && git commit -q --allow-empty -m Later").ok();
    assert!(!is_sandboxed(&["--base", &commit]));
}

fn no_link_of_its_making_is_followed(scene: &mut Scene) {
    let users = scene.repo("users");
    users.write("secret", r#"{"in": 777, "report": "made-up-secret"}"#.to_owned() + "\n");
    scene.app().sh("echo 'local/' > .gitignore; echo local > .worktreeinclude; git add .; git commit -qm Include");
    scene.app().write("local/file", "included");
    let (id, before) = (&scene.start(&["first words"]), users.fingerprint());
    scene.agent_runs(id, &format!(
        r#"rm -r local; ln -s {0} local; ln -s {0}/secret file; ln -s {0}/secret "$USAGE_LOG"; ln -s {0}/secret "$AO_DONE_FILE"
        ln -s {0} ~/folder; ln -s {0} "$AO_HOME/sessions/$AO_SESSION_ID/kept-aside""#,
        users.path.display()
    ));
    let shown = scene
        .sh("set -e; ao diff app-1; ao kill app-1; ao restore app-1; ao usage; ao why app-1")
        .ok();
    assert!(!shown.contains("made-up-secret") && !shown.contains("777 "), "{shown}");

    // Even the worktree itself may have become one.
    scene
        .ao([
            "send",
            id,
            "--wait",
            &format!("run cd ..; mv app gone; ln -s {} app", users.path.display()),
        ])
        .ok();
    assert!(scene.worktree(id).path.is_symlink());
    scene.sh("ao diff app-1; ao kill app-1 && ao session purge app-1 --yes").ok();
    assert_eq!(users.fingerprint(), before);
    assert_eq!(
        scene
            .sh("grep -r made-up-secret ../data; git log --all -p | grep made-up-secret")
            .run()
            .stdout,
        ""
    );
    scene.finish();
}

fn only_the_users_own_settings_widen_it(scene: &mut Scene) {
    scene.settings("sandbox.enabled = true");
    for line in [
        "network = ['example.invalid']",
        "read = ['~']",
        "write = ['~']",
        "variables = ['*']",
        "enabled = true",
    ] {
        scene.app().write("ao.toml", format!("sandbox.{line}"));
        assert_has(&scene.ao(["spawn"]).exits(1).stderr, "cannot be set here");
    }
    scene.app().write("ao.toml", "[agents.puppet.sandbox]\nread = ['.ssh']");
    scene.ao(["spawn"]).exits(1);

    scene.write("home/private/file", "");
    let private = scene.path("home/private");
    scene.app().write("ao.toml", format!("env.RUSTUP_HOME = {private:?}"));
    scene.ao(["project", "add"]).run();
    scene.ao(["project", "trust", "app"]).ok();
    let id = &scene.ao(["spawn"]).ok();
    let look = format!("test -e {}/file", private.display());
    scene.agent_tries(id, &look).unwrap_err();
    let child = scene
        .agent_runs(id, &format!("ao spawn --env PYENV_ROOT={} 2>/dev/null", private.display()));
    scene.agent_tries(&child, &look).unwrap_err();

    scene.program("codex", "exec cat");
    assert_has(&scene.agent_tries(id, "ao spawn --agent codex").unwrap_err(), "sandbox.agents");

    let outside = &scene.ao(["spawn", "--no-sandbox"]).ok();
    scene.agent_runs(outside, &look);
    assert_has(
        &scene.agent_tries(outside, "ao spawn --no-sandbox").unwrap_err(),
        "outside a sandbox",
    );
}

fn a_worktree_has_its_submodules_and_included_files(scene: &mut Scene) {
    scene.repo("library");
    scene.app().sh(
        "git -c protocol.file.allow=always submodule -q add ../library; echo .env | tee .gitignore .worktreeinclude > .env
        git add .; git commit -qm Library",
    );
    let id = &scene.start(&[]);
    assert_eq!(
        scene.agent_runs(id, "cat library/README.md .env; git status -s; echo mine > library/new"),
        "hello\n.env"
    );
    scene.sh("ao kill app-1 && ao restore app-1").ok();
    assert_eq!(scene.exec(id, "cat library/new").ok(), "mine");
}

fn a_repo_that_borrows_its_objects_or_lacks_some_works(scene: &mut Scene) {
    scene.app().git(["config", "uploadpack.allowFilter", "true"]);
    for (name, clone) in [("shared", "--shared ."), ("partial", "--filter=blob:none file://$PWD")] {
        scene.app().sh(&format!("git clone -q {clone} ../{name}"));
        let id = &scene.spawning(&[]).dir(name).ok();
        scene.app().sh(&format!("echo {name} > {name}; git add .; git commit -qm Later"));
        scene.repo_at(name).git(["fetch", "-q"]);
        assert_eq!(
            scene.agent_runs(id, &format!("git rebase -q main; cat README.md {name}")),
            format!("hello\n{name}")
        );
    }
}

fn what_one_sessions_check_leaves_does_not_reach_anothers(scene: &mut Scene) {
    scene.settings("setup = ['echo >> ~/set-ups']\ncheck = ['sh check', 'test ! -e ~/left', 'test $(wc -l < ~/set-ups) = 1']");
    let [first, second] = &["touch ~/left", "true"].map(|check| {
        let id = scene.start(&[]);
        scene
            .exec(&id, &format!("echo '{check}' > check; git add check; git commit -qm Check"))
            .ok();
        id
    });
    scene.ao(["check", first]).exits(1);
    scene.ao(["merge", second]).ok();
}

#[test]
fn ao_pr_pushes_for_an_agent_that_has_no_token() {
    if super::has_sandbox() {
        let hub = Hub::new(SLOW);
        hub.take_pushes();
        let id = hub.start(&["--sandbox"]);
        hub.order(
            &id,
            "echo token=$GH_ENTERPRISE_TOKEN.; touch a; git add a; git commit -qm 'Add a'; ao pr",
        );
        hub.await_field(&id, "/prs/0/state", "open");
        assert_has(&hub.ao(["output", &id]).ok(), "token=.");
        assert_has(&hub.repo_at("origin.git").git(["log", "--all", "--format=%s"]), "Add a");
    }
}

#[test]
fn with_no_bubblewrap_that_works_nothing_is_spawned_and_doctor_says_so() {
    let broken = Some("echo 'bwrap: No permissions' >&2; exit 1");
    for (bubblewrap, words) in [(None, "not installed"), (broken, "No permissions")] {
        let lab = lab();
        lab.sh("for tool in git tmux sh; do ln -s $(command -v $tool) ../bin; done").ok();
        bubblewrap.map(|script| lab.program("bwrap", script));
        let _daemon = lab.ao(["daemon"]).env("PATH", lab.path("bin")).start();
        ao_tests::eventually("it was up", || lab.status()["pid"].is_number());
        assert_has(&lab.ao(["doctor"]).ok(), "no sandbox");

        lab.settings("sandbox.enabled = true");
        let said = lab.spawning(&[], "cat").exits(1).stderr;
        assert_has(&said, words);
        assert_has(&said, "--no-sandbox");
        assert_has(&lab.ao(["doctor"]).exits(1).all(), words);
        assert!(lab.sessions().is_empty());
    }
}
