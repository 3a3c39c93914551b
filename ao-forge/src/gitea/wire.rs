//! Gitea's replies.

use ao_core::{Timestamp, ports as port};
use port::{Checks, ForgeRepo, PullState};
use serde::{Deserialize, de::IgnoredAny};

use crate::checks::Check;

#[derive(Deserialize)]
pub(super) struct Repo {
    id: u64,
    pub(super) full_name: String,
    parent: Option<Box<Repo>>,
    pub(super) has_pull_requests: Option<bool>,
    pub(super) empty: Option<bool>,
}

impl Repo {
    pub(super) fn located(&self, host: &str) -> port::Located {
        let repo = build!(ForgeRepo {
            host: host.into(),
            id: self.id.to_string(),
            name: self.full_name.clone()
        });
        let parent = self.parent.as_ref().map(|parent| parent.located(host).repo);
        build!(port::Located { repo: repo, parent: parent })
    }
}

#[derive(Clone, Deserialize)]
pub(super) struct User {
    pub(super) id: i64,
    pub(super) login: String,
}

#[derive(Deserialize)]
pub(super) struct Pull {
    pub(super) number: u64,
    html_url: String,
    title: String,
    state: String,
    merged: bool,
    #[serde(default)]
    pub(super) draft: bool,
    pub(super) mergeable: bool,
    created_at: Timestamp,
    pub(super) updated_at: Timestamp,
    pub(super) head: End,
    pub(super) base: End,
}

#[derive(Deserialize)]
pub(super) struct End {
    /// The branch. Unlike `ref`, it stays when the branch is deleted.
    pub(super) label: String,
    pub(super) sha: String,
    repo: Option<Repo>,
}

impl Pull {
    pub(super) fn describe(&self, repo: &ForgeRepo) -> port::PullRequest {
        build!(port::PullRequest {
            repo: repo.clone(),
            number: self.number,
            url: self.html_url.clone(),
            title: self.title.clone(),
            state: match (self.state.as_str(), self.merged) {
                ("closed", true) => PullState::Merged,
                ("closed", false) => PullState::Closed,
                _ => PullState::Open,
            },
            is_draft: self.draft,
            head: self.head.sha.clone(),
            head_branch: self.head.label.clone(),
            head_repo_id: self.head.repo.as_ref().map(|repo| repo.id.to_string()),
            base_branch: self.base.label.clone(),
            created_at: self.created_at,
        })
    }
}

#[derive(Deserialize)]
pub(super) struct Ref {
    pub(super) object: Object,
}

#[derive(Deserialize)]
pub(super) struct Object {
    pub(super) sha: String,
}

#[derive(Deserialize)]
pub(super) struct Status {
    id: u64,
    context: String,
    status: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl Status {
    pub(super) fn check(self) -> Check {
        Check {
            key: self.context.clone(),
            run: self.id,
            name: self.context,
            result: match self.status.as_str() {
                "success" | "skipped" => Checks::Passed,
                "failure" | "error" => Checks::Failed,
                _ => Checks::Pending,
            },
            summary: self.description,
            url: self.target_url,
            has_log: false,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Review {
    pub(super) id: u64,
    /// None for a request to a team.
    pub(super) user: Option<User>,
    pub(super) state: String,
    pub(super) body: String,
    pub(super) html_url: String,
    /// Whether it counts towards the branch's rules, which takes write access or a place on a list.
    pub(super) official: bool,
    pub(super) dismissed: bool,
    pub(super) comments_count: u64,
}

#[derive(Clone, Deserialize)]
pub(super) struct Comment {
    pub(super) id: u64,
    pub(super) user: Option<User>,
    pub(super) resolver: Option<User>,
    pub(super) body: String,
    pub(super) html_url: String,
    pub(super) path: String,
    /// The line in the new file, or 0.
    pub(super) position: u64,
    /// The line in the old file, or 0.
    pub(super) original_position: u64,
}

#[derive(Deserialize)]
pub(super) struct Permission {
    pub(super) permission: String,
}

#[derive(Deserialize)]
pub(super) struct Issue {
    number: u64,
    html_url: String,
    title: String,
    body: String,
    state: String,
    closed_at: Option<Timestamp>,
    pull_request: Option<IgnoredAny>,
}

impl Issue {
    /// `None` for a pull request, which Gitea also serves as an issue.
    pub(super) fn describe(self, repo: &ForgeRepo) -> Option<port::Issue> {
        let closed_at = self.closed_at.filter(|_| self.state == "closed");
        self.pull_request.is_none().then(|| {
            build!(port::Issue {
                repo: repo.clone(),
                closed_at: closed_at,
                body: self.body,
                title: self.title,
                url: self.html_url,
                number: self.number,
            })
        })
    }
}
