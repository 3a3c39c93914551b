//! Status from signals, which of them count, and the notices that follow.

use std::fs;

use ao_tests::{Lab, eventually};

use super::{PUPPET, await_idle, await_notices, press, puppet_lab, text};
use crate::assert_has;

fn await_spool_read(lab: &Lab) {
    let spool = lab.home().join("signals");
    eventually("every signal was read", || fs::read_dir(&spool).unwrap().next().is_none());
}

#[test]
fn each_change_that_needs_a_person_gives_one_notice() {
    let lab = puppet_lab();
    let twice = r#"run "$AO_SIGNAL" needs_input 'May I?'; ask 'May I?'; "$AO_SIGNAL" idle"#;
    let id = lab.ao(["spawn", twice]).ok();
    await_notices(&lab, 1);
    lab.await_file("desktop", "May I?");
    // A new daemon finds the dialog open, which is no change.
    lab.ao(["restart"]).ok();
    press(&lab, &id, &["yes", "Enter"]);
    await_notices(&lab, 2);
    press(&lab, &id, &["run exit 3", "Enter"]);

    assert_eq!(await_notices(&lab, 3), ["needs_input", "finished", "died"]);
    assert_has(&lab.read("home/notices"), &format!(r#""sessionId":"{id}""#));
    assert_eq!(lab.await_file("desktop", "status 3").matches("May I?").count(), 1);
}

#[test]
fn those_that_need_a_person_or_finished_unseen_are_listed_first() {
    let lab = puppet_lab();
    let ids = ["run hold never", "hi", "run ask 'May I?'"].map(|task| lab.ao(["spawn", task]).ok());
    await_idle(&lab, &ids[1]);
    lab.await_status(&ids[2], "needs_input");
    let last = lab.sessions().pop().unwrap();
    assert_eq!((text(&last["id"]), text(&last["status"])), (&*ids[0], "working"));
}

#[test]
fn signals_of_an_earlier_launch_or_a_nested_agent_change_nothing() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn", r#"run echo "$AO_SIGNAL" > ~/earlier"#]).ok();
    let conversation = await_idle(&lab, &id)["conversationId"].take();
    lab.ao(["kill", &id]).ok();
    lab.ao(["restore", &id]).ok();

    // One is a child of the agent, and one has left its process tree.
    let nested = "run puppet start in hi </dev/null; (setsid puppet start out hi </dev/null &); \
                  hold transcript.out; touch ~/nested; hold never";
    lab.ao(["send", &id, nested]).ok();
    eventually("the nested agents ran", || lab.path("home/nested").exists());
    lab.sh(r#""$(cat ~/earlier)" ready stray; "$(cat ~/earlier)" idle"#).ok();
    await_spool_read(&lab);

    let session = lab.session(&id);
    assert_eq!((text(&session["status"]), &session["conversationId"]), ("working", &conversation));
}

#[test]
fn hooks_that_are_scripts_of_their_own_are_heard_with_their_json() {
    let lab = crate::lab();
    lab.program("hook", r#"echo "$2" | "$AO_SIGNAL" "$1" -; true"#);
    let hooks = r#"hook ready '{"id": "c1"}'; hook needs_input '{"ask": ["Push?"]}'; exec cat"#;
    lab.program("hooked", hooks);
    lab.settings(
        "[agents.hooked]\ncommand = ['hooked']\nsignals = ['ready', 'needs_input', 'idle']\n\
         payload = { conversation = ['/id'], remark = ['/ask/0'] }",
    );
    let id = lab.ao(["spawn", "--agent", "hooked"]).ok();
    eventually("it asked", || lab.session(&id)["note"] == "Push?");
    assert_eq!(lab.session(&id)["conversationId"], "c1");
}

#[test]
fn signals_sent_while_no_daemon_runs_are_read_by_the_next() {
    let lab = puppet_lab();
    let id = lab
        .ao([
            "spawn",
            r#"run hold go; "$AO_SIGNAL" needs_input Well?; echo asked > ~/said; hold never"#,
        ])
        .ok();
    lab.daemon().kill();
    lab.write("home/go", "");
    lab.await_file("home/said", "asked");
    lab.ao(["start"]).ok();
    assert_eq!(lab.await_status(&id, "needs_input")["note"], "Well?");
}

#[test]
fn an_agent_that_never_says_it_is_ready_needs_a_person_and_gets_no_message() {
    let lab = puppet_lab();
    lab.settings(&PUPPET.replace("5m", "100ms"));
    lab.program("puppet", "exec cat");
    let spawned = lab.ao(["spawn"]).exits(0);
    assert_has(&spawned.stderr, "ao attach app-1");
    assert_eq!(lab.ao(["send", "app-1", "hi"]).json()["delivery"], "queued");
}

#[test]
fn twenty_thousand_signals_leave_the_store_no_larger() {
    let lab = puppet_lab();
    lab.settings(&PUPPET.replace("notify.command", "notify.desktop = false\n#"));
    let id = lab.ao(["spawn", "hi"]).ok();
    await_idle(&lab, &id);
    let size = || {
        let sizes = lab.sh(r#"cd "$AO_HOME" && du -sbc journal.jsonl index sessions | tail -1"#);
        sizes.ok().split('\t').next().unwrap().parse::<u64>().unwrap()
    };
    let (journal, before) = (lab.read(lab.home().join("journal.jsonl")), size());

    // These are the files that the script leaves. Running it so often would take minutes.
    let signal = |number: usize, kind: &str, payload: &str| {
        let name = format!("signals/{id}.1.{kind}.{number}");
        fs::rename(lab.write("draft", payload), lab.home().join(name)).unwrap();
    };
    for (number, kind) in
        ["prompted", "working", "needs_input", "idle"].iter().cycle().enumerate().take(20_000)
    {
        signal(number, kind, "");
    }
    await_spool_read(&lab);
    signal(20_000, "needs_input", "the last");
    eventually("the last was heard", || lab.session(&id)["note"] == "the last");

    assert_eq!(lab.read(lab.home().join("journal.jsonl")), journal);
    assert!(size() < before + (1 << 20), "it grew from {before} to {} bytes", size());
}

#[test]
fn unread_signals_take_a_limited_space_and_the_last_one_is_kept() {
    let lab = puppet_lab();
    let flood = r#"run hold go; for i in $(seq 520); do head -c $((i < 7 ? 5000000 : 70000)) /dev/zero | "$AO_SIGNAL" working -; done; "$AO_SIGNAL" needs_input Well?; echo asked > ~/said; hold never"#;
    let id = lab.ao(["spawn", flood]).ok();
    lab.daemon().kill();
    lab.write("home/go", "");
    lab.await_file("home/said", "asked");
    let files = fs::read_dir(lab.home().join("signals")).unwrap();
    let sizes: Vec<u64> = files.map(|file| file.unwrap().metadata().unwrap().len()).collect();
    assert_eq!(sizes.len(), 502);
    assert!(sizes.iter().sum::<u64>() < 48 << 20);

    lab.ao(["start"]).ok();
    assert_eq!(lab.await_status(&id, "needs_input")["note"], "Well?");
}

#[test]
fn large_signals_from_an_older_script_are_read_a_few_at_a_time() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn"]).ok();
    lab.daemon().kill();
    for number in 0..100 {
        let file = fs::File::create(lab.home().join(format!("signals/{id}.1.working.{number}")));
        file.unwrap().set_len(3 << 20).unwrap();
    }
    lab.ao(["start"]).ok();
    await_spool_read(&lab);
    let status = lab.read(format!("/proc/{}/status", lab.status()["pid"]));
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let kilobytes: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    assert!(kilobytes < 150_000, "{peak}");
}

#[test]
fn a_breaker_that_opens_gives_one_notice() {
    let lab = puppet_lab();
    lab.settings(&format!("breaker.limit = 1\n{PUPPET}"));
    let [first, second] = [(); 2].map(|()| lab.ao(["spawn"]).ok());
    lab.ao(["kill", &first]).ok();
    lab.ao(["kill", &second]).exits(3);
    lab.ao(["kill", &second]).exits(3);
    await_notices(&lab, 1);
    press(&lab, &second, &["run exit 3", "Enter"]);
    assert_eq!(await_notices(&lab, 2), ["breaker_opened", "died"]);
}
