//! Counting the endings that nobody confirmed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{guard::Terms, record::Record, who::Who};
use crate::{
    Breaker, Cause, Error, ErrorCode, ProjectId, SessionId, Timestamp, settings::BreakerLimit,
};

/// The breaker that counts this order, if one does.
pub fn counting(record: &Record, cause: &Cause, terms: Terms) -> Option<Breaker> {
    let breaker = match Who::of(cause) {
        Who::Person => None,
        Who::Program if terms.kill.confirmed || terms.bulk => None,
        Who::Program if matches!(cause, Cause::Api { .. }) => Some(Breaker::Api),
        Who::Program => Some(Breaker::Scripts),
        Who::Agent(..) => Some(Breaker::Agents),
        Who::Automatic if matches!(cause, Cause::AttemptLanded { .. } | Cause::Standby) => None,
        Who::Automatic => (!cause.is_merge()).then_some(Breaker::Automatic),
    };
    breaker.filter(|_| record.phase.has_agent())
}

/// Whether raw input is one of the usual ways to end an agent, and so counts as an ending. Other
/// raw input does not count, so that a script can send `/compact` to a whole fleet.
pub fn ends_agent(raw: &str) -> bool {
    const CTRL_C_D_Z_BACKSLASH: [char; 4] = ['\x03', '\x04', '\x1a', '\x1c'];
    let is_command = |line: &str| matches!(line.trim().trim_start_matches('/'), "exit" | "quit");
    raw.contains(CTRL_C_D_Z_BACKSLASH) || raw.split(['\n', '\r']).any(is_command)
}

/// The recent orders that each breaker has let through.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Tally(BTreeMap<Breaker, Vec<(SessionId, Timestamp)>>);

impl Tally {
    /// Counts an order, unless it is one too many. A second order for one session counts once.
    pub fn admit(
        &mut self,
        breaker: Breaker,
        session: &SessionId,
        limit: BreakerLimit,
        now: Timestamp,
    ) -> bool {
        let recent = self.0.entry(breaker).or_default();
        recent.retain(|(id, at)| id != session && now.since(*at) < limit.window.0);
        let has_room = recent.len() < limit.limit;
        if has_room {
            recent.push((session.clone(), now));
        }
        has_room
    }
}

pub fn refusal(project: &ProjectId, breaker: Breaker) -> Error {
    let whose = match breaker {
        Breaker::Agents => "agents",
        Breaker::Scripts => "scripts",
        Breaker::Api => "API clients",
        Breaker::Automatic => "automatic endings",
    };
    Error::new(ErrorCode::BreakerOpen, format!("the breaker of {project} is open: {whose} ended too many sessions in a short time"))
        .hint(format!("a person should read `ao log --project {project}`, then run `ao project reset-breaker {project}`"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Caller, Change, Kill, Kind, rules::fixture::*};

    #[test]
    fn the_sixth_ending_in_a_minute_is_one_too_many() {
        let mut tally = Tally::default();
        let mut admit = |breaker, number: i64, second| {
            tally.admit(
                breaker,
                &format!("app-{number}").parse().unwrap(),
                BreakerLimit::default(),
                at(second),
            )
        };
        assert!((1..=5).all(|n| admit(Breaker::Agents, n, n)));
        assert!(!admit(Breaker::Agents, 6, 59));
        assert!(admit(Breaker::Api, 6, 59), "each kind of caller has its own count");
        assert!(admit(Breaker::Agents, 6, 61));
    }

    #[test]
    fn only_unconfirmed_endings_of_live_sessions_count() {
        let confirmed =
            Terms { kill: Kill { confirmed: true, ..Kill::default() }, ..Terms::default() };
        let script = Cause::cli(Caller::default(), false);
        let merge = Cause::BranchMerged { into: "main".into(), head: "abc".into() };
        let exited = after(running(), [Change::SessionExited { exit: None, error: None }]);
        assert_eq!(counting(&running(), &script, Terms::default()), Some(Breaker::Scripts));
        assert_eq!(
            counting(&running(), &agent("app-2", Kind::Orchestrator), confirmed),
            Some(Breaker::Agents)
        );
        assert_eq!(counting(&running(), &script, confirmed), None);
        assert_eq!(counting(&running(), &person(), Terms::default()), None);
        assert_eq!(counting(&running(), &merge, Terms::default()), None);
        assert_eq!(counting(&exited, &script, Terms::default()), None);
    }
}
