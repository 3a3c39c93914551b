//! What a spawn asks for.

use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::{Environment, Error, ErrorCode, Kind, Result, SessionId, id::slug, text::one_line};

/// The longest prompt, in bytes. Linux passes at most 128 KiB as one argument.
pub const LONGEST_PROMPT: usize = 120 * 1024;

const LONGEST_NAME: usize = 60;

/// What a new session is to do, and with which agent.
///
/// ```
/// use ao_core::Task;
///
/// let fix = Task::prompt("fix the flaky test").agent("codex").name("flaky");
/// let job = Task::command(["cargo", "test"]).var("RUST_LOG", "debug");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Task {
    /// The first message.
    pub prompt: Option<String>,
    /// The profile's name. The default is the `agent` setting, else the first that is installed.
    pub agent: Option<String>,
    /// A program and its arguments, in place of a profile.
    pub command: Vec<String>,
    /// The model, for the profile's `{model}`.
    pub model: Option<String>,
    /// One of the profile's permission modes.
    pub permission: Option<String>,
    /// A name to use in place of the id.
    pub name: Option<String>,
    /// The branch to use or make. The default is `ao/<id>/<topic>`.
    pub branch: Option<String>,
    /// The branch, tag or commit to start from, or a session to stack on.
    pub base: Option<String>,
    /// The sessions, or tasks of the same backlog, whose work must land before this starts.
    pub after: Vec<String>,
    /// Whether its work lands by itself once it is finished.
    pub land: bool,
    /// The folder in which the agent starts: a path from the top of the repo, or a full one in a checkout.
    pub cwd: Option<PathBuf>,
    /// Where the spawner is. The agent starts in the same folder of its worktree, which is as sparse
    /// as that checkout. `Supervisor::spawn_in` sets it.
    pub from: Option<PathBuf>,
    /// A worktree of the user's, to take over in place of making one. Its teardown removes it.
    pub adopt: Option<PathBuf>,
    /// With `adopt`, the conversation to go on with. The default is the agent's latest there.
    pub conversation: Option<String>,
    /// Whether it runs in a sandbox. The default is the `sandbox.enabled` setting.
    pub sandbox: Option<bool>,
    /// The host to run on, or [`ANY_HOST`](crate::ANY_HOST). The default is this machine.
    pub host: Option<String>,
    /// Worker or orchestrator.
    pub kind: Kind,
    /// Whether the session is pinned from the start.
    pub pinned: bool,
    /// An issue to make the prompt and the branch's name from, and whose closing ends the session.
    pub issue: Option<u64>,
    /// A pull request to claim, by number or URL.
    pub pull_request: Option<String>,
    /// The spawner's environment. The default is the one that the project remembers, else the
    /// supervisor's.
    pub environment: Option<Environment>,
    /// Variables that win over that environment and the settings.
    pub vars: Environment,
    /// Where a task file has it.
    pub(crate) source: Option<Source>,
}

/// A file, and the lines of a task's keys in it. The key "" is the task's heading.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Source {
    pub(crate) file: String,
    pub(crate) lines: Vec<(&'static str, usize)>,
}

impl Task {
    /// A task for an agent.
    pub fn prompt(prompt: impl Into<String>) -> Self {
        Self { prompt: Some(prompt.into()), ..Self::default() }
    }

    /// A task that is one program, with its arguments. No shell reads them.
    pub fn command(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// A task that takes over the worktree at `path`, with its conversation.
    pub fn adopt(path: impl Into<PathBuf>) -> Self {
        Self { adopt: Some(path.into()), ..Self::default() }
    }

    /// Sets the folder in which the agent starts.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    /// Sets the profile.
    pub fn agent(self, agent: impl Into<String>) -> Self {
        Self { agent: Some(agent.into()), ..self }
    }

    /// Sets the model.
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// Sets the permission mode.
    pub fn permission(self, mode: impl Into<String>) -> Self {
        Self { permission: Some(mode.into()), ..self }
    }

    /// Sets the issue to work on.
    pub fn issue(self, number: u64) -> Self {
        Self { issue: Some(number), ..self }
    }

    /// Sets the pull request to claim, by number or URL.
    pub fn pull_request(self, reference: impl Into<String>) -> Self {
        Self { pull_request: Some(reference.into()), ..self }
    }

    /// Sets the session's name.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets the branch.
    pub fn branch(self, branch: impl Into<String>) -> Self {
        Self { branch: Some(branch.into()), ..self }
    }

    /// Sets what to start from.
    pub fn base(self, base: impl Into<String>) -> Self {
        Self { base: Some(base.into()), ..self }
    }

    /// Adds a session or a task to wait for.
    pub fn after(mut self, name: impl Into<String>) -> Self {
        self.after.push(name.into());
        self
    }

    /// Has its work land by itself once it is finished.
    pub fn land(self) -> Self {
        Self { land: true, ..self }
    }

    /// Sets whether it runs in a sandbox.
    pub fn sandbox(self, is_sandboxed: bool) -> Self {
        Self { sandbox: Some(is_sandboxed), ..self }
    }

    /// Sets the host to run on.
    pub fn host(self, name: impl Into<String>) -> Self {
        Self { host: Some(name.into()), ..self }
    }

    /// Sets the kind of session.
    pub fn kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// Pins the session from the start.
    pub fn pinned(self) -> Self {
        Self { pinned: true, ..self }
    }

    /// Sets the spawner's environment.
    pub fn environment(self, environment: Environment) -> Self {
        Self { environment: Some(environment), ..self }
    }

    /// Sets one variable.
    pub fn var(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.vars.set(name, value);
        self
    }

    /// Refuses what no repo, setting or agent could make right.
    pub fn check(&self) -> Result<()> {
        let invalid = |message: String, hint: &str| {
            Err(Error::new(ErrorCode::InvalidInput, message).hint(hint))
        };
        let arguments = || self.prompt.iter().chain(&self.command).chain(&self.model);
        if let Some(long) = arguments().find(|text| text.len() > LONGEST_PROMPT) {
            let what =
                if self.prompt.as_ref() == Some(long) { "the prompt" } else { "an argument" };
            return Err(Error::new(
                ErrorCode::TooLarge,
                format!("{what} is over the limit of {LONGEST_PROMPT} bytes (120 KiB)"),
            )
            .hint("put the text in a file, and name that file in a short prompt"));
        }
        if arguments().any(|text| text.contains('\0')) {
            return invalid(
                "the prompt or an argument holds a NUL byte".into(),
                "pass text, not binary data",
            );
        }
        if self.agent.is_some() && !self.command.is_empty() {
            return invalid("both an agent and a command were given".into(), "give one of them");
        }
        if self.land && self.kind == Kind::Orchestrator {
            return invalid("an orchestrator has no work to land".into(), "leave --land out");
        }
        let is_new_work = self.prompt.is_some()
            || self.issue.is_some()
            || self.branch.is_some()
            || !self.after.is_empty();
        if self.adopt.is_some() && is_new_work {
            return invalid(
                "a worktree that is taken over goes on as it is".into(),
                "give it no prompt, issue, branch or `after`",
            );
        }
        let is_id =
            |id: &String| !id.starts_with('-') && !id.is_empty() && !id.contains(char::is_control);
        if self.conversation.as_ref().is_some_and(|id| self.adopt.is_none() || !is_id(id)) {
            return invalid(
                "that conversation cannot be resumed".into(),
                "give its id, with the worktree to take over",
            );
        }
        let mut vars = self.vars.iter().chain(self.environment.iter().flat_map(Environment::iter));
        if let Some((name, _)) = vars.find(|(name, value)| {
            name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
        }) {
            return invalid(
                format!("{name:?} cannot be set as a variable"),
                "write it as NAME=value, with no NUL byte",
            );
        }
        self.name.as_deref().map_or(Ok(()), check_name)
    }

    /// Adds to an error the line that it is about, if the task is from a file. `key` is the task's
    /// key that is at fault, if the error's code does not tell.
    #[doc(hidden)]
    pub fn locate(&self, mut error: Error, key: Option<&str>) -> Error {
        let key = key.unwrap_or(match error.code {
            ErrorCode::AgentNotFound | ErrorCode::ProgramNotFound => "agent",
            ErrorCode::InvalidRef => "base",
            ErrorCode::NameInUse => "name",
            ErrorCode::IssueNotFound => "issue",
            _ => "",
        });
        if let Some(Source { file, lines }) = &self.source
            && let Some((_, line)) = lines.iter().find(|(name, _)| *name == key).or(lines.first())
        {
            error.message = format!("{file}:{line}: {error}");
        }
        error
    }

    /// A digest of what it asks for, by which a later run of its backlog knows it.
    #[doc(hidden)]
    pub fn key(&self) -> String {
        let digest =
            Sha256::digest(serde_json::json!([self.prompt, self.command, self.issue]).to_string());
        digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect()
    }

    /// What the session is about, in a few words.
    pub(crate) fn summary(&self) -> String {
        let program = self.command.first().and_then(|program| program.rsplit('/').next());
        one_line(self.prompt.as_deref().or(program).unwrap_or_default(), 80)
    }

    /// The name of the branch that `ao` makes for `session`, less its first part.
    pub(crate) fn branch_for(&self, session: &SessionId, issue_title: Option<&str>) -> String {
        let of_issue =
            self.issue.zip(issue_title).map(|(number, title)| format!("{number} {title}"));
        let of_kind = (self.kind == Kind::Orchestrator).then(|| self.kind.to_string());
        let name =
            self.name.clone().filter(|name| self.issue.map(issue_name).as_ref() != Some(name));
        let topics = [name, of_issue, of_kind, Some(self.summary())];
        let topic =
            topics.iter().flatten().map(|topic| slug(topic, 32)).find(|topic| !topic.is_empty());
        format!("{session}/{}", topic.as_deref().unwrap_or("work"))
    }
}

/// The name of a session that is one of several to be spawned for issues.
pub(crate) fn issue_name(number: u64) -> String {
    format!("issue-{number}")
}

/// A name stands in for an id on command lines, so it must not read as anything else there.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let fault = if name.is_empty() || name.trim() != name {
        "is empty, or starts or ends with a space"
    } else if name.chars().count() > LONGEST_NAME {
        "is longer than 60 characters"
    } else if name.contains(|c: char| c.is_control() || c == ':') {
        "holds a colon or a control character"
    } else if name.starts_with('-') || name == "." || name == ".." {
        "would read as a flag or a folder"
    } else {
        return Ok(());
    };
    Err(Error::new(
        ErrorCode::InvalidInput,
        format!("the name {:?} {fault}", crate::text::cut(name, 70)),
    )
    .hint("choose a short name such as `login-fix`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_branch_is_named_for_the_best_topic_there_is() {
        let id = "app-1".parse().unwrap();
        let branch = |task: Task| task.branch_for(&id, Some("Crash on start"));
        assert_eq!(branch(Task::prompt("Fix the login bug!").name("Login fix")), "app-1/login-fix");
        assert_eq!(
            branch(Task::prompt("--force; $(rm) the ../login.lock")),
            "app-1/force-rm-the-login-lock"
        );
        assert_eq!(branch(Task { issue: Some(12), ..Task::default() }), "app-1/12-crash-on-start");
        assert_eq!(branch(Task::command(["/bin/sleep", "secret"])), "app-1/sleep");
        assert_eq!(branch(Task::prompt("日本語")), "app-1/work");
    }

    #[test]
    fn a_prompt_may_reach_the_limit_and_not_pass_it() {
        assert_eq!(Task::prompt("x".repeat(LONGEST_PROMPT)).check(), Ok(()));
        assert_eq!(
            Task::prompt("x".repeat(LONGEST_PROMPT + 1)).check().unwrap_err().code,
            ErrorCode::TooLarge
        );
    }

    #[test]
    fn a_name_that_reads_as_something_else_is_refused() {
        for name in ["", " x", "a:b", "-f", ".", "a\nb", &"x".repeat(61)] {
            assert!(check_name(name).is_err(), "{name:?}");
        }
        assert_eq!(check_name("<b>é & co</b>"), Ok(()));
    }
}
