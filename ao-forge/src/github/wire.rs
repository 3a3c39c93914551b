//! GitHub's replies, and what they mean. Its enums grow, so they are read as text.

use ao_core::{Timestamp, ports as port};
use port::{Checks, Feedback, FeedbackKind, ForgeRepo, Mergeability, PullState};
use serde::Deserialize;

use crate::checks::{self, Check};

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
pub(super) struct Found {
    pub(super) number: u64,
    state: String,
    closed_at: Option<Timestamp>,
}

impl Found {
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
    url: String,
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
    pub(super) status_check_rollup: Option<Rollup>,
    pub(super) latest_opinionated_reviews: Option<Page<Review>>,
    pub(super) review_threads: Page<Thread>,
}

#[derive(Deserialize)]
struct Node {
    id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Count {
    total_count: u64,
}

impl Pull {
    pub(super) fn is_open(&self) -> bool {
        state(&self.state) == PullState::Open
    }

    pub(super) fn describe(&self, repo: &ForgeRepo) -> port::PullRequest {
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
            checks: checks::verdict(&self.checks()),
            review: self.review(),
            mergeability: self.mergeability(),
        })
    }

    /// Just after a push, the rollup can still be that of the commit before.
    pub(super) fn checks(&self) -> Vec<Check> {
        let is_current =
            |r: &&Rollup| r.commit.as_ref().is_some_and(|c| c.oid == self.head_ref_oid);
        let rollup = self.status_check_rollup.iter().filter(is_current);
        checks::latest(rollup.flat_map(|rollup| &rollup.contexts.nodes).map(Context::check))
    }

    pub(super) fn requested_changes(&self) -> impl Iterator<Item = Feedback> {
        self.reviews("CHANGES_REQUESTED").map(|review| {
            let mut feedback = review.remark.feedback(review.author_can_push_to_repository);
            feedback.kind = FeedbackKind::ChangesRequested;
            feedback
        })
    }

    pub(super) fn open_threads(&self) -> impl Iterator<Item = &Thread> {
        self.review_threads.nodes.iter().filter(|thread| self.is_open() && !thread.is_resolved)
    }

    fn reviews(&self, state: &str) -> impl Iterator<Item = &Review> {
        let all = self.latest_opinionated_reviews.iter().flat_map(|page| &page.nodes);
        all.filter(move |review| review.remark.state == state)
    }

    /// `reviewDecision` alone will not do: it is null unless the branch has a rule.
    fn review(&self) -> port::Review {
        let a_writer =
            |state| self.reviews(state).any(|review| review.author_can_push_to_repository);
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

#[derive(Deserialize)]
pub(super) struct Rollup {
    pub(super) id: String,
    commit: Option<Commit>,
    pub(super) contexts: Page<Context>,
}

#[derive(Deserialize)]
struct Commit {
    oid: String,
}

/// A check run, a commit status, or some newer sort of check of which only the type is known.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Context {
    #[serde(rename = "__typename")]
    type_name: String,
    database_id: Option<u64>,
    #[serde(alias = "context")]
    name: Option<String>,
    #[serde(alias = "state")]
    conclusion: Option<String>,
    #[serde(alias = "description")]
    title: Option<String>,
    #[serde(alias = "targetUrl")]
    details_url: Option<String>,
    check_suite: Option<Suite>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suite {
    workflow_run: Option<WorkflowRun>,
}

#[derive(Deserialize)]
struct WorkflowRun {
    event: String,
    workflow: Workflow,
}

#[derive(Deserialize)]
struct Workflow {
    name: String,
}

impl Context {
    fn check(&self) -> Check {
        let name = self.name.clone().unwrap_or_default();
        let run = self.check_suite.as_ref().and_then(|suite| suite.workflow_run.as_ref());
        Check {
            key: match run {
                Some(run) => format!("{}/{}/{name}", run.workflow.name, run.event),
                None => format!("{}/{name}", self.type_name),
            },
            run: self.database_id.unwrap_or_default(),
            name,
            result: match self.conclusion.as_deref() {
                Some("SUCCESS" | "NEUTRAL" | "SKIPPED") => Checks::Passed,
                Some("FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE") => Checks::Failed,
                // A check that was cancelled, or waits for approval, has said nothing of the code.
                _ => Checks::Pending,
            },
            summary: self.title.clone(),
            url: self.details_url.clone(),
            has_log: run.is_some(),
        }
    }
}

/// What reviews and comments have in common.
#[derive(Clone, Deserialize)]
struct Remark {
    id: String,
    state: String,
    body: String,
    url: String,
    author: Option<Author>,
}

#[derive(Clone, Deserialize)]
struct Author {
    #[serde(rename = "__typename")]
    type_name: String,
    login: String,
}

impl Remark {
    fn feedback(&self, can_push: bool) -> Feedback {
        build!(Feedback {
            id: self.id.clone(),
            source: self.author.as_ref().map_or("ghost", |author| &author.login).into(),
            can_push: can_push,
            is_bot: self.author.as_ref().is_some_and(|author| author.type_name == "Bot"),
            text: self.body.clone(),
            url: Some(self.url.clone()),
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Review {
    #[serde(flatten)]
    remark: Remark,
    author_can_push_to_repository: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Thread {
    pub(super) id: String,
    is_resolved: bool,
    path: String,
    line: Option<u64>,
    original_line: Option<u64>,
}

impl Thread {
    pub(super) fn feedback(&self, comments: &[Comment]) -> impl Iterator<Item = Feedback> {
        let is_own_reply = |index, comment: &Comment| index > 0 && comment.viewer_did_author;
        // The token's user is also shown the drafts that they have not sent.
        let counted = comments.iter().enumerate().filter(move |&(index, comment)| {
            comment.remark.state != "PENDING" && !is_own_reply(index, comment)
        });
        counted.map(|(_, comment)| {
            let review = comment.pull_request_review.as_ref();
            let mut feedback =
                comment.remark.feedback(review.is_some_and(|r| r.author_can_push_to_repository));
            feedback.path = Some(self.path.clone());
            feedback.line = self.line.or(self.original_line);
            feedback
        })
    }
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Comment {
    #[serde(flatten)]
    remark: Remark,
    viewer_did_author: bool,
    pull_request_review: Option<Rights>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rights {
    author_can_push_to_repository: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Issue {
    number: u64,
    url: String,
    title: String,
    #[serde(default)]
    body: String,
    state: String,
    closed_at: Option<Timestamp>,
}

impl Issue {
    pub(super) fn describe(self, repo: &ForgeRepo) -> port::Issue {
        build!(port::Issue {
            repo: repo.clone(),
            number: self.number,
            url: self.url,
            title: self.title,
            body: self.body,
            closed_at: self.closed_at.filter(|_| self.state == "CLOSED"),
        })
    }
}
