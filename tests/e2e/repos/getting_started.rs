//! `ao init`, `ao config`, `ao open`, and the ports that sessions listen on.

use ao_tests::{eventually, json};

use super::{has, run_as, spawn};
use crate::{assert_has, lab};

#[test]
fn init_proposes_what_the_lock_files_call_for() {
    let scripts = r#"{"scripts": {"test": "node --test"}}"#;
    type Files<'a> = &'a [(&'a str, &'a str)];
    let cases: [(Files<'_>, &str, &[&str]); 6] = [
        (&[("Cargo.lock", "")], "cargo fetch --locked", &["cargo test --locked --workspace"]),
        (&[("package-lock.json", ""), ("package.json", scripts)], "npm ci", &["npm run test"]),
        (
            &[("pnpm-lock.yaml", ""), ("package-lock.json", "")],
            "pnpm install --frozen-lockfile",
            &[],
        ),
        (&[("uv.lock", "name = \"pytest\"")], "uv sync --locked", &["uv run pytest"]),
        (&[("go.mod", ""), ("vendor/x/go.mod", "")], "go mod download", &["go test ./..."]),
        (
            &[("it's/go.mod", "")],
            r"cd './it'\''s' && go mod download",
            &[r"cd './it'\''s' && go test ./..."],
        ),
    ];
    let lab = lab();
    let inputs = ["Cargo.*", "package*.json", "pnpm-*.yaml", "uv.*", "go.*", "go.*"];
    for (number, ((files, setup, check), input)) in cases.into_iter().zip(inputs).enumerate() {
        let repo = lab.repo(format!("repo{number}"));
        files.iter().for_each(|(name, text)| _ = repo.write(name, text));
        let proposal = lab.ao(["init", "--dry-run"]).dir(&repo.path).json()["proposal"].take();
        let expected = json!({
            "setup": [setup], "check": check, "include": [], "standby": 1, "setupInputs": proposal["setupInputs"],
        });
        assert_eq!(proposal, expected);
        assert!(proposal["setupInputs"].to_string().contains(input), "{proposal}");
        assert!(!repo.path.join("ao.toml").exists());
    }
}

#[test]
fn init_writes_only_what_is_confirmed_and_keeps_what_is_there() {
    let lab = lab();
    let app = lab.app();
    app.sh("touch Cargo.lock .env .env.example; printf '# Mine\r\n[endings]\r\npr_merged = \"notify\"\r\n' > ao.toml");
    lab.program("cargo", r#"echo "$@" > ran"#);
    assert_has(&lab.ao(["init"]).exits(2).stderr, "nothing was written");
    let mut terminal = lab.ao(["init"]).terminal();
    terminal.expect("each new worktree?").press("y\r").expect("passes?").press("n\r");
    terminal.expect("git ignores them?").press("y\r").expect("wait for that?").press("n\r");
    terminal.finish().expect(0);
    assert_eq!(
        app.read("ao.toml"),
        "setup = [\"cargo fetch --locked\"]\r\n# Mine\r\n[endings]\r\npr_merged = \"notify\"\r\n"
    );
    assert_eq!(app.read(".worktreeinclude"), ".env\n");
    assert_eq!(lab.worktree(&spawn(&lab, &[]).ok()).read("ran"), "fetch --locked\n");

    lab.ao(["init", "--yes"]).ok();
    assert_has(&lab.ao(["init"]).ok(), "nothing to propose");
    assert_has(&run_as(&lab, "app-1", "ao config"), "cargo test");
}

#[test]
fn init_approves_no_command_that_it_did_not_show() {
    let lab = lab();
    lab.app().sh("touch Cargo.lock; echo 'teardown = [\"touch unseen\"]' > ao.toml");
    assert_has(&lab.ao(["init", "--yes"]).exits(0).stderr, "ao project trust app");
    assert_eq!(spawn(&lab, &[]).json_exiting(1)["code"], "NOT_TRUSTED");
}

#[test]
fn config_shows_each_value_and_where_it_comes_from() {
    let lab = lab();
    let user = lab.settings("base = 'one'\nmax_running = 3\n[projects.app]\nsetup_timeout = '7m'");
    let project = lab.app().write("ao.toml", "base = 'two'\nsetup = ['make']");
    let config = lab.ao(["config"]).json();
    let setting = |key: &str| {
        let found =
            config["settings"].as_array().unwrap().iter().find(|it| it["key"] == key).unwrap();
        json!([found["value"], found["sources"]])
    };
    assert_eq!(setting("base"), json!(["two", [project]]));
    assert_eq!(setting("max_running"), json!([3, [user]]));
    assert_eq!(
        setting("setup_timeout"),
        json!(["7m", [format!("{}, [projects.app]", user.display())]])
    );
    assert_eq!(setting("setup"), json!([[], []]));
    assert_has(&lab.ao(["config"]).exits(0).all(), "is not in force yet");
    assert!(lab.ao(["config"]).dir("home").json()["projectId"].is_null());
}

#[test]
fn open_runs_the_editor_on_the_worktree() {
    let lab = lab();
    let id = spawn(&lab, &[]).ok();
    let path = lab.worktree(&id).path;
    assert_has(&lab.ao(["open", &id]).exits(1).stderr, "neither VISUAL nor EDITOR");
    let open = lab.ao(["open"]).dir(&path).env("EDITOR", "false").env("VISUAL", "echo --wait");
    assert_eq!(open.ok(), format!("--wait {}", path.display()));
}

#[test]
fn the_ports_that_a_session_listens_on_are_shown_as_links() {
    let lab = lab();
    if !has(&lab, "Python", "python3 -V") {
        return;
    }
    let [id, other] = [(); 2].map(|()| spawn(&lab, &[]).ok());
    run_as(
        &lab,
        &id,
        "setsid python3 -u -m http.server --bind 127.0.0.1 0 > ~/server 2>&1 & server=$!",
    );
    let said = lab.await_file("home/server", "...");
    let link = format!("http://localhost:{}", said.split(' ').nth(5).unwrap());
    eventually("the port was shown", || lab.session(&id)["links"] == json!([link]));
    assert_has(&lab.ao(["ls"]).ok(), &link);
    assert_has(&lab.ao(["session", "get", &id]).ok(), &link);
    assert_eq!(lab.session(&other)["links"], json!([]));
    run_as(&lab, &id, "kill $server");
    eventually("the port had gone", || lab.session(&id)["links"] == json!([]));
}
