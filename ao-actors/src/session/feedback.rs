//! Stores what a forge shows of a session's pull requests and issue, and passes feedback on.

use ao_core::{
    Cause, Change, NoticeKind, Result,
    ports::{Feedback, PullRequest, PullState},
    rules::feedback::{self, Reach},
};

use super::{Sighting, Tending};

impl Tending {
    pub(super) async fn take_sighting(&mut self, sighting: Sighting, cause: &Cause) -> Result<()> {
        if self.record.phase.report().is_some() {
            return Ok(());
        }
        let pulls = &self.record.pulls;
        // All at once, so that no ending is derived from half of what was seen.
        let mut changes: Vec<Change> =
            sighting.pulls.iter().filter_map(|(pull, _)| pulls.sighting(pull.clone())).collect();
        let is_open = |pull: &PullRequest| pull.state == PullState::Open;
        changes.sort_by_key(|it| !matches!(it, Change::PullRequestSeen { pull } if is_open(pull)));
        changes.extend(
            sighting
                .issue
                .filter(|issue| pulls.issue.as_ref() != Some(issue))
                .map(|issue| Change::IssueSeen { issue: Box::new(issue) }),
        );
        changes.extend(
            (sighting.is_history || (sighting.catches_up && pulls.catching_up))
                .then_some(Change::EndingsSpent { merged_tip: None }),
        );
        if !changes.is_empty() {
            self.store_by(cause, changes).await?;
            self.ending.reconsider();
        }
        for (pull, items) in &sighting.pulls {
            self.pass_feedback(pull, items, cause).await?;
        }
        Ok(())
    }

    async fn pass_feedback(
        &mut self,
        pull: &PullRequest,
        items: &[Feedback],
        cause: &Cause,
    ) -> Result<()> {
        let (Some(tracked), Ok(loaded)) =
            (self.record.pulls.find(pull), self.shared.settings(self.id().project()))
        else {
            return Ok(());
        };
        let reach = Reach::of(&self.record, &self.activity, self.takes_automatic_messages());
        let passing =
            feedback::pass(&self.record, tracked, items, &loaded.settings.feedback, reach);
        if !passing.to_agent.is_empty() {
            let passed = Change::FeedbackPassed { items: passing.to_agent, to_agent: true };
            self.inform(passing.message, cause, Some(passed)).await?;
        }
        if !passing.to_person.is_empty() {
            let passed = Change::FeedbackPassed { items: passing.to_person, to_agent: false };
            self.store_by(cause, [passed]).await?;
            self.announce(NoticeKind::Feedback, cause, &passing.notice);
        }
        Ok(())
    }
}
