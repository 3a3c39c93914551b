//! One session's sandbox, as the supervisor sees it: the files outside that describe it, and the
//! command lines that start programs in it.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use ao_core::{
    Environment, Error, ErrorCode, NetworkRule, Result,
    ports::{Lazy, Marker, Placement},
    rules::confinement::REFUSED,
    rules::grants::Grants,
};
use tokio::process::Command;

use super::{
    files::{PATH_VARIABLES, View, missing},
    spec::*,
};
use crate::{
    files::{self, blocking, text},
    layout::*,
    link::{last_words, run},
};

/// The spawner's variables that every sandbox gets.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "PATH", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_*", "TZ", "COLORTERM", "NO_COLOR", "EDITOR", "VISUAL",
    "GIT_AUTHOR_*", "GIT_COMMITTER_*", "RUSTUP_TOOLCHAIN", "PYENV_VERSION",
];
/// Those that the launcher gets. The runtime reads the last two.
const FOR_LAUNCHER: [&str; 3] = ["HOME", "AO_SESSION_UMASK", "AO_SESSION_OPEN_FILES"];
const PROXIES: [&str; 6] =
    ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"];

const BRIDGE: &str = "bridge";

/// How deep git follows the repos that a repo borrows objects from.
const MOST_ALTERNATES: usize = 5;

/// The folders that `git clone --reference` has had a repo borrow from.
fn alternates(objects: &Path, depth: usize) -> Vec<PathBuf> {
    let list = std::fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
    let folders = list.lines().filter(|it| it.starts_with('/') && depth > 0).map(PathBuf::from);
    folders.flat_map(|it| [alternates(&it, depth - 1), vec![it]].concat()).collect()
}

fn bubblewrap() -> Result<PathBuf> {
    which::which("bwrap").map_err(|_| {
        let (message, hint) = match cfg!(target_os = "linux") {
            true => (
                "the sandbox needs bubblewrap, which is not installed",
                "install the package bubblewrap, or add --no-sandbox",
            ),
            false => (
                "the sandbox needs bubblewrap, which only Linux has",
                "run ao on Linux, or add --no-sandbox",
            ),
        };
        Error::new(ErrorCode::ProgramNotFound, message).hint(hint)
    })
}

/// Makes an empty sandbox, and returns bubblewrap's version.
pub(crate) async fn check() -> Result<String> {
    let program = bubblewrap()?;
    let mut command = Command::new(&program);
    command.args(["--ro-bind", "/", "/"]).args(ISOLATION).arg(&program).arg("--version");
    match run(command, &[], Duration::from_secs(20)).await? {
        Some(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        }
        output => {
            let why = output.map_or("it hangs".to_owned(), |it| last_words(&it.stderr));
            Err(Error::new(
                ErrorCode::RuntimeFailed,
                format!("bubblewrap cannot make a sandbox here: {why}"),
            )
            .hint("allow it user namespaces, as docs/sandbox.md says, or add --no-sandbox"))
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Sandbox {
    pub(crate) placement: Placement,
    pub(crate) grants: Lazy<Grants>,
    pub(crate) data_folder: PathBuf,
    /// The `ao` program.
    pub(crate) program: PathBuf,
}

/// A command line that starts a program inside, and the environment that it needs outside.
#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) argv: Vec<String>,
    pub(crate) env: Environment,
}

impl Sandbox {
    /// The folder that is its own, which holds the worktree.
    pub(crate) fn writable(&self) -> &Path {
        self.placement.site.path.parent().unwrap_or(&self.placement.site.path)
    }

    /// The folder with its specs and its mirror. It cannot be seen from inside.
    pub(crate) fn outside(&self) -> PathBuf {
        self.placement.folder.join("sandbox")
    }

    /// A process in the agent's sandbox, while there is one.
    pub(crate) fn agents_process(&self) -> Option<u32> {
        std::fs::read_to_string(self.outside().join("agent.pid")).ok()?.parse().ok()
    }

    /// Gives the proxies that are running the present `sandbox.network`.
    pub(crate) async fn renew_network(&self) -> Result<()> {
        let this = self.clone();
        blocking(move || this.write_network(&this.grants.read()?).map(drop)).await
    }

    /// A warning for each path of the settings that does not exist.
    pub(crate) async fn missing_paths(&self) -> Result<Vec<String>> {
        let grants = self.grants.clone();
        blocking(move || Ok(missing(&grants.read()?))).await
    }

    fn write_network(&self, grants: &Grants) -> Result<PathBuf> {
        let (path, json) = (
            self.outside().join("network.json"),
            serde_json::json!(grants.settings.network).to_string(),
        );
        if std::fs::read_to_string(&path).ok().as_ref() != Some(&json) {
            files::write(&path, json)?;
        }
        Ok(path)
    }

    /// For `ao bridge`, which has only the variables that every program inside inherits.
    pub(crate) async fn for_bridge(&self) -> Result<Entry> {
        self.bridge(BRIDGE).await
    }

    /// The same for a person's command.
    pub(crate) async fn for_visit(&self) -> Result<Entry> {
        self.bridge("visit").await
    }

    async fn bridge(&self, role: &'static str) -> Result<Entry> {
        let folder = text(Layout::of_sandbox(self.writable()).folder);
        let mut entry = self.entry(role, None).await?;
        entry.argv.extend([PROGRAM, "bridge", Kind::Sandbox.as_str(), &folder].map(str::to_owned));
        Ok(entry)
    }

    pub(crate) async fn for_agent(&self, directory: &Path, env: &Environment) -> Result<Entry> {
        self.entry("agent", Some((directory.to_owned(), env.clone()))).await
    }

    pub(crate) async fn for_job(&self, directory: &Path, env: &Environment) -> Result<Entry> {
        self.entry("job", Some((directory.to_owned(), env.clone()))).await
    }

    async fn entry(
        &self,
        role: &'static str,
        start: Option<(PathBuf, Environment)>,
    ) -> Result<Entry> {
        let this = self.clone();
        blocking(move || {
            let (grants, Placement { seat, port_base, .. }) =
                (this.grants.read()?, &this.placement);
            let mut spec = this.spec(&grants)?;
            if let Some(start) = start {
                (spec.start.directory, spec.start.env) = start;
            }
            // A restore has the bridge put back a home folder, whose logins must not be compared meanwhile.
            spec.start.home_files.retain(|it| role != BRIDGE || it.kind != HomeFileKind::Login);
            spec.start.env.set(Marker::VARIABLE, seat.marker.as_str());
            spec.agent = (role == "agent")
                .then(|| (*port_base..port_base + 10, this.outside().join("agent.pid")));
            let path = this.outside().join(format!("{role}.json"));
            files::write(
                &path,
                serde_json::to_vec(&spec)
                    .map_err(|error| Error::io("write", &path, &error.into()))?,
            )?;
            let mut env = grants.env.only(&FOR_LAUNCHER);
            env.extend([
                ("AO_SESSION_ID", seat.session.as_str()),
                (Marker::VARIABLE, seat.marker.as_str()),
            ]);
            Ok(Entry { argv: vec![text(&this.program), FLAGS[0].to_owned(), text(path)], env })
        })
        .await
    }

    fn spec(&self, grants: &Grants) -> Result<Spec> {
        let (site, writable, mirror) =
            (&self.placement.site, self.writable(), self.outside().join("repo"));
        let layout = Layout::of_sandbox(writable);
        [writable, &mirror].into_iter().try_for_each(files::make_folder)?;
        let private =
            [&self.data_folder, &site.repo.checkout, &site.repo.common_dir].map(PathBuf::as_path);
        let mut view = View::of(grants, &private, &layout.folder.join("cache"));
        for (from, to) in [
            (writable, writable),
            (writable, SANDBOX_ALIAS.as_ref()),
            (&mirror, SANDBOX_MIRROR.as_ref()),
        ] {
            view.mounts.bind(from, to, true);
        }
        for name in ["objects", "lfs/objects"] {
            view.mounts.bind(
                &site.repo.common_dir.join(name),
                &Path::new(SANDBOX_BORROWED).join(name),
                false,
            );
        }
        for objects in alternates(&site.repo.common_dir.join("objects"), MOST_ALTERNATES) {
            view.mounts.show(&objects, false);
        }
        view.mounts.bind(&self.program, PROGRAM.as_ref(), false);

        let Grants { settings, needs, env, .. } = grants;
        let named =
            [&settings.variables, &needs.variables, &needs.host_variables].into_iter().flatten();
        let names: Vec<_> = VARIABLES
            .iter()
            .chain(PATH_VARIABLES)
            .copied()
            .chain(named.map(String::as_str))
            .collect();
        let mut inside = env.only(&names);
        inside.extend([("HOME", text(layout.home())), ("AO_HOME", SANDBOX_AO_HOME.to_owned())]);
        let urls = needs.host_variables.iter().filter_map(|name| env.get(name));
        let hosts: Vec<_> =
            urls.filter_map(NetworkRule::of_url).chain(needs.hosts.clone()).collect();
        let start = Start {
            directory: "/".into(),
            env: inside,
            home: layout.home(),
            home_files: std::mem::take(&mut view.home_files),
            refusals: layout.folder.join("signals").join(format!("{}.0.{REFUSED}", site.session)),
            loopback: hosts
                .iter()
                .chain(&settings.network)
                .filter(|it| it.loopback().is_some())
                .cloned()
                .collect(),
        };
        let (bubblewrap, network) = (bubblewrap()?, self.write_network(grants)?);
        Ok(Spec {
            bubblewrap,
            mounts: view.mounts.options(),
            hosts,
            network,
            proxies: env.only(&PROXIES),
            agent: None,
            start,
        })
    }
}
