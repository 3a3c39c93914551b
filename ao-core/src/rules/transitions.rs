//! How each event changes a session's record.

use super::record::*;
use crate::{
    Cause, Change, Event, Opening, State,
    agent::COMMAND,
    ports::{Exit, KeptKind},
    text::some_of,
};

/// A run of this length makes the next failure a first one again.
const HEALTHY_RUN: std::time::Duration = std::time::Duration::from_secs(600);
const WORKTREE_LOST: &str =
    "its worktree had been deleted, so only what git still held has come back";

impl Record {
    /// Adds one event. It refuses nothing, and later events restate what earlier ones implied, so
    /// that a journal with a damaged line still adds up to a record that destroys no work.
    pub fn apply(&mut self, event: &Event) {
        self.messages.apply(&event.change, &event.cause);
        self.pulls.apply(event);
        self.landing.apply(event);
        self.work.apply(event);
        self.review.apply(&event.change);
        if let Some(phase) = self.advance(event) {
            self.phase = phase;
            self.cause = event.cause.clone();
            self.since = event.at;
            self.failed_restore = None;
            if !matches!(self.phase, Phase::Suspending { .. } | Phase::Stopped { .. }) {
                self.sleep = Sleep::Awake;
            }
        }
    }

    /// Updates the facts, and returns the new phase if there is one.
    fn advance(&mut self, event: &Event) -> Option<Phase> {
        match &event.change {
            Change::SessionAdmitted => {
                self.is_unadmitted = false;
                return Some(Phase::Starting(Start::default()));
            }
            Change::RestoreOrdered { fresh, go_on, port_base, merged_tip } => {
                let is_automatic = matches!(event.cause, Cause::AgentExited { .. });
                self.restarts = if is_automatic { self.restarts + 1 } else { 0 };
                let mode = match (fresh, go_on) {
                    (true, _) => StartMode::Fresh,
                    (false, true) => StartMode::Continue,
                    (false, false) => StartMode::Resume,
                };
                return Some(self.begin_restore(mode, *port_base, merged_tip.as_deref()));
            }
            Change::UndoOrdered { port_base, merged_tip } => {
                return Some(self.begin_restore(
                    StartMode::Undo,
                    *port_base,
                    merged_tip.as_deref(),
                ));
            }
            Change::TerminationUndone => {
                self.worktree_has_work(Checkout::Ready);
                // No agent will start, so whatever the set-up commands left running must be ended.
                (self.occupied, self.undone_at) = (true, Some(event.at));
                let Some(before) = self.before_termination.take() else {
                    return Some(Phase::Stopped { mid_turn: false });
                };
                Prior { phase: self.phase, cause: self.cause, since: self.since } = *before;
            }
            Change::RestoreFailed { error } => {
                if let Phase::Starting(Start { prior: Some(prior), .. }) = self.phase.clone() {
                    Prior { phase: self.phase, cause: self.cause, since: self.since } = *prior;
                    self.occupied = self.phase.report().is_none();
                    self.failed_restore = Some(error.clone());
                }
            }
            Change::WorktreeMissing => {
                self.checkout = Checkout::Unmade;
                if self.launch > 0 {
                    self.warnings.push(WORKTREE_LOST.to_owned());
                }
            }
            Change::WorktreeMade { needs_setup, warnings } => {
                self.warnings.extend_from_slice(warnings);
                self.worktree_has_work(if *needs_setup { Checkout::Made } else { Checkout::Ready })
            }
            Change::StandbyOutdated { .. } => {
                (self.checkout, self.standby_branch) =
                    (Checkout::Stale, Some(self.site.branch.clone()));
                return Some(Phase::Starting(Start::default()));
            }
            Change::StandbyFailed { error } => {
                (self.has_standby_failed, self.occupied) = (true, true);
                return Some(Phase::Exited { exit: None, error: Some(error.clone()) });
            }
            Change::StandbyTaken => self.worktree_has_work(Checkout::Ready),
            Change::StandbyDiscarded { .. } => self.checkout = Checkout::Unmade,
            Change::SetupFinished => self.worktree_has_work(Checkout::Ready),
            Change::AgentLaunching { launch, opening, conversation, prompted } => {
                self.worktree_has_work(Checkout::Ready);
                (self.before_termination, self.needs_handover) = (None, false);
                (self.launch, self.occupied, self.opening) = (*launch, true, Some(*opening));
                self.conversation.clone_from(conversation);
                self.was_prompted =
                    *prompted || (self.was_prompted && *opening == Opening::Resumed);
                match &mut self.phase {
                    Phase::Starting(start) => start.launched = true,
                    _ => {
                        return Some(Phase::Starting(Start { launched: true, ..Start::default() }));
                    }
                }
            }
            Change::ConversationMissing { certain } => {
                if let Phase::Starting(start) = &mut self.phase {
                    start.launched = false;
                    start.mode =
                        if *certain { StartMode::Fresh } else { StartMode::FreshWithOldId };
                }
            }
            Change::ConversationChanged { conversation } => {
                self.conversation = Some(conversation.clone())
            }
            Change::SessionStarted => {
                self.worktree_has_work(Checkout::Ready);
                (self.occupied, self.has_finished) = (true, false);
                return Some(Phase::Running);
            }
            Change::SessionExited { exit, error } => {
                if self.phase == Phase::Running && event.at.since(self.since) >= HEALTHY_RUN {
                    self.restarts = 0;
                }
                self.occupied = true;
                self.has_finished =
                    self.harness == COMMAND && *exit == Some(Exit::Code(0)) && error.is_none();
                return Some(Phase::Exited { exit: exit.clone(), error: error.clone() });
            }
            Change::SuspendOrdered { mid_turn } => {
                self.sleep = if self.is_asleep() { Sleep::Stopped } else { Sleep::Awake };
                return Some(Phase::Suspending { mid_turn: *mid_turn });
            }
            Change::SleepOrdered => {
                self.sleep = Sleep::Asleep;
                return Some(Phase::Suspending { mid_turn: false });
            }
            Change::SwitchOrdered { from, to } => {
                self.switch = Some(Box::new([(**from).clone(), (**to).clone()]));
                self.sleep = Sleep::Awake;
                // One that has yet to start goes on waiting, for its new agent.
                return (!self.is_unadmitted).then_some(Phase::Suspending { mid_turn: false });
            }
            Change::AgentSwitched => self.finish_switch(),
            &Change::LimitReached { resets_at, until, .. } => {
                self.limit = Some(Limit { noted_at: event.at, resets_at, until });
            }
            Change::NetworkRefused { address } => {
                self.refused_addresses.push((address.clone(), event.at))
            }
            Change::SessionMoved { host, path } => {
                (self.site.host, self.site.path) = (host.clone(), path.clone());
                if self.checkout != Checkout::Unmade {
                    self.warnings.push(HOST_GIVEN_UP.to_owned());
                }
                // An agent finds a conversation by its folder, on the machine where it was held.
                (self.needs_host, self.conversation, self.was_prompted) = (false, None, false);
            }
            Change::LimitLifted { .. } => self.limit = None,
            Change::MessageQueued { .. } if matches!(event.cause, Cause::Retry { .. }) => {
                self.retried_at = Some(event.at);
            }
            Change::SessionStopped { mid_turn } => {
                self.occupied = !matches!(self.phase, Phase::Suspending { .. });
                return Some(Phase::Stopped { mid_turn: *mid_turn });
            }
            Change::LaunchCleared => {
                self.occupied = false;
                if let Phase::Starting(start @ Start { launched: true, .. }) = &mut self.phase {
                    // The launch never happened, so a conversation that it was to begin has not begun.
                    if self.opening != Some(Opening::Resumed) {
                        start.mode = StartMode::FreshWithOldId;
                    }
                    start.launched = false;
                }
            }
            Change::TerminationOrdered { .. } => {
                // A restore that failed, or is cut short, leaves what an undo brings back as it was.
                if !matches!(event.cause, Cause::StartFailed { .. }) && !self.phase.is_undoing() {
                    let is_at_rest =
                        matches!(self.phase, Phase::Exited { .. } | Phase::Stopped { .. });
                    // One that never left the queue goes back into it.
                    self.before_termination =
                        (is_at_rest && !self.is_unadmitted).then(|| self.prior());
                }
                return Some(Phase::Terminating(TeardownProgress::default()));
            }
            Change::ProcessesEnded { .. }
            | Change::WorkSaved { .. }
            | Change::TeardownCommandsFinished { .. }
            | Change::WorktreeRemoving { .. }
            | Change::TeardownStuck { .. } => self.advance_teardown(event),
            Change::SessionTerminated { report } => {
                (self.checkout, self.occupied) = (Checkout::Unmade, false);
                self.saved.clone_from(&report.saved);
                // A standby has nothing that anybody would restore.
                let phase = if self.is_standby { Phase::Purging } else { Phase::Terminated };
                return Some(phase(report.clone()));
            }
            Change::SessionExpired => {
                self.has_expired = true;
                if let Phase::Terminated(report) = &mut self.phase {
                    report.is_expired = true;
                }
            }
            Change::PurgeOrdered => {
                return self.phase.report().cloned().map(|report| Phase::Purging(Box::new(report)));
            }
            Change::PortsAssigned { port_base } => self.port_base = *port_base,
            Change::BaseChosen { commit, owns_branch, warnings } => {
                (self.site.base_commit, self.site.owns_branch) = (commit.clone(), *owns_branch);
                (self.site.inherited, self.warnings) = (None, warnings.clone());
            }
            Change::BaseFollowed { commit } => self.site.base_commit.clone_from(commit),
            Change::Restacked { base, inherited, .. } => {
                self.site.base.clone_from(base);
                self.site.inherited = inherited.clone().or(self.site.inherited.take());
            }
            Change::SessionPinned => self.pinned = true,
            Change::SessionUnpinned => self.pinned = false,
            Change::SessionRenamed { name } => self.name = Some(name.clone()),
            Change::MessageMoved { .. } => self.was_prompted = true,
            Change::FoundMerged { .. } => self.pulls.has_landed = true,
            Change::MergeMade { .. } => {
                self.pulls.has_landed =
                    matches!(self.phase.state(), State::Terminating | State::Terminated);
            }
            Change::MessageQueued { .. }
            | Change::PullRequestSeen { .. }
            | Change::IssueSeen { .. }
            | Change::DependencyMet { .. }
            | Change::WaitWaived
            | Change::WorkFinished { .. }
            | Change::WorkResumed
            | Change::AttemptLost { .. }
            | Change::CommentAdded { .. }
            | Change::CommentRemoved { .. }
            | Change::WorkReviewed { .. }
            | Change::InboxCleared
            | Change::PushOrdered
            | Change::LandingOrdered { .. }
            | Change::BaseMoving { .. }
            | Change::LandingCancelled
            | Change::BaseOutdated
            | Change::MergeScheduled
            | Change::CheckPassed { .. }
            | Change::LandingFailed { .. }
            | Change::EndingsSpent { .. }
            | Change::EndingAnnounced
            | Change::FeedbackPassed { .. }
            | Change::CommentsFollowed { .. }
            | Change::OrderRefused { .. }
            | Change::SessionSpawned { .. }
            | Change::StandbySpawned { .. }
            | Change::SessionPurged
            | Change::SupervisorStarted { .. }
            | Change::SupervisorStopped
            | Change::JournalDamaged { .. }
            | Change::DamageAccepted
            | Change::BulkOrdered { .. }
            | Change::HostAdded { .. }
            | Change::HostRemoved { .. }
            | Change::ProjectAdded { .. }
            | Change::ProjectTrusted { .. }
            | Change::ProjectRemoved
            | Change::BreakerOpened { .. }
            | Change::BreakerReset => {}
        }
        None
    }

    fn finish_switch(&mut self) {
        let Some([from, to]) = self.switch.take().map(|switch| *switch) else { return };
        self.limit = None;
        if from.agent != to.agent {
            let back = self.earlier_agents.remove(&to.agent).unwrap_or_default();
            let left = EarlierAgent {
                conversation: std::mem::replace(&mut self.conversation, back.conversation),
                was_prompted: std::mem::replace(&mut self.was_prompted, back.was_prompted),
                choice: from,
            };
            self.earlier_agents.insert(left.choice.agent.clone(), left);
            self.needs_handover = self.launch > 0;
            self.opening = self.opening.and(Some(Opening::Fresh));
        }
        (self.harness, self.reports) = (to.agent, to.reports);
    }

    fn prior(&self) -> Box<Prior> {
        Box::new(Prior { phase: self.phase.clone(), cause: self.cause.clone(), since: self.since })
    }

    fn begin_restore(
        &mut self,
        mode: StartMode,
        port_base: u16,
        merged_tip: Option<&str>,
    ) -> Phase {
        self.port_base = port_base;
        self.warnings = self.expiry_warning().into_iter().collect();
        if matches!(self.phase.state(), State::Terminating | State::Terminated) {
            self.pulls.restored(merged_tip);
        }
        // A stop or teardown that is called off may have left a set-up or teardown command running.
        self.occupied |= matches!(self.phase, Phase::Suspending { .. } | Phase::Terminating(_));
        if self.checkout != Checkout::Unmade {
            // The teardown is called off, and the worktree is newer than its snapshot.
            self.saved = None;
        }
        if self.is_unadmitted {
            return Phase::Queued;
        }
        Phase::Starting(Start { mode, launched: false, prior: Some(self.prior()) })
    }

    /// Names what a restore cannot bring back because `keep_for` has run out.
    fn expiry_warning(&self) -> Option<String> {
        let kept = self.saved.iter().flat_map(|saved| &saved.kept);
        let ignored = kept.filter(|kept| kept.kind == KeptKind::Ignored).map(|kept| &kept.path);
        let files = match some_of(ignored) {
            paths if paths.is_empty() => paths,
            paths => format!("its ignored files ({paths}) and "),
        };
        self.has_expired.then(|| {
            format!("{files}its own environment had expired under keep_for, and did not come back")
        })
    }

    /// From here on the work is in the worktree, and the last snapshot must not be restored over it.
    fn worktree_has_work(&mut self, checkout: Checkout) {
        (self.checkout, self.saved) = (checkout, None);
        (self.is_unadmitted, self.has_expired) = (false, false);
        self.has_standby_failed &= checkout != Checkout::Ready;
    }

    fn advance_teardown(&mut self, event: &Event) {
        if !matches!(self.phase, Phase::Terminating(_)) {
            (self.phase, self.cause, self.since) =
                (Phase::Terminating(TeardownProgress::default()), event.cause.clone(), event.at);
        }
        let Phase::Terminating(teardown) = &mut self.phase else { return };
        match &event.change {
            Change::ProcessesEnded { ended } => {
                teardown.ended.processes += ended.processes;
                teardown.ended.terminal |= ended.terminal;
                teardown.ended.terminal_left.clone_from(&ended.terminal_left);
                self.occupied = false;
            }
            Change::WorkSaved { saved } => {
                teardown.saved = true;
                self.saved = Some(saved.clone());
                self.snapshots += 1;
            }
            Change::TeardownCommandsFinished { commands } => {
                teardown.commands = Some(commands.clone());
            }
            Change::WorktreeRemoving { commands } => {
                (teardown.commands, teardown.is_removing) = (Some(commands.clone()), true);
            }
            Change::TeardownStuck { step, error } => {
                let attempts = teardown.stuck.as_ref().map_or(1, |stuck| stuck.attempts + 1);
                teardown.stuck =
                    Some(Stuck { step: *step, error: error.clone(), attempts, at: event.at });
            }
            _ => {}
        }
    }
}
