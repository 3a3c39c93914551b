//! Reads reviews and comments when they may have changed, and finds out which authors can push.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use ao_core::{
    Result, Timestamp,
    ports::{Feedback, FeedbackKind},
};

use super::{
    graphql::GraphQl,
    queries::{self, List, Lookup},
    replies::{Comment, Issue, Page, Pull},
};
use crate::cache::Cache;

const LISTS_PER_QUERY: usize = 100;
const LIST_LIFETIME: Duration = Duration::from_secs(3600);
const PERMISSION_LIFETIME: Duration = Duration::from_secs(900);

/// The id of a thread, pull request or issue, and the field that has the comments.
type Key = (String, &'static str);

/// What shows that a list of comments may have changed.
#[derive(Clone, Default)]
struct Version {
    count: u64,
    /// This shows a comment that was deleted and written again.
    updated_at: Timestamp,
    head: String,
}

impl Version {
    /// A push changes `updated_at` too, and is no reason to read the comments again.
    fn is_newer_than(&self, old: &Self) -> bool {
        self.count != old.count || (self.updated_at != old.updated_at && self.head == old.head)
    }
}

pub(super) struct CommentReader {
    lists: Cache<Key, (Version, Arc<[Comment]>)>,
    /// By repo id and login.
    can_push: Cache<(String, String), bool>,
}

/// The comments of some pull requests and issues.
pub(super) struct Comments(HashMap<Key, Arc<[Comment]>>);

impl CommentReader {
    pub(super) fn new() -> Self {
        Self { lists: Cache::new(LIST_LIFETIME), can_push: Cache::new(PERMISSION_LIFETIME) }
    }

    pub(super) async fn read(
        &self,
        graphql: &GraphQl,
        repo_id: &str,
        pulls: &[Pull],
        issues: &[Issue],
    ) -> Result<Comments> {
        let (mut lists, mut outdated) = (HashMap::new(), Vec::new());
        for (list, id, version) in lists_of(pulls, issues) {
            let key = (id.to_owned(), list.field);
            match self.lists.get(&key).filter(|(cached, _)| !version.is_newer_than(cached)) {
                Some((cached, comments)) => {
                    if cached.head != version.head {
                        self.lists.put(key.clone(), (version, comments.clone()));
                    }
                    lists.insert(key, comments);
                }
                None => outdated.push((list, key, version)),
            }
        }
        for batch in outdated.chunks(LISTS_PER_QUERY) {
            let first_pages = batch.iter().map(|(list, (id, _), _)| (list, id.as_str(), None));
            let data = graphql.query(queries::pages(first_pages)).await?.data;
            let mut fetched = Vec::new();
            for (index, (list, (id, _), _)) in batch.iter().enumerate() {
                let mut page: Page<_> = graphql.field(&data[queries::alias(index)], list.field)?;
                graphql.read_rest(&mut page, list, id).await?;
                fetched.push(page.nodes);
            }
            self.mark_writers(graphql, repo_id, &mut fetched).await?;
            for ((_, key, version), comments) in batch.iter().zip(fetched) {
                let comments = Arc::<[_]>::from(comments);
                self.lists.put(key.clone(), (version.clone(), comments.clone()));
                lists.insert(key.clone(), comments);
            }
        }
        Ok(Comments(lists))
    }

    /// A comment in a conversation does not say whether its author can push, so this asks. GitHub
    /// answers only a token that can push itself. Without an answer, only the owner is marked.
    async fn mark_writers(
        &self,
        graphql: &GraphQl,
        repo_id: &str,
        lists: &mut [Vec<Comment>],
    ) -> Result<()> {
        let key = |login: &str| (repo_id.to_owned(), login.to_owned());
        let comments: Vec<_> =
            lists.iter_mut().flatten().filter(|it| it.author_association.is_some()).collect();
        let mut can_push: BTreeMap<String, Option<bool>> = (comments.iter())
            .filter_map(|comment| comment.user())
            .map(|login| (login.to_owned(), self.can_push.get(&key(login))))
            .collect();
        let unknown: Vec<_> =
            can_push.iter().filter(|it| it.1.is_none()).map(|it| it.0.clone()).collect();
        for batch in unknown.chunks(LISTS_PER_QUERY) {
            let lookups: Vec<_> = batch.iter().map(|login| Lookup::Collaborator(login)).collect();
            let data = graphql.query(queries::lookups(repo_id, &lookups)).await?.data;
            for (index, login) in batch.iter().enumerate() {
                let permission = &data["node"][queries::alias(index)]["edges"][0]["permission"];
                let is_writer = matches!(permission.as_str(), Some("ADMIN" | "MAINTAIN" | "WRITE"));
                self.can_push.put(key(login), is_writer);
                can_push.insert(login.clone(), Some(is_writer));
            }
        }
        for comment in comments {
            comment.author_can_push_to_repository = comment.author_association.as_deref()
                == Some("OWNER")
                || comment.user().is_some_and(|login| can_push[login] == Some(true));
        }
        Ok(())
    }
}

/// Each list that has comments, with the id of its owner.
fn lists_of<'a>(pulls: &'a [Pull], issues: &'a [Issue]) -> Vec<(List, &'a str, Version)> {
    let (mut threads, mut others) = (Vec::new(), Vec::new());
    for pull in pulls.iter().filter(|pull| pull.is_open()) {
        let version =
            |count| Version { count, updated_at: pull.updated_at, head: pull.head_ref_oid.clone() };
        for thread in pull.open_threads() {
            let count = pull.total_comments_count.unwrap_or_default();
            threads.push((List::thread_comments(), thread.id.as_str(), version(count)));
        }
        // A review cannot be deleted, so the count alone shows a new one.
        let count = pull.reviews.as_ref().map_or(0, |reviews| reviews.total_count);
        others.push((List::reviews(), pull.id.as_str(), Version { count, ..Version::default() }));
        others.push((
            List::conversation("PullRequest"),
            &pull.id,
            version(pull.comments.total_count),
        ));
    }
    for issue in issues {
        let (count, updated_at) = (issue.comments.total_count, issue.updated_at);
        let version = Version { count, updated_at, head: String::new() };
        others.push((List::conversation("Issue"), &issue.id, version));
    }
    others.retain(|(_, _, version)| version.count > 0);
    threads.into_iter().chain(others).collect()
}

impl Comments {
    pub(super) fn on_pull(&self, pull: &Pull) -> Vec<Feedback> {
        if !pull.is_open() {
            return Vec::new();
        }
        let requests = pull.verdicts("CHANGES_REQUESTED");
        let mut all: Vec<_> =
            requests.map(|it| it.feedback(FeedbackKind::ChangesRequested)).collect();
        for thread in pull.open_threads() {
            for (index, comment) in self.list(&thread.id, "comments").iter().enumerate() {
                let is_own_reply = index > 0 && comment.viewer_did_author;
                if comment.is_visible() && !is_own_reply {
                    let mut item = comment.feedback(FeedbackKind::Comment);
                    item.path = Some(thread.path.clone());
                    item.line = thread.line.or(thread.original_line);
                    all.push(item);
                }
            }
        }
        all.extend(self.discussion(&pull.id));
        all
    }

    /// The conversation of a pull request or issue, with the text of reviews, oldest first.
    pub(super) fn discussion(&self, id: &str) -> Vec<Feedback> {
        let reviews = self.list(id, "reviews");
        let mut all: Vec<_> = (reviews.iter())
            .filter(|it| it.is_visible() && matches!(&*it.state, "COMMENTED" | "APPROVED"))
            .map(|review| review.feedback(FeedbackKind::Review))
            .collect();
        for comment in self.list(id, "comments").iter().filter(|it| it.is_visible()) {
            let mut item = comment.feedback(FeedbackKind::Conversation);
            // A review tells any token whether its author can push.
            item.can_push |= reviews.iter().any(|review| {
                review.author_can_push_to_repository
                    && review.user().is_some_and(|login| Some(login) == comment.user())
            });
            all.push(item);
        }
        all.sort_by_key(|item| item.written_at);
        all
    }

    fn list(&self, owner_id: &str, field: &'static str) -> &[Comment] {
        self.0.get(&(owner_id.to_owned(), field)).map_or(&[], |comments| comments)
    }
}
