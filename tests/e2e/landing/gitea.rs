//! Opening and merging a pull request at a real Gitea, on a protected branch, as the repo's admin.

use ao_forge::testkit::Gitea;
use ao_tests::{Value, eventually, json};

use super::assert_refused;
use crate::{assert_has, pulls::scene::Scene};

#[test]
fn a_pull_request_is_opened_once_and_merged_only_when_the_protection_allows() {
    let Some(gitea) = Gitea::start() else { return };
    let [admin, reviewer] = ["owner", "reviewer"].map(|login| gitea.user(login));
    let repo = admin.repo("app");
    repo.add_writer(&reviewer);
    let rule = json!({"rule_name": "main", "required_approvals": 1, "enable_status_check": true, "status_check_contexts": ["tests"]});
    repo.api("POST", "/branch_protections", rule);
    let issue = repo.open_issue("Login fails", "It says no.");

    let mut lab = crate::lab();
    lab.set("GITEA_TOKEN", &admin.token);
    lab.sh(&format!("rm -rf app; git clone -q {} app", repo.url())).dir("").ok();
    let host = format!("[forges.'{}']\nkind = 'gitea'\nurl = '{}'", gitea.address(), gitea.url());
    let scene = Scene::around(lab, &format!("poll_interval = '500ms'\n{host}"));
    let id = &scene.start_work(&["--issue", &issue.to_string()]);

    let opened = scene.ao(["pr", id]).json();
    let number = opened["pullRequest"]["number"].as_u64().unwrap();
    assert_eq!(
        (&opened["isNew"], &opened["pullRequest"]["title"]),
        (&json!(true), &json!("Login fails"))
    );
    let head = scene.commit(id, "more");
    let again = scene.ao(["pr", id]).json();
    assert_eq!((&again["isNew"], &again["pullRequest"]["head"]), (&json!(false), &json!(head)));
    assert_eq!(repo.api("GET", "/pulls?state=all", Value::Null).as_array().unwrap().len(), 1);

    repo.status(&head, "tests", "failure", "2 of 40 failed");
    assert_refused(&scene, &[id], "CHECK_FAILED", "a check has failed");
    assert_refused(&scene, &[id, "--no-check"], "MERGE_REFUSED", &format!("#{number}"));
    repo.status(&head, "tests", "success", "");
    assert_refused(&scene, &[id], "MERGE_REFUSED", &format!("#{number}"));

    repo.by(&reviewer).review(number, "APPROVED", "Good.");
    assert_has(&scene.ao(["merge", id, "--squash", "--head", &head]).ok(), "Merged pull request");
    assert_eq!(scene.await_status(id, "terminated")["status"], "merged");
    eventually("the issue was closed", || {
        repo.api("GET", &format!("/issues/{issue}"), Value::Null)["state"] == "closed"
    });

    let draft = &scene.start_work(&[]);
    let opened = scene.ao(["pr", draft, "--draft", "--title", "Try $(this)"]).json();
    assert_eq!(opened["pullRequest"]["isDraft"], true);
    assert_has(opened["pullRequest"]["title"].as_str().unwrap(), "Try $(this)");
    assert_refused(&scene, &[draft], "MERGE_REFUSED", "it is a draft");
    let kept = scene.read("data/journal.jsonl") + &scene.read("data/daemon/log");
    assert!(!kept.contains(&admin.token), "the token, which the remote's URL holds too, leaked");
}
