//! Decides whether an agent is alive, from its state files and the kernel alone.

use std::{io, time::Duration};

use ao_core::ports::{Exit, Marker, Probe};

use crate::{
    backoff::Backoff,
    process::status::Identity,
    shell_wrapper,
    state::{
        json_link,
        run_files::{Claim, RunFiles},
    },
};

/// A launch or job whose command file was claimed.
#[derive(Debug)]
pub(crate) struct Started {
    pub claim: Claim,
    /// The subreaper or the shell wrapper; `None` if the machine has restarted since.
    pub parent: Option<Identity>,
    pub program: Option<Identity>,
}

impl Started {
    pub(crate) fn read(files: &RunFiles, marker: Option<&Marker>) -> io::Result<Option<Self>> {
        let claim = match (json_link::read::<Claim>(&files.claim())?, marker) {
            (None, Some(marker)) => shell_wrapper::identify(files, marker)?,
            (claim, _) => claim,
        };
        let Some(claim) = claim else { return Ok(None) };
        let parent = claim.by.identity()?;
        let program = if parent.is_some() { json_link::read(&files.program())? } else { None };
        Ok(Some(Self { claim, parent, program }))
    }
}

/// How far a launch has come.
#[derive(Debug)]
pub(crate) enum Stage {
    Unclaimed,
    /// The agent's parent is about to record that it started.
    Starting,
    Running(Identity),
    /// The agent's parent is about to record how it exited.
    Exiting,
    Exited(Exit),
}

pub(crate) fn stage(files: &RunFiles, marker: &Marker) -> io::Result<Stage> {
    let Some(started) = Started::read(files, Some(marker))? else { return Ok(Stage::Unclaimed) };
    // The parent is checked first: once it has exited, all that it will ever write is on disk.
    let parent_lives = started.parent.map_or(Ok(false), Identity::is_alive)?;
    let agent =
        started.parent.map_or(Ok(None), |_| json_link::read::<Identity>(&files.program()))?;
    if let Some(agent) = agent
        && agent.is_alive()?
    {
        return Ok(Stage::Running(agent));
    }
    let exit = if started.claim.subreaper {
        json_link::read(&files.exit())?
    } else {
        shell_wrapper::exit(files)?
    };
    let lost = |how: &str| Stage::Exited(Exit::Lost(how.to_owned()));
    Ok(match (exit, agent) {
        (Some(exit), _) => Stage::Exited(exit),
        (None, None) if parent_lives => Stage::Starting,
        (None, Some(_)) if parent_lives => Stage::Exiting,
        (None, _) if started.parent.is_none() => lost("the machine restarted"),
        (None, _) => lost("its terminal closed, and no exit was recorded"),
    })
}

pub(crate) async fn probe(files: &RunFiles, marker: &Marker) -> Probe {
    let mut backoff = Backoff::default();
    loop {
        return match stage(files, marker) {
            Ok(Stage::Unclaimed) => Probe::Absent,
            Ok(Stage::Running(_)) => Probe::Alive,
            Ok(Stage::Exited(exit)) => Probe::Dead(exit),
            Ok(Stage::Starting | Stage::Exiting) => {
                if backoff.pause_within(Duration::from_secs(2)).await {
                    continue;
                }
                Probe::Unknown("the agent's parent process does not answer".to_owned())
            }
            Err(error) => Probe::Unknown(format!("cannot check {}: {error}", files.stem.display())),
        };
    }
}

pub(crate) async fn wait(files: &RunFiles, marker: &Marker) -> Exit {
    let mut backoff = Backoff::default();
    loop {
        match stage(files, marker) {
            Ok(Stage::Unclaimed) => return Exit::Lost("it is not running".to_owned()),
            Ok(Stage::Exited(exit)) => return exit,
            Ok(Stage::Running(agent)) => {
                agent.exited().await;
                backoff = Backoff::default();
            }
            Ok(Stage::Starting | Stage::Exiting) | Err(_) => backoff.pause().await,
        }
    }
}
