//! Adding and removing hosts.

use ao_core::{
    Cause, Change, Error, ErrorCode, Host, HostAddress, HostInfo, Kill, Result, SessionId,
    agent::SHELL,
    rules::NewEvent,
    text::{counted, some_of},
};
use futures_util::future::join_all;

use super::{Diagnosis, Session, Supervisor};
use crate::{mailbox::SessionRequest, watchers};

impl Supervisor {
    /// Checks that sessions can run at `address`, and makes it a host. With `install`, the `ao` program
    /// is first copied to a host that is reached by ssh. To add a host again checks it again.
    ///
    /// # Errors
    ///
    /// [`HostUnreachable`](ErrorCode::HostUnreachable); [`ProgramNotFound`](ErrorCode::ProgramNotFound)
    /// if it lacks `ao`, git or tmux; [`VersionMismatch`](ErrorCode::VersionMismatch) for another release.
    pub async fn add_host(
        &self,
        name: &str,
        address: HostAddress,
        install: bool,
        cause: Cause,
    ) -> Result<HostInfo> {
        self.forbid_agents(&cause, "add a host").await?;
        Host::check_name(name)?;
        let (old, settings) = (self.records().host(name).ok(), self.settings()?);
        let profiles = settings.agents.iter().filter(|(name, _)| *name != SHELL);
        let agents = profiles.map(|(name, profile)| (name.clone(), profile.program())).collect();
        let is_free = |address: &HostAddress| match old
            .as_ref()
            .filter(|old| !address.may_be(&old.address))
        {
            Some(old) => {
                Err(Error::new(ErrorCode::NameInUse, format!("{name} is {} already", old.address))
                    .hint(format!("choose another name, or run `ao host rm {name}` first")))
            }
            None => Ok(()),
        };
        is_free(&address)?;
        let host = self.context.machines()?.examine(name, address, agents, install).await?;
        is_free(&host.address)?;
        if old.as_ref() != Some(&host) {
            let added = Change::HostAdded { host: Box::new(host) };
            self.context.store.commit([NewEvent::global(added, &cause)]).await?;
        }
        self.host_info(name)
    }

    /// The hosts by name, each asked whether it answers.
    pub async fn hosts(&self) -> Vec<HostInfo> {
        let mut hosts = self.host_loads();
        let asking = hosts.iter_mut().map(async |info| {
            info.problem = async { self.context.machines()?.reach(&info.host).await }.await.err();
        });
        join_all(asking).await;
        hosts
    }

    /// Forgets a host that has no session left, and returns it as it was.
    ///
    /// With `force` its sessions are terminated first, pinned ones too. Where it does not answer they
    /// end with what this machine has of their work, and their processes and uncommitted work stay there.
    pub async fn remove_host(&self, name: &str, force: bool, cause: Cause) -> Result<HostInfo> {
        self.forbid_agents(&cause, "remove a host").await?;
        let mut last = self.host_info(name)?;
        if force {
            let ending = self
                .sessions_on(name)
                .into_iter()
                .map(|id| self.end_or_give_up(id, &last.host, &cause));
            join_all(ending).await.into_iter().collect::<Result<()>>()?;
        }
        let naming = self.context.naming.lock().await;
        let left: Vec<_> = self.sessions_on(name).iter().map(SessionId::to_string).collect();
        if !left.is_empty() {
            let message = format!(
                "{name} still has {}: {}",
                counted(left.len(), "session"),
                some_of(left.iter())
            );
            return Err(
                Error::new(ErrorCode::WrongState, message).hint("end them first, or add --force")
            );
        }
        let removed = Change::HostRemoved { name: name.to_owned() };
        self.context.store.commit([NewEvent::global(removed, &cause)]).await?;
        drop(naming);
        last.problem = self.context.machines()?.leave(&last.host).await.err();
        Ok(last)
    }

    async fn end_or_give_up(&self, id: SessionId, host: &Host, cause: &Cause) -> Result<()> {
        let (session, mut kill) = (Session { context: self.context.clone(), id }, Kill::forced());
        (kill.include_orchestrator, kill.confirmed) = (true, true);
        match session.terminate_with(kill, cause.clone()).await {
            Err(error) if error.code == ErrorCode::HostUnreachable => {
                // That may be old news, or be of one pod.
                if self.context.machines()?.reach(host).await.is_err() {
                    session.request(cause.clone(), SessionRequest::GiveUpHost).await?;
                }
                session.terminate_with(kill, cause.clone()).await.map(drop)
            }
            ended => ended.map(drop),
        }
    }

    fn host_loads(&self) -> Vec<HostInfo> {
        watchers::host_loads(
            &self.context,
            &self.context.settings_files.fleet().unwrap_or_default(),
        )
    }

    fn host_info(&self, name: &str) -> Result<HostInfo> {
        let host = self.records().host(name)?;
        Ok(self.host_loads().into_iter().find(|it| it.host == host).unwrap_or(HostInfo::new(host)))
    }

    fn sessions_on(&self, host: &str) -> Vec<SessionId> {
        let own = self.records().active_where(|it| {
            it.site.host.as_deref() == Some(host) && it.phase.report().is_none()
        });
        own.iter().map(|record| record.id().clone()).collect()
    }

    /// Adds what is to be said of the sandbox and of each host. A sandbox that nobody uses is no fault.
    pub(super) async fn examine_machines(&self, diagnosis: &mut Diagnosis) {
        let Some(machines) = &self.context.machines else { return };
        let projects = self.records().project_records().into_iter().filter(|it| !it.removed);
        let projects: Vec<_> = projects.map(|it| it.id.clone()).collect();
        let is_used =
            projects.iter().any(|id| self.context.settings_or_default(id).sandbox.enabled)
                || self.settings().is_ok_and(|it| it.sandbox.enabled)
                || !self.records().active_where(|it| it.site.sandboxed).is_empty();
        match machines.check_sandbox().await {
            Ok(version) => diagnosis.tools.push(version),
            Err(error) if is_used => diagnosis.findings.push(error),
            Err(error) => diagnosis.tools.push(format!("no sandbox: {error}")),
        }
        let hosts = self.records().hosts();
        let asking = hosts.iter().map(async |host| {
            machines.strays(host, &self.sessions_on(&host.name), &projects).await
        });
        for found in join_all(asking).await {
            diagnosis.findings.extend(found.unwrap_or_else(|error| vec![error]));
        }
    }
}
