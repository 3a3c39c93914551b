//! Handles through which a test changes the fake's repos. States are spelt as in GitHub's GraphQL,
//! and any other spelling is served as it is.

use serde_json::{Value, json};

use super::{
    graphql::{Graph, link, now},
    state::Shared,
};

pub(super) const VIEWER: &str = "viewer";

/// What made a check run.
#[derive(Clone, Copy, Debug)]
pub enum CheckSource {
    /// A run of an Actions workflow. Every workflow is named `CI`.
    Workflow {
        /// The workflow's id.
        id: u64,
        /// Counts the runs of all workflows for one commit, from 1 to 49.
        run: u64,
    },
    /// Another app, numbered from 1 to 49.
    App(u64),
}

/// A repo of a [`FakeGitHub`](super::FakeGitHub).
#[derive(Clone, Debug)]
pub struct FakeRepo {
    state: Shared,
    id: String,
}

/// A pull request of a [`FakeRepo`].
#[derive(Clone, Debug)]
pub struct FakePull {
    repo: FakeRepo,
    id: String,
    /// Its number.
    pub number: u64,
}

/// A review thread of a [`FakePull`].
#[derive(Clone, Debug)]
pub struct FakeThread {
    pull: FakePull,
    id: String,
}

/// An issue of a [`FakeRepo`].
#[derive(Clone, Debug)]
pub struct FakeIssue {
    repo: FakeRepo,
    id: String,
    /// Its number.
    pub number: u64,
}

impl FakeRepo {
    pub(super) fn create(state: &Shared, name: &str) -> Self {
        let empty = json!({ "pullRequests": [], "issues": [], "writers": [VIEWER], "autoMergeAllowed": false });
        let id = state.lock().graph.add("Repository", empty);
        let repo = Self { state: state.clone(), id };
        repo.rename(name);
        repo
    }

    /// Its web address, which also serves as a remote's URL.
    pub fn url(&self) -> String {
        self.edit(|graph| text(&graph.object(&self.id)["url"]))
    }

    /// The old name leads here until another repo takes it.
    pub fn rename(&self, name: &str) {
        let url = format!("http://{}/{name}", self.state.lock().address);
        self.edit(|graph| {
            graph.object(&self.id)["url"] = json!(url);
            graph.object(&self.id)["nameWithOwner"] = json!(name);
            graph.names.insert(name.to_lowercase(), self.id.clone());
        });
    }

    /// Makes a fork called `owner/name`.
    pub fn fork(&self, name: &str) -> Self {
        let fork = Self::create(&self.state, name);
        self.edit(|graph| graph.object(&fork.id)["parent"] = link(&self.id));
        fork
    }

    /// Lets a user push. At first only the token's user can.
    pub fn add_writer(&self, login: &str) {
        self.edit(|graph| graph.list(&self.id, "writers").push(json!(login)));
    }

    /// Opens a pull request into `main`, from a branch that is at the commit `head`.
    pub fn open_pull(&self, branch: &str, head: &str) -> FakePull {
        self.open_pull_from(self, branch, head)
    }

    /// Opens a pull request from a branch of a fork.
    pub fn open_pull_from(&self, fork: &Self, branch: &str, head: &str) -> FakePull {
        self.pull_with(self.edit(|graph| graph.open_pull(&self.id, &fork.id, branch, head)))
    }

    /// Its pull requests, oldest first.
    pub fn pulls(&self) -> Vec<FakePull> {
        let links = self.edit(|graph| graph.list(&self.id, "pullRequests").clone());
        links.iter().map(|link| self.pull_with(text(&link["ref"]))).collect()
    }

    /// Lets its pull requests be merged automatically once their rules are met.
    pub fn allow_auto_merge(&self) {
        self.edit(|graph| graph.object(&self.id)["autoMergeAllowed"] = json!(true));
    }

    /// Opens an issue.
    pub fn open_issue(&self, title: &str, body: &str) -> FakeIssue {
        let issue = json!({ "title": title, "body": body });
        let id = self.edit(|graph| graph.open(&self.id, ["Issue", "issues", "issues"], issue));
        FakeIssue { repo: self.clone(), number: self.number_of(&id), id }
    }

    fn pull_with(&self, id: String) -> FakePull {
        FakePull { repo: self.clone(), number: self.number_of(&id), id }
    }

    fn number_of(&self, id: &str) -> u64 {
        self.edit(|graph| graph.object(id)["number"].as_u64().unwrap_or_default())
    }

    /// Makes a review or a comment of any kind, on the issue or pull request `parent`.
    fn write(&self, parent: &str, type_name: &str, login: &str, state: &str, body: &str) -> Value {
        let author = match login.strip_suffix("[bot]") {
            Some(name) => json!({ "__typename": "Bot", "login": name }),
            None => json!({ "__typename": "User", "login": login }),
        };
        self.edit(|graph| {
            let can_push = graph.list(&self.id, "writers").contains(&json!(login));
            let parent = graph.object(parent);
            let count = parent["totalCommentsCount"].as_u64().unwrap_or_default();
            parent["totalCommentsCount"] = json!(count + u64::from(!body.is_empty()));
            parent["updatedAt"] = now();
            // Every author is a member, since the association says nothing about pushing.
            let comment = json!({
                "state": state, "body": body, "url": parent["url"], "author": author,
                "publishedAt": now(), "isMinimized": false, "authorAssociation": "MEMBER",
                "viewerDidAuthor": login == VIEWER, "authorCanPushToRepository": can_push,
                "pullRequestReview": { "authorCanPushToRepository": can_push },
            });
            let id = graph.add(type_name, comment);
            graph.object(&id).clone()
        })
    }

    fn say(&self, parent: &str, login: &str, body: &str) {
        let comment = self.write(parent, "IssueComment", login, "", body);
        self.edit(|graph| graph.list(parent, "comments").push(comment));
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Graph) -> T) -> T {
        change(&mut self.state.lock().graph)
    }
}

impl FakePull {
    /// One of its GraphQL fields, or the `mergeMethod` that it was merged by.
    pub fn get(&self, field: &str) -> Value {
        self.repo.edit(|graph| graph.object(&self.id)[field].clone())
    }

    /// Sets one of its GraphQL fields, such as `mergeable`, `isDraft` or `createdAt`.
    pub fn set(&self, field: &str, value: impl Into<Value>) {
        self.repo.edit(|graph| graph.object(&self.id)[field] = value.into());
    }

    /// Its web page.
    pub fn url(&self) -> String {
        text(&self.get("url"))
    }

    /// Moves it to a commit that has no checks yet.
    pub fn push(&self, head: &str) {
        self.set("headRefOid", head);
        self.set("statusCheckRollup", Value::Null);
        self.set("updatedAt", now());
    }

    /// Merges it.
    pub fn merge(&self) {
        self.repo.edit(|graph| graph.finish(&self.id, "MERGED"));
    }

    /// Closes it without a merge.
    pub fn close(&self) {
        self.repo.edit(|graph| graph.finish(&self.id, "CLOSED"));
    }

    /// Adds a run of a job of the first workflow. With no conclusion it is still running.
    pub fn check(&self, name: &str, conclusion: Option<&str>, log: Option<&str>) {
        self.check_from(CheckSource::Workflow { id: 1, run: 1 }, name, conclusion, log);
    }

    /// Adds a check run from any source.
    pub fn check_from(
        &self,
        source: CheckSource,
        name: &str,
        conclusion: Option<&str>,
        log: Option<&str>,
    ) {
        let (suite, workflow_run) = match source {
            CheckSource::Workflow { id, run } => {
                let workflow = json!({ "databaseId": id, "name": "CI" });
                (run, json!({ "event": "pull_request", "workflow": workflow }))
            }
            CheckSource::App(number) => (50 + number, Value::Null),
        };
        let rollup = self.rollup();
        let rollup = self.repo.edit(|graph| graph.object(&rollup)["databaseId"].as_u64());
        let suite = rollup.unwrap_or_default() * 100 + suite;
        let run = json!({
            "name": name, "conclusion": conclusion, "detailsUrl": format!("{}/checks", self.url()),
            "checkSuite": { "databaseId": suite, "workflowRun": workflow_run },
        });
        let job = self.add_context("CheckRun", run);
        self.repo.state.lock().logs.extend(log.map(|log| (job, log.to_owned())));
    }

    /// Adds a commit status.
    pub fn status(&self, context: &str, state: &str, description: &str) {
        self.add_context(
            "StatusContext",
            json!({ "context": context, "state": state, "description": description }),
        );
    }

    /// Submits a review. A login that ends in `[bot]` is a bot's.
    pub fn review(&self, login: &str, state: &str, body: &str) {
        let review = self.repo.write(&self.id, "PullRequestReview", login, state, body);
        self.repo.edit(|graph| {
            graph.list(&self.id, "reviews").push(review.clone());
            if !matches!(state, "COMMENTED" | "PENDING") {
                let latest = graph.list(&self.id, "latestOpinionatedReviews");
                latest.retain(|earlier| earlier["author"] != review["author"]);
                latest.push(review);
            }
        });
    }

    /// Adds a comment to the conversation.
    pub fn say(&self, login: &str, body: &str) {
        self.repo.say(&self.id, login, body);
    }

    /// Starts a review thread.
    pub fn comment(&self, login: &str, path: &str, line: u64, body: &str) -> FakeThread {
        let thread = json!({ "isResolved": false, "path": path, "line": line, "comments": [] });
        let id = self.repo.edit(|graph| {
            let id = graph.add("PullRequestReviewThread", thread);
            graph.list(&self.id, "reviewThreads").push(link(&id));
            id
        });
        let thread = FakeThread { pull: self.clone(), id };
        thread.reply(login, body);
        thread
    }

    /// The id of the head commit's rollup, which is made with its first check.
    fn rollup(&self) -> String {
        if self.get("statusCheckRollup").is_null() {
            let commit = json!({ "oid": self.get("headRefOid") });
            let rollup = json!({ "state": "PENDING", "commit": commit, "contexts": [] });
            self.set(
                "statusCheckRollup",
                link(&self.repo.edit(|it| it.add("StatusCheckRollup", rollup))),
            );
        }
        text(&self.get("statusCheckRollup")["ref"])
    }

    /// Returns its number. It replaces the check of the same name in the same suite.
    fn add_context(&self, type_name: &str, context: Value) -> u64 {
        let rollup = self.rollup();
        self.repo.edit(|graph| {
            let id = graph.add(type_name, context);
            let context = graph.object(&id).clone();
            let all = graph.list(&rollup, "contexts");
            all.retain(|old| {
                ["name", "context", "checkSuite"].iter().any(|it| old[it] != context[it])
            });
            all.push(context.clone());
            graph.object(&rollup)["state"] = json!(summary(all));
            context["databaseId"].as_u64().unwrap_or_default()
        })
    }
}

/// The state of a rollup or a workflow run that has these checks.
pub(super) fn summary(checks: &[Value]) -> &'static str {
    let result = |check: &Value| match check["conclusion"].as_str().or(check["state"].as_str()) {
        Some("SUCCESS" | "NEUTRAL" | "SKIPPED") => "SUCCESS",
        None | Some("PENDING" | "EXPECTED") => "PENDING",
        Some(_) => "FAILURE",
    };
    let any = |state: &&str| checks.iter().any(|check| result(check) == *state);
    ["FAILURE", "PENDING"].into_iter().find(any).unwrap_or("SUCCESS")
}

impl FakeThread {
    /// Adds a comment. As on GitHub, it comes with a review that has no text of its own.
    pub fn reply(&self, login: &str, body: &str) {
        let FakePull { repo, id, .. } = &self.pull;
        self.pull.review(login, "COMMENTED", "");
        let comment = repo.write(id, "PullRequestReviewComment", login, "SUBMITTED", body);
        repo.edit(|graph| graph.list(&self.id, "comments").push(comment));
    }

    /// Resolves it, which does not change the pull request's `updatedAt`.
    pub fn resolve(&self) {
        self.pull.repo.edit(|graph| graph.object(&self.id)["isResolved"] = json!(true));
    }
}

impl FakeIssue {
    /// Gives it this label, and no other.
    pub fn label(&self, name: &str) {
        self.repo.edit(|graph| graph.object(&self.id)["label"] = json!(name));
    }

    /// Adds a comment.
    pub fn say(&self, login: &str, body: &str) {
        self.repo.say(&self.id, login, body);
    }

    /// Sets its state, such as `CLOSED` or `OPEN`.
    pub fn set_state(&self, state: &str) {
        self.repo.edit(|graph| graph.finish(&self.id, state));
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
