//! The OpenAPI document against the daemon that serves it.

use std::collections::BTreeSet;

use super::{Port, in_repo, installed, see_through};
use crate::{assert_has, lab};

/// A unit test compares the paths.
#[test]
fn each_path_takes_exactly_the_methods_that_the_document_gives_it() {
    let lab = lab();
    let port = Port::open(&lab);
    for (path, documented) in port.routes() {
        let reply = port.call(&format!("PUT {}", path.replace("{id}", "any")), "");
        assert_eq!(reply.status, 405, "{path}");
        let allowed = reply.head.lines().find_map(|line| line.strip_prefix("allow: ")).unwrap();
        let served = allowed.split(',').filter(|it| *it != "head").map(str::to_uppercase);
        assert_eq!(BTreeSet::from_iter(served), BTreeSet::from_iter(documented), "{path}");
    }
}

/// `tests/board/fence.py` keeps what is generated from choosing a program, a repo or a host.
#[test]
fn schemathesis_finds_no_failure_of_the_daemon_and_no_reply_outside_the_document() {
    let tool = in_repo("target/tools/schemathesis/bin/schemathesis");
    let Some(schemathesis) = installed(Some(tool)) else { return };
    let lab = lab();
    lab.settings(
        "agent = 'harmless'\nbreaker.limit = 1000\n\
         agents.harmless = { command = ['/bin/cat'], settle = '10ms' }",
    );
    let sessions = [(); 4].map(|()| lab.ao(["spawn"]).ok());
    lab.worktree(&sessions[0]).write("work.txt", "work");
    lab.ao(["kill", &sessions[1]]).ok();
    let repos = [lab.app().path, lab.repo("other").path, lab.path("nowhere")];
    let port = Port::open(&lab);

    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,\
                  response_schema_conformance";
    let run = lab
        .command(schemathesis, ["run", &format!("http://{}/api/v1/openapi.json", port.address)])
        .args(["--header", &port.bearer(), "--checks", checks, "--no-color", "--warnings=off"])
        .args(["--phases=coverage,fuzzing", "--max-examples=10", "--seed=1", "--no-shrink"])
        .args(["--suppress-health-check=all", "--request-timeout=90"])
        // One would end the run, and the other has no end.
        .args(["--exclude-path=/api/v1/shutdown", "--exclude-path=/api/v1/events"])
        .env("SCHEMATHESIS_HOOKS", in_repo("tests/board/fence.py"))
        .env("PYTHONPYCACHEPREFIX", in_repo("target/tools/schemathesis/cache"))
        .env("FENCE_REPOS", std::env::join_paths(&repos).unwrap())
        .env("FENCE_SESSIONS", sessions.join(":"))
        .dir("home");
    let operations: usize = port.routes().iter().map(|(_, methods)| methods.len()).sum();
    // It also leaves out the document's own route.
    assert_has(&see_through(&run), &format!("Tested: {}", operations - 3));

    for done in ["session_spawned", "session_terminated", "restore_ordered", "message_queued"] {
        let by_it = lab.events(done).into_iter().any(|event| event["cause"]["kind"] == "api");
        assert!(by_it, "no request got as far as {done}");
    }
    for spawned in lab.events("session_spawned") {
        assert_eq!(spawned["session"]["harness"], "harmless");
    }
    for added in lab.events("project_added") {
        assert!(repos.contains(&added["repo"]["checkout"].as_str().unwrap().into()), "{added}");
    }
}
