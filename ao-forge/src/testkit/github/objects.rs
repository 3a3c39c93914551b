//! Handles through which a test changes the fake's repos. States are spelt as in GitHub's GraphQL,
//! and any other spelling is served as it is.

use serde_json::{Value, json};

use super::{
    FakeGitHub, Shared,
    graph::{Graph, link, now},
};

/// A repo of a [`FakeGitHub`].
#[derive(Clone, Debug)]
pub struct FakeRepo {
    world: Shared,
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
    pub(super) fn create(world: &Shared, name: &str) -> Self {
        let empty = json!({ "pullRequests": [], "issues": [], "writers": [FakeGitHub::VIEWER] });
        let id = world.lock().graph.add("Repository", empty);
        let repo = Self { world: world.clone(), id };
        repo.rename(name);
        repo
    }

    /// Its web address, which also serves as a remote's URL.
    pub fn url(&self) -> String {
        let name = self.edit(|graph| text(&graph.object(&self.id)["nameWithOwner"]));
        format!("http://{}/{name}", self.world.lock().address)
    }

    /// The old name leads here until another repo takes it.
    pub fn rename(&self, name: &str) {
        self.edit(|graph| {
            graph.object(&self.id)["nameWithOwner"] = json!(name);
            graph.names.insert(name.to_lowercase(), self.id.clone());
        });
    }

    /// Makes a fork called `owner/name`.
    pub fn fork(&self, name: &str) -> Self {
        let fork = Self::create(&self.world, name);
        self.edit(|graph| graph.object(&fork.id)["parent"] = link(&self.id));
        fork
    }

    /// Lets a user push. At first only [`FakeGitHub::VIEWER`] can.
    pub fn add_writer(&self, login: &str) {
        self.edit(|graph| graph.list(&self.id, "writers").push(json!(login)));
    }

    /// Opens a pull request into `main`, from a branch that is at the commit `head`.
    pub fn open_pull(&self, branch: &str, head: &str) -> FakePull {
        self.open_pull_from(self, branch, head)
    }

    /// Opens a pull request from a branch of a fork.
    pub fn open_pull_from(&self, fork: &Self, branch: &str, head: &str) -> FakePull {
        let pull = json!({
            "title": format!("Work on {branch}"), "isDraft": false, "totalCommentsCount": 0,
            "headRefName": branch, "headRefOid": head, "headRepository": link(&fork.id),
            "baseRefName": "main", "mergeable": "MERGEABLE", "mergeStateStatus": "CLEAN",
            "reviewRequests": [], "latestOpinionatedReviews": [], "reviewThreads": [],
        });
        let (id, number) = self.open("PullRequest", "pullRequests", "pull", pull);
        FakePull { repo: self.clone(), id, number }
    }

    /// Opens an issue.
    pub fn open_issue(&self, title: &str, body: &str) -> FakeIssue {
        let (id, number) =
            self.open("Issue", "issues", "issues", json!({ "title": title, "body": body }));
        FakeIssue { repo: self.clone(), id, number }
    }

    fn open(&self, type_name: &str, list: &str, folder: &str, mut item: Value) -> (String, u64) {
        let url = self.url();
        self.edit(|graph| {
            let number = graph.list(&self.id, "pullRequests").len()
                + graph.list(&self.id, "issues").len()
                + 1;
            item["number"] = json!(number);
            item["url"] = json!(format!("{url}/{folder}/{number}"));
            (item["state"], item["createdAt"], item["updatedAt"]) = (json!("OPEN"), now(), now());
            let id = graph.add(type_name, item);
            graph.list(&self.id, list).push(link(&id));
            graph.object(&self.id)[format!("{list}/{number}")] = link(&id);
            (id, number as u64)
        })
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Graph) -> T) -> T {
        change(&mut self.world.lock().graph)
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

    /// Adds a run of an Actions job. With no conclusion it is still running.
    pub fn check(&self, name: &str, conclusion: Option<&str>, log: Option<&str>) {
        let run = json!({
            "name": name, "conclusion": conclusion, "detailsUrl": format!("{}/checks", self.url()),
            "checkSuite": { "workflowRun": { "event": "pull_request", "workflow": { "name": "CI" } } },
        });
        let job = self.add_context("CheckRun", run);
        self.repo.world.lock().logs.extend(log.map(|log| (job, log.to_owned())));
    }

    /// Adds a commit status.
    pub fn status(&self, context: &str, state: &str, description: &str) {
        self.add_context(
            "StatusContext",
            json!({ "context": context, "state": state, "description": description }),
        );
    }

    /// Gives a review, in place of the author's last. A login that ends in `[bot]` is a bot's.
    pub fn review(&self, login: &str, state: &str, body: &str) {
        let review = self.remark("PullRequestReview", login, state, body);
        self.repo.edit(|graph| {
            let review = graph.object(&review).clone();
            let latest = graph.list(&self.id, "latestOpinionatedReviews");
            latest.retain(|earlier| earlier["author"] != review["author"]);
            latest.push(review);
        });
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

    fn add_context(&self, type_name: &str, context: Value) -> u64 {
        let rollup = json!({ "commit": { "oid": self.get("headRefOid") }, "contexts": [] });
        self.repo.edit(|graph| {
            if graph.object(&self.id)["statusCheckRollup"].is_null() {
                let id = graph.add("StatusCheckRollup", rollup);
                graph.object(&self.id)["statusCheckRollup"] = link(&id);
            }
            let rollup = text(&graph.object(&self.id)["statusCheckRollup"]["ref"]);
            let id = graph.add(type_name, context);
            graph.list(&rollup, "contexts").push(link(&id));
            graph.object(&id)["databaseId"].as_u64().unwrap_or_default()
        })
    }

    fn remark(&self, type_name: &str, login: &str, state: &str, body: &str) -> String {
        let author = match login.strip_suffix("[bot]") {
            Some(name) => json!({ "__typename": "Bot", "login": name }),
            None => json!({ "__typename": "User", "login": login }),
        };
        let url = self.url();
        self.set("updatedAt", now());
        self.repo.edit(|graph| {
            let can_push = graph.list(&self.repo.id, "writers").contains(&json!(login));
            let remark = json!({
                "state": state, "body": body, "url": url, "author": author,
                "viewerDidAuthor": login == FakeGitHub::VIEWER, "authorCanPushToRepository": can_push,
                "pullRequestReview": { "authorCanPushToRepository": can_push },
            });
            graph.add(type_name, remark)
        })
    }
}

impl FakeThread {
    /// Adds a comment.
    pub fn reply(&self, login: &str, body: &str) {
        let comment = self.pull.remark("PullRequestReviewComment", login, "SUBMITTED", body);
        self.pull.repo.edit(|graph| {
            graph.list(&self.id, "comments").push(link(&comment));
            let count = &mut graph.object(&self.pull.id)["totalCommentsCount"];
            *count = json!(count.as_u64().unwrap_or_default() + 1);
        });
    }

    /// Resolves it, which does not change the pull request's `updatedAt`.
    pub fn resolve(&self) {
        self.pull.repo.edit(|graph| graph.object(&self.id)["isResolved"] = json!(true));
    }
}

impl FakeIssue {
    /// Sets its state, such as `CLOSED` or `OPEN`.
    pub fn set_state(&self, state: &str) {
        self.repo.edit(|graph| graph.finish(&self.id, state));
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
