//! Sends each notice to the user's desktop and to their `notify.command`.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use ao_core::Notice;
use futures_util::{StreamExt, stream};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::mpsc;

use crate::system::environment;
use crate::system::paths::Paths;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 4;
/// Past this many waiting notices, new ones are only logged.
const BACKLOG: usize = 1024;

/// The supervisor's `on_notice`. It only queues, so a slow command holds up no session.
pub(super) fn listener(paths: Paths) -> impl Fn(Notice) + Send + Sync + 'static {
    let (queue, mut queued) = mpsc::channel::<Notice>(BACKLOG);
    let notices = stream::poll_fn(move |context| queued.poll_recv(context));
    tokio::spawn(
        notices.for_each_concurrent(AT_ONCE, move |notice| announce(notice, paths.clone())),
    );
    move |notice| {
        // The message may quote the agent, and the log outlives the session.
        let subject =
            notice.session_id.as_ref().map_or(notice.project_id.as_str(), |id| id.as_str());
        tracing::info!("{subject}: notice of type {}", notice.kind);
        if queue.try_send(notice).is_err() {
            tracing::warn!("too many notices are waiting, so that one is not announced");
        }
    }
}

async fn announce(notice: Notice, paths: Paths) {
    let notify = paths.settings_or_default().notify;
    let to_desktop = async {
        // Many machines have no desktop, and that is no fault.
        if notify.desktop
            && let Err(error) = run(&mut desktop(&with_session_id(&notice)), b"").await
        {
            tracing::debug!("no desktop notification: {error}");
        }
    };
    let to_command = async {
        let (Some(line), Ok(json)) = (&notify.command, serde_json::to_string(&notice)) else {
            return;
        };
        let login = tokio::task::spawn_blocking(environment::of_login_shell).await;
        let mut command = Command::new("sh");
        command.args(["-c", line]).envs(login.unwrap_or_default().iter());
        if let Err(error) = run(&mut command, (json + "\n").as_bytes()).await {
            tracing::warn!("notify.command failed: {error}");
        }
    };
    tokio::join!(to_desktop, to_command);
}

/// A notice's message does not say which session it is about.
fn with_session_id(notice: &Notice) -> String {
    match &notice.session_id {
        Some(id) => format!("{id}: {}", notice.message),
        None => notice.message.clone(),
    }
}

/// The message holds an agent's words, so it goes as an argument and never into a script.
fn desktop(message: &str) -> Command {
    if cfg!(target_os = "macos") {
        let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        let mut command = Command::new("osascript");
        command.args(["-e", script, "ao", message]);
        return command;
    }
    // notify-send reads backslash escapes in the body, and the desktop reads markup.
    let body = message.replace('\\', r"\\").replace('&', "&amp;").replace('<', "&lt;");
    let mut command = Command::new("notify-send");
    command.args(["--app-name=ao", "--", "ao", &body]);
    command
}

async fn run(command: &mut Command, input: &[u8]) -> io::Result<()> {
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
    let finished = tokio::time::timeout(TIME_LIMIT, async {
        if let Some(mut stdin) = child.stdin.take() {
            // A command is free not to read it.
            stdin.write_all(input).await.ok();
        }
        child.wait().await
    });
    match finished.await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(status) => Err(io::Error::other(status?.to_string())),
        Err(_) => {
            // The child has not been waited for, so its pid still names its own group.
            if let Some(group) = child.id().and_then(|pid| Pid::from_raw(pid.cast_signed())) {
                kill_process_group(group, Signal::KILL)?;
            }
            Err(io::Error::other(format!("it took over {TIME_LIMIT:?}, and was ended")))
        }
    }
}
