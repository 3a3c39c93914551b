//! Which files can be seen inside a sandbox. It starts with none.

use std::{
    fs,
    path::{Path, PathBuf},
};

use ao_core::{rules::grants::Grants, text::is_listed};

use super::{
    mounts::Mounts,
    spec::{HomeFile, HomeFileKind},
};
use crate::layout::CACHES;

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
#[derive(Debug)]
pub(super) struct View {
    pub(super) mounts: Mounts,
    pub(super) home_files: Vec<HomeFile>,
}

/// A file or folder of the user's that is shown.
struct UsersFile {
    path: PathBuf,
    /// Its name in the agent's home folder, if it has one.
    name: Option<PathBuf>,
    kind: HomeFileKind,
    is_writable: bool,
}

impl View {
    /// What the user has granted. `private` are folders of which no part is seen unless the user names it.
    pub(super) fn of(grants: &Grants, private: &[&Path], cache: &Path) -> Self {
        let home = home_of(grants);
        let (logins, mut users): (Vec<_>, Vec<_>) =
            users_files(grants, home).into_iter().partition(|it| it.kind == HomeFileKind::Login);
        let mut mounts =
            Mounts::new(users.iter().filter(|it| it.is_writable).map(|it| it.path.clone()));
        private.iter().chain([&home]).for_each(|folder| mounts.hide(folder));
        for path in system().chain(tools(grants, private, home, &mounts)) {
            mounts.show(&path, false);
        }
        users.retain(|it| mounts.show(&it.path, it.is_writable));
        for login in logins.into_iter().filter(|it| mounts.can_show(&it.path)) {
            let Ok(path) = login.path.canonicalize() else { continue };
            // The launcher must not open a path at which the agent could put a link.
            let kind = if mounts.is_agents(&path) { HomeFileKind::Link } else { login.kind };
            users.push(UsersFile { path, kind, ..login });
        }
        let named = users
            .into_iter()
            .filter_map(|it| Some(HomeFile { name: it.name?, source: it.path, kind: it.kind }));
        let cached = CACHES.map(|name| HomeFile {
            name: name.into(),
            source: cache.join(name),
            kind: HomeFileKind::Cache,
        });
        let mut home_files: Vec<_> = named.chain(cached).collect();
        // A folder comes before what is in it, and of two with one name the user's is taken.
        home_files.sort_by(|one, other| one.name.cmp(&other.name));
        home_files.dedup_by(|one, other| one.name == other.name);
        Self { mounts, home_files }
    }
}

fn home_of(grants: &Grants) -> &Path {
    Path::new(grants.env.get("HOME").filter(|it| it.starts_with('/')).unwrap_or("/nonexistent"))
}

fn expanded(path: &str, home: &Path) -> PathBuf {
    Path::new(path).strip_prefix("~").map_or(path.into(), |rest| home.join(rest))
}

/// A warning for each path of the settings that does not exist.
pub(super) fn missing(grants: &Grants) -> Vec<String> {
    let named = grants.settings.read.iter().chain(&grants.settings.write);
    let missing = named.filter(|path| !expanded(path, home_of(grants)).exists());
    missing
        .map(|path| format!("its sandbox does not have {path}, as that does not exist"))
        .collect()
}

fn system() -> impl Iterator<Item = PathBuf> {
    let is_needed = |name: &str| is_listed(name, ETC);
    let etc = fs::read_dir("/etc").into_iter().flatten().flatten();
    let etc =
        etc.filter(move |it| it.file_name().to_str().is_some_and(is_needed)).map(|it| it.path());
    SYSTEM.into_iter().chain(CERTIFICATES).map(PathBuf::from).chain(etc)
}

/// The folders of the `PATH`, and the toolchains and packages that the spawner's variables lead to.
fn tools(grants: &Grants, private: &[&Path], home: &Path, mounts: &Mounts) -> Vec<PathBuf> {
    // A repo of dotfiles has the home folder as its checkout.
    let is_private =
        |path: &Path| private.iter().any(|it| path.starts_with(it) && !home.starts_with(it));
    let is_too_wide = |path: &Path| {
        private
            .iter()
            .chain([&home, &Path::new("/tmp"), &Path::new("/run")])
            .any(|it| it.starts_with(path))
    };
    let is_tool = |path: &PathBuf| {
        let both = [path.clone(), path.canonicalize().unwrap_or_default()];
        both.iter().all(|it| it.is_absolute() && !is_private(it) && !is_too_wide(it))
    };
    let search: Vec<_> =
        std::env::split_paths(grants.env.get("PATH").unwrap_or_default()).filter(is_tool).collect();
    let programs = PROGRAMS.into_iter().chain(grants.program.as_deref());
    let programs =
        programs.filter_map(|name| search.iter().map(|it| it.join(name)).find(|it| it.is_file()));
    let programs = programs.filter(|it| mounts.can_show(it));
    let packages =
        programs.flat_map(|program| package_of(&program, home).into_iter().chain([program]));
    let named = PATH_VARIABLES.iter().filter_map(|name| grants.env.get(name)).map(PathBuf::from);
    search.iter().cloned().chain(packages).chain(named).filter(is_tool).collect()
}

fn users_files(grants: &Grants, home: &Path) -> Vec<UsersFile> {
    let (Grants { needs, settings, .. }, link) = (grants, HomeFileKind::Link);
    let mut files = Vec::new();
    for (names, kind, is_writable) in [
        (&needs.read, link, false),
        (&needs.copy, HomeFileKind::Copy, false),
        (&needs.login, HomeFileKind::Login, true),
    ] {
        for name in names.iter().map(PathBuf::from) {
            let path = moved(grants, &name).unwrap_or(home.join(&name));
            let kind = if kind == HomeFileKind::Login && path.is_dir() { link } else { kind };
            files.push(UsersFile { path, name: Some(name), kind, is_writable });
        }
    }
    let toolchains: Vec<_> = TOOLCHAINS.iter().map(|name| format!("~/{name}")).collect();
    for (paths, is_writable) in
        [(&settings.read, false), (&settings.write, true), (&toolchains, false)]
    {
        for path in paths.iter().map(|it| expanded(it, home)) {
            let name =
                path.strip_prefix(home).ok().filter(|it| *it != Path::new("")).map(Path::to_owned);
            files.push(UsersFile { path, name, kind: link, is_writable });
        }
    }
    files
}

/// The folder that a program was installed with, if it has one of its own.
fn package_of(program: &Path, home: &Path) -> Option<PathBuf> {
    let file = program.canonicalize().ok()?;
    let modules = file.ancestors().filter(|it| it.ends_with("node_modules")).last();
    let prefix = file.parent().filter(|it| it.ends_with("bin")).and_then(Path::parent);
    let prefix = prefix.filter(|it| it.join("lib").is_dir() && *it != home.join(".local"));
    modules.or(prefix).map(Path::to_owned)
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
