//! A session's own folder: what is too large, too secret or too frequent for the journal.

use std::{
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use ao_core::{
    Cause, Error, ErrorCode, Result, TranscriptEntry,
    rules::{
        activity::Activity,
        recipe::{Recipe, Variables},
    },
};

use super::disk::{self, Durability};

const RECIPE: &str = "recipe.json";
const ENVIRONMENT: &str = "environment.json";
const ACTIVITY: &str = "activity.json";
const SCREEN: &str = "screen.txt";
const CHECK_LOG: &str = "check.log";
const TRANSCRIPT: &str = "transcript.jsonl";
const OLDER_TRANSCRIPT: &str = "transcript.1.jsonl";
const NEWS: &str = "news";
const HANDOVER: &str = "handover.txt";
const MESSAGES: &str = "messages";
const COMMENTS: &str = "comments";
const SIGNAL: &str = "signal";
/// What a sandbox or a pod had as `HOME`, with its conversation and copies of logins.
const REMOTE_HOME: &str = "remote-home";

/// At this size a transcript takes the place of the older one, which bounds its disk and memory.
const TRANSCRIPT_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug)]
pub(crate) struct SessionFolder(PathBuf);

impl SessionFolder {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Where the workspace keeps what a commit cannot hold.
    pub(crate) fn kept(&self) -> PathBuf {
        self.0.join("kept")
    }

    /// The profile's `{state}`. It may hold a conversation, so it stays until a purge.
    pub(crate) fn state(&self) -> PathBuf {
        self.0.join("agent")
    }

    pub(crate) fn recipe(&self) -> Result<Recipe> {
        let path = self.0.join(RECIPE);
        disk::read_json(&path)?.ok_or_else(|| {
            Error::new(
                ErrorCode::Io,
                format!("{} is missing, so the agent's command is not known", path.display()),
            )
            .hint("spawn a new session on this one's branch; `ao diff` shows its work")
        })
    }

    pub(crate) fn save_recipe(&self, recipe: &Recipe) -> Result<()> {
        disk::write_json(&self.0.join(RECIPE), recipe, Durability::Synced)
    }

    /// Empty once they have expired.
    pub(crate) fn variables(&self) -> Result<Variables> {
        Ok(disk::read_json(&self.0.join(ENVIRONMENT))?.unwrap_or_default())
    }

    /// Takes the session's secrets out of an error that goes into the journal, which outlives them.
    pub(crate) fn redact(&self, error: Error) -> Error {
        self.variables().unwrap_or_default().merged().redact_error(error)
    }

    pub(crate) fn save_variables(&self, variables: &Variables) -> Result<()> {
        disk::write_json(&self.0.join(ENVIRONMENT), variables, Durability::Synced)
    }

    pub(crate) fn activity(&self) -> Activity {
        disk::read_json(&self.0.join(ACTIVITY)).ok().flatten().unwrap_or_default()
    }

    pub(crate) fn save_activity(&self, activity: &Activity) {
        warn_of(disk::write_json(&self.0.join(ACTIVITY), activity, Durability::Cached));
    }

    pub(crate) fn screen(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.0.join(SCREEN)).unwrap_or_default()).into_owned()
    }

    /// A screen that cannot be saved holds nothing else up.
    pub(crate) fn save_screen(&self, text: &str) {
        warn_of(disk::write(&self.0.join(SCREEN), text.as_bytes(), Durability::Cached));
    }

    pub(crate) fn check_log(&self) -> String {
        fs::read_to_string(self.0.join(CHECK_LOG)).unwrap_or_default()
    }

    /// Replaces the output of the session's last check. A failure holds nothing else up.
    pub(crate) fn save_check_log(&self, text: &str) {
        let path = self.0.join(CHECK_LOG);
        // A full disk must not leave an older log in its place.
        warn_of(disk::remove(&path));
        if !text.is_empty() && self.0.exists() {
            warn_of(disk::write(&path, text.as_bytes(), Durability::Cached));
        }
    }

    /// A line that a crash has cut short is left out.
    pub(crate) fn transcript(&self) -> Vec<TranscriptEntry> {
        let files = [OLDER_TRANSCRIPT, TRANSCRIPT].map(|name| fs::read(self.0.join(name)));
        let lines = files.iter().flatten().flat_map(|file| file.split(|byte| *byte == b'\n'));
        lines.filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    pub(crate) fn add_to_transcript(&self, entry: &TranscriptEntry) {
        let path = self.0.join(TRANSCRIPT);
        let append = || {
            if path.metadata().is_ok_and(|file| file.len() >= TRANSCRIPT_BYTES) {
                fs::rename(&path, self.0.join(OLDER_TRANSCRIPT))?;
            }
            let line = format!("\n{}", serde_json::to_string(entry)?);
            disk::private().append(true).open(&path)?.write_all(line.as_bytes())
        };
        warn_of(append().map_err(|error| Error::io("write", &path, &error)));
    }

    /// What the agent of the latest switch is to be told.
    pub(crate) fn handover(&self) -> Option<String> {
        fs::read_to_string(self.0.join(HANDOVER)).ok()
    }

    pub(crate) fn save_handover(&self, text: &str) -> Result<()> {
        disk::write(&self.0.join(HANDOVER), text.as_bytes(), Durability::Synced)
    }

    /// Leaves news of a worker for this orchestrator. News of the same `name` is replaced.
    pub(crate) fn add_news(&self, name: &str, news: &(Cause, String)) {
        warn_of(disk::write_json(&self.0.join(NEWS).join(name), news, Durability::Synced));
    }

    /// The files of the news that has yet to join the queue of messages, oldest first.
    pub(crate) fn news(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.0.join(NEWS)).into_iter().flatten().flatten();
        let is_whole = |entry: &fs::DirEntry| !entry.file_name().to_string_lossy().starts_with('.');
        let mut files: Vec<_> = entries.filter(is_whole).map(|entry| entry.path()).collect();
        files.sort_by_cached_key(|file| file.metadata().and_then(|it| it.modified()).ok());
        files
    }

    pub(crate) fn message(&self, id: u64) -> Result<String> {
        let path = self.message_path(id);
        fs::read_to_string(&path).map_err(|error| Error::io("read", &path, &error))
    }

    pub(crate) fn save_message(&self, id: u64, text: &str) -> Result<()> {
        disk::write(&self.message_path(id), text.as_bytes(), Durability::Synced)
    }

    pub(crate) fn remove_message(&self, id: u64) {
        warn_of(disk::remove(&self.message_path(id)));
    }

    fn message_path(&self, id: u64) -> PathBuf {
        self.0.join(MESSAGES).join(id.to_string())
    }

    pub(crate) fn comment(&self, number: u64) -> Result<String> {
        let path = self.0.join(COMMENTS).join(number.to_string());
        fs::read_to_string(&path).map_err(|error| Error::io("read", &path, &error))
    }

    pub(crate) fn save_comment(&self, number: u64, text: &str) -> Result<()> {
        disk::write(
            &self.0.join(COMMENTS).join(number.to_string()),
            text.as_bytes(),
            Durability::Synced,
        )
    }

    pub(crate) fn remove_comments(&self) {
        warn_of(disk::remove(&self.0.join(COMMENTS)));
    }

    pub(crate) fn signal_script(&self, launch: u32) -> PathBuf {
        self.0.join(SIGNAL).join(launch.to_string())
    }

    pub(crate) fn save_signal_script(&self, launch: u32, script: &str) -> Result<()> {
        let path = self.signal_script(launch);
        disk::write(&path, script.as_bytes(), Durability::Cached)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700))
            .map_err(|error| Error::io("write", &path, &error))
    }

    /// Deletes what may hold secrets and is not work.
    pub(crate) fn expire(&self) -> Result<()> {
        [
            ENVIRONMENT,
            ACTIVITY,
            SCREEN,
            CHECK_LOG,
            TRANSCRIPT,
            OLDER_TRANSCRIPT,
            NEWS,
            HANDOVER,
            MESSAGES,
            COMMENTS,
            SIGNAL,
            REMOTE_HOME,
        ]
        .iter()
        .try_for_each(|name| disk::remove(&self.0.join(name)))
    }
}

fn warn_of(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!("{error}");
    }
}
