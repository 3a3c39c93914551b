//! A long history, written by the real supervisor and store over ports in memory.

use std::path::Path;

use ao_actors::{Cause, Sessions, Task, testkit::Fakes};
use futures_util::{StreamExt, stream};

/// Enough to share each sync, and to wait out the settling times together.
const AT_ONCE: usize = 200;

/// Gives the new data folder `home` that many terminated sessions of the repo at `repo`.
pub(crate) fn write(home: &Path, repo: &Path, sessions: usize) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (fakes, me) = (Fakes::new(), Cause::embedder("benchmark"));
        let ao = fakes.supervisor(home).start(me.clone()).await.unwrap();
        let app = ao.add_project(fakes.repo(repo).path(), me.clone()).await.unwrap();
        let one_life = async |_| {
            let session = app.spawn(Task::command(["sleep", "1"]), me.clone()).await.unwrap();
            fakes.agent(session.id()).write("notes.txt", "half done");
            session.terminate(me.clone()).await.unwrap();
        };
        stream::iter(0..sessions).for_each_concurrent(AT_ONCE, one_life).await;
        ao.shutdown(Sessions::LeaveRunning, me).await.unwrap();
    });
}
