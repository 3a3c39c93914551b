//! A forge that fails, or is not there, changes no session and is shown; and tokens stay secret.

use ao_forge::testkit::Fault;

use super::scene::{Hub, QUICK, Scene, text};
use crate::assert_has;

#[test]
fn no_bad_answer_changes_a_session() {
    let hub = Hub::new(QUICK);
    let id = hub.start_work(&[]);
    let pull = hub.open(&id);
    let before = hub.events("");
    hub.github.fail(Fault::Status(502));
    // So that any part of an answer that was believed would show.
    pull.merge();
    for (fault, words) in [
        (Fault::Status(404), "404 Not Found"),
        (Fault::Status(500), "500 Internal Server Error"),
        (Fault::Status(401), "refused the token from GH_ENTERPRISE_TOKEN"),
        (Fault::NotJson, "it is not JSON"),
        (Fault::CutOff, "it was cut off"),
        (Fault::Partial, "did not answer in full"),
        (Fault::RetryAfter(1), "is limiting the rate"),
        (Fault::Status(503), "503 Service Unavailable"),
        (Fault::RateLimit(3600), "is limiting the rate"),
    ] {
        hub.github.fail(fault);
        hub.await_unwatched(words);
    }
    assert_eq!(hub.events(""), before);

    hub.github.heal();
    hub.github.take_requests();
    let error = hub.ao(["session", "claim-pr", &id, "1"]).json_exiting(1);
    assert_has(&text(&error["message"]), "is limiting the rate");
    assert_has(&hub.ao(["doctor"]).ok(), "the pull requests of app are not watched");
    assert_eq!(hub.github.take_requests().len(), 0, "the limit was not obeyed");
    hub.ao(["restart"]).ok();
    hub.await_end(&id, "pr_merged");
}

#[test]
fn a_lost_page_hides_no_open_pull_request() {
    let hub = Hub::new(QUICK);
    let id = hub.start_work(&[]);
    let open = hub.while_down(|| {
        hub.open_unseen(&id).merge();
        hub.github.set_page_size(1);
        // The repo is found, and the first page comes.
        hub.github.fail_after(2, Fault::CutOff);
        hub.open_unseen(&id)
    });
    hub.await_unwatched("it was cut off");
    assert_eq!(hub.events("pull_request_seen").len(), 0);

    hub.github.heal();
    hub.await_pull(&id, &open, "open");
    hub.await_watched();
    hub.assert_lives(&id);
}

#[test]
fn values_that_are_not_known_end_nothing_and_tell_the_agent_nothing() {
    let hub = Hub::new(QUICK);
    let issue = hub.repo.open_issue("Bug", "");
    let id = hub.start_work(&["--issue", "1"]);
    issue.set_state("ARCHIVED");
    hub.await_polls();
    let pull = hub.open(&id);
    for field in ["state", "mergeable", "mergeStateStatus"] {
        pull.set(field, "BRAND_NEW");
    }
    pull.check("test", Some("BRAND_NEW"), Some("a log"));
    pull.review("reviewer", "BRAND_NEW", "a review");
    hub.await_field(&id, "/prs/0/checks", "pending");
    hub.await_polls();
    assert_eq!(hub.assert_lives(&id)["status"], "pr_open");
    assert_eq!(hub.events("feedback_passed").len(), 0);
}

#[test]
fn a_missing_or_expired_token_is_shown_and_a_new_one_is_taken_up() {
    let hub = Hub::with_token(QUICK, |lab, _| {
        lab.program("gh", "cat ~/token");
    });
    let id = hub.start_work(&[]);
    let pull = hub.open_unseen(&id);
    hub.await_unwatched("there is no token for");
    let masked = |command| hub.ao([command]).ok().replace(&hub.github.address(), "HOST");
    let advice = "run `gh auth login --hostname HOST`, or set GH_ENTERPRISE_TOKEN";
    for (command, words) in [("status", "not watched"), ("doctor", "of app are not watched")] {
        let shown = masked(command);
        assert!(shown.contains(words) && shown.contains(advice), "{shown}");
    }
    assert_eq!(hub.github.take_requests().len(), 0);

    hub.write("home/token", hub.github.token());
    hub.await_pull(&id, &pull, "open");
    hub.await_watched();
    let renewed = hub.github.expire_token();
    hub.await_unwatched("refused the token from `gh auth token`");
    pull.merge();
    hub.write("home/token", renewed);
    hub.await_end(&id, "pr_merged");
}

#[test]
fn with_no_forge_status_and_doctor_say_so_and_orders_that_need_one_fail_clearly() {
    let scene = Scene::new(QUICK);
    let id = scene.start(&[]);
    scene.await_unwatched("the repo has no remote at a forge");
    for command in ["status", "doctor"] {
        assert_has(&scene.ao([command]).ok(), "merges are still noticed in the repo itself");
    }
    for command in [&["session", "claim-pr", &id, "1"][..], &["spawn", "--issue", "1"]] {
        let error = scene.ao(command).json_exiting(1);
        assert_eq!(error["code"], "FORGE_FAILED");
        assert_has(&text(&error["hint"]), "git remote add");
    }
    assert_eq!(scene.sessions().len(), 1);
}

#[test]
fn a_main_remote_that_cannot_be_watched_is_shown_and_a_deploy_target_is_not() {
    let hub = Hub::new(QUICK);
    let id = hub.start_work(&[]);
    hub.app().git(["remote", "add", "production", "https://deploy.invalid/team/app.git"]);
    hub.await_polls();
    hub.await_watched();

    hub.app().git(["config", "remote.pushDefault", "production"]);
    hub.await_unwatched("deploy.invalid is not a known forge");
    assert_has(&hub.ao(["status"]).ok(), r#"add [forges."deploy.invalid"]"#);
    hub.open(&id).merge();
    hub.await_end(&id, "pr_merged");
}

#[test]
fn a_token_goes_to_its_own_host_and_into_no_file() {
    let hub = Hub::with_token(QUICK, |_, _| {});
    let token = hub.github.token();
    hub.ao(["start"]).env("GH_ENTERPRISE_TOKEN", &token).env("AO_LOG", "trace").ok();
    let id = hub.start_work(&[]);
    let pull = hub.open(&id);
    pull.check("test", Some("FAILURE"), Some("from the store"));
    hub.await_heard(&id, "> from the store");
    let requests = hub.github.take_requests();
    assert!(requests.iter().any(|request| request.path.starts_with("/store/")));
    for request in requests {
        assert_eq!(request.token.is_some(), request.path.starts_with("/api/"), "{request:?}");
    }
    // This answer quotes the token.
    hub.github.fail(Fault::Status(500));
    hub.await_unwatched("Failed for");
    let shown = hub.sh("ao status --json; ao doctor; ao session claim-pr app-1 1").run().all();
    assert!(!shown.contains(&token), "{shown}");
    hub.github.heal();
    pull.merge();
    hub.await_end(&id, "pr_merged");

    assert_has(&hub.read("data/daemon/log"), "forge request");
    let holders = || {
        let search =
            format!("grep -rlaF {token} data app origin.git | sort | xargs -r stat -c '%a %n'");
        hub.sh(&search).dir("").ok()
    };
    assert_eq!(holders(), "");
    // What a spawner exports is its agent's, and is kept for a restore like any other variable.
    hub.ao(["spawn"]).env("GH_ENTERPRISE_TOKEN", &token).ok();
    insta::assert_snapshot!(holders(), @"600 data/sessions/app-2/environment.json");
}
