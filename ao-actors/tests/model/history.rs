//! What can happen to a fleet, and how often it is drawn.

use std::fmt;

use ao_actors::{FAIL_POINTS, Sessions, testkit::Call};
use proptest::{bool::weighted, collection::vec, prelude::*, sample::select};

/// Picks one of the sessions that there have been so far.
pub(crate) type Slot = usize;

#[derive(Clone, Debug)]
pub(crate) struct History {
    pub(crate) settings: Vec<&'static str>,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Order(Who, Order, Slot, Pace),
    Act(Act, Slot),
    /// A fault that lasts for this many steps.
    Fault(Fault, usize),
    PanicAt(&'static str),
    PanicProject(Slot),
    PanicRoot,
    Pause {
        millis: u64,
    },
    Restart(Sessions),
    Crash {
        loses_index: bool,
        reboots: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Who {
    Person,
    Script,
    Agent(Slot),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Spawn {
        pinned: bool,
        orchestrator: bool,
    },
    Kill(Terms),
    Restore,
    Pin,
    Unpin,
    Purge(Terms),
    Send,
    /// A bad one has a file that fails the checks.
    Merge {
        is_bad: bool,
    },
    Check,
    CancelLanding,
    ResetBreaker,
    Sweep(Bulk, Terms),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Terms {
    pub(crate) force: bool,
    pub(crate) orchestrators: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bulk {
    Kill,
    Cleanup,
    Stop,
    Restore,
    RestoreSince,
}

/// How the caller waits.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pace {
    /// The next step comes after the answer, unless a fault holds that up.
    Answered,
    /// It comes after this long at the latest.
    Millis(u64),
    /// The call is dropped at its first await.
    Dropped,
}

/// What happens with no order.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Act {
    Exit(i32),
    LoseTerminal,
    Commit,
    MergePull,
    DeleteWorktree,
    MoveBranch,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    Port { call: Call, failure: Failure, afterwards: bool },
    FullDisk,
    SlowDisk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    Fail,
    Hang,
    Panic,
}

pub(crate) const CHECKS: &str = "check = ['server &', 'test ! -e bad']";

const SETTINGS: [&str; 7] = [
    CHECKS,
    "setup = ['server &']\nteardown = ['cleaner &']",
    "max_running = 2",
    "restart = 'on-failure'",
    "exited_ttl = '60ms'",
    "breaker.limit = 2",
    "endings.branch_merged = 'notify'",
];

/// The four calls that the steps of a teardown make, and then those of a start.
static STEPS: [Call; 9] = [
    Call::End,
    Call::Save,
    Call::Remove,
    Call::RetireBranch,
    Call::Make,
    Call::Run,
    Call::Launch,
    Call::Probe,
    Call::Inspect,
];

static LANDING_STEPS: [Call; 6] = [
    Call::FindBase,
    Call::BuildCandidate,
    Call::Run,
    Call::End,
    Call::MoveBase,
    Call::BaseContains,
];

pub(crate) fn any() -> impl Strategy<Value = History> {
    let first = (spawn(), slot())
        .prop_map(|(spawn, slot)| Step::Order(Who::Person, spawn, slot, Pace::Answered));
    let steps = prop_oneof![6 => step().prop_map(|step| vec![step]), 1 => hindered_order()];
    let parts = (vec(weighted(0.35), SETTINGS.len()), vec(first, 1..4), vec(steps, 0..48));
    parts.prop_map(|(chosen, first, rest)| History {
        settings: SETTINGS
            .into_iter()
            .zip(chosen)
            .filter_map(|(it, on)| on.then_some(it))
            .collect(),
        steps: [first, rest.concat()].concat(),
    })
}

/// A fault, and then an order that will meet it. Drawn apart, they would seldom meet.
fn hindered_order() -> impl Strategy<Value = Vec<Step>> {
    let kill = Order::Kill(Terms { force: true, orchestrators: true });
    let (teardown, start) = STEPS.split_at(4);
    let meeting = prop_oneof![
        2 => (select(teardown), Just(kill)),
        1 => (select(start), prop_oneof![Just(Order::Restore), spawn()]),
        1 => (select(&LANDING_STEPS[..]), merge()),
    ];
    let failure = select(vec![Failure::Fail, Failure::Fail, Failure::Hang, Failure::Panic]);
    (meeting, failure, weighted(0.3), slot()).prop_map(
        |((call, order), failure, afterwards, slot)| {
            let fault = Step::Fault(Fault::Port { call, failure, afterwards }, 3);
            vec![fault, Step::Order(Who::Person, order, slot, Pace::Answered)]
        },
    )
}

fn step() -> impl Strategy<Value = Step> {
    let who = prop_oneof![4 => Just(Who::Person), 2 => Just(Who::Script), 1 => slot().prop_map(Who::Agent)];
    let pace = prop_oneof![
        4 => Just(Pace::Answered),
        5 => (0..6_u64).prop_map(Pace::Millis),
        1 => Just(Pace::Dropped),
    ];
    let panic = prop_oneof![
        3 => select(FAIL_POINTS).prop_map(Step::PanicAt),
        2 => slot().prop_map(Step::PanicProject),
        1 => Just(Step::PanicRoot),
    ];
    let sessions = [Sessions::LeaveRunning, Sessions::Suspend, Sessions::Terminate];
    let crash = (weighted(0.3), weighted(0.3));
    prop_oneof![
        52 => (who, order(), slot(), pace).prop_map(|(who, it, slot, pace)| Step::Order(who, it, slot, pace)),
        12 => (act(), slot()).prop_map(|(act, slot)| Step::Act(act, slot)),
        18 => (fault(), 1..10_usize).prop_map(|(fault, steps)| Step::Fault(fault, steps)),
        8 => panic,
        5 => prop_oneof![4 => 1..40_u64, 1 => Just(500)].prop_map(|millis| Step::Pause { millis }),
        2 => select(sessions.to_vec()).prop_map(Step::Restart),
        3 => crash.prop_map(|(loses_index, reboots)| Step::Crash { loses_index, reboots }),
    ]
}

fn merge() -> impl Strategy<Value = Order> {
    weighted(0.3).prop_map(|is_bad| Order::Merge { is_bad })
}

fn order() -> impl Strategy<Value = Order> {
    let bulk = [Bulk::Kill, Bulk::Cleanup, Bulk::Stop, Bulk::Restore, Bulk::RestoreSince];
    prop_oneof![
        4 => spawn(),
        9 => terms().prop_map(Order::Kill),
        10 => Just(Order::Restore),
        3 => Just(Order::Pin),
        2 => Just(Order::Unpin),
        1 => terms().prop_map(Order::Purge),
        2 => Just(Order::Send),
        6 => merge(),
        1 => Just(Order::Check),
        1 => Just(Order::CancelLanding),
        1 => Just(Order::ResetBreaker),
        7 => (select(bulk.to_vec()), terms()).prop_map(|(bulk, terms)| Order::Sweep(bulk, terms)),
    ]
}

fn spawn() -> impl Strategy<Value = Order> {
    (weighted(0.2), weighted(0.2))
        .prop_map(|(pinned, orchestrator)| Order::Spawn { pinned, orchestrator })
}

fn terms() -> impl Strategy<Value = Terms> {
    (weighted(0.25), weighted(0.4))
        .prop_map(|(force, orchestrators)| Terms { force, orchestrators })
}

fn act() -> impl Strategy<Value = Act> {
    prop_oneof![
        5 => (0..2).prop_map(Act::Exit),
        2 => Just(Act::LoseTerminal),
        2 => Just(Act::Commit),
        2 => Just(Act::MergePull),
        1 => Just(Act::DeleteWorktree),
        1 => Just(Act::MoveBranch),
    ]
}

fn fault() -> impl Strategy<Value = Fault> {
    let call = prop_oneof![3 => select(STEPS.to_vec()), 1 => select(Call::ALL)];
    let failure = select(vec![Failure::Fail, Failure::Hang, Failure::Panic]);
    prop_oneof![
        12 => (call, failure, weighted(0.4)).prop_map(|(call, failure, afterwards)| Fault::Port { call, failure, afterwards }),
        1 => Just(Fault::FullDisk),
        1 => Just(Fault::SlowDisk),
    ]
}

fn slot() -> impl Strategy<Value = Slot> {
    0..12_usize
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "this history, with the settings {:?}:", self.settings)?;
        self.steps.iter().enumerate().try_for_each(|(at, step)| writeln!(f, "{at:4} {step:?}"))
    }
}
