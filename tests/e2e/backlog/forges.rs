//! Backlogs of issues, and work that lands through pull requests.

use ao_forge::testkit::Gitea;
use ao_tests::{Value, eventually, json};

use super::{WORK, await_landed, task};
use crate::{
    assert_has,
    pulls::scene::{Hub, SLOW, Scene},
};

#[test]
fn a_label_or_a_list_makes_one_session_for_each_open_issue_that_has_none() {
    let hub = Hub::new(SLOW);
    let issues = ["One", "Two", "Closed", "Other"].map(|title| hub.repo.open_issue(title, "Text"));
    issues[..3].iter().for_each(|issue| issue.label("good first"));
    issues[2].set_state("CLOSED");
    assert_eq!(hub.ao(["spawn", "--issue", "1,99"]).json_exiting(1)["code"], "ISSUE_NOT_FOUND");
    hub.ao(["spawn", "--issue", "1"]).ok();
    assert_eq!(hub.ao(["spawn", "--label", "good first"]).ok(), "app-2");
    hub.await_heard("app-2", "Resolve issue #2");
    assert_eq!(hub.ao(["spawn", "--issue", "1,2,4"]).ok(), "app-3");
    assert_eq!(hub.session("issue-4")["branch"], "ao/app-3/4-other");
    assert_has(&hub.ao(["spawn", "--label", "none"]).exits(1).stderr, "none");
}

#[test]
fn with_a_forge_work_lands_through_pull_requests_once_their_checks_pass() {
    let Some(gitea) = Gitea::start() else { return };
    let owner = gitea.user("owner");
    let repo = owner.repo("app");
    let rule = json!({"rule_name": "main", "enable_status_check": true, "status_check_contexts": ["tests"]});
    repo.api("POST", "/branch_protections", rule);
    let mut lab = crate::lab();
    lab.set("GITEA_TOKEN", &owner.token);
    lab.sh(&format!("rm -rf app; git clone -q {} app", repo.url())).dir("").ok();
    let host = format!("[forges.'{}']\nkind = 'gitea'\nurl = '{}'", gitea.address(), gitea.url());
    let scene = Scene::around(lab, &format!("poll_interval = '500ms'\n{host}"));
    scene.program("work", WORK);

    let tasks = task("schema", "") + &task("api", "after = ['schema']");
    scene.ao(["spawn", "--tasks", "-", "--land"]).stdin(tasks).ok();
    for name in ["schema", "api"] {
        let pull =
            eventually("a pull request was open", || scene.session(name)["prs"].get(0).cloned());
        assert_eq!(pull["state"], "open");
        repo.status(pull["head"].as_str().unwrap(), "tests", "success", "");
        await_landed(&scene, name);
    }
    assert_eq!(repo.api("GET", "/pulls?state=closed", Value::Null).as_array().unwrap().len(), 2);
    let base = scene.session("api")["baseCommit"].as_str().unwrap().to_owned();
    assert_eq!(scene.app().git(["show", &format!("{base}:schema")]), "app-1");

    let label = repo.api("POST", "/labels", json!({"name": "a & b", "color": "#ffffff"}));
    let [labelled, _] = ["Labelled", "Plain"].map(|title| repo.open_issue(title, "Text"));
    repo.api("POST", &format!("/issues/{labelled}/labels"), json!({"labels": [label["id"]]}));
    let found = scene.ao(["spawn", "--label", "a & b", "--dry-run"]).json();
    assert_eq!(found["tasks"].as_array().unwrap().len(), 1);
    assert_eq!(found["tasks"][0]["name"], format!("issue-{labelled}"));
    scene.ao(["spawn", "--label", "unknown"]).exits(1);
}
