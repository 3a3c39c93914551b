//! Which files can be seen inside a sandbox. It starts with none.

use std::{
    fs,
    path::{Path, PathBuf},
};

use ao_core::ports::Grants;

use super::spec::{HomeFile, HomeFileKind};
use crate::{files::text, layout::CACHES};

/// The system's programs and libraries.
const SYSTEM: [&str; 10] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/opt",
    "/nix/store",
    "/run/current-system/sw",
];
/// What they need of `/etc`, which also holds keys and passwords. A trailing `*` matches any ending.
#[rustfmt::skip]
const ETC: &[&str] = &[
    "alternatives", "ld.so.*", "ld-musl*", "passwd", "group", "nsswitch.conf", "hosts", "services", "protocols", "localtime",
    "os-release", "shells", "profile", "profile.d", "bash.bashrc", "inputrc", "terminfo", "fonts", "mime.types", "java*",
    "python*", "perl", "ca-certificates", "crypto-policies", "claude-code", "codex",
];
const CERTIFICATES: [&str; 6] = [
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/openssl.cnf",
];
/// The variables that name a toolchain or certificates.
#[rustfmt::skip]
pub(super) const PATH_VARIABLES: &[&str] = &[
    "RUSTUP_HOME", "NVM_DIR", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR", "GOROOT", "JAVA_HOME",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
];
/// Where toolchains are in a home folder. None of these holds a login.
#[rustfmt::skip]
const TOOLCHAINS: &[&str] = &[
    ".rustup", ".nvm", ".pyenv", ".rbenv", ".asdf", ".volta", ".sdkman/candidates", ".tool-versions",
    ".local/share/uv/python", ".local/share/uv/tools", ".local/share/mise/installs", ".local/share/fnm",
    ".local/share/pipx/venvs", ".local/pipx/venvs",
];
/// Programs that are often links into a package elsewhere, as an agent's own is.
const PROGRAMS: [&str; 3] = ["git", "node", "python3"];

/// The mounts of one sandbox, and what its home folder gets.
#[derive(Debug, Default)]
pub(super) struct View {
    mounts: Vec<Mount>,
    pub(super) home_files: Vec<HomeFile>,
}

#[derive(Debug)]
struct Mount {
    /// With none, it is an empty folder that hides what is there.
    from: Option<PathBuf>,
    to: PathBuf,
    is_writable: bool,
}

impl View {
    /// What the user has granted. `private` are folders of which no part is seen unless the user names it.
    pub(super) fn of(grants: &Grants, private: &[&Path], cache: &Path) -> Self {
        let home = Path::new(
            grants.env.get("HOME").filter(|it| it.starts_with('/')).unwrap_or("/nonexistent"),
        );
        let mut view = Self::default();
        for folder in private
            .iter()
            .chain([&home])
            .filter_map(|it| it.canonicalize().ok())
            .filter(|it| it.parent().is_some())
        {
            view.mounts.push(Mount { from: None, to: folder, is_writable: false });
        }
        view.add_system();
        // A repo of dotfiles has the home folder as its checkout.
        let is_private =
            |path: &Path| private.iter().any(|it| path.starts_with(it) && !home.starts_with(it));
        let is_too_wide = |path: &Path| {
            private
                .iter()
                .chain([&home, &Path::new("/tmp"), &Path::new("/run")])
                .any(|it| it.starts_with(path))
        };
        let is_tool = |path: &Path| {
            [path.to_owned(), path.canonicalize().unwrap_or_default()]
                .iter()
                .all(|it| it.is_absolute() && !is_private(it) && !is_too_wide(it))
        };
        let search: Vec<_> = std::env::split_paths(grants.env.get("PATH").unwrap_or_default())
            .filter(|it| is_tool(it))
            .collect();
        let programs = PROGRAMS.into_iter().chain(grants.program.as_deref());
        let programs = programs
            .filter_map(|name| search.iter().map(|it| it.join(name)).find(|it| it.is_file()));
        let packages = programs.flat_map(|program| package_of(program, home));
        let named =
            PATH_VARIABLES.iter().filter_map(|name| grants.env.get(name)).map(PathBuf::from);
        for path in search.iter().cloned().chain(packages).chain(named).filter(|it| is_tool(it)) {
            view.bind(&path, &path, false);
        }
        view.add_users_files(grants, home);
        let cached = CACHES.map(|name| HomeFile {
            name: name.into(),
            source: cache.join(name),
            kind: HomeFileKind::Cache,
        });
        view.home_files.extend(cached);
        // A folder comes before what is in it, and of two with one name the user's comes first.
        view.home_files.sort_by(|one, other| one.name.cmp(&other.name));
        view
    }

    fn add_system(&mut self) {
        let is_needed = |name: &str| {
            ETC.iter()
                .any(|it| it.strip_suffix('*').map_or(*it == name, |start| name.starts_with(start)))
        };
        let etc = fs::read_dir("/etc").into_iter().flatten().flatten();
        let etc =
            etc.filter(|it| it.file_name().to_str().is_some_and(is_needed)).map(|it| it.path());
        for path in SYSTEM.into_iter().chain(CERTIFICATES).map(PathBuf::from).chain(etc) {
            self.bind(&path, &path, false);
        }
    }

    fn add_users_files(&mut self, grants: &Grants, home: &Path) {
        let (needs, link) = (&grants.needs, HomeFileKind::Link);
        let mut files = Vec::new();
        for (names, kind, is_writable) in [
            (&needs.read, link, false),
            (&needs.copy, HomeFileKind::Copy, false),
            (&needs.login, link, true),
        ] {
            let place = |name: &Path| moved(grants, name).unwrap_or(home.join(name));
            files.extend(
                names.iter().map(|name| {
                    (place(name.as_ref()), Some(PathBuf::from(name)), kind, is_writable)
                }),
            );
        }
        for (paths, is_writable) in [(&grants.settings.read, false), (&grants.settings.write, true)]
        {
            for path in paths.iter().map(Path::new) {
                let path = path.strip_prefix("~").map_or(path.to_owned(), |rest| home.join(rest));
                let name = path
                    .strip_prefix(home)
                    .ok()
                    .filter(|it| *it != Path::new(""))
                    .map(Path::to_owned);
                files.push((path, name, link, is_writable));
            }
        }
        files.extend(
            TOOLCHAINS.iter().map(|name| (home.join(name), Some(name.into()), link, false)),
        );
        for (source, name, kind, is_writable) in files.into_iter().filter(|it| it.0.exists()) {
            self.bind(&source, &source, is_writable);
            self.home_files.extend(name.map(|name| HomeFile { name, source, kind }));
        }
    }

    /// Shows `from` at `to`, if it exists.
    pub(super) fn bind(&mut self, from: &Path, to: &Path, is_writable: bool) {
        if from.exists() {
            self.mounts.push(Mount { from: Some(from.to_owned()), to: to.to_owned(), is_writable });
        }
    }

    /// The options for bubblewrap, which leave its root still writable.
    pub(super) fn options(mut self) -> Vec<String> {
        self.mounts
            .sort_by_key(|it| (it.to.components().count(), it.from.is_some(), it.is_writable));
        let mut made: Vec<&Mount> = Vec::new();
        for mount in &self.mounts {
            // Below a writable folder the agent could put a link where the mount is made from, or made.
            let is_covered =
                made.iter().rfind(|it| mount.to.starts_with(&it.to)).is_some_and(|outer| {
                    outer.from.is_some()
                        && mount.from.is_some()
                        && (outer.is_writable || !mount.is_writable)
                });
            made.extend((!is_covered).then_some(mount));
        }
        let mut options =
            ["--tmpfs", "/tmp", "--ro-bind", "/proc/sys", "/proc/sys"].map(str::to_owned).to_vec();
        for Mount { from, to, is_writable } in &made {
            options.extend(match from {
                Some(from) => vec![
                    if *is_writable { "--bind" } else { "--ro-bind" }.to_owned(),
                    text(from),
                    text(to),
                ],
                None => vec!["--tmpfs".to_owned(), text(to)],
            });
        }
        let is_replaced =
            |hidden: &Mount| made.iter().any(|it| it.from.is_some() && it.to == hidden.to);
        let hidden = made
            .iter()
            .filter(|it| it.from.is_none() && !is_replaced(it) && it.to != Path::new("/tmp"));
        options.extend(hidden.flat_map(|it| ["--remount-ro".to_owned(), text(&it.to)]));
        options
    }
}

/// What a program needs to run: each link on the way to it, and the package that it is part of.
fn package_of(program: PathBuf, home: &Path) -> Vec<PathBuf> {
    let Ok(file) = program.canonicalize() else { return Vec::new() };
    let next =
        |link: &PathBuf| Some(link.parent()?.canonicalize().ok()?.join(fs::read_link(link).ok()?));
    let links = std::iter::successors(Some(program), next).take(8);
    let mut paths: Vec<_> = links
        .filter_map(|it| Some(it.parent()?.canonicalize().ok()?.join(it.file_name()?)))
        .collect();
    let modules = file.ancestors().filter(|it| it.ends_with("node_modules")).last();
    let prefix = file.parent().filter(|it| it.ends_with("bin")).and_then(Path::parent);
    let prefix = prefix.filter(|it| it.join("lib").is_dir() && *it != home.join(".local"));
    paths.extend(modules.or(prefix).map(Path::to_owned));
    paths
}

/// Where the user has an agent's file, if a variable has moved it.
fn moved(grants: &Grants, name: &Path) -> Option<PathBuf> {
    grants.needs.moved_by.iter().find_map(|(variable, usual)| {
        let folder = grants.env.get(variable).map(Path::new).filter(|it| it.is_absolute())?;
        // Claude Code's `.claude.json` is beside its folder, and yet moves into the new one.
        let is_moved = name.to_string_lossy().starts_with(usual);
        is_moved.then(|| folder.join(name.strip_prefix(usual).unwrap_or(name)))
    })
}
