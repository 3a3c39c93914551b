//! Gives real sessions random orders, and kills the daemon in the middle of them.
//!
//! After each round it checks that nothing has leaked, no work is lost, no session has had two
//! agents, each state has the cause that ordered it, and each head has landed once or not at all.
//! Both projects keep a standby.
//! `tests/soak` runs it.

#![allow(clippy::unwrap_used, clippy::print_stdout)]

use std::{
    collections::{BTreeMap, HashMap},
    thread,
    time::{Duration, Instant},
};

use ao_tests::{Call, Lab, Process, Running, Value, WITNESS, WORK, eventually};
use fastrand::Rng;

const SESSIONS: usize = 6;
/// A fleet is wound up and checked to the end after this many rounds, and a new one begins.
const ROUNDS: usize = 20;
/// The sessions of `app` are killed, stopped and restored, and those of `lib` land.
const SETTINGS: &str = "
    setup = ['sleep 0.02']
    teardown = ['sleep 0.02']
    breaker.limit = 1000
land_method = 'squash'
    check = ['setsid sleep 1000 & sleep 0.02; test ! -e bad']";

/// A task of a backlog. It needs the work of the task that its argument names.
const TASK: &str = r#"
exec 9> "$HOME/$AO_SESSION_ID.lock"
flock -n 9 || echo "$AO_SESSION_ID" >> "$HOME/twins"
ls "$2" && touch "$1" && git add . && git commit -qm "$AO_SESSION_ID""#;

#[derive(Debug, Default)]
struct Tally {
    kills: usize,
    /// For each kill, the last event that the daemon had stored.
    after: BTreeMap<String, usize>,
    orders: usize,
    cut_off: usize,
    comparisons: usize,
    landed: usize,
    tasks: usize,
    standbys_taken: usize,
}

struct Fleet<'a> {
    lab: Lab,
    random: &'a mut Rng,
    tally: &'a mut Tally,
    sessions: Vec<Value>,
    /// What each session's worktree must hold whenever it has one.
    work: HashMap<String, String>,
}

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let number = |at: usize| args.get(at).map(|text| text.parse::<u64>().expect("a number"));
    let ao = args.first().expect("usage: soak AO [KILLS [SEED]]");
    let (kills, seed) = (number(1).unwrap_or(500), number(2).unwrap_or_else(|| fastrand::u64(..)));
    println!("seed {seed}");
    let (began, mut random, mut tally) = (Instant::now(), Rng::with_seed(seed), Tally::default());
    while (tally.kills as u64) < kills {
        Fleet::new(Lab::new(ao), &mut random, &mut tally).run(kills);
        println!("{} kills after {} s", tally.kills, began.elapsed().as_secs());
    }
    let Tally { kills, after, orders, cut_off, comparisons, landed, tasks, standbys_taken } = tally;
    println!(
        "{kills} kills, {orders} orders ({cut_off} cut off), {comparisons} worktrees compared, {landed} heads landed, of which {tasks} were tasks, {standbys_taken} standbys taken"
    );
    println!("no leak, no loss, no second agent, no changed cause, no red base");
    after.iter().for_each(|(event, count)| println!("{count:6} kills after {event}"));
}

impl Drop for Fleet<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            println!("the journal:\n{}", self.lab.read("data/journal.jsonl"));
        }
    }
}

impl<'a> Fleet<'a> {
    fn new(lab: Lab, random: &'a mut Rng, tally: &'a mut Tally) -> Self {
        lab.settings(&format!("standby = 1{SETTINGS}"));
        lab.program("task", TASK);
        lab.repo("lib").write("README.md", "an edit of the person's own\n");
        lab.witnesses("app", SESSIONS / 2);
        Self { lab, random, tally, sessions: Vec::new(), work: HashMap::new() }
    }

    fn run(mut self, kills: u64) {
        let checkout = self.lab.app().fingerprint();
        self.check();
        for _ in 0..ROUNDS {
            if (self.tally.kills as u64) < kills {
                self.round();
                self.check();
            }
        }
        self.lab.app().sh("git reflog expire --expire=now --all; git gc -q --prune=now");
        self.lab.ao(["restore", "--since", "7d", "--project", "app"]).ok();
        // Those that were stopped when they were killed have come back stopped.
        self.lab.ao(["start", "--restore"]).ok();
        self.check();
        assert!(self.sessions.iter().all(|it| it["state"] == "running"), "{:?}", self.sessions);
        self.lab.ao(["kill", "--all", "--yes", "--reason", "wound up"]).ok();
        self.lab.settings(SETTINGS);
        eventually("the standbys had gone", || self.lab.status()["standbys"][0].is_null());
        self.check();
        self.lab.ao(["doctor"]).ok();
        for repo in ["app", "lib"] {
            assert_eq!(self.lab.repo_at(repo).git(["branch", "--list", "*/standby"]), "");
        }
        self.tally.standbys_taken += self.lab.events("standby_taken").len();
        assert_eq!(self.lab.app().fingerprint(), checkout);
        self.tally.landed += self.lab.events("merge_made").len();
    }

    fn round(&mut self) {
        if self.random.u8(..8) == 0 {
            return self.backlog();
        }
        let is_merge = self.random.u8(..5) == 0;
        let mut orders = match is_merge {
            true => self.merge(),
            false => (0..self.random.usize(1..=3)).map(|_| self.order()).collect(),
        };
        self.kill_soon(8, || orders.iter_mut().all(|order| !order.is_running()));
        // A merge waits for the next daemon, and does not start one.
        if is_merge {
            self.lab.ao(["ls"]).run();
        }
        let cut_off = |order: Running| order.finish().all().contains("the daemon");
        self.tally.cut_off += orders.into_iter().map(cut_off).filter(|is| *is).count();
        // The next daemon may die too, while it takes up what this one left.
        while self.random.bool() {
            let mut start = self.lab.ao(["ls"]).start();
            self.kill_soon(3, || !start.is_running());
            start.finish();
        }
    }

    /// Gives out three tasks, of which one waits for another, and kills daemons until all have landed.
    fn backlog(&mut self) {
        self.tally.orders += 1;
        let [first, second, third] =
            ["first", "second", "third"].map(|it| format!("{it}-{}", self.tally.orders));
        let task = |name, needs, after: &str| {
            format!("[[task]]\nname = '{name}'\ncommand = ['task', '{name}', '{needs}']\n{after}\n")
        };
        let tasks = [
            task(&first, ".", ""),
            task(&second, &first, &format!("after = ['{first}']")),
            task(&third, ".", ""),
        ];
        self.lab.write("tasks.toml", tasks.concat());
        let spawn =
            self.lab.ao(["spawn", "--tasks", "../tasks.toml", "--land", "--no-wait"]).dir("lib");
        for _ in 0..self.random.usize(4..16) {
            // Given again, it spawns only what the last daemon had not stored.
            let (mut order, began) = (spawn.clone().start(), Instant::now());
            self.kill_soon(8, || {
                !order.is_running() && began.elapsed() > Duration::from_millis(300)
            });
            order.finish();
        }
        spawn.ok();
        for name in [first, second, third] {
            assert_eq!(self.lab.await_status(&name, "terminated")["status"], "merged");
            self.tally.tasks += 1;
        }
    }

    /// Orders a squash of two new sessions. The work of one may fail the check, and one may be killed.
    fn merge(&mut self) -> Vec<Running> {
        let ids = self.lab.witnesses("lib", 2);
        for id in &ids {
            let file = if self.random.u8(..4) == 0 { "bad" } else { id };
            self.lab.worktree(id).sh(&format!("touch {file}; git add .; git commit -qm {id}"));
        }
        let merge = self.lab.ao(["merge", "--squash"]).args(&ids);
        let kill = (self.random.u8(..4) == 0).then(|| self.lab.ao(["kill", &ids[0]]));
        let orders: Vec<_> = [merge].into_iter().chain(kill).map(Call::start).collect();
        self.tally.orders += orders.len();
        orders
    }

    /// Waits for the landing queue, holds the base against the journal, and ends what is left of `lib`.
    fn check_landings(&self) {
        eventually("the landing queue was empty", || match self.lab.ao(["queue"]).json() {
            queue if queue["checking"][0].is_null() && queue["waiting"][0].is_null() => Ok(()),
            queue => Err(queue),
        });
        let (mut ordered, mut landed) = (HashMap::new(), Vec::new());
        for event in self.lab.events("") {
            let id = event["sessionId"].as_str().unwrap_or_default().to_owned();
            match event["type"].as_str().unwrap() {
                "landing_ordered" => drop(ordered.insert(id, event["cause"].clone())),
                kind @ ("merge_made" | "landing_failed") => {
                    assert_eq!(ordered.remove(&id).as_ref(), Some(&event["cause"]), "{event}");
                    landed.extend((kind == "merge_made").then_some(id));
                }
                _ => {}
            }
        }
        let lib = self.lab.repo_at("lib");
        let log = lib.git(["log", "--reverse", "--format=%s", "main"]);
        assert_eq!(
            log.lines().skip(1).collect::<Vec<_>>(),
            landed,
            "the base and the journal differ"
        );
        assert_eq!(lib.sh("git log --format=%s main -- bad; git status -s"), " M README.md");
        for session in self.lab.sessions() {
            if session["projectId"] == "lib" && session["state"] != "terminated" {
                self.lab.ao(["kill", session["id"].as_str().unwrap(), "--yes"]).ok();
            }
        }
    }

    fn order(&mut self) -> Running {
        self.tally.orders += 1;
        let reason = format!("order {}", self.tally.orders);
        let session = self.random.choice(&self.sessions).unwrap();
        let (id, is_running) = (session["id"].as_str().unwrap(), session["state"] == "running");
        let lab = &self.lab;
        let call = match self.random.u8(..20) {
            0..4 if self.sessions.len() < SESSIONS => lab.spawning(&[], WITNESS),
            4 | 5 => lab.ao(["stop", "--project", "app"]),
            6 => lab.ao(["kill", "--all", "--yes", "--reason", &reason]),
            7 | 8 => lab.ao(["restore", "--since", "7d", "--project", "app", "--reason", &reason]),
            // Most orders change something. The rest are no-ops, or race with another.
            roll if is_running == (roll < 18) => lab.ao(["kill", id, "--yes", "--reason", &reason]),
            _ => lab.ao(["restore", id, "--reason", &reason]),
        };
        call.start()
    }

    /// Counting events and not time makes a kill land in the midst of the work at any speed.
    fn kill_soon(&mut self, most_events: usize, mut is_over: impl FnMut() -> bool) {
        let journal = || self.lab.read("data/journal.jsonl");
        let until = journal().lines().count() + self.random.usize(1..=most_events);
        while journal().lines().count() < until && !is_over() {
            thread::sleep(Duration::from_millis(3));
        }
        thread::sleep(Duration::from_micros(self.random.u64(..40_000)));
        let daemon = eventually("there was a daemon", || {
            let is_it = |it: &Process| it.command.ends_with("daemon --detached");
            let all: Vec<_> = self.lab.processes().into_iter().filter(is_it).collect();
            // Its children look like it until they have run their programs.
            let found = all.iter().find(|it| all.iter().all(|other| other.pid != it.parent));
            found.cloned().ok_or_else(|| self.lab.ao(["ls"]).run().all())
        });
        daemon.kill();
        let last = journal().lines().rev().find_map(|line| line.parse::<Value>().ok()).unwrap();
        *self.tally.after.entry(last["type"].as_str().unwrap().to_owned()).or_default() += 1;
        self.tally.kills += 1;
    }

    fn check(&mut self) {
        self.check_landings();
        let before = std::mem::replace(&mut self.sessions, self.lab.audit());
        self.sessions.retain(|session| session["projectId"] == "app");
        let journal = self.lab.read("data/journal.jsonl");
        let events: Vec<Value> = journal.lines().filter_map(|line| line.parse().ok()).collect();
        for session in &self.sessions {
            let id = session["id"].as_str().unwrap();
            check_cause(session, &events);
            // A stopped session may have half a worktree, so its work is compared at its restore.
            if session["state"] != "running" || before.contains(session) {
                continue;
            }
            let worktree = self.lab.repo_at(session["worktree"].as_str().unwrap());
            if let Some(work) = self.work.get(id) {
                assert_eq!(&worktree.fingerprint(), work, "the work of {id} has changed");
                self.tally.comparisons += 1;
            }
            worktree.sh(WORK);
            self.work.insert(id.to_owned(), worktree.fingerprint());
        }
    }
}

/// Nothing but an order changes a state here, so the last one that was not undone must explain it.
fn check_cause(session: &Value, events: &[Value]) {
    let mut orders = Vec::new();
    for event in events.iter().filter(|event| event["sessionId"] == session["id"]) {
        match event["type"].as_str().unwrap() {
            "session_spawned" | "restore_ordered" => orders.push(("running", event)),
            "suspend_ordered" => orders.push(("stopped", event)),
            "termination_ordered" => orders.push(("terminated", event)),
            "termination_undone" => while orders.pop_if(|it| it.0 == "terminated").is_some() {},
            _ => {}
        }
    }
    let (state, order) = orders.pop().unwrap();
    assert_eq!(session["state"], state, "{session} after {order}");
    assert_eq!(session["cause"], order["cause"], "{session}");
    assert_eq!(order["cause"]["kind"], "cli", "{order}");
}
