//! Making a call to a fake port fail, hang or panic.

use std::{fmt, sync::Arc};

use ao_core::{Error, ErrorCode, Result, SessionId};

use super::world::World;

macro_rules! calls {
    ($($port:ident, $code:ident { $($call:ident = $method:ident),* $(,)? })*) => {
        /// A method of one of the ports.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Call {
            $($(
                #[doc = concat!(
                    "[`", stringify!($port), "::", stringify!($method), "`]",
                    "(crate::ports::", stringify!($port), "::", stringify!($method), ")."
                )]
                $call,
            )*)*
        }

        impl Call {
            /// Every one of them.
            pub const ALL: &[Self] = &[$($(Self::$call),*),*];

            fn code(self) -> ErrorCode {
                match self {
                    $($(Self::$call)|* => ErrorCode::$code,)*
                }
            }
        }
    };
}

calls! {
    Runtime, RuntimeFailed {
        CheckRuntime = check, Launch = launch, Probe = probe, Wait = wait, Patrol = patrol,
        Screen = screen, TypeIn = type_in, Run = run, End = end, Owner = owner,
        Terminals = terminals, Release = release,
    }
    Workspace, WorkspaceFailed {
        CheckWorkspace = check, Open = open, Plan = plan, Claim = claim, Make = make,
        Inspect = inspect, Save = save, Remove = remove, RetireBranch = retire_branch,
        Expire = expire, Purge = purge, EmptyTrash = empty_trash, Diff = diff, IsDirty = is_dirty,
        MergeBranch = merge, Branch = branch, Compare = compare, Remotes = remotes, Fetch = fetch,
        BranchesMoved = branches_moved, CancelRemoval = cancel_removal,
        RestoreDiscarded = restore_discarded,
    }
    Forge, ForgeFailed {
        Locate = locate, Observe = observe, PullRequest = pull_request, Issue = issue,
        MergePull = merge,
    }
}

/// What is to happen at a [`Call`], for [`Fakes::arm`](super::Fakes::arm).
///
/// It springs before the call has any effect, with three exceptions that real ports share:
/// [`Call::Make`] has left a half-made worktree by then, [`Call::Remove`] has moved the kept files
/// aside, and [`Call::Run`] has started its job.
#[derive(Clone, Debug)]
#[must_use]
pub struct Trap {
    call: Call,
    action: Action,
    moment: Moment,
    session: Option<SessionId>,
    is_once: bool,
}

#[derive(Clone, Debug)]
enum Action {
    Fail,
    Hang,
    Panic,
    Spy(Spy),
}

#[derive(Clone)]
struct Spy(Arc<dyn Fn(&SessionId) + Send + Sync>);

impl fmt::Debug for Spy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    Before,
    After,
}

impl Trap {
    /// The call returns an error. A probe says `Unknown` and an inspection `Foreign`.
    pub fn fail(call: Call) -> Self {
        Self::new(call, Action::Fail)
    }

    /// The call waits until the trap is dropped, and then goes on.
    pub fn hang(call: Call) -> Self {
        Self::new(call, Action::Hang)
    }

    /// The call panics, and prints nothing.
    pub fn panic(call: Call) -> Self {
        Self::new(call, Action::Panic)
    }

    /// A call about a session tells `spy` which, and then goes on.
    pub fn spy(call: Call, spy: impl Fn(&SessionId) + Send + Sync + 'static) -> Self {
        Self::new(call, Action::Spy(Spy(Arc::new(spy))))
    }

    /// Springs only at the first such call.
    pub fn once(self) -> Self {
        Self { is_once: true, ..self }
    }

    /// Springs only at calls about this session.
    pub fn only(self, session: &SessionId) -> Self {
        Self { session: Some(session.clone()), ..self }
    }

    /// Springs once the call has had its effect, as when an answer is lost.
    pub fn afterwards(self) -> Self {
        Self { moment: Moment::After, ..self }
    }

    fn new(call: Call, action: Action) -> Self {
        Self { call, action, moment: Moment::Before, session: None, is_once: false }
    }
}

/// A [`Trap`] that is set. Dropping it takes the trap away, and lets go of the calls that hang in it.
#[derive(Debug)]
#[must_use = "the trap is taken away when this is dropped"]
pub struct Armed {
    world: World,
    number: u64,
}

impl Armed {
    pub(super) fn new(world: World, trap: Trap) -> Self {
        let number = world.change(|state| {
            state.last_trap += 1;
            state.traps.insert(state.last_trap, (trap, 0));
            state.last_trap
        });
        Self { world, number }
    }

    /// How many calls it has caught.
    pub fn count(&self) -> usize {
        self.world.read(|state| state.traps[&self.number].1)
    }

    /// Waits until it has caught this many calls.
    pub async fn caught(&self, calls: usize) {
        self.world.until(|state| (state.traps[&self.number].1 >= calls).then_some(())).await;
    }
}

impl Drop for Armed {
    fn drop(&mut self) {
        // A spy may own anything, so it is dropped outside the world's lock.
        drop(self.world.change(|state| state.traps.remove(&self.number)));
    }
}

impl World {
    /// Springs the traps that are set for this moment of the call, oldest first.
    pub(super) async fn pass(
        &self,
        moment: Moment,
        call: Call,
        session: Option<&SessionId>,
    ) -> Result<()> {
        // A real port awaits, which is where other work gets in and where its future is dropped.
        tokio::task::yield_now().await;
        let mut number = 0;
        while let Some((next, action)) = self.spring(number + 1, moment, call, session) {
            number = next;
            let message = format!("a trap caught the call {call:?}");
            match action {
                Action::Fail => return Err(Error::new(call.code(), message).hint("drop the trap")),
                Action::Hang => {
                    self.until(|state| (!state.traps.contains_key(&number)).then_some(())).await;
                }
                Action::Panic => std::panic::resume_unwind(Box::new(message)),
                Action::Spy(Spy(spy)) => session.into_iter().for_each(&*spy),
            }
        }
        Ok(())
    }

    fn spring(
        &self,
        from: u64,
        moment: Moment,
        call: Call,
        session: Option<&SessionId>,
    ) -> Option<(u64, Action)> {
        self.change(|state| {
            let (number, (trap, count)) =
                state.traps.range_mut(from..).find(|(_, (trap, count))| {
                    (trap.call, trap.moment) == (call, moment)
                        && trap.session.as_ref().is_none_or(|only| Some(only) == session)
                        && !(trap.is_once && *count > 0)
                })?;
            *count += 1;
            Some((*number, trap.action.clone()))
        })
    }
}
