//! Making a call to a fake port fail, hang or panic.

use std::{fmt, sync::Arc};

use ao_core::{ErrorCode, SessionId};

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

            pub(super) fn code(self) -> ErrorCode {
                match self {
                    $($(Self::$call)|* => ErrorCode::$code,)*
                }
            }
        }
    };
}

calls! {
    Runtime, RuntimeFailed {
        CheckRuntime = check, Launch = launch, Probe = probe, Wait = wait, HealthCheck = health_check,
        Screen = screen, TypeIn = type_in, Run = run, End = end, Owner = owner,
        Terminals = terminals, Release = release,
    }
    Workspace, WorkspaceFailed {
        CheckWorkspace = check, Open = open, Plan = plan, Claim = claim, Make = make,
        Inspect = inspect, Save = save, Remove = remove, RetireBranch = retire_branch,
        Expire = expire, Purge = purge, EmptyTrash = empty_trash, Diff = diff, IsDirty = is_dirty,
        FindBase = find_base, BuildCandidate = build_candidate, NoteSetup = note_setup,
        MoveBase = move_base, BaseContains = base_contains, RemoveQueue = remove_queue,
        Conflicts = conflicts, DiffSince = diff_since, Size = size, FollowBase = follow_base,
        Push = push,
        Branch = branch, Compare = compare, Remotes = remotes, Fetch = fetch,
        BranchesMoved = branches_moved, CancelRemoval = cancel_removal,
        RestoreDiscarded = restore_discarded,
    }
    Forge, ForgeFailed {
        Locate = locate, Observe = observe, PullRequest = pull_request, Issue = issue,
        OpenPull = open_pull_request, MergePull = merge,
    }
}

/// What is to happen at a [`Call`], for [`Fakes::arm`](super::Fakes::arm).
///
/// It fires before the call has any effect, with three exceptions that real ports share:
/// [`Call::Make`] has left a half-made worktree by then, [`Call::Remove`] has moved the kept files
/// aside, and [`Call::Run`] has started its job.
#[derive(Clone, Debug)]
#[must_use]
pub struct Trap {
    pub(super) call: Call,
    pub(super) action: Action,
    pub(super) moment: Moment,
    pub(super) session: Option<SessionId>,
    pub(super) is_once: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Fail,
    Hang,
    Panic,
    Spy(Spy),
}

#[derive(Clone)]
pub(super) struct Spy(pub(super) Arc<dyn Fn(&SessionId) + Send + Sync>);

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

    /// Fires only at the first such call.
    pub fn once(self) -> Self {
        Self { is_once: true, ..self }
    }

    /// Fires only at calls about this session.
    pub fn only(self, session: &SessionId) -> Self {
        Self { session: Some(session.clone()), ..self }
    }

    /// Fires once the call has had its effect, as when an answer is lost.
    pub fn afterwards(self) -> Self {
        Self { moment: Moment::After, ..self }
    }

    fn new(call: Call, action: Action) -> Self {
        Self { call, action, moment: Moment::Before, session: None, is_once: false }
    }
}
