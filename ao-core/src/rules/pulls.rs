//! What a session remembers of its pull requests and its issue, and how an observation changes
//! that.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::who::Who;
use crate::{
    Cause, Change, Error, ErrorCode, Event, Result, Timestamp,
    ports::{ForgeRepo, Issue, Mergeability, Observation, PullRequest, PullState},
};

/// A forge can add commits that are never fetched, so a few earlier heads are remembered too.
const HEADS_KEPT: usize = 5;

/// Why a session is given an [`Observation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// It was spawned for this issue or pull request.
    Spawn,
    /// Someone claimed this pull request for it.
    Claim,
    Poll,
    /// A poll that began while the session was [catching up](Pulls::catching_up).
    PollAfterRestore,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pulls {
    pub tracked: Vec<Tracked>,
    pub issue: Option<Issue>,
    /// When the issue was closed, if that closing must not end the session (again).
    pub spent_closing: Option<Timestamp>,
    /// The branch's commit, if its merge must not end the session (again).
    pub spent_tip: Option<String>,
    /// Whether the forge has not been polled since a restore. A terminated session is not watched,
    /// so a merge or closing that the first poll finds is taken to be older than the restore.
    pub catching_up: bool,
    /// The [keys](feedback_key) of the feedback that must not be passed on (again).
    pub passed: BTreeSet<String>,
    /// Whether [`Change::CommentsFollowed`] has been stored.
    pub follows_comments: bool,
    /// How many messages of feedback the agent has had since its user last wrote to it.
    pub messages: u32,
    /// How many items of feedback went to a person instead, since then and since the last push.
    pub withheld: usize,
    /// Whether its work was merged, though no merge ended it: it was ended by hand, or before that.
    pub has_landed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tracked {
    pub pull: PullRequest,
    /// Its latest heads, newest first.
    pub heads: Vec<String>,
    /// How often it has come into conflict.
    pub conflicts: u32,
    /// Whether its merge or closing must not end the session (again).
    pub spent: bool,
}

impl Pulls {
    pub fn of_issue(issue: Option<Issue>) -> Self {
        Self {
            spent_closing: issue.as_ref().and_then(|issue| issue.closed_at),
            issue,
            ..Self::default()
        }
    }

    pub fn apply(&mut self, event: &Event) {
        match &event.change {
            Change::PullRequestSeen { pull } => self.see(pull),
            Change::IssueSeen { issue } => self.issue = Some((**issue).clone()),
            Change::EndingsSpent { merged_tip } => {
                self.spend(merged_tip.as_deref());
                self.catching_up = false;
            }
            Change::EndingAnnounced => self.spend_only(&event.cause),
            Change::FeedbackPassed { items, to_agent } => {
                self.passed.extend(items.iter().cloned());
                self.messages += u32::from(*to_agent);
                self.withheld += if *to_agent { 0 } else { items.len() };
            }
            Change::CommentsFollowed { earlier } => {
                self.passed.extend(earlier.iter().cloned());
                self.follows_comments = true;
            }
            Change::MessageQueued { .. }
                if matches!(Who::of(&event.cause), Who::Person | Who::Program) =>
            {
                (self.messages, self.withheld) = (0, 0);
            }
            Change::MergeMade { .. } => self.catching_up = false,
            _ => {}
        }
    }

    /// The session is brought back, so nothing that is finished by now may end it again.
    pub fn restored(&mut self, merged_tip: Option<&str>) {
        self.spend(merged_tip);
        (self.catching_up, self.has_landed) = (true, false);
    }

    fn spend(&mut self, merged_tip: Option<&str>) {
        for tracked in &mut self.tracked {
            tracked.spent = tracked.pull.state != PullState::Open;
        }
        self.spent_closing = self.issue.as_ref().and_then(|issue| issue.closed_at);
        self.spent_tip = merged_tip.map(str::to_owned).or(self.spent_tip.take());
    }

    /// Uses up the evidence for one ending, and leaves that for the others.
    fn spend_only(&mut self, ending: &Cause) {
        let states: &[PullState] = match ending {
            // A pull request that was closed in favour of a merged one is no ending of its own.
            Cause::PrMerged { .. } => &[PullState::Merged, PullState::Closed],
            Cause::PrClosed { .. } => &[PullState::Closed],
            Cause::IssueClosed { closed_at, .. } => return self.spent_closing = Some(*closed_at),
            Cause::BranchMerged { head, .. } => return self.spent_tip = Some(head.clone()),
            _ => &[],
        };
        for tracked in &mut self.tracked {
            tracked.spent |= states.contains(&tracked.pull.state);
        }
    }

    fn see(&mut self, pull: &PullRequest) {
        let in_conflict = |pull: &PullRequest| pull.mergeability == Mergeability::Conflict;
        let Some(tracked) = self.tracked.iter_mut().find(|tracked| tracked.pull.is(pull)) else {
            let conflicts = u32::from(in_conflict(pull));
            return self.tracked.push(Tracked {
                pull: pull.clone(),
                heads: vec![pull.head.clone()],
                conflicts,
                spent: false,
            });
        };
        if tracked.pull.head != pull.head {
            tracked.heads.insert(0, pull.head.clone());
            tracked.heads.truncate(HEADS_KEPT);
            self.withheld = 0;
        }
        tracked.conflicts += u32::from(in_conflict(pull) && !in_conflict(&tracked.pull));
        tracked.spent &= tracked.pull.state == pull.state;
        tracked.pull = pull.clone();
    }

    pub fn find(&self, pull: &PullRequest) -> Option<&Tracked> {
        self.tracked.iter().find(|tracked| tracked.pull.is(pull))
    }

    pub fn in_state(&self, state: PullState) -> impl DoubleEndedIterator<Item = &Tracked> {
        self.tracked.iter().filter(move |tracked| tracked.pull.state == state)
    }

    /// The changes that an observation makes. They must be stored together, so that no ending is
    /// derived from half of it.
    pub fn changes(&self, seen: &Observation, occasion: Occasion) -> Vec<Change> {
        let mut pulls: Vec<_> = seen.pulls.iter().map(|(pull, _)| pull).collect();
        // Open ones first: a reader of the events must never find that all are finished too early.
        pulls.sort_by_key(|pull| pull.state != PullState::Open);
        let is_already_over = match occasion {
            Occasion::Spawn => pulls.iter().any(|pull| pull.state != PullState::Open),
            Occasion::PollAfterRestore => self.catching_up,
            Occasion::Claim | Occasion::Poll => false,
        };
        let issues = seen.issues.iter().map(Issue::without_text);
        let issues = issues.filter(|issue| self.issue.as_ref() != Some(issue));
        (pulls.into_iter().filter_map(|pull| self.change_for(pull.clone())))
            .chain(issues.map(|issue| Change::IssueSeen { issue: Box::new(issue) }))
            .chain(self.start_following(seen, occasion))
            .chain(is_already_over.then_some(Change::EndingsSpent { merged_tip: None }))
            .collect()
    }

    /// Comments are followed from the session's first observation. Those that it finds on an issue
    /// or pull request that was known before are not news.
    fn start_following(&self, seen: &Observation, occasion: Occasion) -> Option<Change> {
        // A claim shows one pull request, and so not the comments on the rest.
        let is_partial =
            occasion == Occasion::Claim && (self.issue.is_some() || !self.tracked.is_empty());
        if self.follows_comments || is_partial || (seen.pulls.is_empty() && seen.issues.is_empty())
        {
            return None;
        }
        let known = seen.pulls.iter().filter(|(pull, _)| self.find(pull).is_some());
        let earlier = known
            .map(|(pull, feedback)| (&pull.repo, pull.number, feedback))
            .chain(seen.issues.iter().map(|issue| (&issue.repo, issue.number, &issue.comments)))
            .flat_map(|(repo, number, feedback)| {
                let comments = feedback.iter().filter(|item| item.kind.is_discussion());
                comments.map(move |comment| feedback_key(repo, number, &comment.id))
            });
        Some(Change::CommentsFollowed { earlier: earlier.collect() })
    }

    /// The change that stores the present state of `pull`, unless that is stored already.
    pub fn change_for(&self, mut pull: PullRequest) -> Option<Change> {
        let known = self.find(&pull).map(|tracked| &tracked.pull);
        if pull.mergeability == Mergeability::Unknown
            && known.is_some_and(|known| known.mergeability == Mergeability::Conflict)
        {
            pull.mergeability = Mergeability::Conflict;
        }
        // A merge cannot be undone, so any other state comes from an outdated reply.
        let is_stale = known.is_some_and(|known| known.state == PullState::Merged);
        (known != Some(&pull) && !is_stale)
            .then(|| Change::PullRequestSeen { pull: Box::new(pull) })
    }
}

/// Identifies one item of feedback on the pull request or issue of this number.
pub fn feedback_key(repo: &ForgeRepo, number: u64, id: &str) -> String {
    format!("{}#{number}:{id}", repo.id)
}

/// A pull request as a person names it: its number, and its repo's web address if they gave a URL.
pub fn parse_reference(text: &str) -> Result<(u64, Option<String>)> {
    let text = text.trim();
    let by_url = || {
        let (repo, rest) = text.rsplit_once("/pull/").or_else(|| text.rsplit_once("/pulls/"))?;
        let number = rest.split(['/', '#', '?']).next()?.parse().ok()?;
        repo.contains("://").then(|| (number, Some(repo.to_owned())))
    };
    text.trim_start_matches('#')
        .parse()
        .ok()
        .map(|number| (number, None))
        .or_else(by_url)
        .ok_or_else(|| {
            Error::new(
                ErrorCode::InvalidInput,
                format!("{:?} does not name a pull request", crate::text::cut(text, 100)),
            )
            .hint("give its number, such as 41, or its URL")
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        ports::{Feedback, FeedbackKind},
        rules::fixture::*,
    };

    #[test]
    fn comments_are_news_unless_they_predate_following_on_a_known_pull_request() {
        let with_comment = |number| {
            let comment = Feedback {
                id: "c".into(),
                kind: FeedbackKind::Conversation,
                ..Feedback::default()
            };
            (pull(number, PullState::Open), vec![comment, Feedback::default()])
        };
        let both = Observation { pulls: [1, 2].map(with_comment).into(), ..Observation::default() };
        let old = after(running(), [seen(pull(1, PullState::Open))]);
        assert_eq!(old.pulls.changes(&both, Occasion::Claim), [seen(pull(2, PullState::Open))]);

        let new = after(old.clone(), old.pulls.changes(&both, Occasion::Poll));
        assert_eq!(Vec::from_iter(&new.pulls.passed), ["#1:c"]);
        assert_eq!(new.pulls.changes(&both, Occasion::Poll), []);
    }

    #[test]
    fn an_unknown_mergeability_neither_clears_a_conflict_nor_counts_a_second() {
        let with = |mergeability| PullRequest { mergeability, ..pull(1, PullState::Open) };
        let mut record = running();
        for step in [
            Mergeability::Conflict,
            Mergeability::Unknown,
            Mergeability::Conflict,
            Mergeability::Clean,
            Mergeability::Conflict,
        ] {
            record = after(record.clone(), record.pulls.change_for(with(step)));
        }
        assert_eq!(record.pulls.tracked[0].conflicts, 2);
    }

    #[test]
    fn a_pull_request_is_named_by_number_or_url() {
        assert_eq!(parse_reference("#41"), Ok((41, None)));
        assert_eq!(
            parse_reference("https://example.com/a/b/pull/41/files#r1"),
            Ok((41, Some("https://example.com/a/b".into())))
        );
        assert_eq!(
            parse_reference("http://example.com/a/b/pulls/7"),
            Ok((7, Some("http://example.com/a/b".into())))
        );
        assert!(parse_reference("https://example.com/a/b/issues/7").is_err());
    }
}
