//! Who may do what to which session. Only this module makes a [`Permit`].

use std::sync::atomic::{AtomicBool, Ordering};

use super::{
    record::{Phase, Record},
    who::Who,
};
use crate::{Cause, Error, ErrorCode, Kill, Kind, Permit, Result, SessionId};

/// How an order to end a session was given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    pub kill: Kill,
    pub bulk: bool,
    /// Whether the user has locked the worktree, which counts as a pin.
    pub locked: bool,
}

/// The guard's table: whether this cause may end the session on these terms.
pub fn allow_ending(record: &Record, cause: &Cause, terms: Terms) -> Result<()> {
    let id = record.id();
    let (over_pin, over_orchestrator) = match Who::of(cause) {
        // A failed start removes only the worktree that it made itself, where no agent has run.
        _ if matches!((cause, &record.phase), (Cause::StartFailed { .. }, Phase::Starting(_))) => {
            (true, true)
        }
        Who::Person => (terms.kill.force, terms.kill.include_orchestrator || !terms.bulk),
        Who::Program => (terms.kill.force, terms.kill.include_orchestrator),
        Who::Agent(agent, _) if terms.bulk => {
            return Err(not_for_agents(agent, "end sessions in bulk"));
        }
        Who::Agent(agent, role) if agent == id || leads(agent, role, record) => (false, false),
        Who::Agent(agent, _) if record.kind == Kind::Worker => {
            return Err(not_for_agents(agent, &format!("end {id}")));
        }
        Who::Agent(..) | Who::Automatic => (false, false),
    };
    // A teardown that has begun was permitted then, and asking again only hurries it.
    if !matches!(record.phase, Phase::Terminating(_)) {
        if !over_pin {
            unpinned(record, cause, terms.locked)?;
        }
        if !over_orchestrator && record.kind == Kind::Orchestrator {
            let hint = if may_override(cause) {
                "add --include-orchestrator"
            } else {
                "ask a person to end it"
            };
            return Err(Error::new(
                ErrorCode::OrchestratorProtected,
                format!("{id} is an orchestrator"),
            )
            .hint(hint));
        }
    }
    Ok(())
}

/// Raw input can end an agent, with Ctrl-C or `/exit`, so it needs what a kill needs.
pub fn allow_raw_input(record: &Record, cause: &Cause, terms: Terms) -> Result<()> {
    allow_ending(record, cause, terms).map_err(|mut refusal| {
        refusal.message += ", and raw input could end its agent";
        refusal
    })
}

/// The only source of [`Permit`]s, of which a process has one.
///
/// Any crate can build a [`Record`], and whatever `ao-actors` may call, any crate may call. So
/// `ao-actors` takes the issuer before its first supervisor starts, and refuses to start without it.
#[derive(Debug)]
pub struct PermitIssuer(());

impl PermitIssuer {
    /// The issuer, for the first caller in this process.
    pub fn take() -> Option<Self> {
        static IS_TAKEN: AtomicBool = AtomicBool::new(false);
        (!IS_TAKEN.swap(true, Ordering::Relaxed)).then_some(Self(()))
    }

    /// A permit in a sandbox or on a host, where the supervisor that has the real one has asked.
    pub fn relayed(&self, session: SessionId) -> Permit {
        Permit::new(session)
    }

    /// A permit, if the guard has allowed the session's termination and that order is stored.
    pub fn permit(&self, record: &Record) -> Option<Permit> {
        matches!(record.phase, Phase::Terminating(_)).then(|| Permit::new(record.id().clone()))
    }
}

/// The guard for a stop or a purge: not for agents, and not past a pin without force.
pub fn allow_over_pin(record: &Record, cause: &Cause, verb: &str, terms: Terms) -> Result<()> {
    not_an_agent(cause, verb)?;
    if terms.kill.force && may_override(cause) {
        Ok(())
    } else {
        unpinned(record, cause, terms.locked)
    }
}

/// Refuses an agent, unless it is the orchestrator of this worker's project.
pub fn allow_leader(record: &Record, cause: &Cause, verb: &str) -> Result<()> {
    match Who::of(cause) {
        Who::Agent(agent, role) if !leads(agent, role, record) => {
            Err(not_for_agents(agent, &format!("{verb} {}", record.id())))
        }
        _ => Ok(()),
    }
}

/// Refuses an agent. `verb` completes "an agent may not …".
pub fn not_an_agent(cause: &Cause, verb: &str) -> Result<()> {
    match Who::of(cause) {
        Who::Agent(agent, _) => Err(not_for_agents(agent, verb)),
        Who::Person | Who::Program | Who::Automatic => Ok(()),
    }
}

fn leads(agent: &SessionId, role: Kind, record: &Record) -> bool {
    role == Kind::Orchestrator
        && record.kind == Kind::Worker
        && agent.project() == record.id().project()
}

fn may_override(cause: &Cause) -> bool {
    matches!(Who::of(cause), Who::Person | Who::Program)
}

fn unpinned(record: &Record, cause: &Cause, locked: bool) -> Result<()> {
    let id = record.id();
    let (message, way_out) = match (record.pinned, locked) {
        (true, _) => (format!("{id} is pinned"), format!("ao unpin {id}")),
        (false, true) => {
            (format!("the worktree of {id} is locked"), format!("git worktree unlock {id}"))
        }
        (false, false) => return Ok(()),
    };
    let hint = if may_override(cause) {
        format!("run `{way_out}`, or add --force")
    } else {
        format!("a person can run `{way_out}`")
    };
    Err(Error::new(ErrorCode::SessionPinned, message).hint(hint))
}

fn not_for_agents(agent: &SessionId, verb: &str) -> Error {
    Error::new(ErrorCode::NotPermitted, format!("the agent of {agent} may not {verb}"))
        .hint("ask a person to do it, from outside the session")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Caller, rules::fixture::*};

    /// Whether the order ends a worker, a pinned worker, an orchestrator and a pinned orchestrator.
    fn row(cause: &Cause, bulk: bool, force: bool, include_orchestrator: bool) -> [bool; 4] {
        let terms = Terms {
            kill: Kill { force, include_orchestrator, confirmed: true },
            bulk,
            locked: false,
        };
        [
            (Kind::Worker, false),
            (Kind::Worker, true),
            (Kind::Orchestrator, false),
            (Kind::Orchestrator, true),
        ]
        .map(|(kind, pinned)| {
            allow_ending(&Record { kind, pinned, ..running() }, cause, terms).is_ok()
        })
    }

    #[test]
    fn a_person_needs_force_for_a_pin_and_a_flag_for_an_orchestrator_in_bulk() {
        for person in [person(), Cause::board(), Cause::embedder("bot")] {
            assert_eq!(row(&person, false, false, false), [true, false, true, false]);
            assert_eq!(row(&person, false, true, false), [true; 4]);
            assert_eq!(row(&person, true, false, false), [true, false, false, false]);
            assert_eq!(row(&person, true, true, false), [true, true, false, false]);
            assert_eq!(row(&person, true, false, true), [true, false, true, false]);
        }
    }

    #[test]
    fn a_program_needs_a_flag_for_an_orchestrator_even_by_name() {
        for program in [Cause::cli(Caller::default(), false), Cause::api(Caller::default())] {
            assert_eq!(row(&program, false, false, false), [true, false, false, false]);
            assert_eq!(row(&program, false, true, false), [true, true, false, false]);
            assert_eq!(row(&program, false, true, true), [true; 4]);
        }
    }

    #[test]
    fn an_agent_ends_only_itself_or_its_own_projects_workers_whatever_it_passes() {
        assert_eq!(
            row(&agent("app-1", Kind::Worker), false, true, true),
            [true, false, false, false]
        );
        assert_eq!(row(&agent("app-2", Kind::Worker), false, true, true), [false; 4]);
        assert_eq!(
            row(&agent("app-2", Kind::Orchestrator), false, true, true),
            [true, false, false, false]
        );
        assert_eq!(row(&agent("app-2", Kind::Orchestrator), true, true, true), [false; 4]);
        assert_eq!(row(&agent("web-2", Kind::Orchestrator), false, true, true), [false; 4]);
    }

    #[test]
    fn an_automatic_ending_spares_pins_and_orchestrators() {
        let merged = Cause::BranchMerged { into: "main".into(), head: "abc".into() };
        assert_eq!(row(&merged, false, true, true), [true, false, false, false]);
    }

    #[test]
    fn a_locked_worktree_counts_as_a_pin() {
        let refusal =
            allow_ending(&running(), &person(), Terms { locked: true, ..Terms::default() })
                .unwrap_err();
        assert_eq!(refusal.code, ErrorCode::SessionPinned);
    }

    #[test]
    fn only_a_stored_intent_gives_a_permit_back() {
        let issuer = PermitIssuer::take().unwrap();
        let ordered = crate::Change::TerminationOrdered { forced: false };
        assert!(issuer.permit(&running()).is_none());
        assert!(issuer.permit(&after(running(), [ordered])).is_some());
        assert!(PermitIssuer::take().is_none());
    }
}
