//! A fleet in every lane of the board. `tests/board/picture` takes its picture of this one.

use std::{collections::HashMap, env};

use ao_forge::testkit::{FakeGitHub, FakeRepo};
use ao_tests::{Lab, json};

use super::{page::Browser, see_through};

/// Each session's project, name, part (see `cast.sh`) and task.
const FLEET: &str = "\
api   v2-migration   leads     Split the v2 migration among workers
api   orders-schema  works     Move the orders table to the v2 schema
api   rate-limits    asks      Add rate limits to the public endpoints
api   retry-loop     fails     Replace the hand-written retry loop
api   pagination     awaits    Fix the off-by-one in pagination
api   token-expiry   lands     Refresh tokens before they expire
shop  checkout-form  works     Rebuild the checkout form
shop  flaky-cart     passes    Find out why the cart test is flaky
shop  lazy-images    works     Lazy-load the product images
shop  payments-sdk   crashes   Upgrade to the new payments SDK
shop  order-emails   drafts    Translate the order emails
docs  webhooks       awaits    Document the webhooks
docs  search-index   passes    Rebuild the search index on deploy
docs  broken-links   lands     Mend the broken links";

#[test]
fn a_fleet_is_sorted_into_lanes_and_works_by_keyboard_and_in_a_narrow_window() {
    let Some(browser) = Browser::find() else { return };
    let (mut lab, github) = (crate::lab(), FakeGitHub::start());
    lab.set("GH_ENTERPRISE_TOKEN", github.token());
    lab.program("cast", include_str!("cast.sh"));
    lab.settings(&format!(
        "agent = 'scripted'\npoll_interval = '500ms'\n\
         agents.scripted.command = ['cast', '{{prompt}}']\n\
         agents.scripted.settle = '5m'\n\
         agents.scripted.signals = ['ready', 'working', 'needs_input', 'idle']\n\
         forges.'{}' = {{ kind = 'github', url = '{}' }}",
        github.address(),
        github.url()
    ));
    let repos = HashMap::from(["api", "shop", "docs"].map(|project| {
        let repo = github.repo(&format!("team/{project}"));
        repo.add_writer("reviewer");
        // The fake serves no git, so the remote that is fetched is another.
        lab.repo(project).sh(&format!(
            "git clone -q --bare . ../{project}.git; git remote add origin ../{project}.git; \
             git remote add forge {}",
            repo.url()
        ));
        (project, repo)
    }));
    for row in FLEET.lines() {
        let words: Vec<_> = row.split("  ").map(str::trim).filter(|it| !it.is_empty()).collect();
        let [project, name, part, task] = words[..] else { panic!("{row}") };
        let flags: &[&str] = if part == "leads" { &["--kind=orchestrator", "--pin"] } else { &[] };
        let spawn = lab.ao(["spawn", task, "--name", name, "--env", &format!("PART={part}")]);
        spawn.args(flags).dir(project).ok();
        act(&lab, &repos[project], name, part, task);
    }

    let scene = browser.scene(&lab, "fleet");
    see_through(&scene.env("AO_PICTURE", env::var_os("AO_PICTURE").unwrap_or_default()));
}

/// Does what a person and the forge would, to bring a session to where its part has it.
fn act(lab: &Lab, repo: &FakeRepo, name: &str, part: &str, task: &str) {
    match part {
        "works" | "asks" => return,
        "crashes" => return drop(lab.ao(["send", name, "Go on"]).ok()),
        _ => lab.ao(["wait", name]).ok(),
    };
    let session = lab.session(name);
    let id = session["id"].as_str().unwrap();
    if part == "leads" {
        return drop(lab.http("POST", &format!("/api/v1/sessions/{id}/seen"), &json!(null)));
    }
    let head = lab.worktree(id).git(["rev-parse", "HEAD"]);
    let pull = repo.open_pull(session["branch"].as_str().unwrap(), &head);
    pull.set("title", task);
    match part {
        "fails" => pull.check("test", Some("FAILURE"), Some("2 tests failed")),
        "drafts" => pull.set("isDraft", true),
        "lands" => pull.merge(),
        "awaits" => {
            pull.check("test", Some("SUCCESS"), None);
            pull.set("reviewDecision", "REVIEW_REQUIRED");
        }
        _ => {
            pull.check("test", Some("SUCCESS"), None);
            pull.review("reviewer", "APPROVED", "");
        }
    }
}
