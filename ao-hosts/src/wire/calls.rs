//! The calls that a supervisor makes on a bridge. Each has a stream of its own, and ends with it.
//!
//! The supervisor sends a [`Request`], and then a parcel if it has said so. The bridge answers with one
//! byte at once, later with a [`Reply`], and then with a parcel if it has said so.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use ao_core::{
    Environment, Error, ErrorCode, ProjectId, Result, SessionId, Timestamp,
    ports::*,
    rules::{backlog::finishing::DoneNote, ledger::Ledger, recipe::SessionPaths},
};
use ao_workspace_git::mirror::{Loan, SideRefs, Tags, Template, Tips};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

/// A bridge's first line starts with this, and a [`Hello`] follows. A login may print other lines before it.
///
/// The supervisor accepts it with one byte. Only then does the bridge take over its folder, and answer with one byte.
/// So a bridge whose supervisor has gone while it was on its way does not end that of the next.
pub(crate) const GREETING: &str = "ao-bridge ";
/// Both ends must be of one release, since the calls carry types that change between releases.
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Every release must be able to read `version`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Hello {
    pub(crate) version: String,
    pub(crate) folder: PathBuf,
    pub(crate) time: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// The first byte is all of its answer.
    Ping,
    Call {
        call: Box<Call>,
        has_parcel: bool,
    },
    /// After the reply, the terminal's bytes come back, and [`ViewerInput`] goes there.
    Attach(Seat, TerminalSize),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Reply<T> {
    pub(crate) result: Result<T>,
    pub(crate) has_parcel: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ViewerInput {
    Keys(Vec<u8>),
    Resize(TerminalSize),
}

/// A session as the far end has it, and the marker for the git that runs there.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Target {
    pub(crate) site: Site,
    pub(crate) seat: Seat,
}

/// What a host has.
#[derive(Serialize, Deserialize)]
pub(crate) struct Inventory {
    pub(crate) tools: Vec<Result<String>>,
    pub(crate) agents: Vec<String>,
}

/// Declares the calls once: as an enum, as the methods that a supervisor has, and as those that a bridge needs.
macro_rules! calls {
    ($($(#[$doc:meta])* fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {
        #[derive(Serialize, Deserialize)]
        #[expect(non_camel_case_types, reason = "each is named as its method")]
        pub(crate) enum Call {
            $($name { $($arg: $type),* },)*
        }

        #[async_trait]
        pub(crate) trait MakesCalls: Sized + Send {
            async fn send<T: DeserializeOwned + Send>(self, call: Call) -> Result<T>;

            $($(#[$doc])* async fn $name(self, $($arg: $type),*) -> Result<$result> {
                self.send(Call::$name { $($arg),* }).await
            })*
        }

        #[async_trait]
        pub(crate) trait TakesCalls: Send {
            $(async fn $name(&mut self, $($arg: $type),*) -> Result<$result>;)*

            async fn take(&mut self, call: Call) -> Result<Value> {
                match call {
                    $(Call::$name { $($arg),* } => self.$name($($arg),*).await.and_then(as_json),)*
                }
            }
        }
    };
}

fn as_json(value: impl Serialize) -> Result<Value> {
    let unsendable =
        |error| Error::new(ErrorCode::InvalidInput, format!("the answer cannot be sent: {error}"));
    serde_json::to_value(value).map_err(unsendable)
}

calls! {
    /// `agents` are the programs to look for, by profile.
    fn inventory(agents: BTreeMap<String, String>) -> Inventory;
    /// The sessions that have a terminal or a folder there.
    fn sessions() -> Vec<String>;
    /// The projects that have a mirror there.
    fn projects() -> Vec<String>;
    /// Deletes a project's mirror unless it holds something that the supervisor lacks.
    fn forget_project(project: ProjectId) -> ();
    /// Deletes the bridge's folder unless it holds something that the supervisor lacks.
    fn leave() -> ();

    fn launch(seat: Seat, launch: Launch) -> ();
    fn probe(seat: Seat, launch: u32) -> Probe;
    fn wait(seat: Seat, launch: u32) -> Exit;
    fn screen(seat: Seat, extent: Extent) -> Option<Screen>;
    fn type_in(seat: Seat, input: Input) -> Typed;
    fn run(seat: Seat, job: Job) -> JobResult;
    fn end(seat: Seat, grace: Duration) -> Ended;
    fn listeners(seat: Seat) -> Vec<Listener>;

    /// It takes the template's parcel, and gives the commits whose history it lacks.
    fn open_mirror(target: Target, template: Template) -> Vec<String>;
    /// It takes a pack.
    fn take_tags(target: Target, tags: Tags) -> ();
    /// `None` if the mirror has these commits, and else some that it has.
    fn lacks(target: Target, commits: Vec<String>) -> Option<Vec<String>>;
    /// It takes a pack.
    fn unpack(target: Target) -> ();
    /// It gives a pack.
    fn pack(target: Target, wanted: Vec<String>, known: Vec<String>) -> ();
    /// Sets the base, and says where the session's branch is. `None` if the mirror lacks that commit.
    fn exchange(target: Target, base: Option<String>) -> Option<Tips>;
    /// Returns `true` once signals wait, or `false` once the tips are other than these.
    fn watch(target: Target, tips: Option<Tips>) -> bool;

    /// With a parcel, the session has been at home since it was last here, and the parcel is what it left.
    fn make(target: Target, loan: Loan, saved: Option<Saved>, local_files: Vec<PathBuf>) -> Vec<String>;
    fn take_standby(target: Target, from: StandbyPlace, local_files: Vec<PathBuf>) -> ();
    fn inspect(target: Target) -> Presence;
    fn save(target: Target, generation: u32, caches: Vec<String>) -> (Saved, SideRefs);
    fn restore_discarded(target: Target, earlier: Saved) -> ();
    /// It gives what the session leaves beside its snapshot.
    fn remove(target: Target, saved: Option<Saved>) -> Removal;
    fn cancel_removal(target: Target, saved: Saved) -> ();
    /// Deletes all of the session, and saves nothing.
    fn forget(target: Target) -> Removal;
    fn diff(target: Target, since: Option<String>) -> String;
    fn follow_base(target: Target) -> Option<String>;
    fn has_uncommitted_work(target: Target) -> bool;
    /// Checks the commit out in a landing queue's worktree.
    fn check_out(target: Target, commit: String) -> Candidate;
    fn note_setup(target: Target, setup: Option<String>) -> ();

    fn surroundings(target: Target, launch: u32) -> (Environment, SessionPaths);
    fn prepare(plan: Box<LaunchPlan>) -> Launch;
    fn signals(session: SessionId) -> SignalBatch;
    fn discard_signals(session: SessionId, files: Vec<String>) -> ();
    fn done_note(target: Target) -> Option<(Timestamp, Option<DoneNote>)>;
    fn discard_done_note(target: Target) -> ();
    fn read_usage(logs: UsageLogs, ledger: Ledger) -> Ledger;
}
