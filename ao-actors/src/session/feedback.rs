//! Stores what a forge shows of a session's pull requests and issue, and passes feedback on.

use ao_core::{
    Cause, Change, NoticeKind, Result,
    ports::Observation,
    rules::{
        feedback::{self, Availability, Subject},
        pulls::Occasion,
    },
};

use super::Tending;

impl Tending {
    /// `seen` holds only this session's pull requests and issue.
    pub(super) async fn take_observation(
        &mut self,
        seen: &Observation,
        occasion: Occasion,
        cause: &Cause,
    ) -> Result<()> {
        if self.record.phase.report().is_some() {
            return Ok(());
        }
        let changes = self.record.pulls.changes(seen, occasion);
        if !changes.is_empty() {
            self.store_by(cause, changes).await?;
            self.ending.reconsider();
        }
        let pulls = seen.pulls.iter().map(|(pull, feedback)| Subject::Pull(pull, feedback));
        let subjects: Vec<_> = pulls.chain(seen.issues.iter().map(Subject::Issue)).collect();
        for subject in subjects {
            self.pass_feedback(subject, cause).await?;
        }
        Ok(())
    }

    async fn pass_feedback(&mut self, subject: Subject<'_>, cause: &Cause) -> Result<()> {
        let Ok(loaded) = self.shared.settings(self.id().project()) else { return Ok(()) };
        let agent = Availability::of(&self.record, &self.activity, self.takes_automatic_messages());
        let routing = feedback::route(&self.record, subject, &loaded.settings.feedback, agent);
        if !routing.to_agent.is_empty() {
            let passed = Change::FeedbackPassed { items: routing.to_agent, to_agent: true };
            self.inform(routing.message, cause, Some(passed)).await?;
        }
        if !routing.to_person.is_empty() {
            let passed = Change::FeedbackPassed { items: routing.to_person, to_agent: false };
            self.store_by(cause, [passed]).await?;
            self.announce(NoticeKind::Feedback, cause, &routing.notice);
        }
        Ok(())
    }
}
