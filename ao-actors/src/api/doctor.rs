//! Looking for what is wrong. Nothing that is found here is removed.

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use ao_core::{
    Cause, Change, Error, ErrorCode, Result, SessionId, Span, State,
    ports::Presence,
    rules::{
        NewEvent, breaker,
        record::{Checkout, Phase, Record},
    },
    text::{counted, one_line, shell_word},
};
use serde::{Deserialize, Serialize};

use super::{
    Session, Supervisor,
    disk_use::{DiskUse, children},
};
use crate::{
    SessionFilter, clock::now, context::Context, files::blocking, mailbox::SessionRequest,
};

/// A step of a teardown that has taken this long is reported.
const SLOW_STEP: Duration = Duration::from_secs(5);

/// What is wrong with the supervisor as a whole, as far as it knows without looking.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Health {
    /// The journal's damaged lines. Until they are [accepted](Supervisor::accept_damage), nothing ends automatically.
    pub damaged_lines: Vec<u64>,
    /// Why the journal's last write failed, if it did.
    pub store_problem: Option<Error>,
    /// Why terminals cannot be reached, if they cannot.
    pub runtime_problem: Option<Error>,
    /// What a teardown or a purge could not delete, such as another user's files.
    #[serde(default)]
    pub leftovers: Vec<Error>,
    /// Why a settings file cannot be used. While one cannot, spawns fail and nothing ends automatically.
    #[serde(default)]
    pub settings_problems: Vec<Error>,
}

/// What [`Supervisor::doctor`] found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Diagnosis {
    /// The tools that work, with their versions.
    pub tools: Vec<String>,
    /// What is wrong, each with the way to mend it as its hint.
    pub findings: Vec<Error>,
    /// Each session's disk use, the largest first. Of the terminated ones, it has the 100 largest.
    pub disk: Vec<DiskUse>,
    /// The disk use of the other terminated sessions together.
    #[serde(default, rename = "otherSavedBytes")]
    pub other_saved_bytes: u64,
}

impl Supervisor {
    /// What is known to be wrong. It answers at once.
    pub fn health(&self) -> Health {
        let damaged_lines = self.records().damaged_lines();
        let of_projects = || {
            self.records()
                .project_records()
                .into_iter()
                .filter_map(|it| self.context.settings(&it.id).err())
                .collect()
        };
        // A fault of the user's own file is every project's too.
        let settings_problems = self.settings().map_or_else(|error| vec![error], |_| of_projects());
        self.records().observed(|seen| Health {
            settings_problems,
            damaged_lines,
            store_problem: seen.store_problem.clone(),
            runtime_problem: seen.runtime_problem.clone(),
            leftovers: seen.leftovers.clone(),
        })
    }

    /// Checks the tools, the whole journal, the settings, and `ao`'s places against the store.
    pub async fn doctor(&self) -> Diagnosis {
        let context = &self.context;
        let mut diagnosis = Diagnosis::default();
        let (workspace, runtime, terminals) = tokio::join!(
            context.workspace.check(),
            context.runtime.check(),
            context.runtime.terminals()
        );
        for tool in [workspace, runtime] {
            match tool {
                Ok(version) => diagnosis.tools.push(version),
                Err(error) => diagnosis.findings.push(error),
            }
        }
        let records = self.records().clone();
        diagnosis.findings.extend(
            blocking(move || records.verify()).await.and(report_damage(context).await).err(),
        );
        self.examine_machines(&mut diagnosis).await;
        diagnosis.findings.extend(self.store_findings());
        diagnosis.findings.extend(self.slow_teardowns());
        diagnosis.findings.extend(self.standbys().into_iter().filter_map(|it| it.problem));
        diagnosis.findings.extend(self.project_findings());
        diagnosis.findings.extend(self.broken_worktrees().await);
        diagnosis.findings.extend(context.workspace.leftovers().await);
        match terminals {
            Ok(names) => diagnosis
                .findings
                .extend(names.iter().filter_map(|name| self.unknown_terminal(name))),
            Err(error) => diagnosis.findings.push(error),
        }
        let this = self.clone();
        let (unknown, active_disk) =
            blocking(move || (this.unknown_worktrees(), this.active_disk_use())).await;
        diagnosis.findings.extend(unknown);
        let mut told = HashSet::new();
        diagnosis.findings.retain(|finding| told.insert(finding.message.clone()));
        (diagnosis.disk, diagnosis.other_saved_bytes) = self.largest_disk_use(100).await;
        diagnosis.disk.extend(active_disk);
        diagnosis
            .disk
            .sort_by_key(|disk| std::cmp::Reverse(disk.worktree_bytes + disk.saved_bytes));
        diagnosis
    }

    /// Says that a person has looked at the journal's damage, so that automatic endings go on.
    pub async fn accept_damage(&self, cause: Cause) -> Result<()> {
        self.forbid_agents(&cause, "accept damage to the journal").await?;
        report_damage(&self.context).await?;
        let accepted = (!self.records().damaged_lines().is_empty())
            .then(|| NewEvent::global(Change::DamageAccepted, &cause));
        self.context.store.commit(accepted).await?;
        self.records().active().iter().for_each(|record| {
            self.context.tell(record.id(), cause.clone(), SessionRequest::Reconsider)
        });
        Ok(())
    }

    fn store_findings(&self) -> Vec<Error> {
        let Health { damaged_lines, store_problem, runtime_problem, .. } = self.health();
        let damage = (!damaged_lines.is_empty()).then(|| {
            let first: Vec<String> = damaged_lines.iter().take(10).map(u64::to_string).collect();
            let journal = self.context.home().journal();
            Error::new(ErrorCode::StoreFailed, format!("{} has {} ({}), so nothing ends automatically", journal.display(), counted(damaged_lines.len(), "damaged line"), first.join(", ")))
                .hint("one may have been a pin: check the pins in `ao ls`, then run `ao doctor --accept-damage`")
        });
        let sessions = self
            .records()
            .sessions(&SessionFilter::default())
            .unwrap_or_default()
            .into_iter()
            // What all running sessions share is told once, by the check on the terminals.
            .filter(|session| session.state != State::Exited && session.problem != runtime_problem);
        let of_sessions = sessions.filter_map(|session| {
            let (id, mut problem) = (session.id, session.problem?);
            let note = session.note.filter(|note| !note.contains(&problem.message));
            problem.message = format!(
                "{id}: {}{}",
                note.map(|note| note + ": ").unwrap_or_default(),
                problem.message
            );
            if session.state == State::Terminating {
                problem.hint = Some(format!(
                    "{}then run `ao kill {id}`",
                    problem.hint.map(|hint| hint + "; ").unwrap_or_default()
                ));
            }
            Some(problem)
        });
        damage.into_iter().chain(store_problem).chain(of_sessions).collect()
    }

    /// The teardowns that are within their time limit, and yet look hung.
    fn slow_teardowns(&self) -> Vec<Error> {
        let report = |record: &Arc<Record>| {
            let id = record.id();
            let (step, since) = self.records().facts(id).teardown_step?;
            let taken = Span::seconds(now().since(since).as_secs());
            (taken.0 >= SLOW_STEP).then(|| {
                Error::new(ErrorCode::WorkspaceFailed, format!("{id} has been {step} for {taken}"))
                    .hint(format!(
                        "wait for teardown_timeout, or call it off with `ao restore {id}`"
                    ))
            })
        };
        self.records().active().iter().filter_map(report).collect()
    }

    fn project_findings(&self) -> Vec<Error> {
        let mut findings = Vec::from_iter(self.settings().err());
        for project in self.records().projects() {
            let id = &project.id;
            if project.is_missing {
                let error = Error::new(
                    ErrorCode::NotARepo,
                    format!("the folder of {id}, {}, has gone", project.path.display()),
                );
                findings.push(error.hint(format!("put it back, or run `ao project rm {id}`")));
            }
            findings.extend(self.context.settings(id).err());
            findings.extend(self.records().queue_problem(id));
            findings.extend(project.open_breakers.iter().map(|open| breaker::refusal(id, *open)));
            findings.extend(project.not_watched.map(|mut problem| {
                problem.message =
                    format!("the pull requests of {id} are not watched: {}", problem.message);
                problem
            }));
        }
        findings
    }

    async fn broken_worktrees(&self) -> Vec<Error> {
        let mut findings = Vec::new();
        for record in self.records().active() {
            findings.extend(worktree_problem(&self.context, &record).await);
        }
        findings
    }

    fn unknown_terminal(&self, name: &str) -> Option<Error> {
        let id = name.parse::<SessionId>().ok();
        if id.as_ref().is_some_and(|id| self.records().active_record(id).is_some()) {
            return None;
        }
        // Every session's terminal is at the same socket.
        let anyone = id.or_else(|| "any-1".parse().ok())?;
        let socket =
            self.context.runtime.address(&anyone).map(|address| address.socket).unwrap_or_default();
        let (socket, target) =
            (shell_word(&socket.to_string_lossy()), shell_word(&format!("={name}:")));
        let error = Error::new(
            ErrorCode::RuntimeFailed,
            format!(
                "the tmux session {} belongs to no session that the store knows",
                one_line(name, 80)
            ),
        );
        Some(error.hint(format!("look at it with `tmux -S {socket} attach -t {target}`; `tmux -S {socket} kill-session -t {target}` ends it")))
    }

    fn unknown_worktrees(&self) -> Vec<Error> {
        let found: Vec<PathBuf> = children(&self.context.home().worktrees())
            .flat_map(|project| children(&project))
            .collect();
        let (active, home) = (self.records().with_standbys(|_| true), self.context.home());
        let known: HashSet<PathBuf> =
            active.iter().map(|record| home.worktree(record.id())).collect();
        let unknown = found
            .into_iter()
            .filter(|path| !known.contains(path) && path.symlink_metadata().is_ok());
        let report = |path: PathBuf| {
            let error = Error::new(
                ErrorCode::WorkspaceFailed,
                format!("{} belongs to no session that the store knows", path.display()),
            );
            let word = shell_word(&path.to_string_lossy());
            let command = match path.join(".git").is_file() {
                true => format!("git -C {word} worktree remove --force {word}"),
                false => format!("rm -r {word}"),
            };
            error.hint(format!("take out what you need, then run `{command}`"))
        };
        unknown.map(report).collect()
    }
}

/// Stores the damage that has been found, so that it is not forgotten before a person has looked.
pub(super) async fn report_damage(context: &Context) -> Result<()> {
    let lines = context.records().unreported_damage();
    if !lines.is_empty() {
        tracing::error!("the journal is damaged in lines {lines:?}");
        context
            .store
            .commit([NewEvent::global(
                Change::JournalDamaged { lines },
                &Cause::Observed { source: "the journal".to_owned() },
            )])
            .await?;
    }
    Ok(())
}

impl Session {
    /// Looks at the worktree, and says what is wrong if it has been deleted or broken from outside.
    pub async fn check_worktree(&self) -> Result<()> {
        let record = self.context.records().record(&self.id)?;
        worktree_problem(&self.context, &record).await.map_or(Ok(()), Err)
    }
}

async fn worktree_problem(context: &Context, record: &Record) -> Option<Error> {
    let id = record.id();
    let is_at_rest =
        matches!(record.phase, Phase::Running | Phase::Exited { .. } | Phase::Stopped { .. });
    // A look at a remote session that has no agent would start a pod.
    let is_asleep_elsewhere = record.site.is_remote() && record.phase != Phase::Running;
    if !is_at_rest || is_asleep_elsewhere || record.checkout == Checkout::Unmade {
        return None;
    }
    let message = match context.machine(record).ok()?.inspect(&record.site).await.ok()? {
        Presence::Missing => format!("the worktree of {id} has gone"),
        // A repo that has gone is its project's finding.
        Presence::Foreign(what) if record.site.repo.common_dir.exists() => {
            format!("the worktree of {id} is broken: {what}")
        }
        _ => return None,
    };
    let hint =
        format!("to save what is left and make it again, run `ao kill {id} && ao restore {id}`");
    // A teardown may have begun meanwhile.
    let is_unchanged = context.records().active_record(id)?.since == record.since;
    is_unchanged.then(|| Error::new(ErrorCode::WorkspaceFailed, message).hint(hint))
}
