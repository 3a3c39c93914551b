//! Holding what `ao` says against what the machine has, after a crash or at any other time.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{Lab, Process, eventually};

/// An agent that notes each of its starts, tells of any predecessor that is still there, and has a
/// child that has left its process group. The child shares its lock, so a leaked one counts too.
pub const WITNESS: &str = r#"
    exec 9> "$HOME/$AO_SESSION_ID.lock"
    flock -n 9 || echo "$AO_SESSION_ID" >> "$HOME/twins"
    pwd >> "$HOME/$AO_SESSION_ID.starts"
    setsid sleep 100000 &
    echo ready; exec cat"#;

/// A script that leaves work of many kinds, a little different each time.
pub const WORK: &str = r"
    echo .env > .gitignore; echo KEY=$$ >> .env; chmod 600 .env
    echo $$ >> committed; git add committed; git commit -qm Work committed
    echo staged $$ >> README.md; git add README.md; echo unstaged >> README.md
    echo $$ >> untracked; chmod +x untracked; ln -sf untracked link
    mkdir -p deep/er; echo $$ > deep/er/$$";

impl Lab {
    /// Spawns this many [`WITNESS`]es at once in a repo, and gives their ids in order.
    #[track_caller]
    pub fn witnesses(&self, repo: &str, count: usize) -> Vec<String> {
        let spawns: Vec<_> =
            (0..count).map(|_| self.spawning(&[], WITNESS).dir(repo).start()).collect();
        let id_of = |spawn: crate::Running| spawn.finish().expect(0).stdout.trim().to_owned();
        let mut ids: Vec<_> = spawns.into_iter().map(id_of).collect();
        ids.sort_by_key(|id| (id.len(), id.clone()));
        ids
    }

    /// The process of a session's [`WITNESS`], once it has one.
    #[track_caller]
    pub fn witness(&self, session: &str) -> Process {
        let is_it = |process: &Process| process.command == "cat";
        eventually(&format!("{session} had an agent"), || {
            self.processes_of(session).into_iter().find(is_it)
        })
    }

    /// The directory that a session's [`WITNESS`] was started in, for each start.
    pub fn starts(&self, session: &str) -> Vec<PathBuf> {
        self.read(format!("home/{session}.starts")).lines().map(PathBuf::from).collect()
    }

    /// Waits until no order is under way, and the processes, tmux sessions, worktrees and trash are
    /// exactly what the sessions' states call for. Every running agent must be a [`WITNESS`].
    /// Gives the [stored sessions](Self::stored_sessions).
    #[track_caller]
    pub fn audit(&self) -> Vec<Value> {
        let sessions = eventually("the machine agreed with the store", || self.compare());
        assert_eq!(self.read("home/twins"), "", "these sessions had two agents at once");
        sessions.into_iter().map(crate::fleet::as_stored).collect()
    }

    fn compare(&self) -> Result<Vec<Value>, String> {
        let mut list = self.ao(["ls", "--include-terminated"]).json();
        let sessions: Vec<Value> = serde_json::from_value(list["sessions"].take()).unwrap();
        let field_of = |field: &str, states: &[&str]| -> Vec<String> {
            let chosen =
                sessions.iter().filter(|it| states.iter().any(|state| it["state"] == *state));
            chosen.map(|it| it[field].as_str().unwrap().to_owned()).collect()
        };
        let is_busy = |session: &&Value| {
            ["starting", "terminating"].iter().any(|state| session["state"] == *state)
                || session["note"] == "stopping"
                || session["status"] == "checking"
        };
        if let Some(session) = sessions.iter().find(is_busy) {
            return Err(format!("an order is under way: {session}"));
        }

        // A standby is at any step of its own, and is audited once it has been taken or has gone.
        let standbys: Vec<Value> =
            serde_json::from_value(self.status()["standbys"].take()).unwrap_or_default();
        let is_standbys =
            |path: &PathBuf| standbys.iter().any(|it| path.ends_with(it["id"].as_str().unwrap()));
        let running = field_of("id", &["running"]);
        let each_has = |id| ["cat", "sleep 100000"].map(|command| format!("{id}: {command}"));
        same("processes", self.agents_processes(), running.iter().flat_map(each_has))?;
        same("tmux sessions", self.tmux_sessions(), running)?;

        // A session that was stopped as it started may have no worktree yet, or half of one.
        let unsure = field_of("worktree", &["stopped"]);
        let sure = |path: PathBuf| {
            Some(path).filter(|it| !is_standbys(it)).map(text).filter(|path| !unsure.contains(path))
        };
        let worktrees = field_of("worktree", &["running", "exited"]);
        let on_disk = children(&self.home().join("worktrees")).flat_map(|it| children(&it));
        same("worktrees on disk", on_disk.filter_map(sure), worktrees.clone())?;
        let repos = list["projects"].as_array().unwrap().iter();
        let listed = repos.flat_map(|it| self.repo_at(it["path"].as_str().unwrap()).worktrees());
        let listed = listed.filter(|path| !path.starts_with(self.home().join("landing")));
        same("worktrees that git lists", listed.filter_map(sure), worktrees)?;
        let folders = children(&self.home().join("sessions")).filter(|it| !is_standbys(it));
        let names = folders.map(|folder| text(folder.file_name().unwrap().into()));
        same(
            "sessions' folders",
            names,
            field_of("id", &["running", "exited", "stopped", "terminated"]),
        )?;
        same("items in the trash", children(&self.home().join("trash")).map(text), [])?;
        Ok(sessions)
    }

    /// All processes but the daemon, tmux's server and the parents of agents.
    fn agents_processes(&self) -> Vec<String> {
        let all = self.processes();
        let parents: BTreeSet<_> =
            all.iter().filter(|it| it.command == "cat").map(|it| it.parent).collect();
        let is_aos = |it: &Process| {
            parents.contains(&it.pid)
                || it.command.ends_with("daemon --detached")
                || it.command.contains("exit-empty")
        };
        let describe = |it: &Process| {
            format!("{}: {}", it.variable("AO_SESSION_ID").unwrap_or_default(), it.command)
        };
        all.iter().filter(|it| !is_aos(it)).map(describe).collect()
    }
}

fn same(
    what: &str,
    found: impl IntoIterator<Item = String>,
    wanted: impl IntoIterator<Item = String>,
) -> Result<(), String> {
    let (mut found, mut wanted) = (Vec::from_iter(found), Vec::from_iter(wanted));
    found.sort();
    wanted.sort();
    (found == wanted).then_some(()).ok_or(format!("the {what} are {found:?}, not {wanted:?}"))
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn text(path: PathBuf) -> String {
    path.to_string_lossy().into_owned()
}
