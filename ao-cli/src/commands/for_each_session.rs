//! Makes one call for each session that a command names, several at a time.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use ao_core::{Result, SessionInfo};
use serde::Serialize;
use serde_json::{Value, json};

use super::context::Context;
use crate::format::{Outcome, Text};

/// How many orders are under way at once.
pub(super) const ORDERS_AT_ONCE: usize = 8;

#[derive(Debug)]
pub(super) struct ForEachSession<'a> {
    pub names: &'a [String],
    /// For the progress line: "ending".
    pub doing: &'a str,
    pub at_once: usize,
}

impl ForEachSession<'_> {
    /// Makes every `call`, whichever fail, and then reports on them in the order of the names.
    pub(super) fn run<T: Serialize + Send + Sync>(
        &self,
        context: &Context,
        call: impl Fn(&str) -> Result<T> + Sync,
        session_of: impl Fn(&T) -> &SessionInfo,
        words: impl Fn(&T) -> Text,
    ) -> Result<Outcome> {
        context.daemon()?;
        let results = self.call_all(context, |name| call(&context.session(name)?));
        Ok(report(context, self.names, results, session_of, words))
    }

    fn call_all<T: Send + Sync>(
        &self,
        context: &Context,
        call: impl Fn(&str) -> T + Sync,
    ) -> Vec<T> {
        let results: Vec<_> = self.names.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let work = || {
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for at in turns.take_while(|at| *at < results.len()) {
                results[at].get_or_init(|| call(&self.names[at]));
            }
        };
        let progress = || {
            let pending =
                self.names.iter().zip(&results).filter(|(_, result)| result.get().is_none());
            let pending: Vec<_> = pending.map(|(name, _)| name.as_str()).collect();
            format!("{} {}", self.doing, pending.join(", "))
        };
        context.console.with_progress(progress, || {
            thread::scope(|scope| {
                for _ in 1..self.at_once.min(results.len()) {
                    scope.spawn(work);
                }
                work();
            });
        });
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }
}

/// Prints each result as it comes. Under `--json`, those for several names make one object.
pub(super) fn report<T: Serialize>(
    context: &Context,
    names: &[String],
    results: impl IntoIterator<Item = Result<T>>,
    session_of: impl Fn(&T) -> &SessionInfo,
    words: impl Fn(&T) -> Text,
) -> Outcome {
    let console = context.console;
    let is_summary = console.is_json() && names.len() > 1;
    let print = |result: &Result<T>| match result {
        _ if is_summary => {}
        Ok(reply) => console.print(reply, &words),
        Err(error) => console.fail(error),
    };
    let results: Vec<_> = results.into_iter().inspect(print).collect();
    if is_summary {
        let sessions: Vec<_> = results.iter().flatten().map(session_of).collect();
        let failed = names.iter().zip(&results).filter_map(|(name, result)| {
            Some(json!({ "name": name, "error": result.as_ref().err()? }))
        });
        let summary = json!({ "sessions": sessions, "failed": Value::from_iter(failed) });
        console.print(&summary, |_| Text::default());
    }
    Outcome::of_all(results.iter().filter_map(|result| result.as_ref().err()))
}
