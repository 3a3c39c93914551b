//! What the users of a test's Gitea can do.

use ao_core::{Environment, testkit::eventually};
use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::connection::http_client;

pub(super) const PASSWORD: &str = "only-for-tests";

/// A user of a [`Gitea`](super::Gitea).
#[derive(Clone, Debug)]
pub struct GiteaUser {
    address: String,
    /// The user's name.
    pub login: String,
    /// Its token.
    pub token: String,
}

/// A repo, as one user sees and changes it.
#[derive(Clone, Debug)]
pub struct GiteaRepo {
    pub(super) user: GiteaUser,
    /// `owner/name`.
    pub name: String,
}

impl GiteaUser {
    pub(super) fn new(address: &str, login: &str, token: &str) -> Self {
        Self { address: address.into(), login: login.into(), token: token.into() }
    }

    /// Makes any request under `/api/v1/`, which must succeed.
    pub fn api(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, reply) = self.attempt(method, path, &body);
        assert!((200..300).contains(&status), "{method} {path}: {status} {reply}");
        reply
    }

    /// Makes a public repo with one commit on `main`, which holds a `README.md`.
    pub fn repo(&self, name: &str) -> GiteaRepo {
        let repo = json!({ "name": name, "auto_init": true, "readme": "Default", "default_branch": "main" });
        self.repo_from(&self.api("POST", "user/repos", repo))
    }

    /// Makes a public repo with no commits, to push to.
    pub fn empty_repo(&self, name: &str) -> GiteaRepo {
        self.repo_from(&self.api(
            "POST",
            "user/repos",
            json!({ "name": name, "default_branch": "main" }),
        ))
    }

    /// Forks a repo.
    pub fn fork(&self, repo: &GiteaRepo) -> GiteaRepo {
        self.repo_from(&repo.by(self).api("POST", "/forks", json!({})))
    }

    pub(super) fn is_known(&self) -> bool {
        self.attempt("GET", "user", &Value::Null).1["login"] == self.login
    }

    pub(super) fn create_user(&self, login: &str) -> Self {
        let email = format!("{login}@example.com");
        let user = json!({ "username": login, "email": email, "password": PASSWORD, "must_change_password": false });
        self.api("POST", "admin/users", user);
        Self::new(&self.address, login, "").with_scopes(&["all"])
    }

    /// The same user, with a new token that has only these scopes.
    pub fn with_scopes(&self, scopes: &[&str]) -> Self {
        let login = &self.login;
        let (_, reply) = self.send(|client, root| {
            let request = client
                .post(format!("{root}/users/{login}/tokens"))
                .basic_auth(login, Some(PASSWORD));
            request.json(&json!({ "name": scopes.join(" "), "scopes": scopes }))
        });
        Self::new(&self.address, login, reply["sha1"].as_str().expect("a token"))
    }

    fn repo_from(&self, repo: &Value) -> GiteaRepo {
        GiteaRepo { user: self.clone(), name: repo["full_name"].as_str().expect("a name").into() }
    }

    fn attempt(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        self.send(|client, root| {
            let request =
                client.request(method.parse().expect("a method"), format!("{root}/{path}"));
            request.bearer_auth(&self.token).json(body)
        })
    }

    /// The status is 0 if no answer came. A thread of its own lets async tests call this too.
    pub(super) fn send(
        &self,
        request: impl FnOnce(Client, &str) -> RequestBuilder + Send,
    ) -> (u16, Value) {
        let root = format!("http://{}/api/v1", self.address);
        let exchange = async {
            let client = http_client::build(&root.parse().expect("a URL"), &Environment::default());
            match request(client.expect("a client"), &root).send().await {
                Ok(reply) => (reply.status().as_u16(), reply.json().await.unwrap_or_default()),
                Err(error) => (0, json!(error.to_string())),
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(|| crate::testkit::runtime().block_on(exchange)).join().expect("no panic")
        })
    }
}

impl GiteaRepo {
    /// The same repo, as another user.
    pub fn by(&self, user: &GiteaUser) -> Self {
        Self { user: user.clone(), name: self.name.clone() }
    }

    /// A URL that git can push to: it holds the user's token.
    pub fn url(&self) -> String {
        let GiteaUser { address, login, token } = &self.user;
        format!("http://{login}:{token}@{address}/{}.git", self.name)
    }

    /// Makes any request under the repo's path, which must succeed.
    pub fn api(&self, method: &str, path: &str, body: Value) -> Value {
        self.user.api(method, &format!("repos/{}{path}", self.name), body)
    }

    /// Renames it within its owner.
    pub fn rename(&mut self, name: &str) {
        *self = self.user.repo_from(&self.api("PATCH", "", json!({ "name": name })));
    }

    /// Lets a user push.
    pub fn add_writer(&self, user: &GiteaUser) {
        self.api(
            "PUT",
            &format!("/collaborators/{}", user.login),
            json!({ "permission": "write" }),
        );
    }

    /// Makes a branch from `main`.
    pub fn branch(&self, name: &str) {
        self.api("POST", "/branches", json!({ "new_branch_name": name }));
    }

    /// Commits a new file that holds `text`. Returns the commit.
    pub fn add_file(&self, branch: &str, path: &str, text: &str) -> String {
        let reply = self.api(
            "POST",
            &format!("/contents/{path}"),
            json!({ "branch": branch, "content": STANDARD.encode(text) }),
        );
        reply["commit"]["sha"].as_str().expect("a commit").into()
    }

    /// Opens a pull request into `main`, from `branch` or `owner:branch`. Returns its number.
    pub fn open_pull(&self, head: &str) -> u64 {
        let pull = json!({ "head": head, "base": "main", "title": format!("Work on {head}") });
        // Gitea learns of a pushed branch a moment after the push has returned.
        number(&self.retry("/pulls", &pull, 404))
    }

    /// Opens an issue. Returns its number.
    pub fn open_issue(&self, title: &str, body: &str) -> u64 {
        number(&self.api("POST", "/issues", json!({ "title": title, "body": body })))
    }

    /// Closes an issue or a pull request.
    pub fn close(&self, number: u64) {
        self.api("PATCH", &format!("/issues/{number}"), json!({ "state": "closed" }));
    }

    /// Sets a commit's status: `pending`, `success`, `failure` or `error`.
    pub fn status(&self, commit: &str, context: &str, state: &str, description: &str) {
        let status = json!({ "context": context, "state": state, "description": description });
        self.api("POST", &format!("/statuses/{commit}"), status);
    }

    /// Gives a review: `APPROVED`, `REQUEST_CHANGES` or `COMMENT`.
    pub fn review(&self, number: u64, verdict: &str, body: &str) {
        self.api(
            "POST",
            &format!("/pulls/{number}/reviews"),
            json!({ "event": verdict, "body": body }),
        );
    }

    /// Comments on an issue, or in the conversation of a pull request.
    pub fn say(&self, number: u64, body: &str) {
        self.api("POST", &format!("/issues/{number}/comments"), json!({ "body": body }));
    }

    /// Comments on a line of a pull request.
    pub fn comment(&self, number: u64, path: &str, line: u64, body: &str) {
        let comment = json!({ "path": path, "new_position": line, "body": body });
        self.api(
            "POST",
            &format!("/pulls/{number}/reviews"),
            json!({ "event": "COMMENT", "comments": [comment] }),
        );
    }

    /// Merges a pull request, once Gitea has checked it: `merge`, `squash` or `rebase`.
    pub fn merge(&self, number: u64, style: &str) {
        self.retry(&format!("/pulls/{number}/merge"), &json!({ "Do": style }), 405);
    }

    fn retry(&self, path: &str, body: &Value, not_yet: u16) -> Value {
        let (path, mut last) = (format!("repos/{}{path}", self.name), (0, Value::Null));
        eventually(&format!("Gitea accepted {path}"), || {
            last = self.user.attempt("POST", &path, body);
            last.0 != not_yet
        });
        assert!((200..300).contains(&last.0), "{path}: {last:?}");
        last.1
    }
}

fn number(item: &Value) -> u64 {
    item["number"].as_u64().expect("a number")
}
