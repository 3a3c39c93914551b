//! The types of Gitea's replies.

use ao_core::{Timestamp, ports as port};
use port::{Feedback, ForgeRepo, PullState};
use serde::{Deserialize, de::IgnoredAny};

/// An issue, in a list of those with some label.
#[derive(Deserialize)]
pub(super) struct Labelled {
    pub(super) number: u64,
    pub(super) labels: Vec<Label>,
}

#[derive(Deserialize)]
pub(super) struct Label {
    pub(super) name: String,
}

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
    pub(super) comments: u64,
    pub(super) head: Branch,
    pub(super) base: Branch,
}

#[derive(Deserialize)]
pub(super) struct Branch {
    /// Its name. Unlike `ref`, this does not change when the branch is deleted.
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
pub(super) struct Review {
    pub(super) id: u64,
    /// None for a request to a team.
    pub(super) user: Option<User>,
    pub(super) state: String,
    pub(super) body: String,
    pub(super) html_url: String,
    /// Whether it counts towards the branch's rules. Its author then can push, or is an approver.
    pub(super) official: bool,
    pub(super) dismissed: bool,
    pub(super) submitted_at: Timestamp,
    pub(super) comments_count: u64,
}

/// A comment in a conversation, or on a line of a file.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Comment {
    pub(super) id: u64,
    pub(super) user: Option<User>,
    pub(super) resolver: Option<User>,
    pub(super) body: String,
    pub(super) html_url: String,
    pub(super) created_at: Timestamp,
    pub(super) path: String,
    /// The line in the new file, or 0.
    pub(super) position: u64,
    /// The line in the old file, or 0.
    pub(super) original_position: u64,
}

#[derive(Deserialize)]
pub(super) struct Issue {
    number: u64,
    html_url: String,
    title: String,
    body: String,
    state: String,
    pub(super) updated_at: Timestamp,
    closed_at: Option<Timestamp>,
    pub(super) comments: u64,
    /// Gitea also serves each pull request as an issue, with this field set.
    pub(super) pull_request: Option<IgnoredAny>,
}

impl Issue {
    pub(super) fn describe(self, repo: &ForgeRepo, comments: Vec<Feedback>) -> port::Issue {
        build!(port::Issue {
            repo: repo.clone(),
            number: self.number,
            url: self.html_url,
            title: self.title,
            body: self.body,
            comments: comments,
            closed_at: self.closed_at.filter(|_| self.state == "closed"),
        })
    }
}
