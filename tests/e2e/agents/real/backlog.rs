//! A backlog, with the real agents.

use std::time::{Duration, Instant};

use ao_tests::{Lab, Value, eventually, json, model::Move};

use super::{
    scenes::trust,
    stage::{Agent, Stage, User},
};
use crate::{
    agents::{await_idle, text},
    assert_has,
    backlog::await_item,
};

const TASKS: [(&str, &str, &str); 8] = [
    ("schema", "claude-code", ""),
    ("api", "codex", "after = ['schema']"),
    ("page", "claude-code", "after = ['api']"),
    ("docs", "codex", ""),
    ("left", "claude-code", ""),
    ("right", "codex", ""),
    ("lint", "codex", ""),
    ("ask", "claude-code", ""),
];

/// The project's check.
const CHECK: &str =
    "! ls bad && { ! ls api || ls schema; } && { ! ls page || ls api; } && ! grep -s '<<<' shared";

/// What the model has the agents run. It is safe to repeat, since a stop may cut a turn off.
/// `left` and `right` conflict, `lint` fails the check at first, and `ask` does half.
pub(super) const WORK: &str = r#"set -e
    name=$(git branch --show-current | cut -d/ -f3)
    commit() { git add -A; git diff --cached --quiet || git commit -qm "$1"; }
    # git leaves its lock if it is killed.
    rm -f "$(git rev-parse --git-path index.lock)"
    if [ "$1" = mend ] || git log -1 --format=%s -- "mended.$name" | grep -q .; then
        git reset -q --hard; git merge -q --no-edit -X ours main; rm -f bad; touch "mended.$name"
        commit Mend
    elif [ ! -e "$name" ] || ! git diff --quiet HEAD || [ -n "$(git status --porcelain)" ]; then
        echo "$name" > "$name"
        case $name in left | right) echo "$name" > shared ;; lint) touch bad ;; esac
        commit "Add $name"
    fi
    if [ "$name" = ask ]; then
        [ "$1" = answer ] || [ -e answer ] || exit 0
        touch answer; commit "Add the rest"
    fi
    if [ "$2" = --and-finish ]; then ao done "Finished $name"; fi"#;

/// Where the tasks run.
#[derive(Default)]
pub(super) struct Places<'a> {
    pub settings: &'a str,
    /// Lines for the task file, which the tasks get in turn.
    pub keys: &'a [&'a str],
}

pub(super) fn give_out_the_backlog(stage: &Stage, Places { settings, keys }: Places<'_>) {
    let Stage { lab, model, .. } = stage;
    // `ao done` is not among the commands that the user allows.
    lab.settings(&format!(
        "check = [{CHECK:?}]\nagents.claude-code.args = ['--allowedTools', 'Bash(work *)']\n{settings}"
    ));
    lab.program("work", WORK);
    let run = |command: &str| Move::Run(command.to_owned());
    model.on("Do the task ask", [run("work begin"), Move::Say("Tabs or spaces?".to_owned())]);
    model.on("Do the task", [run("work begin"), run("ao done 'It is finished.'")]);
    model.on("Use tabs", [run("work answer"), run("ao done 'It has tabs.'")]);
    model.on("then run `ao done` again", [run("work mend"), run("ao done 'It is mended.'")]);
    model.on("You were stopped", [run("work begin --and-finish")]);

    let mut keys = keys.iter().cycle();
    let tasks = TASKS.map(|(name, agent, more)| {
        let more = format!("{more}\n{}", keys.next().unwrap_or(&""));
        format!("[[task]]\nname = '{name}'\nprompt = 'Do the task {name}'\nagent = '{agent}'\nmodel = 'mock-model'\n{more}\n")
    });
    lab.write("tasks.toml", tasks.concat());
    let spawn =
        ["spawn", "--tasks", "../tasks.toml", "--land", "--permission", "edits", "--no-wait"];
    assert_eq!(lab.ao(spawn).ok().lines().count(), 8);
}

/// Waits until `count` tasks have landed, with patience for each. `meanwhile` is called at each look.
pub(super) fn await_landed(lab: &Lab, count: usize, mut meanwhile: impl FnMut()) {
    for count in 1..=count {
        eventually(&format!("{count} tasks had landed"), || {
            meanwhile();
            let landed = lab.sessions().into_iter().filter(|it| it["status"] == "merged").count();
            if landed >= count { Ok(()) } else { Err(lab.ao(["inbox"]).ok()) }
        });
    }
}

/// The question is all that the inbox has for a person, and its answer lands the last task.
pub(super) fn answer_and_check(lab: &Lab) -> Value {
    let question = await_item(lab, "app-8", "question");
    let inbox = lab.ao(["inbox"]).json();
    assert_eq!(
        inbox["items"].as_array().unwrap().iter().filter(|it| it["isNews"] == false).count(),
        1,
        "{inbox}"
    );
    assert_eq!(lab.app().read("ask"), "", "half of a task has landed");
    lab.ao(["send", "ask", "Use tabs"]).ok();
    for (name, ..) in TASKS {
        assert_eq!(lab.await_status(name, "terminated")["status"], "merged");
        lab.assert_holds_nothing(name);
        assert_eq!(lab.app().read(name), format!("{name}\n"));
    }
    let mut failures: Vec<_> = lab
        .events("landing_failed")
        .iter()
        .map(|it| text(&it["error"]["code"]).to_owned())
        .collect();
    failures.sort();
    failures.dedup();
    assert_eq!(failures, ["CHECK_FAILED", "MERGE_CONFLICT"]);
    lab.app().sh(&format!(
        "for commit in $(git log -g --format=%H main); do git checkout -q --detach $commit; {{ {CHECK}; }} || exit 1; done"
    ));
    question
}

pub(super) fn lands_eight_tasks_beside_codex_with_one_answer(stage: &mut Stage) {
    stage.install(Agent::Codex);
    give_out_the_backlog(stage, Places::default());
    let lab = &stage.lab;
    await_landed(lab, 7, || {});
    assert_eq!(answer_and_check(lab)["message"], "Tabs or spaces?");
    assert_eq!(
        ["schema", "api"].map(|name| lab.session(name)["report"].take()),
        ["It is finished."; 2]
    );
    assert_has(&format!("{:?}", stage.request("Do the task api")), "ao done");
}

pub(super) fn lands_them_across_crashes_and_a_stop(stage: &mut Stage) {
    stage.install(Agent::Codex);
    give_out_the_backlog(stage, Places::default());
    let (lab, mut random) = (&stage.lab, fastrand::Rng::new());
    let (mut next, mut kills) = (Instant::now(), 0);
    // The next command starts another daemon.
    let mut crash = || {
        if Instant::now() > next && lab.ao(["ls"]).run().code == Some(0) {
            lab.daemon().kill();
            (next, kills) =
                (Instant::now() + Duration::from_millis(random.u64(500..6000)), kills + 1);
        }
    };
    await_landed(lab, 1, &mut crash);
    lab.sh("ao stop && ao start").ok();
    await_landed(lab, 7, &mut crash);
    assert!(kills > 1);
    answer_and_check(lab);
}

pub(super) fn reads_the_fleet_with_no_permission(stage: &mut Stage) {
    let Stage { lab, model, .. } = &*stage;
    lab.settings("");
    let other = lab.spawn("exec cat");
    lab.ao(["done", "--session", &other, "A report to read"]).ok();
    let calls = [
        ("list_inbox", json!({})),
        ("list_sessions", json!({})),
        ("read_diff", json!({"session": other})),
    ];
    model.on("Look around", calls.map(|(tool, arguments)| Move::Call(tool, arguments)));
    let boss = stage.spawn("ask").args(["--kind", "orchestrator", "Look around"]).ok();
    await_idle(lab, &boss);
    let results = model.requests().into_iter().map(|it| it.results).max_by_key(Vec::len).unwrap();
    assert_eq!(results.len(), 3);
    results[..2].iter().for_each(|(_, result)| assert_has(result, "A report to read"));
}

pub(super) fn is_asked_once_whether_it_trusts_the_repo(stage: &mut Stage) {
    stage.set_up(User::NewToTheRepo);
    let lab = &stage.lab;
    let ids = stage.spawn("edits").args(["--attempts", "3", "first words"]).ok();
    ids.lines().for_each(|id| drop(lab.await_status(id, "needs_input")));
    let inbox = lab.ao(["inbox"]).json();
    assert_eq!(inbox["items"].as_array().unwrap().len(), 1, "{inbox}");
    trust(stage, "app-1");
    for id in ids.lines() {
        await_idle(lab, id);
        assert_has(&lab.ao(["transcript", id]).ok(), ao_tests::model::REPORT);
    }
    assert_eq!(lab.session("app-3")["cause"]["kind"], "dialog_answered");
}
