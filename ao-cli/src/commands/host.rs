//! `host`.

use std::env;

use ao_core::{Cluster, HostAddress, Result};
use clap::{ArgGroup, Args, Subcommand};

use super::context::Context;
use crate::api::{AddHost, OneHost, RemoveHost};
use crate::format::{Outcome, hosts};
use crate::system::paths::current_dir;

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Check a machine that ssh reaches, or a Kubernetes cluster, and let sessions run there
    Add(Add),
    /// List the hosts, and ask each whether it answers
    #[command(alias = "list")]
    Ls,
    /// Forget a host that has no session left
    #[command(alias = "remove")]
    Rm {
        /// The host
        name: String,
        /// Terminate its sessions first; if it does not answer, their processes and uncommitted work stay there
        #[arg(long)]
        force: bool,
    },
}

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("address").args(["destination", "kubernetes"]).required(true))]
pub(crate) struct Add {
    /// What to call it
    name: String,
    /// Where ssh is to go, such as ssh://me@big.example.com; your ssh config applies
    destination: Option<String>,
    /// Copy this ao there first
    #[arg(long, conflicts_with = "kubernetes")]
    install: bool,
    /// Give each session a pod and a volume claim in a cluster
    #[arg(long, requires = "image")]
    kubernetes: bool,
    /// The pods' image, which has ao, git, tmux and the agents
    #[arg(long, conflicts_with = "destination")]
    image: Option<String>,
    /// The context [default: kubectl's present one]
    #[arg(long, conflicts_with = "destination")]
    context: Option<String>,
    /// The namespace [default: that context's]
    #[arg(long, conflicts_with = "destination")]
    namespace: Option<String>,
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let (client, console) = (context.daemon()?, context.console);
        match self {
            Self::Add(add) => {
                let new = add.request()?;
                let added = console
                    .with_progress(|| format!("checking {}", new.name), || client.add_host(&new))?;
                context.finish(&added, |OneHost { host }| hosts::added(host))
            }
            Self::Ls => {
                let all = console.with_progress(|| "asking the hosts".into(), || client.hosts())?;
                context.finish(&all, |all| hosts::table(&all.hosts, console.width()))
            }
            Self::Rm { name, force } => {
                let terms = RemoveHost { force, reason: None };
                let removed = console.with_progress(
                    || format!("removing {name}"),
                    || client.remove_host(&name, &terms),
                )?;
                context.finish(&removed, |OneHost { host }| hosts::removed(host))
            }
        }
    }
}

impl Add {
    fn request(self) -> Result<AddHost> {
        let mut cluster = Cluster::with_image(self.image.unwrap_or_default());
        (cluster.context, cluster.namespace) = (self.context, self.namespace);
        // The daemon has another environment and another directory.
        let (files, here) =
            (env::var("KUBECONFIG").ok().filter(|it| !it.is_empty()), current_dir()?);
        cluster.kubeconfig = files.map(|all| {
            all.split(':')
                .map(|it| here.join(it).display().to_string())
                .collect::<Vec<_>>()
                .join(":")
        });
        let address = self.destination.map_or(HostAddress::Kubernetes(cluster), HostAddress::Ssh);
        Ok(AddHost { name: self.name, address, install: self.install, reason: None })
    }
}
