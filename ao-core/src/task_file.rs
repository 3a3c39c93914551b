//! Reading a file of tasks.

use serde::Deserialize;
use toml::Spanned;

use crate::{Error, ErrorCode, Result, Task, task::Source, toml_file};

/// The largest task file, in bytes.
pub const LARGEST_TASK_FILE: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    task: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: Spanned<String>,
    prompt: Option<String>,
    issue: Option<Spanned<u64>>,
    after: Option<Spanned<Vec<String>>>,
    base: Option<Spanned<String>>,
    agent: Option<Spanned<String>>,
    command: Option<Spanned<Vec<String>>>,
    cwd: Option<std::path::PathBuf>,
    model: Option<String>,
    permission: Option<String>,
    land: Option<bool>,
    host: Option<Spanned<String>>,
}

/// The text of a task file, however it was saved.
#[doc(hidden)]
pub fn task_file_text(file: &str, bytes: &[u8]) -> Result<String> {
    if bytes.len() > LARGEST_TASK_FILE {
        return Err(Error::new(ErrorCode::TooLarge, format!("{file} is over the limit of 4 MiB"))
            .hint("split it, or move long prompts into files of the repo"));
    }
    let not_text = || Error::new(ErrorCode::InvalidInput, format!("{file} is not UTF-8 text"));
    toml_file::decode(bytes).ok_or_else(|| not_text().hint("save it as UTF-8"))
}

/// The tasks in `bytes`. What one does not set, it takes from `defaults`. `file` is only named in errors.
pub(crate) fn parse(file: &str, bytes: &[u8], defaults: &Task) -> Result<Vec<Task>> {
    let invalid = |message: String| Error::new(ErrorCode::InvalidInput, message);
    let text = task_file_text(file, bytes)?;
    let parsed: File = toml::from_str(&text).map_err(|error| {
        let (message, hint) = toml_file::explain(error.message(), "key", "docs/backlogs.md");
        let line = toml_file::line_at(&text, error.span().unwrap_or_default().start);
        invalid(format!("{file}:{line}: {message}")).hint(hint)
    })?;
    if parsed.task.is_empty() {
        return Err(invalid(format!("{file} has no tasks")).hint("begin each with a line [[task]]"));
    }
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let read = |entry: Spanned<Entry>| {
        let spans = entry.get_ref().key_starts(entry.span().start);
        let lines = spans.map(|(key, at)| (key, line_ends.partition_point(|end| *end < at) + 1));
        let source = Source { file: file.to_owned(), lines: lines.collect() };
        let task = Task { source: Some(source), ..entry.into_inner().over(defaults) };
        if task.prompt.is_none() && task.command.is_empty() && task.issue.is_none() {
            let error = invalid("this task has nothing to do".to_owned());
            return Err(task.locate(error.hint("give it a prompt, a command or an issue"), None));
        }
        Ok(task)
    };
    parsed.task.into_iter().map(read).collect()
}

impl Entry {
    fn key_starts(&self, heading: usize) -> impl Iterator<Item = (&'static str, usize)> + use<> {
        let agent =
            self.agent.as_ref().map(Spanned::span).or(self.command.as_ref().map(Spanned::span));
        let spans = [
            ("name", Some(self.name.span())),
            ("issue", self.issue.as_ref().map(Spanned::span)),
            ("after", self.after.as_ref().map(Spanned::span)),
            ("base", self.base.as_ref().map(Spanned::span)),
            ("agent", agent),
            ("host", self.host.as_ref().map(Spanned::span)),
        ];
        [("", heading)]
            .into_iter()
            .chain(spans.into_iter().filter_map(|(key, span)| Some((key, span?.start))))
    }

    fn over(self, defaults: &Task) -> Task {
        let mut task = defaults.clone();
        if self.agent.is_some() || self.command.is_some() {
            // A model belongs to one agent, and a plain command has no permission modes.
            let agent = self.agent.map(Spanned::into_inner);
            task.model = task.model.filter(|_| agent.is_some() && agent == defaults.agent);
            task.permission = task.permission.filter(|_| agent.is_some());
            (task.agent, task.command) =
                (agent, self.command.map(Spanned::into_inner).unwrap_or_default());
        }
        (task.name, task.prompt) = (Some(self.name.into_inner()), self.prompt);
        task.host = self.host.map(Spanned::into_inner).or(task.host);
        task.issue = self.issue.map(Spanned::into_inner);
        task.after.extend(self.after.into_iter().flat_map(Spanned::into_inner));
        task.base = self.base.map(Spanned::into_inner).or(task.base);
        (task.model, task.permission) =
            (self.model.or(task.model), self.permission.or(task.permission));
        (task.land, task.cwd) = (self.land.unwrap_or(task.land), self.cwd.or(task.cwd));
        task
    }
}
