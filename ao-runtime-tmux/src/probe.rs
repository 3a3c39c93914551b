//! Whether an agent lives, judged from its notes and the kernel alone.

use std::{io, time::Duration};

use ao_core::ports::{Exit, Marker, Probe};

use crate::{
    notes::{self, Claim, Notes},
    process::Identity,
    stand_in,
};

/// A launch or job whose order was claimed.
#[derive(Debug)]
pub(crate) struct Started {
    pub claim: Claim,
    /// The subreaper or its stand-in; `None` if the machine has restarted since.
    pub parent: Option<Identity>,
    pub program: Option<Identity>,
}

impl Started {
    pub(crate) fn read(notes: &Notes, marker: Option<&Marker>) -> io::Result<Option<Self>> {
        let claim = match (notes::read::<Claim>(&notes.claim())?, marker) {
            (None, Some(marker)) => stand_in::identify(notes, marker)?,
            (claim, _) => claim,
        };
        let Some(claim) = claim else { return Ok(None) };
        let parent = claim.by.identity()?;
        let program = if parent.is_some() { notes::read(&notes.program())? } else { None };
        Ok(Some(Self { claim, parent, program }))
    }
}

/// Where a launch stands.
#[derive(Debug)]
pub(crate) enum Stage {
    Unclaimed,
    /// The agent's parent is about to note that it started.
    Starting,
    Running(Identity),
    /// The agent's parent is about to note how it exited.
    Exiting,
    Over(Exit),
}

pub(crate) fn stage(notes: &Notes, marker: &Marker) -> io::Result<Stage> {
    let Some(started) = Started::read(notes, Some(marker))? else { return Ok(Stage::Unclaimed) };
    // The order matters: once the parent is seen to be gone, its notes are all there.
    let parent_lives = started.parent.map_or(Ok(false), Identity::is_alive)?;
    let agent = started.parent.map_or(Ok(None), |_| notes::read::<Identity>(&notes.program()))?;
    if let Some(agent) = agent
        && agent.is_alive()?
    {
        return Ok(Stage::Running(agent));
    }
    let exit =
        if started.claim.subreaper { notes::read(&notes.exit())? } else { stand_in::exit(notes)? };
    let lost = |how: &str| Stage::Over(Exit::Lost(how.to_owned()));
    Ok(match (exit, agent) {
        (Some(exit), _) => Stage::Over(exit),
        (None, None) if parent_lives => Stage::Starting,
        (None, Some(_)) if parent_lives => Stage::Exiting,
        (None, _) if started.parent.is_none() => lost("the machine restarted"),
        (None, _) => lost("its terminal closed, and no exit was recorded"),
    })
}

/// Pauses that begin short and grow, for what another process is about to do.
#[derive(Debug, Default)]
pub(crate) struct Backoff(Duration);

impl Backoff {
    pub(crate) async fn pause(&mut self) {
        // The timer rounds up to its next millisecond, so the first pauses are shorter than one.
        let pause = (self.0 / 8).clamp(Duration::from_micros(1), Duration::from_secs(1));
        self.0 += pause.max(Duration::from_millis(1));
        tokio::time::sleep(pause).await;
    }

    /// Pauses, unless the pauses so far add up to `limit`.
    pub(crate) async fn pause_within(&mut self, limit: Duration) -> bool {
        let within = self.0 < limit;
        if within {
            self.pause().await;
        }
        within
    }
}

pub(crate) async fn probe(notes: &Notes, marker: &Marker) -> Probe {
    let mut backoff = Backoff::default();
    loop {
        return match stage(notes, marker) {
            Ok(Stage::Unclaimed) => Probe::Absent,
            Ok(Stage::Running(_)) => Probe::Alive,
            Ok(Stage::Over(exit)) => Probe::Dead(exit),
            Ok(Stage::Starting | Stage::Exiting) => {
                if backoff.pause_within(Duration::from_secs(2)).await {
                    continue;
                }
                Probe::Unknown("the agent's parent process does not answer".to_owned())
            }
            Err(error) => Probe::Unknown(format!("cannot check {}: {error}", notes.0.display())),
        };
    }
}

pub(crate) async fn wait(notes: &Notes, marker: &Marker) -> Exit {
    let mut backoff = Backoff::default();
    loop {
        match stage(notes, marker) {
            Ok(Stage::Unclaimed) => return Exit::Lost("it is not running".to_owned()),
            Ok(Stage::Over(exit)) => return exit,
            Ok(Stage::Running(agent)) => {
                agent.exited().await;
                backoff = Backoff::default();
            }
            Ok(Stage::Starting | Stage::Exiting) | Err(_) => backoff.pause().await,
        }
    }
}
