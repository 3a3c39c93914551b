//! Runs each example as its reader would, on real tmux and git.

use std::{fs, path::PathBuf, process::Command, time::Duration};

use ao_actors::{
    Cause, Environment, Kill, Notice, Records, SessionFilter, Sessions, State, Status, Supervisor,
    Task,
};
use ao_runtime_tmux::Tmux;
use ao_workspace_git::Git;
use tempfile::TempDir;

struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        fs::create_dir(scratch.path("app")).unwrap();
        scratch.run("git", &["init", "-q"]);
        scratch.run("git", &["commit", "-q", "--allow-empty", "-m", "Begin"]);
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a program in the repo, where `../data` is the data folder.
    fn run(&self, program: &str, args: &[&str]) -> String {
        let identity = ["AUTHOR", "COMMITTER"].map(|role| {
            [
                (format!("GIT_{role}_NAME"), "test"),
                (format!("GIT_{role}_EMAIL"), "test@example.com"),
            ]
        });
        let mut command = Command::new(program);
        command.args(args).current_dir(self.path("app")).env_clear().envs(identity.concat());
        let output = command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.0.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn states(&self) -> Vec<State> {
        Records::read(self.path("data"))
            .unwrap()
            .sessions(&SessionFilter::all())
            .unwrap()
            .iter()
            .map(|session| session.state)
            .collect()
    }
}

/// Ends what an example left running on purpose, or by failing.
impl Drop for Scratch {
    fn drop(&mut self) {
        let (home, me) = (self.path("data"), Cause::embedder("test"));
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let ao = Supervisor::builder(&home)
                .runtime(Tmux::new(&home))
                .workspace(Git::new(&home))
                .start(me.clone())
                .await
                .unwrap();
            for left in ao.records().sessions(&SessionFilter::default()).unwrap() {
                ao.session(left.id.as_str())
                    .unwrap()
                    .terminate_with(Kill::forced(), me.clone())
                    .await
                    .unwrap();
            }
            ao.shutdown(Sessions::Terminate, me).await.unwrap();
        });
    }
}

#[test]
fn one_task_shows_its_work_and_leaves_it_in_a_ref() {
    let scratch = Scratch::new();
    let said = scratch.run(
        env!("CARGO_BIN_EXE_one_task"),
        &["../data", ".", "sh", "-c", "echo hello > hello.txt"],
    );
    assert!(said.contains("+hello\nits work is in refs/ao/app-1/1"), "{said}");
    assert_eq!(scratch.run("git", &["show", "refs/ao/app-1/1:hello.txt"]), "hello\n");
    assert_eq!(scratch.states(), [State::Terminated]);
}

#[test]
fn backlog_lands_tasks_in_their_order_and_names_the_one_that_failed() {
    let scratch = Scratch::new();
    let task = |name, script, after| {
        let script = format!("{script} && git add . && git commit -qm {name}");
        format!(
            "[[task]]\nname = '{name}'\ncommand = ['sh', '-c', '{script}']\nafter = [{after}]\n"
        )
    };
    let tasks = [
        task("copy", "cp a b", "'write'"),
        task("write", "echo 1 > a", ""),
        task("broken", "false", ""),
    ];
    fs::write(scratch.path("tasks.toml"), tasks.concat()).unwrap();
    let said = scratch.run(env!("CARGO_BIN_EXE_backlog"), &["../data", ".", "../tasks.toml"]);
    let kinds: Vec<_> = said.lines().filter_map(|line| line.split(':').next()).collect();
    assert_eq!(kinds, ["broken failed", "copy landed", "write landed"], "{said}");
    assert_eq!(scratch.run("git", &["show", "HEAD:b"]), "1\n");
}

#[test]
fn best_of_n_keeps_the_branch_that_passes_and_ends_the_rest() {
    let scratch = Scratch::new();
    let agent = r#"[ "$ATTEMPT" = 3 ] && exec sleep 600; echo "$ATTEMPT" > answer; git add answer; git commit -qm Answer"#;
    let said = scratch.run(
        env!("CARGO_BIN_EXE_best_of_n"),
        &["../data", ".", "3", "grep -qx 2 answer", "sh", "-c", agent],
    );
    assert_eq!(said, "the winner is ao/app-2/sh\n");
    assert_eq!(scratch.run("git", &["show", "ao/app-2/sh:answer"]), "2\n");
    assert_eq!(scratch.states(), [State::Terminated; 3]);
}

#[test]
fn best_of_n_names_the_ref_of_a_winner_that_did_not_commit() {
    let scratch = Scratch::new();
    let args = ["../data", ".", "1", "test -e answer", "touch", "answer"];
    let said = scratch.run(env!("CARGO_BIN_EXE_best_of_n"), &args);
    assert_eq!(said, "the winner is refs/ao/app-1/1\n");
    scratch.run("git", &["show", "refs/ao/app-1/1:answer"]);
}

#[test]
fn one_tasks_environment_does_not_reach_the_next() {
    let scratch = Scratch::new();
    let (home, me) = (scratch.path("data"), Cause::embedder("test"));
    let with_key = |key| Environment::inherited([("PATH", "/usr/bin:/bin"), ("KEY", key)]);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let builder = Supervisor::builder(&home).environment(with_key("shared"));
        let builder = builder.runtime(Tmux::new(&home)).workspace(Git::new(&home));
        let ao = builder.start(me.clone()).await.unwrap();
        let task = Task::command(["sh", "-c", "echo $KEY > key"]);
        for (task, key) in
            [(task.clone().environment(with_key("own")), "own\n"), (task, "shared\n")]
        {
            let session = ao.spawn_in(scratch.path("app"), task, me.clone()).await.unwrap();
            let info = session.wait_until(|info| info.state == State::Exited).await.unwrap();
            assert_eq!(fs::read_to_string(info.worktree.join("key")).unwrap(), key);
        }
        ao.shutdown(Sessions::Terminate, me).await.unwrap();
    });
}

#[test]
fn the_budget_keeper_meets_a_pin_and_the_audit_tells_of_both() {
    let scratch = Scratch::new();
    let said = scratch.run(
        env!("CARGO_BIN_EXE_budget_keeper"),
        &["../data", ".", "100ms", "sleep 600", "pin:sleep 600"],
    );
    assert!(
        said.contains("app-1 was ended, because budget-keeper ordered it: it ran past 100ms"),
        "{said}"
    );
    assert!(said.contains("app-2 is over its budget, but app-2 is pinned"), "{said}");
    assert_eq!(scratch.states(), [State::Terminated, State::Running]);

    let audit = scratch.run(env!("CARGO_BIN_EXE_audit"), &["../data"]);
    assert!(
        audit.contains("app-1 ended, with its work in refs/ao/app-1/1; budget-keeper ordered it"),
        "{audit}"
    );
    assert!(audit.contains("app-2 was spared a kill (app-2 is pinned)"), "{audit}");
    let last = audit.split_whitespace().next_back().unwrap();
    assert_eq!(
        scratch.run(env!("CARGO_BIN_EXE_audit"), &["../data", last]),
        format!("read up to {last}\n")
    );

    // Neither a damaged journal nor a wrong folder passes for a clean one.
    let journal = fs::read_to_string(scratch.path("data/journal.jsonl")).unwrap();
    fs::create_dir(scratch.path("spoilt")).unwrap();
    let failure = || {
        let ran = Command::new(env!("CARGO_BIN_EXE_audit")).arg(scratch.path("spoilt")).output();
        String::from_utf8(ran.ok().filter(|it| !it.status.success()).unwrap().stderr).unwrap()
    };
    assert!(failure().contains("has no journal"));
    let spoilt = journal.replacen("project_added", "spoilt", 1);
    fs::write(scratch.path("spoilt/journal.jsonl"), spoilt).unwrap();
    assert!(failure().contains("the lines [2] are damaged"));
}

#[tokio::main(flavor = "current_thread")]
async fn notice_of_a_question(scratch: &Scratch) -> Notice {
    let (home, me) = (scratch.path("data"), Cause::embedder("test"));
    let (heard, mut notices) = tokio::sync::mpsc::unbounded_channel();
    let variables = [("PATH", "/usr/bin:/bin".into()), ("HOME", scratch.path(""))];
    let ao = Supervisor::builder(&home)
        .runtime(Tmux::new(&home))
        .workspace(Git::new(&home))
        .environment(Environment::inherited(variables))
        .settings_file(scratch.path("settings.toml"))
        .on_notice(move |notice| drop(heard.send(notice)))
        .start(me.clone())
        .await
        .unwrap();
    let project = ao.add_project(scratch.path("app"), me.clone()).await.unwrap();
    let session = project.spawn(Task::prompt("May I?").agent("asks"), me.clone()).await.unwrap();
    let notice = tokio::time::timeout(Duration::from_secs(90), notices.recv()).await;
    assert_eq!(session.info().unwrap().status, Status::NeedsInput);
    ao.shutdown(Sessions::Terminate, me).await.unwrap();
    notice.unwrap().unwrap()
}

#[test]
fn an_embedder_hears_an_agents_hooks_with_no_ao_program() {
    let scratch = Scratch::new();
    let profile = r#"[agents.asks]
        command = ["sh", "-c", '"$AO_SIGNAL" needs_input "$0"; exec cat', "{prompt}"]
        signals = ["needs_input", "idle"]"#;
    fs::write(scratch.path("settings.toml"), profile).unwrap();
    let notice = notice_of_a_question(&scratch);
    assert!(notice.message.ends_with("it needs input: May I?"), "{notice:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_runtime_of_ones_own_conforms_and_runs_a_task() {
    let scratch = Scratch::new();
    let agent = "sleep 600 & echo $! > left; echo hello";
    let said = scratch.run(env!("CARGO_BIN_EXE_own_runtime"), &["../data", ".", "sh", "-c", agent]);
    assert_eq!(said, "the runtime conforms\nhello\n");
    assert_eq!(scratch.states(), [State::Terminated]);
    let left = scratch.run("git", &["show", "refs/ao/app-1/1:left"]);
    let command = fs::read(format!("/proc/{}/cmdline", left.trim())).unwrap_or_default();
    assert!(!command.starts_with(b"sleep"));
}
