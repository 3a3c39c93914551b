//! What tests ask of sessions and the daemon again and again.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Call, Lab, Process, Repo, eventually, holding};

impl Lab {
    /// Spawns a shell script as an agent of `app`, and gives its session's id.
    #[track_caller]
    pub fn spawn(&self, script: &str) -> String {
        self.spawning(&[], script).ok()
    }

    /// The command that does so, with these flags.
    pub fn spawning(&self, flags: &[&str], script: &str) -> Call {
        self.ao(["spawn"]).args(flags).args(["--", "sh", "-c", script])
    }

    /// Makes a script the profile `frail`, in place of any settings. However slow the machine, an
    /// exit that is to fail a start must fall within `settle`.
    pub fn frail(&self, script: &str, settle: &str) {
        self.settings(&format!("[agents.frail]\ncommand = ['frail']\nsettle = '{settle}'"));
        self.program("frail", script);
    }

    /// A session's JSON.
    #[track_caller]
    pub fn session(&self, name: &str) -> Value {
        self.ao(["session", "get", name]).json()["session"].take()
    }

    /// The JSON of every session, the terminated too.
    #[track_caller]
    pub fn sessions(&self) -> Vec<Value> {
        let mut list = self.ao(["ls", "--include-terminated"]).json();
        serde_json::from_value(list["sessions"].take()).unwrap()
    }

    /// The same without what each daemon reads from git for itself, some time after its start.
    #[track_caller]
    pub fn stored_sessions(&self) -> Vec<Value> {
        self.sessions().into_iter().map(as_stored).collect()
    }

    /// A session's worktree, which may not exist just now.
    #[track_caller]
    pub fn worktree(&self, session: &str) -> Repo<'_> {
        self.repo_at(self.session(session)["worktree"].as_str().unwrap())
    }

    /// Waits until a session has this state or status, and gives its JSON.
    #[track_caller]
    pub fn await_status(&self, session: &str, wanted: &str) -> Value {
        eventually(&format!("{session} was {wanted}"), || match self.session(session) {
            now if now["state"] == wanted || now["status"] == wanted => Ok(now),
            now => Err(now),
        })
    }

    /// Waits until a session's output holds `wanted`, and gives all of it.
    #[track_caller]
    pub fn await_output(&self, session: &str, wanted: &str) -> String {
        let output = || holding(self.ao(["output", session]).run().all(), wanted);
        eventually(&format!("{session} printed {wanted:?}"), output)
    }

    /// Waits until a file holds `wanted`, and gives all of it.
    #[track_caller]
    pub fn await_file(&self, path: impl AsRef<Path>, wanted: &str) -> String {
        let what = format!("{} held {wanted:?}", path.as_ref().display());
        eventually(&what, || holding(self.read(&path), wanted))
    }

    /// The journal's events of one `type`, oldest first; or all of them, for `""`.
    #[track_caller]
    pub fn events(&self, of_type: &str) -> Vec<Value> {
        let log = self.ao(["log", "--json"]).ok();
        let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| of_type.is_empty() || event["type"] == of_type).collect()
    }

    /// The JSON of `ao status`.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.ao(["status"]).json()
    }

    /// The daemon, which must be running.
    #[track_caller]
    pub fn daemon(&self) -> Process {
        let pid = self.status()["pid"].as_u64().expect("the daemon is not running");
        Process::of(pid.try_into().unwrap()).unwrap()
    }

    /// A command for `ao`'s own tmux server, which it never starts.
    pub fn tmux(&self, args: &[&str]) -> Call {
        self.command("tmux", ["-u", "-N", "-S"]).args([self.tmux_socket()]).args(args)
    }

    /// That server's process, which must be running.
    #[track_caller]
    pub fn tmux_server(&self) -> Process {
        Process::of(self.tmux(&["display-message", "-p", "#{pid}"]).ok().parse().unwrap()).unwrap()
    }

    /// The names of that server's sessions; none if it is not running.
    pub fn tmux_sessions(&self) -> Vec<String> {
        let list = self.tmux(&["list-sessions", "-F", "#{session_name}"]).run();
        list.stdout.lines().map(str::to_owned).collect()
    }

    /// Its socket. A data folder with a long path has it elsewhere, which a session then knows.
    pub fn tmux_socket(&self) -> PathBuf {
        let usual = self.home().join("tmux/socket");
        let told =
            || self.sessions().iter().find_map(|it| Some(it["tmux"]["socket"].as_str()?.into()));
        if usual.as_os_str().len() <= 103 { usual } else { told().unwrap_or(usual) }
    }

    /// Checks that a session is terminated, with no process, tmux session, worktree or git entry.
    #[track_caller]
    pub fn assert_holds_nothing(&self, session: &str) {
        let session = self.session(session);
        let text = |field: &str| session[field].as_str().unwrap();
        let (id, worktree) = (text("id"), PathBuf::from(text("worktree")));
        assert_eq!(text("state"), "terminated", "{session}");
        assert_eq!(self.processes_of(id), [], "{id} has processes");
        assert!(!self.tmux_sessions().contains(&id.to_owned()), "{id} has a tmux session");
        assert!(worktree.symlink_metadata().is_err(), "{id} has a worktree");
        let project = self.ao(["project", "get", text("projectId")]).json();
        let repo = self.repo_at(project["project"]["path"].as_str().unwrap());
        assert!(!repo.worktrees().contains(&worktree), "git still lists the worktree of {id}");
    }
}

pub(crate) fn as_stored(mut session: Value) -> Value {
    if session["conflictsWith"][0].is_string() {
        session["note"].take();
    }
    let fields = session.as_object_mut().unwrap();
    fields.retain(|name, _| !["head", "changes", "conflictsWith"].contains(&name.as_str()));
    session
}
