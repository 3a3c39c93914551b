//! Checks as GitHub really reports them, and tokens that may not read them all.

use ao_forge::testkit::{CheckSource::Workflow, Fault};

use super::scene::{Hub, QUICK};
use crate::assert_has;

#[test]
fn a_fine_grained_token_is_enough_to_follow_checks_and_a_merge() {
    let hub = Hub::new(QUICK);
    hub.github.forbid("CheckRun");
    let id = hub.start_work(&[]);
    let pull = hub.open(&id);
    pull.check("test", Some("FAILURE"), Some("it broke"));
    assert_has(&hub.await_heard(&id, "> it broke"), r#"The check "test" failed"#);
    pull.check("test", Some("SUCCESS"), None);
    hub.await_status(&id, "mergeable");

    hub.github.forbid("workflowRun");
    hub.github.forbid("statusCheckRollup");
    pull.push(&hub.commit(&id, "more.txt"));
    assert_eq!(hub.await_field(&id, "/prs/0/checks", "unknown")["status"], "pr_open");
    hub.await_watched();
    pull.merge();
    hub.await_end(&id, "pr_merged");
}

#[test]
fn a_check_that_is_over_without_passing_fails_the_pull_request_whatever_its_namesake_does() {
    let hub = Hub::new(QUICK);
    let id = hub.start_work(&[]);
    let pull = hub.open(&id);
    hub.while_down(|| {
        pull.check("test", Some("CANCELLED"), None);
        pull.check_from(Workflow { id: 2, run: 2 }, "test", Some("SUCCESS"), None);
    });
    hub.await_heard(&id, r#"The check "test" was cancelled"#);
    hub.await_status(&id, "ci_failed");
    pull.check("test", Some("ACTION_REQUIRED"), None);
    hub.await_heard(&id, r#"The check "test" needs someone to act"#);
    pull.check("test", Some("SUCCESS"), None);
    hub.await_status(&id, "mergeable");
}

#[test]
fn a_merge_is_seen_while_the_rest_api_limits_the_rate() {
    let hub = Hub::new(QUICK);
    let id = hub.start_work(&[]);
    let pull = hub.open(&id);
    hub.github.fail(Fault::RestRateLimit(3600));
    pull.check("test", Some("FAILURE"), Some("out of reach"));
    assert!(!hub.await_heard(&id, r#"The check "test" failed"#).contains("out of reach"));
    pull.merge();
    hub.await_end(&id, "pr_merged");
}

#[test]
fn a_server_that_is_too_old_is_reported_with_the_oldest_that_works() {
    let hub = Hub::new(QUICK);
    hub.github.fail(Fault::UnknownField);
    hub.start(&[]);
    hub.await_unwatched("doesn't exist on type");
    assert_has(&hub.ao(["status"]).ok(), "Enterprise Server must be 3.15 or later");
}
