//! The types of GitHub's replies. It adds values to its enums over time, so they are read as text.

use ao_core::{Timestamp, ports as port};
use port::{Checks, Feedback, FeedbackKind, ForgeRepo, Mergeability, PullState};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Page<T> {
    pub(super) page_info: PageInfo,
    pub(super) nodes: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PageInfo {
    pub(super) has_next_page: bool,
    pub(super) end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Repo {
    id: String,
    name_with_owner: String,
    parent: Option<Box<Repo>>,
}

impl Repo {
    pub(super) fn located(&self, host: &str) -> port::Located {
        let named = |repo: &Self| {
            build!(ForgeRepo {
                host: host.into(),
                id: repo.id.clone(),
                name: repo.name_with_owner.clone()
            })
        };
        build!(port::Located { repo: named(self), parent: self.parent.as_deref().map(named) })
    }
}

/// A pull request as a search by branch shows it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PullSummary {
    pub(super) number: u64,
    state: String,
    closed_at: Option<Timestamp>,
}

impl PullSummary {
    pub(super) fn ended_before(&self, since: Timestamp) -> bool {
        // GitHub's times are in whole seconds.
        state(&self.state) != PullState::Open
            && self.closed_at.is_some_and(|closed| since.since(closed).as_secs() > 0)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pull {
    pub(super) id: String,
    pub(super) number: u64,
    pub(super) url: String,
    title: String,
    state: String,
    is_draft: bool,
    created_at: Timestamp,
    pub(super) updated_at: Timestamp,
    pub(super) total_comments_count: Option<u64>,
    pub(super) head_ref_oid: String,
    head_ref_name: String,
    head_repository: Option<Node>,
    base_ref_name: String,
    mergeable: String,
    merge_state_status: String,
    review_decision: Option<String>,
    review_requests: Option<Count>,
    pub(super) comments: Count,
    pub(super) reviews: Option<Count>,
    pub(super) status_check_rollup: Option<Rollup>,
    /// Whether the token was refused the rollup, or a part of it. This is filled in afterwards.
    #[serde(skip)]
    pub(super) is_rollup_forbidden: bool,
    pub(super) latest_opinionated_reviews: Option<Page<Comment>>,
    pub(super) review_threads: Page<Thread>,
}

#[derive(Deserialize)]
struct Node {
    id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Count {
    pub(super) total_count: u64,
}

impl Pull {
    pub(super) fn is_open(&self) -> bool {
        state(&self.state) == PullState::Open
    }

    pub(super) fn describe(&self, repo: &ForgeRepo, checks: Checks) -> port::PullRequest {
        build!(port::PullRequest {
            repo: repo.clone(),
            number: self.number,
            url: self.url.clone(),
            title: self.title.clone(),
            state: state(&self.state),
            is_draft: self.is_draft,
            head: self.head_ref_oid.clone(),
            head_branch: self.head_ref_name.clone(),
            head_repo_id: self.head_repository.as_ref().map(|repo| repo.id.clone()),
            base_branch: self.base_ref_name.clone(),
            created_at: self.created_at,
            checks: checks,
            review: self.review(),
            mergeability: self.mergeability(),
        })
    }

    pub(super) fn open_threads(&self) -> impl Iterator<Item = &Thread> {
        self.review_threads.nodes.iter().filter(|thread| !thread.is_resolved)
    }

    /// Each reviewer's latest approval or request for changes.
    pub(super) fn verdicts(&self, state: &str) -> impl Iterator<Item = &Comment> {
        let all = self.latest_opinionated_reviews.iter().flat_map(|page| &page.nodes);
        all.filter(move |review| review.state == state)
    }

    /// `reviewDecision` is null unless a branch rule requires reviews, so the reviews count too.
    fn review(&self) -> port::Review {
        let a_writer =
            |state| self.verdicts(state).any(|review| review.author_can_push_to_repository);
        match self.review_decision.as_deref() {
            Some("CHANGES_REQUESTED") => port::Review::ChangesRequested,
            _ if a_writer("CHANGES_REQUESTED") => port::Review::ChangesRequested,
            Some("APPROVED") => port::Review::Approved,
            Some(_) => port::Review::Pending,
            None if a_writer("APPROVED") => port::Review::Approved,
            None if self.review_requests.as_ref().is_some_and(|asked| asked.total_count > 0) => {
                port::Review::Pending
            }
            None => port::Review::None,
        }
    }

    fn mergeability(&self) -> Mergeability {
        match (self.mergeable.as_str(), self.merge_state_status.as_str()) {
            ("CONFLICTING", _) => Mergeability::Conflict,
            ("MERGEABLE", "CLEAN" | "HAS_HOOKS" | "UNSTABLE") => Mergeability::Clean,
            ("MERGEABLE", "BLOCKED" | "BEHIND" | "DRAFT") => Mergeability::Blocked,
            _ => Mergeability::Unknown,
        }
    }
}

fn state(state: &str) -> PullState {
    match state {
        "MERGED" => PullState::Merged,
        "CLOSED" => PullState::Closed,
        _ => PullState::Open,
    }
}

/// All the checks of one commit.
#[derive(Deserialize)]
pub(super) struct Rollup {
    pub(super) id: String,
    /// GitHub's summary of them.
    pub(super) state: String,
    pub(super) commit: Option<Commit>,
    /// A check that the token may not read is `None`.
    pub(super) contexts: Page<Option<Context>>,
}

#[derive(Deserialize)]
pub(super) struct Commit {
    pub(super) oid: String,
}

/// A check run, a commit status, or some newer sort of check of which only the type is known.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Context {
    #[serde(rename = "__typename")]
    pub(super) type_name: String,
    pub(super) database_id: Option<u64>,
    #[serde(alias = "context", default)]
    pub(super) name: String,
    #[serde(alias = "state")]
    pub(super) conclusion: Option<String>,
    #[serde(alias = "description")]
    pub(super) title: Option<String>,
    #[serde(alias = "targetUrl")]
    pub(super) details_url: Option<String>,
    #[serde(default)]
    pub(super) check_suite: Suite,
}

/// The checks of one run of a workflow, or those that one app made for a commit.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Suite {
    pub(super) database_id: Option<u64>,
    /// `None` for an app other than Actions, or if the token may not read Actions.
    pub(super) workflow_run: Option<WorkflowRun>,
}

#[derive(Deserialize, PartialEq)]
pub(super) struct WorkflowRun {
    pub(super) event: String,
    pub(super) workflow: Workflow,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(super) struct Workflow {
    pub(super) database_id: Option<u64>,
    pub(super) name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Thread {
    pub(super) id: String,
    is_resolved: bool,
    pub(super) path: String,
    pub(super) line: Option<u64>,
    pub(super) original_line: Option<u64>,
}

/// A review, a comment in a review thread, or a comment in a conversation.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Comment {
    id: String,
    /// Empty in a conversation.
    #[serde(default)]
    pub(super) state: String,
    body: String,
    url: String,
    published_at: Option<Timestamp>,
    is_minimized: bool,
    pub(super) viewer_did_author: bool,
    author: Option<Author>,
    /// GitHub sends this for a review. In a conversation it is filled in afterwards.
    #[serde(default)]
    pub(super) author_can_push_to_repository: bool,
    /// Only in a review thread.
    pull_request_review: Option<ParentReview>,
    /// Only in a conversation.
    pub(super) author_association: Option<String>,
}

#[derive(Clone, Deserialize)]
struct Author {
    #[serde(rename = "__typename")]
    type_name: String,
    login: String,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ParentReview {
    author_can_push_to_repository: bool,
}

impl Comment {
    /// The author's login, unless the author is a bot or a deleted account.
    pub(super) fn user(&self) -> Option<&str> {
        self.author.as_ref().filter(|it| it.type_name == "User").map(|it| it.login.as_str())
    }

    /// Whether it has text that others can see. The token's user is also shown their own drafts.
    pub(super) fn is_visible(&self) -> bool {
        self.state != "PENDING" && !self.is_minimized && !self.body.trim().is_empty()
    }

    pub(super) fn feedback(&self, kind: FeedbackKind) -> Feedback {
        let review = self.pull_request_review.as_ref();
        build!(Feedback {
            id: self.id.clone(),
            kind: kind,
            source: self.author.as_ref().map_or("ghost", |author| &author.login).into(),
            can_push: self.author_can_push_to_repository
                || review.is_some_and(|review| review.author_can_push_to_repository),
            is_bot: self.author.as_ref().is_some_and(|author| author.type_name == "Bot"),
            is_own: self.viewer_did_author,
            written_at: self.published_at.unwrap_or_default(),
            text: self.body.clone(),
            url: Some(self.url.clone()),
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Issue {
    pub(super) id: String,
    number: u64,
    url: String,
    title: String,
    #[serde(default)]
    body: String,
    state: String,
    pub(super) updated_at: Timestamp,
    closed_at: Option<Timestamp>,
    pub(super) comments: Count,
}

impl Issue {
    pub(super) fn describe(&self, repo: &ForgeRepo, comments: Vec<Feedback>) -> port::Issue {
        build!(port::Issue {
            repo: repo.clone(),
            number: self.number,
            url: self.url.clone(),
            title: self.title.clone(),
            body: self.body.clone(),
            comments: comments,
            closed_at: self.closed_at.filter(|_| self.state == "CLOSED"),
        })
    }
}
