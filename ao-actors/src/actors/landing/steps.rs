//! The slow steps of a local landing. They store nothing, so each can be cancelled.

use std::sync::Arc;

use ao_core::{
    Error, ErrorCode, Result, Span,
    ports::{BaseTip, Candidate, Head, LeftOut},
    rules::steps::checkout_limit,
    settings::Settings,
    text::{counted, one_line},
};

use super::{
    orders::{Entry, Orders},
    queue_folder::{QueueFolder, Run},
};

/// What came of trying to move the base.
#[derive(Debug)]
pub(super) enum Move {
    Done,
    /// Something else had moved it.
    Outdated,
    /// It has not moved.
    Refused(Error),
}

/// Some orders with one base, and what is needed to work on them.
#[derive(Clone)]
pub(super) struct Batch {
    pub(super) orders: Orders,
    pub(super) folder: QueueFolder,
    pub(super) entries: Vec<Entry>,
    /// Whether the base is tried without the entries, which wait for that result.
    pub(super) is_base_alone: bool,
    pub(super) base: String,
    pub(super) tip: BaseTip,
    pub(super) settings: Arc<Settings>,
    /// The commands that it must pass.
    pub(super) checks: Vec<String>,
}

impl Batch {
    /// The numbers of the orders that are merged in.
    pub(super) fn numbers(&self) -> Vec<u64> {
        self.merged_in().iter().map(|entry| entry.pending.seq).collect()
    }

    pub(super) fn merged_in(&self) -> &[Entry] {
        if self.is_base_alone { &[] } else { &self.entries }
    }

    pub(super) async fn find_base(&self) -> Result<BaseTip> {
        self.show(&format!("finding where {} is", self.base));
        let site = self.folder.site(&self.base).await;
        self.limited(self.orders.context.workspace.find_base(self.folder.repo(), &site)).await
    }

    pub(super) async fn build(&self, must_clear: bool) -> Result<Candidate> {
        if must_clear {
            self.folder.clear().await?;
        }
        let candidate = self.merge().await?;
        fail::fail_point!("after:build_candidate");
        // A hook may need what the set-up installs.
        let is_refused =
            candidate.left_out.iter().any(|why| matches!(why, Some(LeftOut::Refused(_))));
        if is_refused && self.needs_setup(&candidate) {
            let set_up = self.set_up(&candidate, &mut Run::default()).await;
            self.folder.end_processes().await.and(set_up)?;
            return self.merge().await;
        }
        Ok(candidate)
    }

    async fn merge(&self) -> Result<Candidate> {
        self.show(&format!("merging into {}", self.base));
        let head = |Entry { record, pending }: &Entry| {
            let mut head = Head::default();
            (head.commit, head.method) = (pending.order.head.clone(), pending.order.method);
            head.branch.clone_from(&record.site.branch);
            head.inherited.extend(
                record
                    .site
                    .inherited
                    .iter()
                    .flat_map(|it| [it.clone(), record.site.base_commit.clone()]),
            );
            head
        };
        let heads: Vec<Head> = self.merged_in().iter().map(head).collect();
        let (machine, site) = (self.folder.machine()?, self.folder.marked_site(&self.base).await);
        self.limited(machine.build_candidate(self.folder.repo(), &site, &self.tip.start, &heads))
            .await
    }

    /// A set-up that fails counts as a failed check, since the work may have broken it.
    pub(super) async fn check(&self, candidate: &Candidate) -> Result<Run> {
        if !candidate.lacks.is_empty() {
            return Err(Error::new(
                ErrorCode::WorkspaceFailed,
                "the checks cannot run on all of the work",
            )
            .detail(candidate.lacks.join("\n"))
            .hint("push the submodule's commit, and merge again"));
        }
        let mut run = Run::default();
        if self.needs_setup(candidate) {
            self.set_up(candidate, &mut run).await?;
        }
        if run.failed.is_none() {
            let show = |command: &str| self.show_command("running", command);
            self.folder.run(&self.checks, self.settings.check_timeout, &mut run, show).await?;
        }
        fail::fail_point!("after:run_checks");
        self.folder.end_processes().await?;
        Ok(run)
    }

    fn needs_setup(&self, candidate: &Candidate) -> bool {
        candidate.setup != Some(self.setup_name(candidate))
    }

    /// The set-up runs again whenever this changes.
    fn setup_name(&self, candidate: &Candidate) -> String {
        format!("{:?}\n{}", self.settings.setup, candidate.dependencies)
    }

    async fn set_up(&self, candidate: &Candidate, run: &mut Run) -> Result<()> {
        let (machine, repo) = (self.folder.machine()?, self.folder.repo());
        let site = self.folder.marked_site(&self.base).await;
        self.limited(machine.note_setup(repo, &site, None)).await?;
        self.folder.renew_teardown(&self.settings.teardown).await?;
        let show = |command: &str| self.show_command("setting up with", command);
        self.folder.run(&self.settings.setup, self.settings.setup_timeout, run, show).await?;
        match run.failed {
            Some(_) => Ok(()),
            None => {
                self.limited(machine.note_setup(repo, &site, Some(&self.setup_name(candidate))))
                    .await
            }
        }
    }

    /// It fails only if it cannot tell where the base is. An earlier supervisor may have moved it.
    pub(super) async fn move_base(&self, from: &str, to: &str) -> Result<Move> {
        let (workspace, repo) = (&self.orders.context.workspace, self.folder.repo());
        let site = self.folder.site(&self.base).await;
        let moved = workspace.move_base(repo, &site, from, to).await;
        fail::fail_point!("after:move_base");
        Ok(match moved {
            Ok(true) => Move::Done,
            _ if workspace.base_contains(repo, &site, to).await? => Move::Done,
            Ok(false) => Move::Outdated,
            Err(error) => Move::Refused(error),
        })
    }

    async fn limited<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = checkout_limit(&self.settings);
        tokio::time::timeout(limit, work).await.map_err(|_| {
            Error::new(
                ErrorCode::WorkspaceFailed,
                format!("git did not finish within {}", Span(limit)),
            )
            .hint("look for a git hook or filter that hangs, or raise `setup_timeout`")
        })?
    }

    fn show_command(&self, doing: &str, command: &str) {
        let scope = match self.merged_in().len() {
            0 => format!(" on {} alone", self.base),
            1 => String::new(),
            count => format!(" for {}", counted(count, "session")),
        };
        self.show(&format!("{doing} `{}`{scope}", one_line(command, 80)));
    }

    fn show(&self, step: &str) {
        self.orders.show_step(&self.entries, step);
    }
}
