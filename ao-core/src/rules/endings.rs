//! Automatic endings. None is ever queued: each is derived afresh from the present facts.

use std::time::Duration;

use super::{
    activity::{Activity, Doing},
    messages::{is_typing, returned_prompt},
    pulls::Tracked,
    record::{Phase, Record},
    steps::{self, Restarts},
};
use crate::{
    Cause, ErrorCode, Timestamp,
    agent::{Means, Profile},
    ports::{Branch, PullState, Screen},
    settings::{OnEnding, Settings},
    text::counted,
};

/// An agent that reports nothing is taken to have finished once it has printed nothing for this long.
const QUIET: Duration = Duration::from_secs(3);
/// See [`reason_to_linger`].
const LINGER: Duration = Duration::from_secs(600);
/// How soon a session that is [kept](Decision::Keep) is decided on again.
pub const RECHECK: Duration = Duration::from_secs(60);

/// What to do about a session with nobody's order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Nothing, until this time or until something changes.
    Wait(Option<Timestamp>),
    Restart,
    /// Tell a person of this ending, and keep the session.
    Announce(Cause),
    /// End the session, if its commits, the guard and its screen allow that.
    End(Cause),
    /// An ending is due, and waits for the agent's turn or a landing to be over.
    Busy,
    /// An ending is due, and must not happen, for this reason.
    Keep(&'static str),
}

/// Why an ending that was due has not happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Deferral {
    /// A check failed, or the evidence has changed.
    Undecided,
    /// The screen shows activity that the agent's status may not have yet.
    InUse,
    /// The agent is idle, and the ending waits a limited time for this.
    Lingering(&'static str),
    /// The session has this many commits that its pull requests lack.
    LaterCommits(usize),
    CommitsUnreadable(String),
    /// The guard or a breaker has refused it.
    Refused(ErrorCode),
}

impl Deferral {
    /// How soon the ending is tried again.
    pub fn pause(&self) -> Duration {
        Duration::from_secs(match self {
            Self::Undecided | Self::InUse => 1,
            Self::Lingering(_) => 5,
            Self::LaterCommits(_) | Self::CommitsUnreadable(_) | Self::Refused(_) => 60,
        })
    }

    /// The words to show beside the status of a session that `cause` would have ended.
    pub fn note(&self, cause: &Cause) -> Option<String> {
        let what = match cause {
            Cause::PrMerged { .. } | Cause::BranchMerged { .. } => "merged",
            Cause::IssueClosed { .. } => "issue closed",
            Cause::AttemptLanded { .. } => "another attempt has landed",
            Cause::Timeout { .. } => "past exited_ttl",
            _ => "closed",
        };
        Some(match self {
            Self::Undecided | Self::InUse => return None,
            Self::Lingering(why) => format!("{what}, kept up to 10 minutes for {why}"),
            Self::LaterCommits(count) => format!("{what}, {}", counted(*count, "later commit")),
            Self::CommitsUnreadable(why) => format!("kept, as its commits cannot be read: {why}"),
            Self::Refused(ErrorCode::SessionPinned) => format!("{what}, pinned"),
            Self::Refused(ErrorCode::BreakerOpen) => format!("{what}, kept by the breaker"),
            Self::Refused(_) => format!("{what}, kept as the orchestrator"),
        })
    }
}

/// What the decisions here depend on.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    pub record: &'a Record,
    pub activity: &'a Activity,
    pub branch: Option<&'a Branch>,
    /// A damaged line may have been a pin, so nothing ends automatically.
    pub is_journal_damaged: bool,
    pub now: Timestamp,
}

impl Situation<'_> {
    /// Whether a restart or an ending is possible at all, so that the settings are worth reading.
    pub fn needs_decision(&self) -> bool {
        matches!(self.record.phase, Phase::Exited { .. })
            || steps::is_stopped_for_an_answer(self.record)
            || evidence(self.record, self.branch).is_some()
    }

    /// `settings` is `None` while a settings file is broken. That file may be the one that turns
    /// an ending off, so nothing happens then.
    pub fn decide(&self, settings: Option<&Settings>, restarts: Option<Restarts>) -> Decision {
        let evidence = evidence(self.record, self.branch);
        let Some(settings) = settings else {
            return match evidence {
                Some(_) => Decision::Keep("kept while the settings are broken"),
                None => Decision::Wait(Some(self.now + RECHECK)),
            };
        };
        if steps::is_switching(self.record) || steps::is_woken(self.record) {
            return Decision::Busy;
        }
        let restart_at = steps::restart_at(self.record, restarts);
        let time_out = time_out(self.record, settings);
        let cause = match (time_out, evidence) {
            _ if restart_at.is_some_and(|at| at <= self.now) => return Decision::Restart,
            // The time-out goes first, so that evidence which spares the session cannot keep it for ever.
            (Some((at, cause)), _) if at <= self.now => cause,
            (_, Some(cause)) => cause,
            (time_out, None) => return Decision::Wait(restart_at.or(time_out.map(|(at, _)| at))),
        };
        if response(&cause, settings) == OnEnding::Notify {
            Decision::Announce(cause)
        } else if self.is_journal_damaged {
            Decision::Keep("kept while the journal is damaged")
        } else if self.is_busy() {
            Decision::Busy
        } else {
            Decision::End(cause)
        }
    }

    /// An ending would call a landing off, so it waits for that too. The work of an attempt that has
    /// lost is not waited for.
    pub fn is_busy(&self) -> bool {
        self.record.work.lost_to().is_none()
            && (is_busy(self.record, self.activity) || self.record.landing.is_under_way())
    }

    /// Whether an ending that was decided a moment ago is still due.
    pub fn is_still_due(&self, cause: &Cause) -> bool {
        let holds = match cause {
            Cause::Timeout { after, .. } => {
                waiting_since(self.record).is_some_and(|since| since + after.0 <= self.now)
            }
            _ => evidence(self.record, self.branch).as_ref() == Some(cause),
        };
        holds && !self.is_busy() && !self.is_journal_damaged
    }
}

/// The restart policy that applies. Nothing is restarted while the settings are broken, or once
/// there is evidence that the work is over.
pub fn restarts(
    record: &Record,
    branch: Option<&Branch>,
    settings: Option<&Settings>,
    supervisor_started_at: Timestamp,
) -> Option<Restarts> {
    Restarts::of(settings.filter(|_| evidence(record, branch).is_none())?, supervisor_started_at)
}

/// What the agent's screen has against an ending that first became due at `first_due`.
pub fn objection(
    screen: &Screen,
    activity: &Activity,
    profile: &Profile,
    first_due: Timestamp,
    now: Timestamp,
) -> Option<Deferral> {
    if is_in_use(screen, activity, profile, now) {
        return Some(Deferral::InUse);
    }
    reason_to_linger(screen, activity, profile, first_due, now).map(Deferral::Lingering)
}

/// The evidence that the session's work is over, unless it has had its effect already.
pub fn evidence(record: &Record, branch: Option<&Branch>) -> Option<Cause> {
    let pulls = &record.pulls;
    let at_rest = matches!(
        record.phase,
        Phase::Queued | Phase::Running | Phase::Exited { .. } | Phase::Stopped { .. }
    );
    if let Some(winner) = record.work.lost_to().filter(|_| at_rest) {
        return Some(Cause::AttemptLanded { session_id: winner.clone() });
    }
    if !at_rest || pulls.in_state(PullState::Open).next().is_some() {
        return None;
    }
    let unspent = |state| {
        pulls
            .in_state(state)
            .rfind(|tracked| !tracked.spent && !pulls.catching_up)
            .map(|tracked| tracked.pull.clone())
    };
    let of_branch = branch
        .and_then(|branch| branch.merged_into.clone().zip(branch.tip.clone()))
        .filter(|(_, tip)| {
            // The merge of a pull request shows in the repo as well, and is one piece of evidence.
            let by_pull =
                pulls.in_state(PullState::Merged).any(|tracked| tracked.heads.contains(tip));
            !by_pull && pulls.spent_tip.as_ref() != Some(tip)
        });
    let of_issue = pulls.issue.as_ref().and_then(|issue| {
        let closed_at =
            issue.closed_at.filter(|at| pulls.spent_closing != Some(*at) && !pulls.catching_up)?;
        Some(Cause::IssueClosed { number: issue.number, url: issue.url.clone(), closed_at })
    });
    match (unspent(PullState::Merged), of_branch, unspent(PullState::Closed)) {
        (merged, Some((into, head)), _) if merged.as_ref().is_none_or(|pull| pull.head != head) => {
            Some(Cause::BranchMerged { into, head })
        }
        (Some(pull), ..) => {
            Some(Cause::PrMerged { number: pull.number, url: pull.url, head: pull.head })
        }
        (None, _, Some(pull)) => {
            Some(Cause::PrClosed { number: pull.number, url: pull.url, head: pull.head })
        }
        (None, _, None) => of_issue,
    }
}

/// When the exited session has waited for a person for long enough, and the cause that it then has.
fn time_out(record: &Record, settings: &Settings) -> Option<(Timestamp, Cause)> {
    let cause = Cause::Timeout { setting: "exited_ttl".to_owned(), after: settings.exited_ttl };
    waiting_since(record).map(|since| (since + settings.exited_ttl.0, cause))
}

/// Since when the exited session has waited for a person. Undoing its termination begins the wait anew.
fn waiting_since(record: &Record) -> Option<Timestamp> {
    matches!(record.phase, Phase::Exited { .. })
        .then(|| record.since.max(record.undone_at.unwrap_or_default()))
}

fn response(cause: &Cause, settings: &Settings) -> OnEnding {
    match cause {
        Cause::PrMerged { .. } => settings.endings.pr_merged,
        Cause::PrClosed { .. } => settings.endings.pr_closed,
        Cause::IssueClosed { .. } => settings.endings.issue_closed,
        Cause::BranchMerged { .. } => settings.endings.branch_merged,
        _ => OnEnding::Teardown,
    }
}

/// The commits that a session must have nothing after, for this cause to end it. Any one will do.
pub fn last_heads<'a>(record: &'a Record, cause: &Cause) -> Vec<&'a str> {
    let at_forge = matches!(
        cause,
        Cause::PrMerged { .. } | Cause::PrClosed { .. } | Cause::IssueClosed { .. }
    );
    if !at_forge || record.pulls.tracked.is_empty() {
        return Vec::new();
    }
    let heads = |tracked: &'a Tracked| tracked.heads.iter().map(String::as_str);
    record
        .pulls
        .tracked
        .iter()
        .rev()
        .flat_map(heads)
        .chain([record.site.base_commit.as_str()])
        .collect()
}

/// Whether the agent is known to be at work or asking, or is being sent a message.
pub fn is_busy(record: &Record, activity: &Activity) -> bool {
    let is_engaged = matches!(activity.doing, Doing::Working | Doing::NeedsInput);
    record.phase == Phase::Running && (is_engaged || record.messages.sending.is_some())
}

/// Whether the agent could take up an automatic message now. One that is asleep is woken by it.
pub fn is_free(record: &Record, activity: &Activity) -> bool {
    record.takes_turns()
        && !is_busy(record, activity)
        && activity.retry.is_none()
        && record.messages.pending() == 0
}

/// Whether the screen shows a person typing, a dialog, or an agent at work.
fn is_in_use(screen: &Screen, activity: &Activity, profile: &Profile, now: Timestamp) -> bool {
    let is_printing = screen.printed_at.is_some_and(|at| now.since(at) < QUIET);
    is_typing(screen, now)
        || match profile.read_screen(screen) {
            Some((Means::NeedsInput, _)) => true,
            Some((Means::Working, _)) => is_printing,
            _ => is_printing && activity.doing != Doing::Idle,
        }
}

/// What an ending would cut short, though the agent is idle. Any of these can last for ever, so they
/// hold the ending back only for a while after `first_due`. The teardown saves the screen, and with
/// it a draft.
fn reason_to_linger(
    screen: &Screen,
    activity: &Activity,
    profile: &Profile,
    first_due: Timestamp,
    now: Timestamp,
) -> Option<&'static str> {
    let is_draft = |typed: String| !typed.is_empty() && returned_prompt(activity, &typed).is_none();
    if now.since(first_due) >= LINGER {
        None
    } else if activity.background.has_commands() {
        Some("a background command")
    } else if profile.hides_input(screen) {
        Some("a screen that no rule knows")
    } else {
        profile.read_input(screen).is_some_and(is_draft).then_some("the draft in its input box")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Change, ports::Issue, rules::fixture::*};

    fn kind(record: &Record, branch: Option<&Branch>) -> Option<String> {
        evidence(record, branch)
            .map(|cause| serde_json::to_value(cause).unwrap()["kind"].as_str().unwrap().to_owned())
    }

    fn with(states: &[PullState]) -> Record {
        after(running(), states.iter().zip(1..).map(|(state, number)| seen(pull(number, *state))))
    }

    fn merged(tip: &str) -> Branch {
        Branch {
            base_tip: None,
            tip: Some(tip.into()),
            merged_into: Some("main".into()),
            names: vec![],
        }
    }

    fn revived(record: Record) -> Record {
        after(
            record,
            [Change::TerminationOrdered { forced: false }, restore(), Change::SessionStarted],
        )
    }

    #[test]
    fn announcing_one_ending_leaves_the_evidence_for_the_others() {
        let mut record = with(&[PullState::Closed, PullState::Merged]);
        record.pulls.issue = Some(Issue { closed_at: Some(at(5)), ..Issue::default() });
        let mut announced = Vec::new();
        while let Some(cause) = evidence(&record, None) {
            record = after_by(record, &cause, [Change::EndingAnnounced]);
            announced.push(cause);
        }
        assert!(
            matches!(announced[..], [Cause::PrMerged { .. }, Cause::IssueClosed { .. }]),
            "{announced:?}"
        );
    }

    #[test]
    fn an_open_pull_request_holds_every_ending_back() {
        assert_eq!(kind(&with(&[PullState::Merged, PullState::Open]), Some(&merged("tip"))), None);
    }

    #[test]
    fn one_merge_outweighs_any_closings() {
        assert_eq!(
            kind(&with(&[PullState::Merged, PullState::Closed]), None).unwrap(),
            "pr_merged"
        );
        assert_eq!(
            kind(&with(&[PullState::Closed, PullState::Closed]), None).unwrap(),
            "pr_closed"
        );
        assert_eq!(kind(&with(&[]), None), None);
    }

    #[test]
    fn a_restored_session_is_not_ended_again_by_the_same_merge_in_any_form() {
        let restored =
            after(revived(with(&[PullState::Merged])), [Change::EndingsSpent { merged_tip: None }]);
        assert_eq!(kind(&restored, Some(&merged("head1"))), None);
        assert_eq!(kind(&restored, Some(&merged("newer"))).unwrap(), "branch_merged");
        assert_eq!(
            kind(&after(restored, [seen(pull(2, PullState::Merged))]), None).unwrap(),
            "pr_merged"
        );
    }

    #[test]
    fn a_merge_from_before_a_restore_does_not_end_the_session_when_it_comes_to_light() {
        let told = after(revived(with(&[PullState::Open])), [seen(pull(1, PullState::Merged))]);
        assert_eq!(kind(&told, None), None);
        assert_eq!(kind(&after(told, [Change::EndingsSpent { merged_tip: None }]), None), None);
    }

    #[test]
    fn a_closed_issue_spares_commits_that_came_after_a_pull_request() {
        let closed = Cause::IssueClosed { number: 9, url: String::new(), closed_at: at(5) };
        assert_eq!(last_heads(&with(&[PullState::Merged]), &closed)[0], "head1");
        assert!(last_heads(&with(&[]), &closed).is_empty());
    }

    #[test]
    fn a_dialog_outside_any_turn_holds_an_ending_back() {
        let asking = Activity { doing: Doing::NeedsInput, ..Activity::default() };
        assert!(is_busy(&running(), &asking));
    }

    #[test]
    fn each_closing_of_an_issue_counts_once() {
        let closed = |second| Change::IssueSeen {
            issue: Box::new(Issue { closed_at: Some(at(second)), ..Issue::default() }),
        };
        let once = after(running(), [closed(5)]);
        assert_eq!(kind(&once, None).unwrap(), "issue_closed");
        let restored = after(revived(once), [Change::EndingsSpent { merged_tip: None }]);
        assert_eq!(kind(&restored, None), None);
        assert_eq!(kind(&after(restored, [closed(9)]), None).unwrap(), "issue_closed");
    }
}
