//! Writes a long history with the real supervisor and store, over ports in memory. The benchmarks use it too.

use std::{fs, path::Path};

use ao_actors::{Cause, Sessions, Task, testkit::Fakes};
use ao_tests::Lab;
use futures_util::{StreamExt, stream};

/// Enough to share each sync, and to wait out the settling times together.
const AT_ONCE: usize = 200;
/// The ports in memory slow down as they fill.
const PER_SUPERVISOR: usize = 2000;

/// An agent that logs one request, whose ledger every session is then given.
const LOGGER: &str = r#"
notify.desktop = false
[agents.logger]
command = ["sh", "-c", 'echo "{\"input\": 1000}" > "$0"; exec cat', "{state}/log.jsonl"]
usage.logs = ["log.jsonl"]
usage.rules = [{ input = ["/input"] }]
"#;

/// Gives a new lab that many terminated sessions, each of which has used 1,000 tokens.
pub(crate) fn give(lab: &Lab, size: usize) {
    for written in (1..size).step_by(PER_SUPERVISOR) {
        write(&lab.home(), &lab.app().path, PER_SUPERVISOR.min(size - written));
    }
    lab.settings(LOGGER);
    let id = lab.ao(["spawn", "--agent", "logger"]).ok();
    lab.ao(["kill", &id]).ok();
    let ledger = |id: &str| lab.home().join(format!("usage/{id}.jsonl"));
    let content = fs::read(ledger(&id)).unwrap();
    (1..size).for_each(|number| fs::write(ledger(&format!("app-{number}")), &content).unwrap());
    assert_eq!(lab.ao(["ls"]).json()["terminated"], size);
}

fn write(home: &Path, repo: &Path, sessions: usize) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (fakes, me) = (Fakes::new(), Cause::embedder("benchmark"));
        let ao = fakes.supervisor(home).start(me.clone()).await.unwrap();
        let repo = fakes.repo(repo);
        let app = match ao.project_at(repo.path()).await.unwrap() {
            Some(app) => app,
            None => ao.add_project(repo.path(), me.clone()).await.unwrap(),
        };
        let one_life = async |_| {
            let session = app.spawn(Task::command(["sleep", "1"]), me.clone()).await.unwrap();
            fakes.agent(session.id()).write("notes.txt", "half done");
            session.terminate(me.clone()).await.unwrap();
        };
        stream::iter(0..sessions).for_each_concurrent(AT_ONCE, one_life).await;
        ao.shutdown(Sessions::LeaveRunning, me).await.unwrap();
    });
}
