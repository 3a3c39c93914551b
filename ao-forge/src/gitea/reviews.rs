//! Reviews, their comments, and who can push.

use std::collections::{BTreeMap, HashMap};

use ao_core::{
    Result,
    ports::{Feedback, FeedbackKind, ForgeRepo, Review},
};
use reqwest::StatusCode;

use super::{
    Gitea,
    wire::{self, Comment, User},
};
use crate::remote::is_segment;

impl Gitea {
    /// The verdict on an open pull request, and what its reviewers ask for.
    pub(super) async fn reviews(
        &self,
        repo: &ForgeRepo,
        number: u64,
    ) -> Result<(Review, Vec<Feedback>)> {
        let path = format!("repos/{}/pulls/{number}/reviews", repo.name);
        let mut reviews: Vec<wire::Review> = self.list(&path, |_| false).await?;
        reviews.retain(|review| review.state != "PENDING");
        reviews.sort_by_key(|review| review.id);

        let stances = reviews.iter().filter(|review| {
            matches!(review.state.as_str(), "APPROVED" | "REQUEST_CHANGES" | "REQUEST_REVIEW")
        });
        let latest: BTreeMap<_, _> = stances.map(|r| (r.user.as_ref().map(|u| u.id), r)).collect();
        let (mut verdicts, mut feedback) = (Vec::new(), Vec::new());
        for review in latest.into_values().filter(|review| !review.dismissed) {
            if review.state == "REQUEST_REVIEW" {
                verdicts.push(Review::Pending);
                continue;
            }
            let mut item = self.written_by(repo, review.user.as_ref(), &reviews).await?;
            let approves = review.state == "APPROVED";
            if item.can_push {
                verdicts.push(if approves { Review::Approved } else { Review::ChangesRequested });
            }
            if !approves {
                item.id = format!("review:{}", review.id);
                item.kind = FeedbackKind::ChangesRequested;
                item.text = review.body.clone();
                item.url = Some(review.html_url.clone());
                feedback.push(item);
            }
        }
        for comment in self.open_comments(&path, &reviews).await? {
            let mut item = self.written_by(repo, comment.user.as_ref(), &reviews).await?;
            item.id = format!("comment:{}", comment.id);
            item.line = [comment.position, comment.original_position].into_iter().find(|&l| l > 0);
            (item.text, item.path, item.url) =
                (comment.body, Some(comment.path), Some(comment.html_url));
            feedback.push(item);
        }
        let by_weight = [Review::ChangesRequested, Review::Approved, Review::Pending];
        Ok((by_weight.into_iter().find(|v| verdicts.contains(v)).unwrap_or_default(), feedback))
    }

    /// Gitea has no thread ids: the comments on one line are a thread, and the first is marked
    /// when it is resolved.
    async fn open_comments(&self, path: &str, reviews: &[wire::Review]) -> Result<Vec<Comment>> {
        let mut all = Vec::new();
        for review in reviews.iter().filter(|review| review.comments_count > 0) {
            let key = (review.id, review.comments_count);
            let path = format!("{path}/{}/comments", review.id);
            all.extend(self.comments.get_or_fetch(key, self.get(&path)).await?);
        }
        if all.is_empty() {
            return Ok(all);
        }
        all.sort_by_key(|comment| comment.id);
        let me = self.me.get_or_fetch((), self.own_id()).await?;
        let mut threads = HashMap::new();
        all.retain(|comment| {
            let line = (comment.path.clone(), comment.position, comment.original_position);
            let &mut (first, is_resolved) =
                threads.entry(line).or_insert((comment.id, comment.resolver.is_some()));
            let is_mine = comment.user.as_ref().is_some_and(|user| user.id == me);
            !is_resolved && (comment.id == first || !is_mine)
        });
        Ok(all)
    }

    async fn own_id(&self) -> Result<i64> {
        let reply = self.fetch("user").await?;
        // Without it an agent would be sent its own replies, so this is no time to guess.
        if reply.status == StatusCode::FORBIDDEN {
            return Err(self.connection.refusal(&reply).hint("give the token the read:user scope"));
        }
        Ok(self.connection.json::<User>(&reply)?.id)
    }

    /// Feedback with only its author filled in.
    async fn written_by(
        &self,
        repo: &ForgeRepo,
        user: Option<&User>,
        reviews: &[wire::Review],
    ) -> Result<Feedback> {
        /// The account that Actions jobs write as, which is the only bot that the API marks.
        const ACTIONS: i64 = -2;
        let Some(user) = user else { return Ok(build!(Feedback { source: "ghost".into() })) };
        let key = (repo.id.clone(), user.id);
        let has_official_review = || {
            let mut theirs =
                reviews.iter().filter(|r| r.user.as_ref().is_some_and(|u| u.id == user.id));
            theirs.any(|review| review.official && review.state != "REQUEST_REVIEW")
        };
        let can_push = self.writers.get_or_fetch(key, self.can_push(repo, user)).await?;
        Ok(build!(Feedback {
            source: user.login.clone(),
            can_push: can_push.unwrap_or_else(has_official_review),
            is_bot: user.id == ACTIONS,
        }))
    }

    /// `None` if Gitea will not say.
    async fn can_push(&self, repo: &ForgeRepo, user: &User) -> Result<Option<bool>> {
        if user.id <= 0 || !is_segment(&user.login) {
            return Ok(Some(false));
        }
        let repo = format!("repos/{}", repo.name);
        let reply = self.fetch(&format!("{repo}/collaborators/{}/permission", user.login)).await?;
        match reply.status {
            StatusCode::NOT_FOUND => Ok(Some(false)),
            // Only a repo's admins may ask. Where there are no teams, its assignees are its writers.
            StatusCode::FORBIDDEN => {
                if self.fetch(&format!("{repo}/teams")).await?.status
                    != StatusCode::METHOD_NOT_ALLOWED
                {
                    return Ok(None);
                }
                let writers: Vec<User> = self.get(&format!("{repo}/assignees")).await?;
                Ok(Some(writers.iter().any(|writer| writer.id == user.id)))
            }
            _ => {
                let wire::Permission { permission } = self.connection.json(&reply)?;
                Ok(Some(matches!(permission.as_str(), "write" | "admin" | "owner")))
            }
        }
    }
}
