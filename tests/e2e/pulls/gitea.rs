//! The whole loop against a real Gitea. It is slow to start, so one test plays every scene.

use ao_forge::testkit::{Gitea, GiteaRepo};
use ao_tests::{Value, eventually};

use super::scene::Scene;
use crate::assert_has;

struct Stage {
    scene: Scene,
    /// In the hands of the token's user.
    repo: GiteaRepo,
    /// In the hands of its owner, who reviews and merges.
    reviewed: GiteaRepo,
}

#[test]
fn gitea_feeds_an_agent_and_ends_its_session_by_merge_or_closing_unless_it_is_pinned() {
    let Some(gitea) = Gitea::start() else { return };
    let [owner, author] = ["owner", "author"].map(|login| gitea.user(login));
    let reviewed = owner.repo("app");
    reviewed.add_writer(&author);
    let repo = reviewed.by(&author);

    let mut lab = crate::lab();
    lab.set("GITEA_TOKEN", &author.token);
    lab.sh(&format!("rm -rf app; git clone -q {} app", repo.url())).dir("").ok();
    let host = format!("[forges.'{}']\nkind = 'gitea'\nurl = '{}'", gitea.address(), gitea.url());
    let scene = Scene::around(lab, &format!("poll_interval = '500ms'\n{host}"));
    let stage = Stage { scene, repo, reviewed };

    let restored = [stage.merged(), stage.closed(), stage.issue_closed()];
    stage.pinned();
    // Many polls and a fetch of each merge lie between their restores and now.
    for id in restored {
        stage.scene.assert_lives(&id);
    }
    let kept = stage.scene.read("data/journal.jsonl") + &stage.scene.read("data/daemon/log");
    assert!(!kept.contains(&author.token), "the token, which the remote's URL holds too, leaked");
}

impl Stage {
    fn merged(&self) -> String {
        let Self { scene, reviewed, .. } = self;
        let id = scene.start(&[]);
        let number = self.push_and_open(&id);
        let head = scene.tip(&id).1;
        reviewed.status(&head, "unit tests", "failure", "2 of 40 failed");
        assert_has(&scene.await_heard(&id, "> 2 of 40 failed"), r#"check "unit tests" failed"#);
        scene.await_status(&id, "ci_failed");
        reviewed.comment(number, "app-1.txt", 1, "Name this better.");
        let heard = scene.await_heard(&id, "> Name this better.");
        assert_has(&heard, "owner commented on app-1.txt:1");
        assert_eq!(heard.matches("2 of 40 failed").count(), 1);

        reviewed.review(number, "COMMENT", "Some thoughts.");
        assert_has(&scene.await_heard(&id, "> Some thoughts."), "owner wrote a review");
        reviewed.say(number, "Add a test.");
        scene.await_heard(&id, "> Add a test.");

        reviewed.status(&head, "unit tests", "success", "");
        scene.await_status(&id, "mergeable");
        let because = format!("pull request #{number} was merged at {}", &head[..7]);
        let ended = self.end_and_restore(&id, "pr_merged", &because, || {
            reviewed.merge(number, "squash");
        });
        assert_eq!(ended["status"], "merged");
        id
    }

    fn closed(&self) -> String {
        let id = self.scene.start(&[]);
        let number = self.push_and_open(&id);
        let because = format!("pull request #{number} was closed without a merge");
        self.end_and_restore(&id, "pr_closed", &because, || self.reviewed.close(number));
        id
    }

    fn issue_closed(&self) -> String {
        let number = self.reviewed.open_issue("Login fails", "It says no.");
        self.reviewed.say(number, "Only on Fridays.");
        let id = self.scene.start(&["--issue", &number.to_string()]);
        assert_has(&self.scene.heard(&id), "> It says no.");
        self.reviewed.say(number, "And on Mondays.");
        let heard = self.scene.await_heard(&id, "> And on Mondays.");
        assert_eq!(heard.matches("> Only on Fridays.").count(), 1);
        let because = format!("issue #{number} was closed");
        self.end_and_restore(&id, "issue_closed", &because, || self.reviewed.close(number));
        id
    }

    fn pinned(&self) {
        let Self { scene, repo, reviewed } = self;
        let issue = reviewed.open_issue("Keep this", "");
        let id = scene.start(&["--pin", "--issue", &issue.to_string()]);
        let processes = scene.processes_of(&id);
        reviewed.close(issue);
        scene.await_field(&id, "/note", "issue closed, pinned");
        reviewed.close(self.push_and_open(&id));
        scene.await_field(&id, "/note", "closed, pinned");

        let number = repo.open_pull(&scene.tip(&id).0);
        scene.await_field(&id, "/prs/1/mergeability", "clean");
        assert_eq!(scene.ao(["merge", &id]).json()["pullRequest"], number);
        assert_eq!(scene.await_field(&id, "/note", "merged, pinned")["status"], "merged");
        // It fails if the daemon's own fetch moves the same ref meanwhile.
        eventually("the merge was fetched", || scene.sh("git fetch -q").run().code == Some(0));
        scene.assert_lives(&id);
        assert!(processes.iter().any(|process| process.is_alive()));
    }

    fn push_and_open(&self, id: &str) -> u64 {
        let scene = &self.scene;
        let work = format!("echo work > {id}.txt && git add . && git commit -qm Work");
        scene.order(id, &format!("{work} && git push -qu origin HEAD && echo pushed $?"));
        scene.await_output(id, "pushed 0");
        let number = self.repo.open_pull(&scene.tip(id).0);
        scene.await_field(id, "/prs/0/number", number);
        number
    }

    /// Gives the session's JSON as it was while terminated.
    fn end_and_restore(&self, id: &str, kind: &str, because: &str, end: impl FnOnce()) -> Value {
        let (scene, worktree) = (&self.scene, self.scene.checkout(id));
        worktree.write("notes.txt", "not committed\n");
        let before = worktree.fingerprint();
        end();
        let ended = scene.await_end(id, kind);
        assert_has(&scene.ao(["why", id]).ok(), because);

        scene.ao(["restore", id]).ok();
        assert_eq!(worktree.fingerprint(), before);
        eventually("a poll had followed the restore", || {
            scene.events("endings_spent").iter().any(|event| event["sessionId"] == id)
        });
        ended
    }
}
