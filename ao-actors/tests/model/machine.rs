//! One test's machine: the fakes, a data folder, and faults in the store.

use std::{
    cell::{Cell, RefCell},
    path::PathBuf,
    sync::{Arc, Mutex, Once, mpsc},
    time::Duration,
};

use ao_actors::{
    Cause, FAIL_POINTS, Project, Session, SessionInfo, State, Supervisor, Task,
    testkit::{FakeRepo, Fakes},
};
use tempfile::TempDir;
use tokio::sync::Notify;

/// Longer than the pause after a spent restart budget, which is the longest wait there is.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

/// Only the root actor adds a project, and only a project's actor resets its breaker.
const IN_ROOT: &str = "before:project_added";
const IN_PROJECT: &str = "before:breaker_reset";

pub(crate) fn me() -> Cause {
    Cause::embedder("test")
}

pub(crate) struct Machine {
    pub(crate) fakes: Fakes,
    folder: TempDir,
}

impl Machine {
    pub(crate) fn new(settings: &str) -> Self {
        // Where there is a file system in memory, a sync costs nothing.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let machine = Self { fakes: Fakes::new(), folder };
        machine.configure(settings);
        machine
    }

    /// A machine whose supervisor has the project `app`.
    pub(crate) async fn running(settings: &str) -> (Self, Supervisor, Project) {
        let machine = Self::new(settings);
        let ao = machine.start().await.unwrap();
        let app = ao.add_project(machine.repo("app").path(), me()).await.unwrap();
        (machine, ao, app)
    }

    pub(crate) fn configure(&self, settings: &str) {
        let agent = "[agents.quick]\ncommand = ['sh']\nsettle = '3ms'";
        let text = format!("agent = 'quick'\npoll_interval = '100ms'\n{settings}\n{agent}");
        std::fs::write(self.path("draft.toml"), text).unwrap();
        std::fs::rename(self.path("draft.toml"), self.path("config.toml")).unwrap();
    }

    pub(crate) async fn start(&self) -> ao_actors::Result<Supervisor> {
        self.fakes.supervisor(self.home()).settings_file(self.path("config.toml")).start(me()).await
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.path("home")
    }

    pub(crate) fn repo(&self, name: &str) -> FakeRepo {
        self.fakes.repo(self.path(name))
    }

    /// Every write to the journal fails, until the answer is dropped.
    pub(crate) fn fill_disk(&self) -> DiskFault {
        let fault = self.disk_fault();
        fail::cfg(&fault.point, "return").unwrap();
        fault
    }

    /// Every write to the journal takes longer than a failed actor's first back-off.
    pub(crate) fn slow_disk(&self) -> DiskFault {
        let fault = self.disk_fault();
        fail::cfg(&fault.point, "sleep(25)").unwrap();
        fault
    }

    /// Every write to the journal waits, until the answer is dropped.
    pub(crate) fn hold_disk(&self) -> DiskFault {
        let (mut fault, (holder, gate)) = (self.disk_fault(), mpsc::channel());
        let (gate, caught) = (Mutex::new(gate), fault.caught.clone());
        let hold = move || {
            caught.notify_one();
            let _ = gate.lock().unwrap().recv();
        };
        fail::cfg_callback(&fault.point, hold).unwrap();
        fault.holder = Some(holder);
        fault
    }

    pub(crate) async fn panic_root(&self, ao: &Supervisor) {
        panic_at(IN_ROOT);
        let _ = ao.add_project(self.repo("spare").path(), me()).await;
    }

    fn disk_fault(&self) -> DiskFault {
        let point = format!("write:{}", self.home().display());
        DiskFault { point, caught: Arc::default(), holder: None }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }
}

pub(crate) struct DiskFault {
    point: String,
    caught: Arc<Notify>,
    holder: Option<mpsc::Sender<()>>,
}

impl DiskFault {
    /// Waits until a write is being held.
    pub(crate) async fn caught(&self) {
        self.caught.notified().await;
    }
}

impl Drop for DiskFault {
    fn drop(&mut self) {
        self.holder = None;
        fail::remove(&self.point);
    }
}

thread_local! {
    /// Fail points belong to the whole process, but each test's actors run on its own thread.
    static PANICS: RefCell<Vec<&'static str>> = RefCell::default();
    static WAITS_FOR_STORE: Cell<usize> = Cell::default();
}

/// How often, since the first call of this, a task of this thread has begun to wait for the store
/// to finish its earlier writes.
pub(crate) fn waits_for_store() -> usize {
    static INSTALL: Once = Once::new();
    let count = || WAITS_FOR_STORE.set(WAITS_FOR_STORE.get() + 1);
    INSTALL.call_once(|| fail::cfg_callback("store:flush", count).unwrap());
    WAITS_FOR_STORE.get()
}

/// The next actor of this thread that reaches the fail point panics there.
pub(crate) fn panic_at(point: &'static str) {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        for &point in FAIL_POINTS.iter().chain(&[IN_ROOT, IN_PROJECT]) {
            let spring = move || {
                let is_due = |due: &mut Vec<_>| due.extract_if(.., |it| *it == point).count() > 0;
                if PANICS.with_borrow_mut(is_due) {
                    std::panic::resume_unwind(Box::new(format!("a test's panic at {point}")));
                }
            };
            fail::cfg_callback(point, spring).unwrap();
        }
    });
    PANICS.with_borrow_mut(|due| due.push(point));
}

pub(crate) fn call_off_panics() {
    PANICS.take();
}

pub(crate) async fn panic_project(project: &Project) {
    panic_at(IN_PROJECT);
    let _ = project.reset_breaker(me()).await;
}

pub(crate) async fn spawn(project: &Project) -> Session {
    project.spawn(Task::default(), me()).await.unwrap()
}

/// Fails the test if `work` never ends.
pub(crate) async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("it was still waiting")
}

pub(crate) async fn reaches(session: &Session, state: State) -> SessionInfo {
    in_time(session.wait_until(|info| info.state == state)).await.unwrap()
}
