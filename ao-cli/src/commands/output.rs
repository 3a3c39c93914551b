//! `output`: reading what an agent has said.

use std::time::Duration;

use ao_core::{Result, State};
use clap::Args;

use super::completion;
use super::context::Context;
use crate::api::{self};
use crate::client::Backoff;
use crate::format::{Outcome, Text};

#[derive(Debug, Args)]
pub(crate) struct Output {
    /// The session
    #[arg(default_value = ".", add = completion::sessions())]
    session: String,
    /// Only the last N lines
    #[arg(long, short = 'n', value_name = "N")]
    lines: Option<usize>,
    /// Go on printing new lines until the agent has ended
    #[arg(long, short)]
    follow: bool,
}

impl Output {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let session = context.session(&self.session)?;
        if self.follow {
            follow(context, &session, self.lines)?;
        } else {
            context.console.print(&context.client.output(&session, self.lines)?, |reply| {
                if reply.output.is_empty() { Text::default() } else { Text::from(&reply.output) }
            });
        }
        Ok(Outcome::Done)
    }
}

/// A terminal is a picture and not a stream, so this looks again and again, and prints what is new.
fn follow(context: &Context, session: &str, first_lines: Option<usize>) -> Result<()> {
    let client = &context.client;
    let slowest = Duration::from_secs(1);
    let mut backoff = Backoff::up_to(slowest);
    let mut shown: Option<Vec<String>> = None;
    let mut previous = String::new();
    loop {
        let reply = client.across_restarts(None, || client.output(session, None))?;
        let is_over = !matches!(reply.state, State::Starting | State::Running);
        let is_still = reply.output == previous;
        let mut lines: Vec<String> = reply.output.lines().map(str::to_owned).collect();
        let unwanted = lines.len().saturating_sub(first_lines.unwrap_or(usize::MAX));
        if !is_still && !is_over {
            // The agent may be in the middle of its last line.
            lines.pop();
        }
        let old = shown.as_ref().map_or(unwanted, |shown| overlap(shown, &lines));
        if let Some(new) = lines.get(old..).filter(|new| !new.is_empty()) {
            let new = api::Output { output: new.join("\n"), ..reply.clone() };
            context.console.print(&new, |new| Text::from(&new.output));
        }
        if is_over || !context.console.is_open() {
            return Ok(());
        }
        // A last line that was shown and is now held back again must not be shown twice.
        if old != lines.len() || shown.is_none() {
            shown = Some(lines);
        }
        if !is_still {
            backoff = Backoff::up_to(slowest);
        }
        previous = reply.output;
        backoff.pause();
    }
}

/// How many of the first lines of `now` were `shown`, given that old lines scroll away at the top
/// and the last ones may be drawn again.
fn overlap(shown: &[String], now: &[String]) -> usize {
    let mut best = 0;
    for scrolled in 0..shown.len() {
        if shown.len() - scrolled <= best {
            break;
        }
        best = best.max(shown[scrolled..].iter().zip(now).take_while(|(a, b)| a == b).count());
    }
    best
}

#[cfg(test)]
mod tests {
    use super::overlap;

    #[test]
    fn only_new_and_redrawn_lines_are_followed() {
        let lines = |letters: &str| letters.chars().map(String::from).collect::<Vec<_>>();
        for (shown, now, new) in [
            ("abc", "abcde", "de"),
            ("abc", "bcde", "de"),
            ("abc", "abX", "X"),
            ("aaa", "aaaa", "a"),
            ("abc", "xyz", "xyz"),
            ("", "ab", "ab"),
        ] {
            assert_eq!(&now[overlap(&lines(shown), &lines(now))..], new, "{shown} then {now}");
        }
    }
}
