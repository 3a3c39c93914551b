//! The environment is the session's.

use std::path::Path;

use ao_tests::{Lab, Running, eventually};

use super::{has, run_as, spawn};
use crate::{assert_has, lab};

/// Commits the package `shop`, and installs it as editable into a new environment at `venv`.
/// An editable install is a `.pth` file that names the source folder.
fn install_editable(lab: &Lab, venv: &str) {
    lab.app().sh(&format!(
        r#"mkdir src; echo 'print(__file__)' > src/shop.py; printf '.venv\n__pycache__\n' > .gitignore; git add .; git commit -qm Shop
        python3 -m venv --without-pip {venv}; echo "$PWD/src" > "$(echo {venv}/lib/*/site-packages)/__editable__.shop.pth""#
    ));
}

#[test]
fn python_never_imports_the_checkouts_code() {
    for venv in [".venv", "../elsewhere"] {
        let lab = lab();
        if !has(&lab, "Python's venv", "python3 -m venv -h") {
            return;
        }
        install_editable(&lab, venv);
        let active = |command: &str| lab.sh(&format!(". {venv}/bin/activate; {command}"));
        lab.settings("check = ['! python3 -c \"import shop\"']");
        let spawned = active(&format!("ao spawn -- sh -c '{}'", super::SHELL)).exits(0);
        assert_has(&spawned.stderr, "runs your checkout's code");
        assert_has(&run_as(&lab, "app-1", "python3 -c 'import shop'"), "No module named 'shop'");
        assert_has(
            &active("ao exec app-1 -- python3 -c 'import shop'").exits(1).stderr,
            "No module named 'shop'",
        );
        lab.worktree("app-1").sh("touch new; git add new; git commit -qm New");
        lab.ao(["merge", "app-1"]).ok();
    }
}

#[test]
fn a_venv_that_is_made_or_copied_in_the_worktree_is_the_active_one() {
    let own = r#"python3 -m venv --without-pip .venv; echo $PWD/src > $(echo .venv/lib/*/site-packages)/shop.pth"#;
    for (settings, included) in [(format!("setup = ['{own}']"), ""), (String::new(), ".venv/")] {
        let lab = lab();
        if !has(&lab, "Python's venv", "python3 -m venv -h") {
            return;
        }
        install_editable(&lab, ".venv");
        lab.settings(&settings);
        lab.app().write(".worktreeinclude", included);
        let id =
            lab.sh(&format!(". .venv/bin/activate; ao spawn -- sh -c '{}'", super::SHELL)).ok();
        let worktree = lab.worktree(&id).path;
        assert_eq!(
            Path::new(&run_as(&lab, &id, "python -c 'import shop'")),
            worktree.join("src/shop.py")
        );
        assert_eq!(Path::new(&run_as(&lab, &id, "echo $VIRTUAL_ENV")), worktree.join(".venv"));
    }
}

#[test]
fn paths_into_the_checkout_lead_into_the_worktree_unless_only_the_checkout_has_the_file() {
    let lab = lab();
    let (app, key) = (lab.path("app"), lab.write("app/untracked.pem", ""));
    let spawning = spawn(&lab, &["--env", &format!("GIVEN={}", app.display())]);
    let id =
        spawning.env("PYTHONPATH", app.join("src")).env("KEY", &key).env("DIRENV_DIFF", "x").ok();
    let wanted =
        format!("{}/src {} {}", lab.worktree(&id).path.display(), key.display(), app.display());
    assert_eq!(run_as(&lab, &id, "echo $PYTHONPATH $KEY $GIVEN $DIRENV_DIFF"), wanted);
}

/// Starts an ssh agent at `socket`, with one key whose comment is that name.
fn log_in(lab: &Lab, socket: &str) -> Running {
    let agent = lab.command("ssh-agent", ["-D", "-a"]).args([lab.path(socket)]).start();
    eventually("the ssh agent listened", || lab.path(socket).exists());
    let add = format!(
        "ssh-keygen -q -t ed25519 -N '' -C {socket} -f ../{socket}.key; ssh-add -q ../{socket}.key"
    );
    lab.sh(&add).env("SSH_AUTH_SOCK", lab.path(socket)).ok();
    agent
}

#[test]
fn a_new_login_gives_its_ssh_agent_to_the_sessions_that_have_lost_theirs() {
    let lab = lab();
    if !has(&lab, "OpenSSH", "command -v ssh-agent") {
        return;
    }
    let (first, _second) = (log_in(&lab, "monday"), log_in(&lab, "tuesday"));
    let id = spawn(&lab, &[]).env("SSH_AUTH_SOCK", lab.path("monday")).ok();
    let list = || lab.ao(["ls"]).env("SSH_AUTH_SOCK", lab.path("tuesday")).ok();
    list();
    assert_has(&run_as(&lab, &id, "ssh-add -l"), "monday");
    first.process().kill();
    first.finish();
    list();
    assert_has(&run_as(&lab, &id, "ssh-add -l"), "tuesday");
}
