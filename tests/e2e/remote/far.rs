//! The places where a test's sessions run.

use std::fs;

use ao_tests::{Lab, Namespace, Process, SshHost, eventually, needs, succeeds};

pub(crate) fn has_sandbox() -> bool {
    needs(
        "bubblewrap, and user namespaces for it",
        succeeds("bwrap --unshare-all --ro-bind / / true"),
    )
}

/// The first host is `one`, and so is the cluster.
pub(crate) enum Far {
    Sandbox,
    Hosts(Vec<SshHost>),
    Cluster(Namespace),
}

impl Far {
    pub(crate) fn hosts(lab: &Lab, names: &[&str]) -> Self {
        let start = |(name, number): (&&str, u8)| {
            let host = SshHost::start(lab, name, number);
            lab.ao(["host", "add", name, &format!("ssh://{name}")]).ok();
            host
        };
        Self::Hosts(names.iter().zip(1..).map(start).collect())
    }

    pub(crate) fn cluster(lab: &mut Lab) -> Self {
        let namespace = Namespace::new(lab);
        lab.ao(["host", "add", "one", "--kubernetes", "--image", Namespace::IMAGE]).ok();
        Self::Cluster(namespace)
    }

    /// What the user's settings must hold for it.
    pub(crate) fn settings(&self) -> String {
        let Self::Cluster(Namespace { name, .. }) = self else { return String::new() };
        format!("hosts.one.storage_class = '{name}'\nhosts.one.pod_template = '~/pod.json'\n")
    }

    /// Whether its sessions share one repo.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self, Self::Hosts(_))
    }

    pub(crate) fn set_cut(&self, is_cut: bool) {
        match self {
            Self::Sandbox => panic!("a sandbox has no link to cut"),
            Self::Hosts(hosts) => hosts[0].set_cut(is_cut),
            Self::Cluster(namespace) => namespace.set_cut(is_cut),
        }
    }

    /// Waits until it has no process, file, pod or claim of any session's.
    #[track_caller]
    pub(crate) fn assert_is_empty(&self, lab: &Lab) {
        eventually("nothing of a session was left", || match self.leftovers(lab) {
            none if none.is_empty() => Ok(()),
            some => Err(some.join("\n")),
        });
        lab.ao(["doctor"]).ok();
    }

    fn leftovers(&self, lab: &Lab) -> Vec<String> {
        let of_sessions = |all: Vec<Process>| {
            all.into_iter()
                .filter(|it| it.variable("AO_SESSION_MARKER").is_some())
                .map(|it| it.command)
        };
        match self {
            Self::Sandbox => {
                let boxes =
                    fs::read_dir(lab.home().join("worktrees/app")).into_iter().flatten().flatten();
                let refs = lab.app().git(["for-each-ref", "refs/ao/app-[1-9]*/lent/*"]);
                let named = boxes
                    .map(|it| it.path().display().to_string())
                    .chain(refs.lines().map(str::to_owned));
                named.chain(of_sessions(lab.processes())).collect()
            }
            Self::Hosts(hosts) => {
                let left = |host: &SshHost| {
                    let found =
                        lab.repo_at(host.home()).sh("find .local/state -name '*app-[0-9]*' -prune");
                    found
                        .lines()
                        .map(str::to_owned)
                        .chain(of_sessions(host.processes()))
                        .collect::<Vec<_>>()
                };
                hosts.iter().flat_map(left).collect()
            }
            Self::Cluster(namespace) => namespace
                .objects(lab, "pods,pvc")
                .iter()
                .map(|it| it["metadata"]["name"].to_string())
                .collect(),
        }
    }
}
