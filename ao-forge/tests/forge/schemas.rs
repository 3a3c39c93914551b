//! The adapter's requests and the fake's replies, against GitHub's published schemas.

use std::{fs, process::Command};

use ao_core::ports::{Forge, MergeMethod, NewPullRequest};
use ao_forge::testkit::installed;
use serde_json::{Value, json};

use crate::{branches, faults::fill, watched_github};

/// Every sort of request that the adapter makes.
async fn exchanges() -> Vec<Value> {
    let (github, repo, watcher) = watched_github().await;
    let (forges, at) = (&watcher.forges, &watcher.repo);
    github.set_page_size(2);
    fill(&repo);
    let fork = repo.fork("me/app");
    let pull = repo.open_pull_from(&fork, "ready", "a");
    pull.check("test", Some("FAILURE"), Some("it broke"));
    pull.comment("linter[bot]", "a.rs", 1, "unused");
    let issue = repo.open_issue("Bug", "It breaks.");
    for login in ["viewer", "stranger", "linter[bot]"] {
        pull.review(login, "COMMENTED", "Hm.");
        pull.say(login, "Hello.");
        issue.say(login, "Hello.");
    }
    issue.set_state("CLOSED");

    forges.locate(&fork.url()).await.unwrap();
    forges.locate(&format!("{}/team/none", github.url())).await.unwrap_err();
    let mut list = branches(&["fix", "ready", "a\"\\b"]);
    (list.issues, list.pulls) = (vec![issue.number, 98], vec![99, u64::MAX]);
    watcher.observe(&list).await.unwrap();
    forges.issue(at, issue.number).await.unwrap();
    repo.open_issue("Open", "").label("bug");
    assert_eq!(forges.labelled(at, "bug").await.unwrap().len(), 1);
    for method in [MergeMethod::Merge, MergeMethod::Squash, MergeMethod::Rebase] {
        let seen = forges.pull_request(at, repo.open_pull("more", "a").number).await.unwrap();
        forges.merge(&seen, method).await.unwrap();
    }
    repo.allow_auto_merge();
    for (field, value) in
        [("isMergeQueueEnabled", json!(true)), ("mergeStateStatus", json!("BLOCKED"))]
    {
        let held = repo.open_pull("held", "a");
        held.set(field, value);
        let seen = forges.pull_request(at, held.number).await.unwrap();
        assert!(forges.schedule_merge(&seen, MergeMethod::Squash).await.unwrap());
        assert!(forges.is_merge_scheduled(&seen).await.unwrap());
        forges.cancel_scheduled_merge(&seen).await.unwrap();
        assert!(!forges.is_merge_scheduled(&seen).await.unwrap());
    }
    for head_repo in [at.clone(), forges.locate(&fork.url()).await.unwrap().unwrap().repo] {
        let mut new = NewPullRequest::default();
        (new.repo, new.head_repo) = (at.clone(), head_repo);
        (new.base_branch, new.head_branch) = ("main".into(), "new".into());
        (new.title, new.body) = ("A \"title\"".into(), "Two\nlines".into());
        assert_eq!(forges.open_pull_request(&new).await.unwrap().title, new.title);
    }
    github.forbid("CheckRun");
    watcher.observe(&list).await.unwrap();
    let to_the_api = github.take_requests().into_iter().filter(|r| r.path.starts_with("/api/"));
    to_the_api.map(|request| json!(request)).collect()
}

#[tokio::test]
async fn requests_and_replies_fit_githubs_schemas_and_spoilt_ones_do_not() {
    let Some(stamp) = installed("schemas/installed") else { return };
    let mut exchanges = exchanges().await;
    let sound = exchanges.len();
    for (right, wrong) in [
        ("headRefOid headRefName", "headRefOids headRefName"),
        ("first: 100", "first: 101"),
        (r#""mergeable":"MERGEABLE""#, r#""mergeable":"YES""#),
        (r#""isDraft":false"#, r#""isDraft":null"#),
        (r#""isDraft":false"#, r#""isDraft":false,"extra":1"#),
        ("{ totalCount } reviews", "{ nodes { id } } reviews"),
        ("head_sha=", "head="),
        (r#""workflow_id""#, r#""workflowId""#),
        ("/actions/jobs/", "/actions/job/"),
        (r#""status":302"#, r#""status":200"#),
    ] {
        let text =
            exchanges.iter().map(Value::to_string).find(|text| text.contains(right)).expect(right);
        exchanges.push(serde_json::from_str(&text.replace(right, wrong)).unwrap());
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json!(exchanges).to_string()).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/forges/check-exchanges.js");
    let output = Command::new("node")
        .arg(script)
        .arg(stamp.parent().unwrap())
        .arg(file.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let faults: Vec<Vec<String>> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(faults.len(), exchanges.len());
    for (index, (faults, exchange)) in faults.iter().zip(&exchanges).enumerate() {
        assert_eq!(faults.is_empty(), index < sound, "{faults:?} in {exchange}");
    }
}
