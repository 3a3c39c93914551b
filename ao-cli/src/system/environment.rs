//! The environment variables that this program gives to agents and to the daemon.
//!
//! An agent gets all of its spawner's. The daemon serves every later caller too, so it gets only a
//! short list from the command that starts it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, io};

use ao_core::Environment;
use ao_core::settings::Settings;
use ao_runtime_tmux::start_outside;
use rustix::fs::Mode;
use rustix::process::{Resource, getrlimit, umask};

/// Who the user is and where their files are. None of these holds a secret.
#[rustfmt::skip]
const ACCOUNT: &[&str] = &[
    "HOME", "USER", "LOGNAME", "SHELL", "XDG_*", "LD_LIBRARY_PATH", "TERMINFO_DIRS", "TMUX_TMPDIR",
    "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CEILING_DIRECTORIES",
];

/// What the daemon reads besides: its own options, and what it needs to reach a forge or a cluster.
#[rustfmt::skip]
const DAEMON: &[&str] = &[
    "AO_*", "GH_*", "GITHUB_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN",
    "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR",
    "KUBECACHEDIR", "AWS_PROFILE", "AWS_REGION",
];

/// Searched after the caller's `PATH`, whose folders may be temporary.
const SYSTEM_PATH: &str = "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin";
const LOCALE: &str = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };

const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_LOGIN_OUTPUT: u64 = 4 * 1024 * 1024;

/// What an agent inherits from whoever runs this command. The runtime reads the two variables that
/// are added here, since the agent is not this process's child.
pub(crate) fn for_agent() -> Environment {
    static UMASK: LazyLock<Mode> = LazyLock::new(|| {
        // The only way to read it is to set it.
        let own = umask(Mode::RWXG | Mode::RWXO);
        umask(own);
        own
    });
    let mut environment = Environment::inherited(env::vars_os());
    environment.set("AO_SESSION_UMASK", format!("{:03o}", UMASK.bits()));
    let open_files = getrlimit(Resource::Nofile).current;
    environment.extend(open_files.map(|limit| ("AO_SESSION_OPEN_FILES", limit.to_string())));
    environment
}

/// A warning for each variable that [`for_agent`] has to leave out.
pub(crate) fn warnings() -> Vec<String> {
    let warning = |name| {
        format!("the variable {name} is not UTF-8, so no agent gets it: convert it, or unset it")
    };
    Environment::not_utf8(env::vars_os()).into_iter().map(warning).collect()
}

/// What a daemon gets from the command that starts it, including the variables that `settings` name.
pub(crate) fn for_daemon(settings: &Settings) -> Environment {
    let own = Environment::inherited(env::vars_os());
    let tokens = settings.forges.values().filter_map(|forge| forge.token_env.as_deref());
    let in_notify_command = settings.notify.command.iter().flat_map(|command| {
        let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        let expansions = command.split('$').skip(1);
        expansions.filter_map(move |rest| rest.trim_start_matches('{').split(ends_name).next())
    });
    let names: Vec<_> = DAEMON.iter().copied().chain(tokens).chain(in_notify_command).collect();
    let mut environment = own.login_and(&names);
    environment.extend(of_account().iter());
    environment
}

/// What the user gets when they log in. The shell runs once, at the first call, which blocks.
pub(crate) fn of_login_shell() -> Environment {
    static LOGIN: LazyLock<Environment> = LazyLock::new(|| {
        let account = of_account();
        let mut login = run_login_shell(&account).unwrap_or_else(|error| {
            tracing::warn!("cannot read the environment of the login shell: {error}");
            account.clone()
        });
        // Some systems' profiles replace the PATH, and the agents may be installed on the old one.
        let paths = [&login, &account].map(|it| it.get("PATH").unwrap_or_default());
        login.set("PATH", absolute_folders(&paths.join(":")));
        login
    });
    LOGIN.clone()
}

fn of_account() -> Environment {
    let mut account = Environment::inherited(env::vars_os()).login_and(ACCOUNT);
    let path = env::var_os("PATH").unwrap_or_default();
    account.set("PATH", absolute_folders(&format!("{}:{SYSTEM_PATH}", path.display())));
    account.set("LANG", LOCALE);
    account
}

/// `path` without its relative and repeated folders.
fn absolute_folders(path: &str) -> String {
    let mut seen = HashSet::new();
    let folders = path.split(':').filter(|folder| folder.starts_with('/') && seen.insert(*folder));
    folders.collect::<Vec<_>>().join(":")
}

fn run_login_shell(account: &Environment) -> anyhow::Result<Environment> {
    // A profile may print, and may start programs that keep the output open. So the variables come
    // between a NUL and an empty entry. `sh` prints them, since shells differ in their syntax.
    const SCRIPT: &str = r#"/bin/sh -c '{ printf "\0"; env -0; printf "\0"; } >&2'"#;
    let (output, writer) = UnixStream::pair()?;
    output.set_read_timeout(Some(LOGIN_TIMEOUT))?;
    let program = account.get("SHELL").unwrap_or("/bin/sh");
    let mut shell = start_outside(program, ["-l", "-c", SCRIPT], account, OwnedFd::from(writer))?;
    let entries = BufReader::new(output.take(MAX_LOGIN_OUTPUT)).split(0).enumerate();
    let entries: io::Result<Vec<_>> = entries
        .filter_map(|(index, entry)| (index > 0 || entry.is_err()).then_some(entry))
        .take_while(|entry| !entry.as_ref().is_ok_and(Vec::is_empty))
        .collect();
    shell.kill().and_then(|()| shell.wait())?;

    let variables: Vec<_> = entries?.into_iter().filter_map(split_assignment).collect();
    anyhow::ensure!(!variables.is_empty(), "{program} printed no variables");
    for name in Environment::not_utf8(variables.clone()) {
        tracing::warn!("the login shell's variable {name} is not UTF-8, so no agent gets it");
    }
    Ok(Environment::inherited(variables))
}

/// Splits `NAME=value`.
pub(crate) fn split_assignment(mut bytes: Vec<u8>) -> Option<(OsString, OsString)> {
    let value = bytes.split_off(bytes.iter().position(|byte| *byte == b'=')? + 1);
    bytes.pop();
    Some((OsString::from_vec(bytes), OsString::from_vec(value)))
}
