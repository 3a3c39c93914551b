//! The enums whose values are fixed words: the same in JSON, on a command line and on screen.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode};

/// Declares such an enum, with its `Display` and `FromStr`.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident, $what:literal { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            /// Every value that this release knows.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word for it in JSON.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                Self::ALL.iter().copied().find(|known| known.as_str() == text).ok_or_else(|| {
                    Error::new(ErrorCode::InvalidInput, format!("{text:?} is not {}", $what))
                        .hint(format!("use one of: {}", [$($word),*].join(", ")))
                })
            }
        }
    };
}

words! {
    /// What a session is for.
    #[derive(Default)]
    Kind, "a kind of session" {
        /// It does one task.
        #[default]
        Worker = "worker",
        /// It spawns and steers workers. Sweeps and automatic endings pass it by.
        Orchestrator = "orchestrator",
    }
}

words! {
    /// Where a session is in its life.
    State, "a state" {
        /// Its worktree is being made, or its agent started.
        Starting = "starting",
        /// Its agent is alive.
        Running = "running",
        /// Its agent ended by itself or failed to start. The worktree is there.
        Exited = "exited",
        /// Its agent was suspended or lost, or is asleep. The worktree is there.
        Stopped = "stopped",
        /// Its teardown has begun.
        Terminating = "terminating",
        /// Its teardown has finished: it holds nothing, and its work is saved.
        Terminated = "terminated",
    }
}

words! {
    /// What to show for a session: its state, or something that says more.
    Status, "a status" {
        /// It waits for a place under `max_running`, or for its agent's limit to be reset.
        Queued = "queued",
        /// It waits for other sessions' work to land.
        Waiting = "waiting",
        /// A session that it waits for has ended without landing.
        Blocked = "blocked",
        /// See [`State::Starting`].
        Starting = "starting",
        /// The agent is alive, and is of a kind that reports nothing more.
        Running = "running",
        /// The agent is in the middle of a turn.
        Working = "working",
        /// The agent waits for a message.
        Idle = "idle",
        /// The agent waits for a person's answer.
        NeedsInput = "needs_input",
        /// The agent's latest turn ended in an error. It waits for a message.
        Failed = "failed",
        /// The agent has reached the limit of its plan, and goes on by itself after the reset.
        RateLimited = "rate_limited",
        /// Its agent has no process, and comes back with its conversation at the next message.
        Asleep = "asleep",
        /// The agent has reported nothing yet, or its terminal cannot be reached.
        Unknown = "unknown",
        /// Its agent has said that it is done, and its work has not landed.
        Ready = "ready",
        /// Its work is in the landing queue, to be checked or merged.
        Checking = "checking",
        /// A `check` command failed with its latest commit on top of its base.
        CheckFailed = "check_failed",
        /// A pull request is open.
        PrOpen = "pr_open",
        /// Its pull request is a draft.
        Draft = "draft",
        /// A check of its pull request failed.
        CiFailed = "ci_failed",
        /// Its pull request waits for a review.
        ReviewPending = "review_pending",
        /// A reviewer has asked for changes.
        ChangesRequested = "changes_requested",
        /// Its pull request is approved, but cannot be merged yet.
        Approved = "approved",
        /// Its pull request can be merged.
        Mergeable = "mergeable",
        /// Its pull request conflicts with its base, or the landing queue found that its work does.
        MergeConflict = "merge_conflict",
        /// Its work was merged. People read this as "Done".
        Merged = "merged",
        /// See [`State::Exited`].
        Exited = "exited",
        /// See [`State::Stopped`].
        Stopped = "stopped",
        /// See [`State::Terminating`].
        Terminating = "terminating",
        /// See [`State::Terminated`].
        Terminated = "terminated",
    }
}

impl Status {
    /// The word for people.
    pub fn label(self) -> &'static str {
        if self == Self::Merged { "Done" } else { self.as_str() }
    }
}

words! {
    /// How an agent's turn ended.
    TurnEnd, "the end of a turn" {
        /// The agent had no more to do.
        Finished = "finished",
        /// An error ended it, or the agent never took up its prompt.
        Failed = "failed",
        /// A person stopped it.
        Interrupted = "interrupted",
        /// The agent was stopped, or died, in the middle of it.
        CutOff = "cut_off",
    }
}

words! {
    /// What the landing queue is to do with a session's work.
    #[derive(Default)]
    Goal, "a goal" {
        /// Land it if the checks pass.
        #[default]
        Land = "land",
        /// Land it without the checks.
        LandUnchecked = "land_unchecked",
        /// Run the checks, and land nothing.
        Check = "check",
    }
}

words! {
    /// How far a standby has come.
    StandbyState, "a state of a standby" {
        /// Its worktree is being made, or set up.
        Preparing = "preparing",
        /// A spawn can take it.
        Ready = "ready",
        /// It is tried again once what it was made from has changed.
        Failed = "failed",
        /// It is being removed.
        Ending = "ending",
    }
}

words! {
    /// What an item in the inbox is about. They are listed in this order.
    InboxKind, "a type of item" {
        /// The agent shows a dialog.
        NeedsInput = "needs_input",
        /// The agent has ended its turn, and has not said that it is done.
        Question = "question",
        /// A turn, an agent, a start or a teardown has failed.
        Failed = "failed",
        /// The work fails a check, and its agent is not mending that.
        CheckFailed = "check_failed",
        /// The work conflicts with its base, and its agent is not mending that.
        MergeConflict = "merge_conflict",
        /// A task waits for a session that has ended without landing.
        Blocked = "blocked",
        /// The session has been suspended at `max_cost`.
        OverBudget = "over_budget",
        /// The agent has been stopped, and waits for a restore.
        Stopped = "stopped",
        /// Its host or its terminal does not answer. Nothing has been ended for that.
        Unknown = "unknown",
        /// A sandbox has refused an address.
        NetworkRefused = "network_refused",
        /// The work is finished, and waits for a person to land it.
        Ready = "ready",
        /// The session has ended with nobody's order, or its command has finished, and nothing landed.
        Ended = "ended",
        /// The work has landed.
        Landed = "landed",
    }
}

words! {
    /// How an agent's conversation began at a launch.
    Opening, "an opening" {
        /// For the first time.
        First = "first",
        /// It went on from where it was, without the first prompt.
        Resumed = "resumed",
        /// It began again, with the first prompt if there is one.
        Fresh = "fresh",
    }
}

words! {
    /// The callers whose unconfirmed endings one breaker counts.
    Breaker, "a breaker" {
        /// Agents.
        Agents = "agents",
        /// Scripts that run the `ao` command.
        Scripts = "scripts",
        /// Clients of the API.
        Api = "api",
        /// Automatic endings, other than merges.
        Automatic = "automatic",
    }
}

words! {
    /// Where a message stands.
    Delivery, "a delivery" {
        /// It waits in the session's queue.
        Queued = "queued",
        /// It was typed, and the agent has yet to confirm it.
        Sending = "sending",
        /// It was typed into a live agent of a kind that cannot confirm.
        Delivered = "delivered",
        /// The agent confirmed that it has it.
        Confirmed = "confirmed",
        /// It may or may not have arrived, and is not sent again.
        Uncertain = "uncertain",
    }
}

words! {
    /// What a [`Notice`](crate::Notice) is about.
    NoticeKind, "a kind of notice" {
        /// An agent waits for a person's answer.
        NeedsInput = "needs_input",
        /// An agent finished its turn, or exited with status 0.
        Finished = "finished",
        /// An agent's turn ended in an error.
        Failed = "failed",
        /// An agent exited with a failure, was killed or was lost.
        Died = "died",
        /// A breaker opened.
        BreakerOpened = "breaker_opened",
        /// A teardown cannot go on.
        TeardownStuck = "teardown_stuck",
        /// A session's work was merged or closed.
        Ending = "ending",
        /// A pull request or a landing has feedback that was not sent to the agent.
        Feedback = "feedback",
        /// A task waits for a session that has ended without landing.
        Blocked = "blocked",
        /// An agent has reached the limit of its plan. One notice stands for all its sessions.
        RateLimited = "rate_limited",
        /// A session has been suspended at `max_cost`.
        OverBudget = "over_budget",
        /// A sandbox has refused an address for the first time.
        NetworkRefused = "network_refused",
    }
}

words! {
    /// What the rows of a report of usage are for.
    #[derive(Default)]
    UsageBy, "a way to group usage" {
        /// Each session.
        #[default]
        Session = "session",
        /// Each project.
        Project = "project",
        /// Each day.
        Day = "day",
        /// Each model.
        Model = "model",
    }
}
