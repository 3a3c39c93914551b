//! Events in words.

use std::fmt;

use crate::{
    Change, Goal,
    ports::PullState,
    text::{counted, short_commit},
};

/// A few words for people. They hold users' text as it was given.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SupervisorStarted { version, pid } => {
                write!(f, "supervisor {version} started as pid {pid}")
            }
            Self::SupervisorStopped => write!(f, "supervisor stopped"),
            Self::JournalDamaged { lines } => {
                write!(f, "journal damaged in {}", counted(lines.len(), "line"))
            }
            Self::DamageAccepted => write!(f, "journal damage accepted"),
            Self::BulkOrdered { trigger, sessions } => {
                write!(f, "{trigger} ordered for {}", counted(sessions.len(), "session"))
            }
            Self::OrderRefused { order, error } => write!(f, "{order} refused: {error}"),
            Self::ProjectAdded { repo } => {
                write!(f, "project added at {}", repo.checkout.display())
            }
            Self::ProjectTrusted { .. } => write!(f, "ao.toml approved"),
            Self::ProjectRemoved => write!(f, "project removed"),
            Self::BreakerOpened { breaker } => write!(f, "breaker opened for {breaker}"),
            Self::BreakerReset => write!(f, "breaker reset"),
            Self::SessionSpawned { session } => write!(
                f,
                "spawned on {} from {}",
                session.site.branch,
                short_commit(&session.site.base_commit)
            ),
            Self::StandbySpawned { session } => {
                write!(f, "standby begun from {}", short_commit(&session.site.base_commit))
            }
            Self::StandbyOutdated { why } => write!(f, "standby out of date, as {why}"),
            Self::StandbyFailed { error } => write!(f, "standby failed: {error}"),
            Self::StandbyTaken => write!(f, "took its standby's worktree, with no new set-up"),
            Self::StandbyDiscarded { why } => write!(f, "standby's worktree discarded, as {why}"),
            Self::SessionAdmitted => write!(f, "left the queue"),
            Self::RestoreOrdered { .. } => write!(f, "restore ordered"),
            Self::UndoOrdered { .. } => write!(f, "undo of its termination ordered"),
            Self::TerminationUndone => write!(f, "back as it was, with no agent started"),
            Self::RestoreFailed { error } => write!(f, "restore failed: {error}"),
            Self::WorktreeMissing => write!(f, "worktree found missing"),
            Self::WorktreeMade { .. } => write!(f, "worktree made"),
            Self::SetupFinished => write!(f, "set-up finished"),
            Self::AgentLaunching { opening, .. } => {
                write!(f, "launching the agent ({opening} conversation)")
            }
            Self::ConversationMissing { .. } => write!(f, "no conversation to resume"),
            Self::ConversationChanged { conversation } => {
                write!(f, "conversation is {conversation}")
            }
            Self::SessionStarted => write!(f, "running"),
            Self::SessionExited { error: Some(error), .. } => write!(f, "start failed: {error}"),
            Self::SessionExited { .. } => write!(f, "exited"),
            Self::SuspendOrdered { .. } => write!(f, "stop ordered"),
            Self::SleepOrdered => write!(f, "sleep ordered"),
            Self::SwitchOrdered { to, .. } => {
                let model = to.model.as_ref().map(|it| format!(" with {it}")).unwrap_or_default();
                write!(f, "switch to {}{model} ordered", to.agent)
            }
            Self::AgentSwitched => write!(f, "switched"),
            Self::LimitReached { agent, .. } => write!(f, "{agent} has reached its usage limit"),
            Self::NetworkRefused { address } => write!(f, "its sandbox refused {address}"),
            Self::SessionMoved { host, .. } => {
                write!(f, "placed on {}", host.as_deref().unwrap_or("this machine"))
            }
            Self::HostAdded { host } => write!(f, "the host {} added: {}", host.name, host.address),
            Self::HostRemoved { name } => write!(f, "the host {name} removed"),
            Self::LimitLifted { agent } => write!(f, "{agent} is past its usage limit"),
            Self::SessionStopped { mid_turn } => {
                write!(f, "stopped{}", if *mid_turn { " in mid-turn" } else { "" })
            }
            Self::LaunchCleared => write!(f, "what was left of the last launch cleared"),
            Self::TerminationOrdered { forced } => {
                write!(f, "termination ordered{}", if *forced { ", over its pin" } else { "" })
            }
            Self::ProcessesEnded { ended } => {
                write!(f, "{} ended", counted(ended.processes, "process"))
            }
            Self::WorkSaved { saved } => write!(f, "work saved in {}", saved.reference),
            Self::TeardownCommandsFinished { commands } => {
                match commands.iter().filter(|command| command.failure.is_some()).count() {
                    0 => write!(f, "{} finished", counted(commands.len(), "teardown command")),
                    failed => write!(f, "{} failed", counted(failed, "teardown command")),
                }
            }
            Self::WorktreeRemoving { .. } => write!(f, "removing the worktree"),
            Self::TeardownStuck { step, error } => write!(f, "teardown stuck {step}: {error}"),
            Self::SessionTerminated { .. } => write!(f, "terminated"),
            Self::SessionExpired => write!(f, "ignored files, environment and scrollback expired"),
            Self::PurgeOrdered => write!(f, "purge ordered"),
            Self::SessionPurged => write!(f, "purged"),
            Self::SessionPinned => write!(f, "pinned"),
            Self::SessionUnpinned => write!(f, "unpinned"),
            Self::SessionRenamed { name } => write!(f, "renamed to {name}"),
            Self::MessageQueued { message } => write!(f, "message {} accepted", message.id),
            Self::MessageMoved { message_id, delivery } => {
                write!(f, "message {message_id} {delivery}")
            }
            Self::PullRequestSeen { pull } => {
                let state = match pull.state {
                    PullState::Open => "open",
                    PullState::Merged => "merged",
                    PullState::Closed => "closed",
                };
                write!(
                    f,
                    "pull request #{} is {state} at {}",
                    pull.number,
                    short_commit(&pull.head)
                )
            }
            Self::IssueSeen { issue } => write!(
                f,
                "issue #{} is {}",
                issue.number,
                if issue.closed_at.is_some() { "closed" } else { "open" }
            ),
            Self::EndingsSpent { .. } => write!(f, "stays, whatever was merged or closed so far"),
            Self::EndingAnnounced => write!(f, "stays, and a person was told"),
            Self::FeedbackPassed { items, to_agent } => {
                write!(
                    f,
                    "{} of feedback passed to {}",
                    counted(items.len(), "item"),
                    if *to_agent { "the agent" } else { "a person" }
                )
            }
            Self::CommentsFollowed { .. } => write!(f, "new comments at the forge are followed"),
            Self::DependencyMet { dependency } => write!(f, "no longer waits for {dependency}"),
            Self::WaitWaived => write!(f, "to start without what it waits for"),
            Self::PortsAssigned { port_base } => write!(f, "given the ports from {port_base} up"),
            Self::BaseChosen { commit, .. } => write!(f, "starts from {}", short_commit(commit)),
            Self::BaseFollowed { commit } => {
                write!(f, "followed its base to {}", short_commit(commit))
            }
            Self::Restacked { base, .. } => write!(f, "its base is now {base}"),
            Self::WorkFinished { finish } => {
                write!(f, "finished at {}", short_commit(&finish.head))
            }
            Self::WorkResumed => write!(f, "no longer finished"),
            Self::AttemptLost { winner } => {
                write!(f, "the attempt {winner} has landed in its place")
            }
            Self::CommentAdded { path, line } => write!(f, "comment kept for {path}:{line}"),
            Self::CommentRemoved { number } => write!(f, "comment {number} taken back"),
            Self::WorkReviewed { head } => write!(f, "reviewed at {}", short_commit(head)),
            Self::InboxCleared => write!(f, "inbox cleared"),
            Self::PushOrdered => write!(f, "push ordered, for a pull request"),
            Self::LandingOrdered { order } => {
                let what = match order.goal {
                    Goal::Land => "merge",
                    Goal::LandUnchecked => "merge with no check",
                    Goal::Check => "check",
                };
                write!(f, "{what} ordered for {}", short_commit(&order.head))
            }
            Self::BaseMoving { from, to } => {
                write!(f, "moving its base from {} to {}", short_commit(from), short_commit(to))
            }
            Self::LandingCancelled => write!(f, "its landing is called off"),
            Self::BaseOutdated => write!(f, "its base moved meanwhile, so it is merged again"),
            Self::MergeScheduled => write!(f, "the forge will merge it"),
            Self::CheckPassed { commit } => write!(f, "checks passed at {}", short_commit(commit)),
            Self::LandingFailed { error, .. } => write!(f, "left the landing queue: {error}"),
            Self::FoundMerged { into } => write!(f, "its work is in {into}"),
            Self::MergeMade { target, commit } => {
                write!(f, "merged through {target} at {}", short_commit(commit))
            }
        }
    }
}
