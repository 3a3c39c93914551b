//! A session's pull requests and issue: which are its own, and what is remembered of them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::guard::Who;
use crate::{
    Change, Error, ErrorCode, Event, Result, Timestamp,
    ports::{Issue, Mergeability, PullRequest, PullState},
};

/// A forge may add commits that the repo never gets, so a few earlier heads are remembered.
const HEADS_KEPT: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pulls {
    pub tracked: Vec<Tracked>,
    pub issue: Option<Issue>,
    /// The closing of the issue that has had its effect.
    pub spent_closing: Option<Timestamp>,
    /// The commit of the branch whose merge has had its effect.
    pub spent_tip: Option<String>,
    /// Whether the forge has not been seen since a restore. Nobody watched the terminated session,
    /// so what the first look finds finished was finished before a person brought it back.
    pub catching_up: bool,
    /// The feedback that has been passed on.
    pub passed: BTreeSet<String>,
    /// How many messages of feedback the agent has had since a person last wrote to it.
    pub messages: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tracked {
    pub pull: PullRequest,
    /// Its latest heads, newest first.
    pub heads: Vec<String>,
    /// How often it has come into conflict.
    pub conflicts: u32,
    /// Whether its merge or closing has had its effect.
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
            Change::FeedbackPassed { items, to_agent } => {
                self.passed.extend(items.iter().cloned());
                self.messages += u32::from(*to_agent);
            }
            Change::MessageQueued { .. } if Who::of(&event.cause) == Who::Person => {
                self.messages = 0
            }
            Change::MergeMade { .. } => self.catching_up = false,
            _ => {}
        }
    }

    /// The session is brought back, so nothing that is finished by now may end it again.
    pub fn revive(&mut self, merged_tip: Option<&str>) {
        self.spend(merged_tip);
        self.catching_up = true;
    }

    fn spend(&mut self, merged_tip: Option<&str>) {
        for tracked in &mut self.tracked {
            tracked.spent = tracked.pull.state != PullState::Open;
        }
        self.spent_closing = self.issue.as_ref().and_then(|issue| issue.closed_at);
        self.spent_tip = merged_tip.map(str::to_owned).or(self.spent_tip.take());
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

    /// The change that a sighting of `pull` makes, if it makes one.
    pub fn sighting(&self, mut pull: PullRequest) -> Option<Change> {
        let known = self.find(&pull).map(|tracked| &tracked.pull);
        if pull.mergeability == Mergeability::Unknown
            && known.is_some_and(|known| known.mergeability == Mergeability::Conflict)
        {
            pull.mergeability = Mergeability::Conflict;
        }
        // A merge is final, so news to the contrary is old news.
        let is_stale = known.is_some_and(|known| known.state == PullState::Merged);
        (known != Some(&pull) && !is_stale)
            .then(|| Change::PullRequestSeen { pull: Box::new(pull) })
    }
}

/// Whether a pull request that was found by a branch's name is the session's. A name can be used
/// again, so a finished one must be younger than the session, or end in one of its commits.
pub fn adopts(pull: &PullRequest, spawned_at: Timestamp, head_is_ours: bool) -> bool {
    pull.state == PullState::Open || head_is_ours || pull.created_at > spawned_at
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
    use crate::rules::fixture::*;

    #[test]
    fn an_old_merged_pull_request_of_the_same_branch_name_is_not_adopted() {
        let merged = |second| PullRequest { created_at: at(second), ..pull(1, PullState::Merged) };
        assert!(!adopts(&merged(5), at(10), false));
        assert!(adopts(&merged(11), at(10), false));
        assert!(adopts(&merged(10), at(10), true), "forges round their times down to the second");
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
            record = after(record.clone(), record.pulls.sighting(with(step)));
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
