//! Records and causes for the tests of the rules.

use super::{NewEvent, record::Record};
use crate::{
    Caller, Cause, Change, Kind, NewSession, Opening, Timestamp,
    ports::{Marker, Origin, PullRequest, PullState, Repo, Site},
};

pub(super) fn at(seconds: i64) -> Timestamp {
    Timestamp::from_millis(seconds * 1000)
}

pub(super) fn person() -> Cause {
    Cause::cli(Caller::default(), true)
}

pub(super) fn agent(id: &str, role: Kind) -> Cause {
    Cause::agent(id.parse().unwrap(), role, Caller::default())
}

pub(super) fn spawned() -> Record {
    let site = Site::new(
        "app-1".parse().unwrap(),
        Repo::default(),
        "/w".into(),
        "ao/app-1/x".into(),
        &Origin::default(),
    );
    Record::new(&NewSession::new(site, Marker::new("m")), &person(), at(0))
}

pub(super) fn running() -> Record {
    let launching = Change::AgentLaunching {
        launch: 1,
        opening: Opening::First,
        conversation: Some("c".into()),
        prompted: false,
    };
    after(spawned(), [launching, Change::SessionStarted])
}

pub(super) fn after(record: Record, changes: impl IntoIterator<Item = Change>) -> Record {
    after_by(record, &person(), changes)
}

pub(super) fn after_by(
    mut record: Record,
    cause: &Cause,
    changes: impl IntoIterator<Item = Change>,
) -> Record {
    for change in changes {
        record.apply(&NewEvent::session(record.id(), change, cause).number(1, at(0)));
    }
    record
}

pub(super) fn pull(number: u64, state: PullState) -> PullRequest {
    PullRequest { number, state, head: format!("head{number}"), ..PullRequest::default() }
}

pub(super) fn seen(pull: PullRequest) -> Change {
    Change::PullRequestSeen { pull: Box::new(pull) }
}

pub(super) fn restore() -> Change {
    Change::RestoreOrdered { fresh: false, go_on: false, port_base: 0, merged_tip: None }
}
