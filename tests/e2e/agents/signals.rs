//! Status from signals, which of them count, and the notices that follow.

use std::fs;

use ao_tests::{Sandbox, eventually};

use super::{PUPPET, await_idle, await_notices, press, puppet_sandbox, text};
use crate::assert_has;

fn await_spool_read(sandbox: &Sandbox) {
    let spool = sandbox.home().join("signals");
    eventually("every signal was read", || fs::read_dir(&spool).unwrap().next().is_none());
}

#[test]
fn each_change_that_needs_a_person_gives_one_notice() {
    let sandbox = puppet_sandbox();
    let twice = r#"run "$AO_SIGNAL" needs_input 'May I?'; ask 'May I?'; "$AO_SIGNAL" idle"#;
    let id = sandbox.ao(["spawn", twice]).ok();
    await_notices(&sandbox, 1);
    sandbox.await_file("desktop", "May I?");
    // A new daemon finds the dialog open, which is no change.
    sandbox.ao(["restart"]).ok();
    press(&sandbox, &id, &["yes", "Enter"]);
    await_notices(&sandbox, 2);
    press(&sandbox, &id, &["run exit 3", "Enter"]);

    assert_eq!(await_notices(&sandbox, 3), ["needs_input", "finished", "died"]);
    assert_has(&sandbox.read("home/notices"), &format!(r#""sessionId":"{id}""#));
    assert_eq!(sandbox.await_file("desktop", "status 3").matches("May I?").count(), 1);
}

#[test]
fn those_that_need_a_person_or_finished_unseen_are_listed_first() {
    let sandbox = puppet_sandbox();
    let ids =
        ["run hold never", "hi", "run ask 'May I?'"].map(|task| sandbox.ao(["spawn", task]).ok());
    await_idle(&sandbox, &ids[1]);
    sandbox.await_status(&ids[2], "needs_input");
    let last = sandbox.sessions().pop().unwrap();
    assert_eq!((text(&last["id"]), text(&last["status"])), (&*ids[0], "working"));
}

#[test]
fn signals_of_an_earlier_launch_or_a_nested_agent_change_nothing() {
    let sandbox = puppet_sandbox();
    let id = sandbox.ao(["spawn", r#"run echo "$AO_SIGNAL" > ~/earlier"#]).ok();
    let conversation = await_idle(&sandbox, &id)["conversationId"].take();
    sandbox.ao(["kill", &id]).ok();
    sandbox.ao(["restore", &id]).ok();

    // One is a child of the agent, and one has left its process tree.
    let nested = "run puppet start in hi </dev/null; (setsid puppet start out hi </dev/null &); \
                  hold transcript.out; touch ~/nested; hold never";
    sandbox.ao(["send", &id, nested]).ok();
    eventually("the nested agents ran", || sandbox.path("home/nested").exists());
    sandbox.sh(r#""$(cat ~/earlier)" ready stray; "$(cat ~/earlier)" idle"#).ok();
    await_spool_read(&sandbox);

    let session = sandbox.session(&id);
    assert_eq!((text(&session["status"]), &session["conversationId"]), ("working", &conversation));
}

#[test]
fn hooks_that_are_scripts_of_their_own_are_heard_with_their_json() {
    let sandbox = crate::sandbox();
    sandbox.program("hook", r#"echo "$2" | "$AO_SIGNAL" "$1" -; true"#);
    let hooks = r#"hook ready '{"id": "c1"}'; hook needs_input '{"ask": ["Push?"]}'; exec cat"#;
    sandbox.program("hooked", hooks);
    sandbox.settings(
        "[agents.hooked]\ncommand = ['hooked']\nsignals = ['ready', 'needs_input', 'idle']\n\
         payload = { conversation = ['/id'], remark = ['/ask/0'] }",
    );
    let id = sandbox.ao(["spawn", "--agent", "hooked"]).ok();
    eventually("it asked", || sandbox.session(&id)["note"] == "Push?");
    assert_eq!(sandbox.session(&id)["conversationId"], "c1");
}

#[test]
fn signals_sent_while_no_daemon_runs_are_read_by_the_next() {
    let sandbox = puppet_sandbox();
    let id = sandbox
        .ao([
            "spawn",
            r#"run hold go; "$AO_SIGNAL" needs_input Well?; echo asked > ~/said; hold never"#,
        ])
        .ok();
    sandbox.daemon().kill();
    sandbox.write("home/go", "");
    sandbox.await_file("home/said", "asked");
    sandbox.ao(["start"]).ok();
    assert_eq!(sandbox.await_status(&id, "needs_input")["note"], "Well?");
}

#[test]
fn an_agent_that_never_says_it_is_ready_needs_a_person_and_gets_no_message() {
    let sandbox = puppet_sandbox();
    sandbox.settings(&PUPPET.replace("5m", "100ms"));
    sandbox.program("puppet", "exec cat");
    let spawned = sandbox.ao(["spawn"]).exits(0);
    assert_has(&spawned.stderr, "ao attach app-1");
    assert_eq!(sandbox.ao(["send", "app-1", "hi"]).json()["delivery"], "queued");
}

#[test]
fn twenty_thousand_signals_leave_the_store_no_larger() {
    let sandbox = puppet_sandbox();
    sandbox.settings(&PUPPET.replace("notify.command", "notify.desktop = false\n#"));
    let id = sandbox.ao(["spawn", "hi"]).ok();
    await_idle(&sandbox, &id);
    let size = || {
        let sizes =
            sandbox.sh(r#"cd "$AO_HOME" && du -sbc journal.jsonl index sessions | tail -1"#);
        sizes.ok().split('\t').next().unwrap().parse::<u64>().unwrap()
    };
    let (journal, before) = (sandbox.read(sandbox.home().join("journal.jsonl")), size());

    // These are the files that the script leaves. Running it so often would take minutes.
    let signal = |number: usize, kind: &str, payload: &str| {
        let name = format!("signals/{id}.1.{kind}.{number}");
        fs::rename(sandbox.write("draft", payload), sandbox.home().join(name)).unwrap();
    };
    for (number, kind) in
        ["prompted", "working", "needs_input", "idle"].iter().cycle().enumerate().take(20_000)
    {
        signal(number, kind, "");
    }
    await_spool_read(&sandbox);
    signal(20_000, "needs_input", "the last");
    eventually("the last was heard", || sandbox.session(&id)["note"] == "the last");

    assert_eq!(sandbox.read(sandbox.home().join("journal.jsonl")), journal);
    assert!(size() < before + (1 << 20), "it grew from {before} to {} bytes", size());
}

#[test]
fn unread_signals_take_a_limited_space_and_the_last_one_is_kept() {
    let sandbox = puppet_sandbox();
    let flood = r#"run hold go; for i in $(seq 520); do head -c $((i < 7 ? 5000000 : 70000)) /dev/zero | "$AO_SIGNAL" working -; done; "$AO_SIGNAL" needs_input Well?; echo asked > ~/said; hold never"#;
    let id = sandbox.ao(["spawn", flood]).ok();
    sandbox.daemon().kill();
    sandbox.write("home/go", "");
    sandbox.await_file("home/said", "asked");
    let files = fs::read_dir(sandbox.home().join("signals")).unwrap();
    let sizes: Vec<u64> = files.map(|file| file.unwrap().metadata().unwrap().len()).collect();
    assert_eq!(sizes.len(), 502);
    assert!(sizes.iter().sum::<u64>() < 48 << 20);

    sandbox.ao(["start"]).ok();
    assert_eq!(sandbox.await_status(&id, "needs_input")["note"], "Well?");
}

#[test]
fn large_signals_from_an_older_script_are_read_a_few_at_a_time() {
    let sandbox = puppet_sandbox();
    let id = sandbox.ao(["spawn"]).ok();
    sandbox.daemon().kill();
    for number in 0..100 {
        let file =
            fs::File::create(sandbox.home().join(format!("signals/{id}.1.working.{number}")));
        file.unwrap().set_len(3 << 20).unwrap();
    }
    sandbox.ao(["start"]).ok();
    await_spool_read(&sandbox);
    let status = sandbox.read(format!("/proc/{}/status", sandbox.status()["pid"]));
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let kilobytes: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    assert!(kilobytes < 150_000, "{peak}");
}

#[test]
fn a_breaker_that_opens_gives_one_notice() {
    let sandbox = puppet_sandbox();
    sandbox.settings(&format!("breaker.limit = 1\n{PUPPET}"));
    let [first, second] = [(); 2].map(|()| sandbox.ao(["spawn"]).ok());
    sandbox.ao(["kill", &first]).ok();
    sandbox.ao(["kill", &second]).exits(3);
    sandbox.ao(["kill", &second]).exits(3);
    await_notices(&sandbox, 1);
    press(&sandbox, &second, &["run exit 3", "Enter"]);
    assert_eq!(await_notices(&sandbox, 2), ["breaker_opened", "died"]);
}
