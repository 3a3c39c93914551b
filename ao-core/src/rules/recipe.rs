//! All that a session needs to be started again, and the launch that follows from it.
//!
//! It holds users' text and secrets, so it lives in the session's folder and not in the journal.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{
    backlog::finishing,
    briefing,
    record::{Phase, Record, StartMode},
};
use crate::{
    Change, Environment, Error, ErrorCode, Kind, NewSession, Opening, Queued, Restore, Result,
    SessionId, Task,
    agent::{Profile, template::Values},
    ports::{BRANCH_FOLDERS, Issue, Launch, Marker, Origin, Repo, Site},
    settings::Settings,
};

/// The `PATH` of a session whose spawner passed none.
const PLAIN_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub profile: Profile,
    pub prompt: Option<String>,
    /// What an agent is told in place of the prompt, once the session has been switched to it.
    pub handover: Option<String>,
    pub model: Option<String>,
    pub permission: Option<String>,
    pub instructions: Option<String>,
    pub setup: Vec<String>,
    pub teardown: Vec<String>,
    pub disposable: Vec<String>,
}

/// The sources of a session's environment. Later ones win.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Variables {
    pub inherited: Environment,
    pub settings: Environment,
    pub given: Environment,
}

/// Where the supervisor keeps what a session refers to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SessionPaths {
    pub home: PathBuf,
    /// The repo as the agent sees it.
    pub repo: Repo,
    /// Whether its `HOME` is the session's own, as in a sandbox or a pod.
    pub is_home_its_own: bool,
    /// The folder that holds `ao`, if the supervisor has such a program.
    pub bin: Option<PathBuf>,
    /// The session's folder for its agent's files.
    pub state: PathBuf,
    /// The script through which the next launch signals.
    pub signal: PathBuf,
    /// Those of [`commit_dirs`] that exist. A sandbox fails on any that does not.
    pub commit_dirs: Vec<PathBuf>,
}

/// A launch, and what must be stored and written before it.
#[derive(Clone, Debug)]
pub struct Prepared {
    pub launch: Launch,
    /// The agent's own program, which the launch may run through a shell.
    pub program: String,
    pub files: BTreeMap<String, String>,
    pub change: Change,
    /// A message to queue with it: the prompt, where that is typed in, or the word to go on.
    pub message: Option<(Queued, String)>,
}

impl Variables {
    pub fn merged(&self) -> Environment {
        let plain = [("PATH", PLAIN_PATH)].into_iter();
        plain
            .chain(self.inherited.iter())
            .chain(self.settings.iter())
            .chain(self.given.iter())
            .collect()
    }

    /// The variables that may widen a sandbox: the spawner's, and what the user has set in
    /// `settings` or, if `is_users_spawn`, for this session.
    pub fn users_own(&self, settings: &Settings, is_users_spawn: bool) -> Environment {
        let given = if is_users_spawn { self.given.clone() } else { Environment::default() };
        Self { inherited: self.inherited.clone(), settings: settings.env.clone(), given }.merged()
    }

    pub fn renew(&mut self, restore: &Restore) {
        match &restore.environment {
            Some(fresh) if restore.refresh_env || self.inherited.is_empty() => {
                self.inherited = fresh.clone()
            }
            Some(fresh) => self.inherited.renew_login(fresh),
            None => {}
        }
    }

    /// The environment of the session's agent and commands.
    pub fn of(&self, record: &Record, paths: &SessionPaths) -> Environment {
        self.for_seat(record.id(), record.port_base, paths)
    }

    /// The same for any seat, such as the landing queue's.
    pub fn for_seat(&self, id: &SessionId, port_base: u16, paths: &SessionPaths) -> Environment {
        let mut env = self.merged();
        let path = paths
            .bin
            .iter()
            .map(|bin| text(bin))
            .chain(env.get("PATH").map(str::to_owned))
            .collect::<Vec<_>>()
            .join(":");
        env.extend([
            ("PATH", path),
            ("AO_SESSION_ID", id.to_string()),
            ("AO_PROJECT_ID", id.project().to_string()),
            ("AO_PROJECT_PATH", text(&paths.repo.checkout)),
            ("AO_HOME", text(&paths.home)),
            ("AO_PORT_BASE", port_base.to_string()),
        ]);
        env
    }
}

impl Recipe {
    pub fn new(task: &Task, profile: Profile, settings: &Settings) -> Result<Self> {
        let applies = |mode: &&String| profile.permissions.contains_key(*mode);
        let permission = task
            .permission
            .clone()
            .or_else(|| settings.permission.as_ref().filter(applies).cloned());
        if let Some(mode) =
            permission.as_ref().filter(|mode| !profile.permissions.contains_key(*mode))
        {
            let modes: Vec<&str> = profile.permissions.keys().map(String::as_str).collect();
            let hint = if modes.is_empty() {
                "leave --permission out: it has none".to_owned()
            } else {
                format!("use one of: {}", modes.join(", "))
            };
            return Err(Error::new(
                ErrorCode::InvalidInput,
                format!("this agent has no permission mode {mode:?}"),
            )
            .hint(hint));
        }
        if task.model.is_some() && !profile.uses("model") {
            return Err(Error::new(ErrorCode::InvalidInput, "this agent takes no model")
                .hint("leave --model out, or add {model} to its profile's command"));
        }
        if task.conversation.is_some() && !profile.resumes_by_id() {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                "this agent cannot resume a conversation by its id",
            )
            .hint("leave --conversation out, or choose another --agent"));
        }
        let mut recipe = Self {
            prompt: task.prompt.clone().filter(|prompt| !prompt.is_empty()),
            model: task.model.clone(),
            permission,
            teardown: settings.teardown.clone(),
            ..Self::default()
        };
        recipe.follow(profile, settings);
        Ok(recipe)
    }

    /// Takes up the present settings. The teardown commands stay those that were approved at the spawn.
    pub fn follow(&mut self, profile: Profile, settings: &Settings) {
        (self.profile, self.instructions, self.setup, self.disposable) =
            (profile, settings.instructions.clone(), settings.setup.clone(), settings.caches());
    }

    /// The next launch. `new_id` is for a conversation whose id `ao` chooses.
    pub fn prepare(
        &self,
        record: &Record,
        mut env: Environment,
        paths: &SessionPaths,
        new_id: String,
    ) -> Prepared {
        let profile = &self.profile;
        let task = self.handover.clone().or_else(|| self.prompt.clone());
        let mode = match &record.phase {
            Phase::Starting(start) => start.mode,
            _ => StartMode::default(),
        };
        // The conversation of a worktree that was taken over has no known id until the agent tells it.
        let is_by_place = record.site.adopted.is_some()
            && record.conversation.is_none()
            && record.opening.is_none_or(|last| last == Opening::Resumed)
            && !profile.resume_latest.is_empty();
        let can_resume = is_by_place
            || match profile.resumes_by_id() {
                true => record.conversation.is_some(),
                // Such an agent cannot say that it has no conversation, and would never get its prompt.
                false => !profile.resume.is_empty() && (record.was_prompted || task.is_none()),
            };
        let opening = match record.launch {
            0 if !is_by_place && record.conversation.is_none() => Opening::First,
            _ if can_resume && matches!(mode, StartMode::Resume | StartMode::Continue) => {
                Opening::Resumed
            }
            _ => Opening::Fresh,
        };
        let conversation = match opening {
            Opening::Resumed => record.conversation.clone(),
            _ if mode == StartMode::FreshWithOldId && record.conversation.is_some() => {
                record.conversation.clone()
            }
            _ => profile.starts_by_id().then_some(new_id),
        };
        let instructions = briefing::instructions(record, self.instructions.as_deref());
        let prompt = match (&task, opening) {
            (_, Opening::Resumed) => None,
            (prompt, _) if profile.instructions_in_prompt => Some(format!(
                "{instructions}\n\n{}",
                prompt.as_deref().unwrap_or("Wait for your first task.")
            )),
            (prompt, _) => prompt.clone(),
        };
        let by_argument = profile.uses("prompt");
        let mcp = paths
            .bin
            .as_ref()
            .filter(|_| record.kind == Kind::Orchestrator)
            .map(|bin| text(&bin.join("ao")));
        let values = Values::from([
            ("prompt", prompt.clone().unwrap_or_default()),
            ("model", self.model.clone().unwrap_or_default()),
            ("conversation", conversation.clone().unwrap_or_default()),
            ("instructions", instructions),
            ("session", record.id().to_string()),
            ("worktree", text(&record.site.path)),
            ("cwd", text(&record.site.directory())),
            ("project", text(&paths.repo.checkout)),
            ("git_dir", text(&paths.repo.common_dir)),
            (
                "commit_dirs",
                paths
                    .commit_dirs
                    .iter()
                    .map(|dir| text(dir))
                    .collect::<serde_json::Value>()
                    .to_string(),
            ),
            ("state", text(&paths.state)),
            ("home", text(&paths.home)),
            ("mcp", mcp.unwrap_or_default()),
        ]);
        env.extend(profile.environment(self.permission.as_deref(), &values));
        env.set("AO_SIGNAL", text(&paths.signal));
        env.set(
            finishing::DONE_FILE,
            text(&finishing::done_file(&Site { repo: paths.repo.clone(), ..record.site.clone() })),
        );
        let words = match opening {
            Opening::Resumed if is_by_place => &profile.resume_latest,
            Opening::Resumed => &profile.resume,
            _ => &profile.command,
        };
        let mut argv = profile.argv(words, self.permission.as_deref(), &values);
        let program = argv.first().cloned().unwrap_or_default();
        let inside = profile.sandbox.before_launch.clone().filter(|_| paths.is_home_its_own);
        for script in profile.before_launch.iter().map(|it| it.render(&values)).chain(inside) {
            let script = format!("{script}\nexec \"$@\"");
            argv.splice(..0, ["/bin/sh".to_owned(), "-c".to_owned(), script, "sh".to_owned()]);
        }

        let entry = Queued { id: record.messages.last_id + 1, ..Queued::default() };
        let is_queued = record.messages.waiting.iter().any(|message| message.is_prompt);
        let message = match &prompt {
            Some(prompt) if !by_argument && !is_queued => {
                Some((Queued { is_prompt: true, ..entry }, prompt.clone()))
            }
            None if record.needs_handover => {
                task.map(|it| (Queued { is_prompt: true, ..entry }, it))
            }
            None if mode == StartMode::Continue && opening == Opening::Resumed => {
                Some((Queued { when_idle: true, ..entry }, briefing::GO_ON.to_owned()))
            }
            _ => None,
        };
        let number = record.launch + 1;
        Prepared {
            launch: Launch { number, directory: record.site.directory(), argv, env },
            program,
            files: profile.render_files(&values),
            change: Change::AgentLaunching {
                launch: number,
                opening,
                conversation,
                prompted: by_argument && prompt.is_some(),
            },
            message,
        }
    }
}

/// What a spawn has decided before the session gets its id.
#[derive(Debug)]
pub struct SpawnPlan<'a> {
    pub task: &'a Task,
    pub harness: &'a str,
    pub recipe: &'a Recipe,
    pub repo: Repo,
    pub origin: Origin,
    pub issue: Option<Issue>,
}

impl SpawnPlan<'_> {
    pub fn into_session(self, id: SessionId, path: PathBuf, marker: Marker) -> NewSession {
        let title = self.issue.as_ref().map(|issue| issue.title.clone());
        let folder = self.origin.branch_folder.as_deref().unwrap_or(BRANCH_FOLDERS[0]);
        let own = || format!("{folder}/{}", self.task.branch_for(&id, title.as_deref()));
        let (path, branch) = match self.origin.existing.clone() {
            Some(existing) => (existing.path, existing.branch),
            None => (path, self.task.branch.clone().unwrap_or_else(own)),
        };
        NewSession {
            display_name: self.task.name.clone(),
            summary: title
                .map_or_else(|| self.task.summary(), |title| crate::text::one_line(&title, 80)),
            kind: self.task.kind,
            harness: self.harness.to_owned(),
            reports: self.recipe.profile.reports(),
            pinned: self.task.pinned,
            land: self.task.land,
            conversation: self.task.conversation.clone(),
            issue: self.issue,
            warnings: self.origin.warnings.clone(),
            ..NewSession::new(Site::new(id, self.repo, path, branch, &self.origin), marker)
        }
    }
}

/// Where outside its worktree a commit may write. Not the whole git folder, whose hooks and config
/// would lead out of a sandbox.
pub fn commit_dirs(site: &Site) -> [PathBuf; 6] {
    let shared = |dir| site.repo.common_dir.join(dir);
    [
        shared("objects"),
        shared("refs"),
        shared("logs"),
        shared("reftable"),
        shared("lfs"),
        site.entry(),
    ]
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixture::*;

    fn recipe(profile: &str) -> Recipe {
        Recipe {
            profile: toml::from_str(profile).unwrap(),
            prompt: Some("{model} $(x)".into()),
            ..Recipe::default()
        }
    }

    fn prepare(recipe: &Recipe, record: &Record) -> Prepared {
        recipe.prepare(record, Environment::default(), &SessionPaths::default(), "new".into())
    }

    const RESUMABLE: &str = r#"
        command = ["agent", "--id", "{conversation}", ["--model", "{model}"], ["--", "{prompt}"]]
        resume = ["agent", "--resume", "{conversation}", ["--", "{prompt}"]]
    "#;

    fn restoring() -> Record {
        after(running(), [Change::SessionStopped { mid_turn: false }, restore()])
    }

    #[test]
    fn a_resumed_conversation_never_gets_the_first_prompt_again() {
        assert_eq!(
            prepare(&recipe(RESUMABLE), &spawned()).launch.argv,
            ["agent", "--id", "new", "--", "{model} $(x)"]
        );
        assert_eq!(
            prepare(&recipe(RESUMABLE), &restoring()).launch.argv,
            ["agent", "--resume", "c"]
        );
    }

    #[test]
    fn the_id_is_given_up_only_when_the_agent_says_it_has_no_such_conversation() {
        let id_after = |certain| {
            prepare(
                &recipe(RESUMABLE),
                &after(restoring(), [Change::ConversationMissing { certain }]),
            )
            .launch
            .argv[2]
                .clone()
        };
        assert_eq!((id_after(true), id_after(false)), ("new".into(), "c".into()));
    }

    #[test]
    fn a_prompt_with_no_place_in_the_arguments_is_typed_in_once() {
        let typed = recipe(r#"command = ["agent"]"#);
        let (entry, text) = prepare(&typed, &spawned()).message.unwrap();
        assert_eq!((entry.is_prompt, text.as_str()), (true, "{model} $(x)"));
        assert!(
            prepare(&typed, &after(restoring(), [Change::MessageQueued { message: entry }]))
                .message
                .is_none()
        );
    }
}
