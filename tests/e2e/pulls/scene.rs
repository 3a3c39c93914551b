//! A lab with a scripted agent, and one whose repo is at a fake GitHub.

use std::ops::Deref;

use ao_forge::testkit::{FakeGitHub, FakePull, FakeRepo};
use ao_tests::{Lab, Repo, Value, eventually};

const AGENT: &str = r#"
agent = "scripted"
notify.command = 'cat >> "$HOME/notices"'
agents.scripted.command = ["scripted", ["{prompt}"]]
agents.scripted.settle = "5m"
agents.scripted.signals = ["ready", "working", "needs_input", "idle"]
"#;

pub(crate) const QUICK: &str = "poll_interval = '100ms'";
/// The forge is then asked only when the daemon starts, and at a project's first spawn.
pub(crate) const SLOW: &str = "poll_interval = '1h'";

pub(crate) struct Scene(Lab);

impl Scene {
    pub(crate) fn new(settings: &str) -> Self {
        Self::around(crate::lab(), settings)
    }

    pub(crate) fn around(lab: Lab, settings: &str) -> Self {
        lab.program("scripted", include_str!("agent.sh"));
        // The real one would look in the keyring of whoever runs the tests.
        lab.program("gh", "exit 1");
        lab.settings(&format!("{AGENT}{settings}"));
        Self(lab)
    }

    /// Gives `app` a bare repo as its `origin`.
    pub(crate) fn add_origin(&self) {
        self.app().git(["clone", "-q", "--bare", ".", "../origin.git"]);
        self.app().sh(r#"git remote add origin "$(dirname "$PWD")/origin.git""#);
    }

    /// Someone else's clone of that.
    pub(crate) fn colleague(&self) -> Repo<'_> {
        self.app().git(["clone", "-q", "../origin.git", "../colleague"]);
        self.repo_at("colleague")
    }

    /// Spawns the scripted agent, and waits until it is idle.
    #[track_caller]
    pub(crate) fn start(&self, flags: &[&str]) -> String {
        let id = self.ao(["spawn"]).args(flags).ok();
        self.await_idle(&id);
        id
    }

    /// The same, with one commit made.
    #[track_caller]
    pub(crate) fn start_work(&self, flags: &[&str]) -> String {
        let id = self.start(flags);
        self.commit(&id, &format!("{id}.txt"));
        id
    }

    /// Commits a new file in the session's worktree, and gives the commit.
    #[track_caller]
    pub(crate) fn commit(&self, id: &str, file: &str) -> String {
        let script = format!(
            "echo {id} > {file}; git add {file}; git commit -qm 'Add {file}'; git rev-parse HEAD"
        );
        self.checkout(id).sh(&script)
    }

    pub(crate) fn checkout(&self, id: &str) -> Repo<'_> {
        self.repo_at(self.home().join("worktrees/app").join(id))
    }

    /// The branch that the session's worktree is on, and its commit.
    #[track_caller]
    pub(crate) fn tip(&self, id: &str) -> (String, String) {
        let both = self.checkout(id).git(["rev-parse", "HEAD", "--abbrev-ref", "HEAD"]);
        let (commit, branch) = both.split_once('\n').unwrap();
        (branch.to_owned(), commit.to_owned())
    }

    /// Has the agent run a script, as one turn.
    #[track_caller]
    pub(crate) fn order(&self, id: &str, script: &str) {
        self.ao(["send", id, &format!("run {script}")]).ok();
    }

    pub(crate) fn heard(&self, id: &str) -> String {
        self.read(format!("home/heard.{id}"))
    }

    /// Waits until the agent has read `wanted` and finished its turn. Gives all that it has read.
    #[track_caller]
    pub(crate) fn await_heard(&self, id: &str, wanted: &str) -> String {
        self.await_file(format!("home/heard.{id}"), wanted);
        self.await_idle(id);
        self.heard(id)
    }

    /// Waits until the session's JSON has this value at a JSON pointer, and gives all of it.
    #[track_caller]
    pub(crate) fn await_field(&self, id: &str, pointer: &str, wanted: impl Into<Value>) -> Value {
        let wanted = wanted.into();
        eventually(&format!("{pointer} of {id} was {wanted}"), || match self.session(id) {
            now if now.pointer(pointer) == Some(&wanted) => Ok(now),
            now => Err(now),
        })
    }

    #[track_caller]
    pub(crate) fn await_idle(&self, id: &str) {
        self.await_field(id, "/isIdle", true);
    }

    /// Waits for the session's whole teardown, for a cause of this kind, and gives its JSON.
    #[track_caller]
    pub(crate) fn await_end(&self, id: &str, kind: &str) -> Value {
        let session = self.await_status(id, "terminated");
        assert_eq!(session["cause"]["kind"], kind, "{session}");
        self.assert_holds_nothing(id);
        session
    }

    #[track_caller]
    pub(crate) fn assert_lives(&self, id: &str) -> Value {
        let session = self.session(id);
        assert_eq!(session["state"], "running", "{session}");
        session
    }

    /// Waits for this many notices of one type, and gives the messages of all of that type.
    #[track_caller]
    pub(crate) fn await_notices(&self, of_type: &str, count: usize) -> Vec<String> {
        eventually(&format!("there were {count} notices of {of_type}"), || {
            let all = self.read("home/notices");
            let parsed = all.lines().filter_map(|line| line.parse::<Value>().ok());
            let wanted = parsed.filter(|notice| notice["type"] == of_type);
            let messages: Vec<_> = wanted.map(|notice| text(&notice["message"])).collect();
            if messages.len() >= count { Ok(messages) } else { Err(all) }
        })
    }

    /// Waits until `ao status` says that `app` is not watched, for a reason with these words.
    #[track_caller]
    pub(crate) fn await_unwatched(&self, words: &str) {
        eventually(&format!("app was not watched, with {words:?}"), || {
            let project = self.status()["projects"][0].take();
            let fits = text(&project["notWatched"]["message"]).contains(words);
            if fits { Ok(()) } else { Err(project) }
        });
    }

    #[track_caller]
    pub(crate) fn await_watched(&self) {
        eventually("app was watched", || match self.status()["projects"][0]["notWatched"].take() {
            Value::Null => Ok(()),
            problem => Err(problem),
        });
    }

    /// Does something while no daemon runs. The agents go on.
    #[track_caller]
    pub(crate) fn while_down<T>(&self, act: impl FnOnce() -> T) -> T {
        self.ao(["stop", "--keep-running"]).ok();
        let result = act();
        self.ao(["start", "--no-restore"]).ok();
        result
    }
}

impl Deref for Scene {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.0
    }
}

/// The fake serves no git, so `app` has it as the remote `forge`, and fetches from `origin`.
pub(crate) struct Hub {
    scene: Scene,
    pub(crate) github: FakeGitHub,
    pub(crate) repo: FakeRepo,
}

impl Hub {
    pub(crate) fn new(settings: &str) -> Self {
        Self::with_token(settings, |lab, token| lab.set("GH_ENTERPRISE_TOKEN", token))
    }

    /// `provide` puts the token wherever the test wants it.
    pub(crate) fn with_token(settings: &str, provide: impl FnOnce(&mut Lab, &str)) -> Self {
        let github = FakeGitHub::start();
        let repo = github.repo("team/app");
        repo.add_writer("reviewer");
        let (address, url) = (github.address(), github.url());
        let host = format!("[forges.'{address}']\nkind = 'github'\nurl = '{url}'");
        let mut scene = Scene::new(&format!("{settings}\n{host}"));
        provide(&mut scene.0, &github.token());
        scene.add_origin();
        scene.app().git(["remote", "add", "forge", &repo.url()]);
        Self { scene, github, repo }
    }

    /// Makes the fake the remote `origin`. An ssh of the test's own takes the pushes to the bare repo.
    pub(crate) fn take_pushes(&self) {
        let url = format!("ssh://git@{}/team/app.git", self.github.address());
        self.program("ssh", r#"for last; do :; done; exec "${last%% *}" "$HOME/../origin.git""#);
        self.app().sh(&format!("git remote remove forge; git remote set-url origin {url}"));
    }

    /// Opens a pull request from where the session's worktree is.
    #[track_caller]
    pub(crate) fn open_unseen(&self, id: &str) -> FakePull {
        let (branch, head) = self.tip(id);
        self.repo.open_pull(&branch, &head)
    }

    /// The same, and waits until the session has it.
    #[track_caller]
    pub(crate) fn open(&self, id: &str) -> FakePull {
        let pull = self.open_unseen(id);
        self.await_pull(id, &pull, "open");
        pull
    }

    #[track_caller]
    pub(crate) fn await_pull(&self, id: &str, pull: &FakePull, state: &str) {
        eventually(&format!("#{} of {id} was {state}", pull.number), || {
            let session = self.session(id);
            let mut all = session["prs"].as_array().unwrap().iter();
            let has = all.any(|seen| seen["number"] == pull.number && seen["state"] == state);
            if has { Ok(()) } else { Err(session) }
        });
    }

    /// Waits until several whole polls have shown the forge as it is now.
    #[track_caller]
    pub(crate) fn await_polls(&self) {
        self.github.take_requests();
        let mut count = 0;
        eventually("the forge was polled", || {
            count += self.github.take_requests().len();
            count >= 6
        });
    }
}

impl Deref for Hub {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

/// The numbers of a session's pull requests.
pub(crate) fn numbers(session: &Value) -> Vec<u64> {
    session["prs"].as_array().unwrap().iter().filter_map(|pull| pull["number"].as_u64()).collect()
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
