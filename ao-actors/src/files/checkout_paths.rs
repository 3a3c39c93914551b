//! Keeps what a spawner's shell has set up for its own checkout from misleading a worktree.

use std::{
    fs,
    path::{Path, PathBuf},
};

use ao_core::Environment;

/// The checkout that an environment was taken in, if that is not the project's.
pub(crate) const CHECKOUT: &str = "AO_SESSION_CHECKOUT";

/// The variable that names an active Python environment, and the starts of those that go with it.
const PYTHONS: [(&str, &[&str]); 2] = [
    ("VIRTUAL_ENV", &["VIRTUAL_ENV"]),
    ("CONDA_PREFIX", &["CONDA_PREFIX", "CONDA_DEFAULT_ENV", "CONDA_SHLVL"]),
];

/// `env` for a process in `worktree`. A path into the user's checkout becomes the same path in the
/// worktree, unless it names a file that only the checkout has, such as a key. A Python environment
/// that would import the checkout's code is left out.
#[doc(hidden)]
pub fn environment_in_worktree(
    mut env: Environment,
    checkout: &Path,
    worktree: &Path,
) -> Environment {
    let tops = Tops::of(&env, checkout, worktree);
    for (name, prefixes) in PYTHONS {
        let Some(python) = env.get(name).map(PathBuf::from).filter(|it| tops.owns_python(it))
        else {
            continue;
        };
        if tops.inner(&python).is_none() {
            let path = env
                .get("PATH")
                .unwrap_or_default()
                .split(':')
                .filter(|it| !Path::new(it).starts_with(&python));
            env.set("PATH", path.collect::<Vec<_>>().join(":"));
        }
        if tops.inner(&python).is_none_or(|inner| !worktree.join(inner).exists()) {
            env = env
                .iter()
                .filter(|(name, _)| !prefixes.iter().any(|it| name.starts_with(it)))
                .collect();
        }
    }
    env.remove(CHECKOUT);
    let moved = |(name, value): (&str, &str)| match name {
        "AO_HOME" | "TMPDIR" => (name.to_owned(), value.to_owned()),
        _ => (
            name.to_owned(),
            value
                .split(':')
                .map(|it| tops.moved(it, worktree).unwrap_or(it.to_owned()))
                .collect::<Vec<_>>()
                .join(":"),
        ),
    };
    env.iter().map(moved).collect()
}

/// The active Python environment, if it belongs to the user's checkout.
pub(crate) fn own_python(env: &Environment, checkout: &Path) -> Option<String> {
    let tops = Tops::of(env, checkout, Path::new(""));
    PYTHONS
        .iter()
        .filter_map(|(name, _)| env.get(name))
        .find(|it| tops.owns_python(it.as_ref()))
        .map(str::to_owned)
}

/// The user's checkouts, the spawner's first, and the worktree, which may lie inside one of them.
struct Tops {
    checkouts: Vec<PathBuf>,
    worktree: PathBuf,
}

impl Tops {
    fn of(env: &Environment, checkout: &Path, worktree: &Path) -> Self {
        let all = env.get(CHECKOUT).map(Path::new).into_iter().chain([checkout]);
        // In a repo of dotfiles, the paths of the home folder are not the checkout's.
        let holds_home =
            |top: &&Path| env.get("HOME").is_some_and(|home| Path::new(home).starts_with(top));
        Self {
            checkouts: all.filter(|top| !holds_home(top)).map(Path::to_owned).collect(),
            worktree: worktree.to_owned(),
        }
    }

    /// The part of `path` below a checkout. The path may lead there through a link.
    fn inner<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let is = |folder: &Path, top: &PathBuf| {
            folder == top
                || (folder.file_name() == top.file_name()
                    && folder.canonicalize().is_ok_and(|it| it == *top))
        };
        let mut folders =
            path.ancestors().take_while(|it| path.is_absolute() && *it != self.worktree);
        let top = folders.find(|folder| self.checkouts.iter().any(|top| is(folder, top)))?;
        path.strip_prefix(top).ok()
    }

    /// One part of a value that is a path, a flag with a path, or a URL's path.
    fn moved(&self, part: &str, worktree: &Path) -> Option<String> {
        let rest = part[part.find('/')?..].trim_start_matches('/');
        let (before, path) = part.split_at(part.len() - rest.len() - 1);
        let lead = before.trim_end_matches('/');
        let inner = self
            .inner(path.as_ref())
            .filter(|_| lead.is_empty() || lead.starts_with('-') || lead.ends_with('='))?;
        let new = worktree.join(inner).components().collect::<PathBuf>();
        (new.exists() || !Path::new(path).is_file()).then(|| format!("{before}{}", new.display()))
    }

    /// Whether it is inside a checkout, or has an editable install of one.
    fn owns_python(&self, prefix: &Path) -> bool {
        let list = |folder: PathBuf| {
            fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path())
        };
        let is_editable = |file: &PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with("__editable__")
                || name.ends_with(".pth")
                || name.ends_with(".egg-link")
        };
        let names_checkout = |text: String| {
            text.split(['\n', '\'', '"']).any(|path| self.inner(path.as_ref()).is_some())
        };
        let installed =
            list(prefix.join("lib")).flat_map(|python| list(python.join("site-packages")));
        self.inner(prefix).is_some()
            || installed
                .filter(is_editable)
                .filter_map(|it| fs::read_to_string(it).ok())
                .any(names_checkout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_into_the_checkout_move() {
        let moved = |home: &str, value: &str| {
            let env = Environment::from_iter([("HOME", home), ("X", value)]);
            environment_in_worktree(env, "/src/app".as_ref(), "/w".as_ref())
                .get("X")
                .unwrap()
                .to_owned()
        };
        for (value, wanted) in [
            ("/src/app", "/w"),
            ("/bin:/src/app/bin::/src/apple", "/bin:/w/bin::/src/apple"),
            ("sqlite:////src/app/dev.db", "sqlite:////w/dev.db"),
            ("-L/src/app/lib", "-L/w/lib"),
            ("/usr/src/app", "/usr/src/app"),
            ("https://host/src/app", "https://host/src/app"),
            ("old/src/app", "old/src/app"),
        ] {
            assert_eq!(moved("/home", value), wanted);
            assert_eq!(moved("/src/app", value), value);
        }
    }
}
