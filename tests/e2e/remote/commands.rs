//! The same `ao`, wherever a session runs.

use ao_tests::{eventually, json};

use super::Scene;
use crate::{
    agents::{await_idle, text},
    assert_has,
    backlog::await_item,
};

super::play!([sandboxed_as_root, sandboxed, on_hosts, in_pods]: [
    it_is_listed_read_and_typed_into,
    its_status_usage_and_questions_come_home,
    its_work_and_conversation_outlast_a_kill_a_stop_and_a_sleep,
    its_agent_is_told_of_a_conflict_and_rebases_and_lands,
    its_agent_acts_only_as_itself_and_spawns_only_beside_itself,
    an_orchestrator_there_leads_its_workers_through_mcp,
    a_failed_set_up_says_why_and_leaves_nothing,
    a_start_that_is_refused_or_never_comes_leaves_nothing,
]);

fn it_is_listed_read_and_typed_into(scene: &mut Scene) {
    let id = &scene.start(&["--name", "far"]);
    let place = if scene.is_sandbox() { "  sandbox  " } else { "  one  " };
    assert_has(&scene.ao(["ls"]).ok(), place);
    scene.ao(["top"]).terminal_of(160, 30).expect(id).expect(&place[2..place.len() - 2]);

    let odd = "it's \"$HOME\" `a` \\ é";
    scene.ao(["send", "far", "--wait", odd]).ok();
    scene.await_output(id, odd);
    assert_eq!(scene.ao(["exec", id, "--", "printf", "%s", odd]).ok(), odd);
    assert_eq!(scene.exec(id, "pwd; exit 7").exits(7).stdout.trim(), scene.session(id)["worktree"]);
    scene
        .ao(["exec", id])
        .terminal()
        .press("echo $AO_SESSION_ID-here; exit\r")
        .expect("app-1-here")
        .finish();

    let mut terminal = scene.ao(["attach", id]).terminal();
    terminal.expect("`a`").press("run echo $((6 * 7))nd\r").expect("42nd");
    terminal.leave().finish().expect(0);
    assert!(scene.page_socket(id).press("run echo $((6 * 8))th\r").shows("48th"));

    scene.exec(id, "echo changed > README.md").ok();
    assert_has(&scene.ao(["diff", id]).ok(), "+changed");
    scene.ao(["send", id, "run exit 3"]).ok();
    scene.ao(["wait", id, "--for", "exited"]).ok();
    assert_has(&scene.ao(["why", id]).ok(), "status 3");
    scene.finish();
    assert_has(&scene.ao(["diff", id]).ok(), "+changed");
    assert_has(&scene.ao(["output", id]).ok(), "48th");
}

fn its_status_usage_and_questions_come_home(scene: &mut Scene) {
    let id = &scene.start(&[]);
    scene.agent_runs(id, r#"echo '{"in": 1500, "cost": 0.25}' >> "$USAGE_LOG""#);
    eventually("its usage was read", || scene.session(id)["usage"]["costUsd"] == 0.25);
    assert_has(&scene.ao(["usage"]).ok(), "$0.25");

    scene.ao(["send", id, "run ask 'May I?'"]).ok();
    assert_has(text(&await_item(scene, id, "needs_input")["message"]), "May I?");
    assert!(scene.page_socket(id).press("yes\r").shows("yes"));
    await_idle(scene, id);

    scene.agent_runs(id, "echo a > a; git add a; git commit -qm 'Add a'; ao done 'It has an a.'");
    await_item(scene, id, "ready");
    assert_eq!(scene.session(id)["report"], "It has an a.");
    scene.await_commit("Add a");
}

fn its_work_and_conversation_outlast_a_kill_a_stop_and_a_sleep(scene: &mut Scene) {
    let id = &scene.start(&["first words"]);
    scene.exec(id, "echo by > README.md; git stash -q").ok();
    let work = scene.work(id);
    for orders in [
        "kill app-1 && ao restore app-1",
        "stop && ao start",
        "session sleep app-1 && ao send app-1 hello",
    ] {
        let (end, begin) = orders.split_once(" && ").unwrap();
        scene.sh(&format!("ao {end}")).ok();
        assert_eq!(scene.processes_of(id), [], "after {end}");
        scene.sh(begin).ok();
        assert_eq!(await_idle(scene, id)["opening"], "resumed", "after {end}");
        assert_eq!(scene.fingerprint(id), work, "after {end}");
    }
    assert_eq!(scene.exec(id, "git stash list | wc -l").ok(), "1");
    assert_has(&scene.exec(id, "git stash show -p").ok(), "+by");
    assert_eq!(scene.app().git(["show", "refs/ao/app-1/side/stash/0000:README.md"]), "by");
    scene.finish();
}

fn its_agent_is_told_of_a_conflict_and_rebases_and_lands(scene: &mut Scene) {
    scene.settings("check = ['test -e mine']");
    let id = &scene.start(&["--land"]);
    scene.app().sh("echo theirs > README.md; git commit -qam Theirs");
    scene.agent_runs(
        id,
        "echo ours > README.md; touch mine; git add .; git commit -qm Ours; ao done",
    );
    scene.await_output(id, "README.md");
    await_idle(scene, id);
    scene.ao(["send", id, "run git rebase -q -X theirs main && ao done"]).ok();
    assert_eq!(scene.await_status(id, "terminated")["status"], "merged");
    assert_eq!(scene.app().read("README.md"), "ours\n");
    assert_eq!(scene.app().git(["branch", "--list", "ao/*"]), "");
    scene.finish();
}

fn its_agent_acts_only_as_itself_and_spawns_only_beside_itself(scene: &mut Scene) {
    let outside = &scene.ao(["spawn", "--name", "outside"]).ok();
    let (id, neighbour) = (&scene.start(&[]), &scene.start(&[]));
    for order in [
        "send outside hello",
        "send outside --raw hello",
        "kill outside",
        "output outside",
        "diff outside",
        "session get outside",
        "exec outside -- true",
        &format!("kill {neighbour}"),
        &format!("output {neighbour}"),
        "stop",
        "restart",
        "status",
        "daemon",
        "log",
        "host ls",
        "project trust app",
        "board --no-open",
        "spawn --no-sandbox --host two -- true",
        "spawn --branch main -- true",
        "spawn --base outside -- true",
    ] {
        let said = scene.agent_tries(id, &format!("AO_SESSION_ID={outside} ao {order}"));
        assert_has(&said.expect_err(order), "may not");
    }
    assert!(!scene.agent_runs(id, "ao ls; ao inbox").contains(outside));
    assert_eq!(scene.read(format!("home/heard.{outside}")), "");
    let reply = scene.agent_runs(id, &format!("ao send --json {neighbour} hello"));
    assert!(reply.contains(neighbour) && !reply.contains("ao/app-"), "{reply}");

    let child = &scene.agent_runs(id, &format!("AO_SESSION_ID={outside} ao spawn 2>/dev/null"));
    let [child, parent] = [child, id].map(|id| scene.session(id));
    assert_eq!([&child["sandboxed"], &child["host"]], [&parent["sandboxed"], &parent["host"]]);
    assert_eq!(child["spawnedBy"], **id);
    scene.agent_runs(id, "AO_SESSION_ID=app-1 ao pin .");
    let [pin] = &scene.events("session_pinned")[..] else { panic!() };
    assert_eq!([&pin["sessionId"], &pin["cause"]["sessionId"]], [id, id]);
}

fn an_orchestrator_there_leads_its_workers_through_mcp(scene: &mut Scene) {
    let boss = &scene.start(&["--kind", "orchestrator"]);
    let call = |tool: &str, arguments| {
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let lines = [
            json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
            json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}),
        ];
        let lines = lines.map(|line| format!("'{line}' ")).concat();
        let wait = "until grep -q isError ~/replies; do sleep 0.05; done";
        let reply = scene.agent_runs(boss, &format!(": > ~/replies; {{ printf '%s\\n' {lines}; {wait}; }} | ao mcp > ~/replies; tail -n 1 ~/replies"));
        assert_has(&reply, r#""isError":false"#);
        reply
    };
    let it = || json!({"session": "fix"});
    call("spawn_worker", json!({"prompt": "run echo mended | tee README.md", "name": "fix"}));
    call("wait_for_session", it());
    assert_has(&call("read_diff", it()), "+mended");
    assert_has(&call("list_sessions", json!({})), "app-2");
    call("kill_session", json!({"session": "fix", "reason": "it is done"}));
    scene.await_status("fix", "terminated");
}

fn a_failed_set_up_says_why_and_leaves_nothing(scene: &mut Scene) {
    scene.settings("setup = ['echo no such package; exit 2']");
    assert_has(&scene.spawning(&[]).exits(1).stderr, "no such package");
    scene.await_status("app-1", "terminated");
    scene.finish();
}

fn a_start_that_is_refused_or_never_comes_leaves_nothing(scene: &mut Scene) {
    let id = &scene.start(&[]);
    let waiting = &scene.spawning(&["--after", id]).ok();
    scene.ao(["attach", waiting]).terminal().finish().expect(1);
    scene.work(id);
    scene.finish();

    scene.app().sh("git switch -q ao/app-1/work; git commit -q --allow-empty -m Moved");
    assert_eq!(scene.ao(["restore", id]).json_exiting(1)["code"], "BRANCH_MOVED");
    scene.finish();
}
