//! Reads the reviews and comments of a pull request or an issue.

use std::{
    collections::{BTreeMap, HashMap},
    sync::OnceLock,
    time::Duration,
};

use ao_core::{
    Error, Result, Timestamp,
    ports::{Feedback, FeedbackKind, ForgeRepo, Review},
};

use super::{
    permissions,
    replies::{self, Comment, Pull, User},
    rest::Rest,
};
use crate::cache::Cache;

const CACHE_LIFETIME: Duration = Duration::from_secs(300);
/// The id of the account that Actions jobs write as. The API marks no other bot.
const ACTIONS_USER: i64 = -2;

pub(super) struct CommentCache {
    /// The id of the token's user. Gitea's token comes from a variable, so it never changes.
    own_id: OnceLock<i64>,
    /// By repo id and user id.
    can_push: Cache<(String, i64), Option<bool>>,
    /// By the list's path, its length, and the time of its last change.
    lists: Cache<(String, u64, Timestamp), Vec<Comment>>,
}

impl CommentCache {
    pub(super) fn new() -> Self {
        Self {
            own_id: OnceLock::new(),
            can_push: Cache::new(CACHE_LIFETIME),
            lists: Cache::new(CACHE_LIFETIME),
        }
    }
}

/// Reads comments in one repo, during one call.
pub(super) struct CommentReader<'a> {
    pub(super) rest: &'a Rest,
    pub(super) cache: &'a CommentCache,
    pub(super) repo: &'a ForgeRepo,
    /// Why comments were left out.
    pub(super) unreadable: Option<Error>,
}

impl CommentReader<'_> {
    /// The combined verdict on an open pull request, and all that was written on it.
    pub(super) async fn on_pull(&mut self, pull: &Pull) -> Result<(Review, Vec<Feedback>)> {
        let path = format!("repos/{}/pulls/{}/reviews", self.repo.name, pull.number);
        let mut reviews: Vec<replies::Review> = self.rest.list(&path, |_| false).await?;
        reviews.retain(|review| review.state != "PENDING");
        reviews.sort_by_key(|review| review.id);

        let (verdict, mut all) = self.verdict(&reviews).await?;
        all.extend(self.open_threads(&path, &reviews).await?);
        let mut discussion = Vec::new();
        for review in reviews.iter().filter(|it| !it.dismissed && !it.body.trim().is_empty()) {
            if matches!(&*review.state, "COMMENT" | "APPROVED") && self.knows_own_id().await? {
                discussion.push(self.review_item(FeedbackKind::Review, review, &reviews).await?);
            }
        }
        discussion.extend(
            self.conversation(pull.number, pull.comments, pull.updated_at, &reviews).await?,
        );
        discussion.sort_by_key(|item| item.written_at);
        Ok((verdict, [all, discussion].concat()))
    }

    /// The comments on an issue, or on a pull request outside its reviews. `count` and `updated_at`
    /// show whether they can have changed.
    pub(super) async fn conversation(
        &mut self,
        number: u64,
        count: u64,
        updated_at: Timestamp,
        reviews: &[replies::Review],
    ) -> Result<Vec<Feedback>> {
        let path = format!("repos/{}/issues/{number}/comments", self.repo.name);
        let mut all = Vec::new();
        for comment in self.list(path, count, updated_at).await? {
            all.push(self.comment_item(FeedbackKind::Conversation, comment, reviews).await?);
        }
        Ok(all)
    }

    /// Combines each reviewer's latest verdict, and returns the requests for changes.
    async fn verdict(&self, reviews: &[replies::Review]) -> Result<(Review, Vec<Feedback>)> {
        let by_reviewer: BTreeMap<_, _> = (reviews.iter())
            .filter(|it| matches!(&*it.state, "APPROVED" | "REQUEST_CHANGES" | "REQUEST_REVIEW"))
            .map(|review| (review.user.as_ref().map(|user| user.id), review))
            .collect();
        let (mut verdicts, mut requests) = (Vec::new(), Vec::new());
        for review in by_reviewer.into_values().filter(|review| !review.dismissed) {
            if review.state == "REQUEST_REVIEW" {
                verdicts.push(Review::Pending);
                continue;
            }
            let item = self.review_item(FeedbackKind::ChangesRequested, review, reviews).await?;
            let approves = review.state == "APPROVED";
            if item.can_push {
                verdicts.push(if approves { Review::Approved } else { Review::ChangesRequested });
            }
            requests.extend((!approves).then_some(item));
        }
        let by_weight = [Review::ChangesRequested, Review::Approved, Review::Pending];
        Ok((by_weight.into_iter().find(|v| verdicts.contains(v)).unwrap_or_default(), requests))
    }

    /// Gitea has no thread ids. The comments on one line form a thread, and its first comment says
    /// whether it is resolved.
    async fn open_threads(
        &mut self,
        reviews_path: &str,
        reviews: &[replies::Review],
    ) -> Result<Vec<Feedback>> {
        let mut comments = Vec::new();
        for review in reviews {
            let path = format!("{reviews_path}/{}/comments", review.id);
            comments.extend(self.list(path, review.comments_count, review.submitted_at).await?);
        }
        comments.sort_by_key(|comment| comment.id);
        let (mut threads, mut all) = (HashMap::new(), Vec::new());
        for comment in comments {
            let (path, lines) =
                (comment.path.clone(), [comment.position, comment.original_position]);
            let &mut (first, is_resolved) = threads
                .entry((path.clone(), lines))
                .or_insert((comment.id, comment.resolver.is_some()));
            let is_reply = comment.id != first;
            let mut item = self.comment_item(FeedbackKind::Comment, comment, reviews).await?;
            (item.path, item.line) = (Some(path), lines.into_iter().find(|&line| line > 0));
            all.extend((!(is_resolved || is_reply && item.is_own)).then_some(item));
        }
        Ok(all)
    }

    /// Empty if the token may not read the list, or may not learn which comments are its user's.
    async fn list(&mut self, path: String, count: u64, updated: Timestamp) -> Result<Vec<Comment>> {
        if count == 0 || !self.knows_own_id().await? {
            return Ok(Vec::new());
        }
        let key = (path, count, updated);
        if let Some(comments) = self.cache.lists.get(&key) {
            return Ok(comments);
        }
        let found: Option<Vec<_>> = self.rest.find_if_allowed(&key.0, &mut self.unreadable).await?;
        Ok(found
            .inspect(|comments| self.cache.lists.put(key, comments.clone()))
            .unwrap_or_default())
    }

    async fn knows_own_id(&mut self) -> Result<bool> {
        if self.cache.own_id.get().is_none()
            && let Some(User { id, .. }) =
                self.rest.find_if_allowed("user", &mut self.unreadable).await?
        {
            self.cache.own_id.get_or_init(|| id);
        }
        Ok(self.cache.own_id.get().is_some())
    }

    async fn review_item(
        &self,
        kind: FeedbackKind,
        review: &replies::Review,
        reviews: &[replies::Review],
    ) -> Result<Feedback> {
        let mut item = self.written_by(review.user.as_ref(), reviews).await?;
        (item.id, item.kind) = (format!("review:{}", review.id), kind);
        (item.text, item.url) = (review.body.clone(), Some(review.html_url.clone()));
        item.written_at = review.submitted_at;
        Ok(item)
    }

    async fn comment_item(
        &self,
        kind: FeedbackKind,
        comment: Comment,
        reviews: &[replies::Review],
    ) -> Result<Feedback> {
        let mut item = self.written_by(comment.user.as_ref(), reviews).await?;
        (item.id, item.kind) = (format!("comment:{}", comment.id), kind);
        (item.text, item.url) = (comment.body, Some(comment.html_url));
        item.written_at = comment.created_at;
        Ok(item)
    }

    /// Feedback with only its author filled in.
    async fn written_by(
        &self,
        user: Option<&User>,
        reviews: &[replies::Review],
    ) -> Result<Feedback> {
        let Some(user) = user else { return Ok(build!(Feedback { source: "ghost".into() })) };
        let has_official_review = || {
            let mut theirs =
                reviews.iter().filter(|r| r.user.as_ref().is_some_and(|u| u.id == user.id));
            theirs.any(|review| review.official && review.state != "REQUEST_REVIEW")
        };
        let ask = permissions::can_push(self.rest, self.repo, user);
        let can_push =
            self.cache.can_push.get_or_fetch((self.repo.id.clone(), user.id), ask).await?;
        Ok(build!(Feedback {
            source: user.login.clone(),
            can_push: can_push.unwrap_or_else(has_official_review),
            is_bot: user.id == ACTIONS_USER,
            is_own: self.cache.own_id.get() == Some(&user.id),
        }))
    }
}
