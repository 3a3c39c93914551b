//! A session's pull requests and issue: which are its own, and what is remembered of them.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};

use super::guard::Who;
use crate::{
    Cause, Change, Error, ErrorCode, Event, Result, Timestamp,
    ports::{Issue, Mergeability, PullRequest, PullState, Site, Watchlist},
};

/// A forge may add commits that the repo never gets, so a few earlier heads are remembered.
const HEADS_KEPT: usize = 5;
/// How many pull requests of one repo a forge gives in one answer.
const BATCH: usize = 25;
/// How many batches a host is asked for in one `poll_interval`.
const BATCHES_PER_INTERVAL: u32 = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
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
            Change::EndingAnnounced => self.spend_only(&event.cause),
            Change::FeedbackPassed { items, to_agent } => {
                self.passed.extend(items.iter().cloned());
                self.messages += u32::from(*to_agent);
                self.withheld += if *to_agent { 0 } else { items.len() };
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
    pub fn revive(&mut self, merged_tip: Option<&str>) {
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

/// Whether the name of its branch is enough to make a pull request the session's. If not, it must
/// end in one of the session's commits: a name can be used again, and a session may check out a
/// branch only to look at it.
pub fn name_suffices(pull: &PullRequest, site: &Site, spawned_at: Timestamp) -> bool {
    let is_own = pull.head_branch == site.branch
        || pull.head_branch.starts_with(&format!("ao/{}/", site.session));
    is_own && (pull.state == PullState::Open || pull.created_at > spawned_at)
}

/// How many batches it takes to look at one repo's list.
pub fn batches(list: &Watchlist) -> usize {
    list.pulls.len().div_ceil(BATCH).max(1)
}

/// The time between polls, given the batches that the busiest host is asked for in each. It grows
/// with them, so that a fleet's share of an hourly limit does not.
pub fn pause(interval: Duration, batches: usize) -> Duration {
    let batches = u32::try_from(batches).unwrap_or(u32::MAX).max(BATCHES_PER_INTERVAL);
    (interval / BATCHES_PER_INTERVAL).saturating_mul(batches)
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
        let site = running().site;
        let from_own = |pull| PullRequest { head_branch: site.branch.clone(), ..pull };
        assert!(!name_suffices(&from_own(merged(5)), &site, at(10)));
        assert!(name_suffices(&from_own(merged(11)), &site, at(10)));
    }

    #[test]
    fn a_branch_that_the_session_only_visited_does_not_make_a_pull_request_its_own() {
        let suffices = |branch: &str| {
            let open = PullRequest { head_branch: branch.into(), ..pull(1, PullState::Open) };
            name_suffices(&open, &running().site, at(0))
        };
        assert_eq!(["ao/app-1/y", "ao/app-10/y", "theirs"].map(suffices), [true, false, false]);
    }

    #[test]
    fn the_pause_grows_once_a_host_has_over_four_batches() {
        let seconds = |repos: usize, each: u64| {
            let list = Watchlist { pulls: (0..each).collect(), ..Watchlist::default() };
            pause(Duration::from_secs(30), repos * batches(&list)).as_secs()
        };
        assert_eq!([seconds(0, 0), seconds(1, 100), seconds(4, 25), seconds(4, 0)], [30; 4]);
        assert_eq!([seconds(1, 200), seconds(20, 5)], [60, 150]);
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
