//! The landing queue, beside merging and checking one branch after another with git.

use std::time::Duration;

use crate::{
    bench::{Bench, IDLE, run, start},
    table::{self, medians, timed},
};

const FILES: usize = 5_000;
const SESSIONS: usize = 8;
/// It stands for a test suite, and notes each of its runs.
const CHECK: &str = "echo run >> $HOME/runs; sleep 2; test ! -e bad";

pub(crate) fn measure(ao: &str) {
    let bench = Bench::new(ao, FILES);
    let [queue, bare] = medians(5, |round| {
        let (ids, branches) = work(&bench, &format!("single-{round}"), 1, None);
        [
            run(bench.ao(["merge"]).args(ids)),
            run(bench.bare_git(&["merge", "--no-edit", &branches[0]])),
        ]
    });
    table::aside("merge with no check, 5,000 files", queue, Some(("`git merge`", bare)));

    bench.settings(&format!("notify.desktop = false\ncheck = ['{CHECK}']"));
    for (name, bad, most_runs) in [("good", None, 2), ("with one bad", Some(2), 7)] {
        let (ids, branches) = work(&bench, &name.replace(' ', "-"), SESSIONS, bad);
        bench.write("home/runs", "");
        let queue = timed(|| drop(start(&bench.ao(["merge"]).args(&ids)).wait_with_output()));
        let runs = bench.read("home/runs").lines().count();
        let landed = ids.iter().filter(|id| bench.repo_at("app").path.join(id).exists()).count();
        assert_eq!(landed, SESSIONS - bad.iter().count());

        let one_by_one = branches.iter().map(|branch| {
            let script = format!(
                "git merge -q --no-edit {branch}; ({CHECK}) || git reset -q --hard ORIG_HEAD"
            );
            run(bench.sh(&script).dir("bare"))
        });
        let work = format!("land {SESSIONS} sessions, {name}");
        table::aside(
            &format!("{work}, 2 s check"),
            queue,
            Some(("one by one", one_by_one.sum::<Duration>())),
        );
        table::count(
            &format!("{work}: runs of the check"),
            runs,
            ("one by one", SESSIONS),
            most_runs,
        );
    }
}

/// Makes sessions with one commit each, and the same branches for the bare commands. Both bases
/// then move on, so that no merge is a fast-forward.
fn work(bench: &Bench, name: &str, count: usize, bad: Option<usize>) -> (Vec<String>, Vec<String>) {
    let made = (0..count).map(|place| {
        let id = bench.ao(["spawn", "--"]).args(IDLE).ok();
        let (file, branch) =
            (if bad == Some(place) { "bad" } else { &id }, format!("{name}-{place}"));
        let commit = format!("echo work > {file}; git add {file}; git commit -qm Work");
        bench.worktree(&id).sh(&commit);
        bench.repo_at("bare").sh(&format!("git switch -qc {branch}; {commit}; git switch -q main"));
        (id, branch)
    });
    let made = made.collect();
    for repo in ["app", "bare"] {
        bench.repo_at(repo).git(["commit", "-q", "--allow-empty", "-m", "Move on"]);
    }
    bench.quiesce();
    made
}
