//! Adding up a session's usage from its agents' logs, so that nothing counts twice.
//!
//! An agent may give several accounts of one conversation: a line for each request, and running
//! totals in one log or more. Any of them may lag or leave something out, and none overstates. So
//! the highest account counts. Subagents' logs must be read first, since a total includes them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{Dollars, Spent, Timestamp, Usage, agent::Reading};

/// Input tokens, output tokens, and billionths of a dollar.
type Figures = [u64; 3];

/// The totals, and how far each log has been read. They are stored together, so they always agree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub entries: Vec<Entry>,
    pub logs: BTreeMap<PathBuf, Log>,
    /// When the limit that its agent has reached last is reset.
    pub resets_at: Option<Timestamp>,
    /// The model and the context. The totals are in `entries`.
    latest: Usage,
    /// The agent that `latest` is about.
    agent: String,
    conversations: BTreeMap<String, Conversation>,
    /// Agents copy earlier requests into the log of a fork or a subagent.
    requests: BTreeSet<String>,
}

/// What one model used within one minute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// When it was last added to.
    pub at: Timestamp,
    pub model: Option<String>,
    agent: String,
    figures: Figures,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Log {
    /// The profile whose rules read it.
    pub agent: String,
    /// A subagent has a context and a model of its own, which are not the session's.
    pub is_subagents: bool,
    /// The end of the last whole line that has been read.
    pub offset: u64,
    /// The model that it has named last, for lines that name none.
    model: Option<String>,
    /// Its last request, which may be logged again as its answer grows.
    request: Option<(String, Figures)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Conversation {
    by_requests: Figures,
    by_totals: BTreeMap<PathBuf, RunningTotal>,
}

/// An agent that was killed goes on from a lower total, so only the rises are added up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct RunningTotal {
    last: Figures,
    sum: Figures,
}

impl Conversation {
    fn highest(&self) -> Figures {
        self.by_totals.values().fold(self.by_requests, |all, it| each(all, it.sum, u64::max))
    }
}

impl Ledger {
    /// Notes a log of this agent's, unless it is known.
    pub fn add_log(&mut self, path: PathBuf, agent: &str, is_subagents: bool) {
        let new = || Log { agent: agent.to_owned(), is_subagents, ..Log::default() };
        self.logs.entry(path).or_insert_with(new);
    }

    /// Takes in one reading from a known log. What a conversation had used before `spawned_at` is
    /// not the session's.
    pub fn record(&mut self, path: &Path, reading: Reading, spawned_at: Timestamp, now: Timestamp) {
        let Some(log) = self.logs.get_mut(path) else { return };
        let figures = [reading.input, reading.output, reading.cost.as_nanos()];
        self.resets_at = reading.resets_at.or(self.resets_at);
        // An agent logs an error as a request of no size, to a model that does not exist.
        let is_empty = !reading.is_total && reading.id.is_some() && figures == [0; 3];
        if is_empty {
            return;
        }
        log.model = reading.model.or(log.model.take());
        if !log.is_subagents {
            if self.agent != log.agent {
                (self.agent, self.latest) = (log.agent.clone(), Usage::default());
            }
            let latest = &mut self.latest;
            latest.model = log.model.clone().or(latest.model.take());
            latest.context_tokens = reading.context.or(latest.context_tokens);
            latest.context_window = reading.window.or(latest.context_window);
        }
        if figures == [0; 3] && !reading.is_total {
            return;
        }

        let name = format!("{} {}", log.agent, reading.conversation.unwrap_or_default());
        let conversation = self.conversations.entry(name).or_default();
        let before = conversation.highest();
        if reading.is_total {
            let total = conversation.by_totals.entry(path.to_owned()).or_default();
            total.sum = sum(total.sum, rise(total.last, figures));
            total.last = figures;
            if log.request.is_some() {
                // The requests that follow in this log add to it.
                conversation.by_requests = each(conversation.by_requests, total.sum, u64::max);
            }
        } else {
            let counted = match (reading.id, &mut log.request) {
                (Some(id), Some((last, counted))) if id == *last => {
                    std::mem::replace(counted, each(*counted, figures, u64::max))
                }
                (Some(id), _) if !self.requests.insert(id.clone()) => figures,
                (id, request) => {
                    *request = id.map(|id| (id, figures));
                    [0; 3]
                }
            };
            conversation.by_requests = sum(conversation.by_requests, rise(counted, figures));
        }
        let entry = Entry {
            at: reading.time.unwrap_or(now).min(now),
            model: log.model.clone().or_else(|| self.latest.model.clone()),
            agent: log.agent.clone(),
            figures: rise(before, conversation.highest()),
        };
        if entry.figures != [0; 3] && entry.at >= spawned_at {
            self.book(entry);
        }
    }

    fn book(&mut self, new: Entry) {
        let minute = |entry: &Entry| entry.at.as_millis() / 60_000;
        let mut same_minute =
            self.entries.iter_mut().rev().take_while(|it| minute(it) == minute(&new));
        match same_minute.find(|it| it.model == new.model && it.agent == new.agent) {
            Some(it) => (it.at, it.figures) = (it.at.max(new.at), sum(it.figures, new.figures)),
            None => self.entries.push(new),
        }
    }

    /// Each entry with its figures. An agent that has no price for a model reports a cost of 0.
    pub fn spending(&self) -> impl Iterator<Item = (&Entry, Spent)> {
        let priced: BTreeSet<_> =
            self.entries.iter().filter(|it| it.figures[2] > 0).map(|it| &it.agent).collect();
        self.entries.iter().map(move |entry| {
            let [input, output, cost] = entry.figures;
            let has_tokens = input > 0 || output > 0;
            let spent = Spent {
                input_tokens: has_tokens.then_some(input),
                output_tokens: has_tokens.then_some(output),
                cost_usd: (cost > 0).then(|| Dollars::from_nanos(cost)),
                has_unpriced_tokens: !priced.contains(&entry.agent),
            };
            (entry, spent)
        })
    }

    /// It is `None` until an agent has reported some.
    pub fn usage(&self) -> Option<Usage> {
        let spent = self.spending().map(|(_, spent)| spent).reduce(|a, b| a + b)?;
        Some(Usage { spent, ..self.latest.clone() })
    }
}

fn each(a: Figures, b: Figures, combine: fn(u64, u64) -> u64) -> Figures {
    std::array::from_fn(|place| combine(a[place], b[place]))
}

fn sum(a: Figures, b: Figures) -> Figures {
    each(a, b, u64::saturating_add)
}

fn rise(from: Figures, to: Figures) -> Figures {
    each(to, from, u64::saturating_sub)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixture::at;

    fn request(id: &str, input: u64) -> Reading {
        Reading { id: Some(id.into()), input, context: Some(input), ..Reading::default() }
    }

    fn total(input: u64) -> Reading {
        Reading { is_total: true, input, ..Reading::default() }
    }

    fn usage(readings: impl IntoIterator<Item = (&'static str, Reading)>) -> Option<Usage> {
        let mut ledger = Ledger::default();
        for (log, reading) in readings {
            ledger.add_log(log.into(), "agent", log == "subagent");
            ledger.record(log.as_ref(), reading, at(5), at(9));
        }
        ledger.usage()
    }

    fn input(readings: impl IntoIterator<Item = (&'static str, Reading)>) -> Option<u64> {
        usage(readings)?.spent.input_tokens
    }

    #[test]
    fn a_request_counts_once_though_it_grows_or_is_copied() {
        let lines =
            [("a", 3), ("a", 5), ("a", 5), ("b", 10)].map(|(id, n)| ("main", request(id, n)));
        assert_eq!(input(lines.into_iter().chain([("fork", request("a", 5))])), Some(15));
    }

    #[test]
    fn the_highest_account_counts_and_later_requests_add_to_a_total_in_their_log() {
        let lines = [("main", request("a", 5)), ("status", total(7)), ("main", total(8))];
        assert_eq!(input(lines.clone()), Some(8));
        let later = [("status", total(9)), ("main", request("b", 2))];
        assert_eq!(input(lines.into_iter().chain(later)), Some(10));
    }

    #[test]
    fn a_total_that_has_fallen_goes_on_from_there() {
        assert_eq!(input([10, 0, 4].map(|n| ("status", total(n)))), Some(14));
    }

    #[test]
    fn what_came_before_the_spawn_is_not_the_sessions() {
        let early = Reading { time: Some(at(1)), ..request("a", 100) };
        assert_eq!(input([("main", early), ("status", total(103))]), Some(3));
    }

    #[test]
    fn a_subagent_adds_tokens_and_leaves_the_context_and_no_cost_is_unknown() {
        let usage = usage([("main", request("a", 5)), ("subagent", request("b", 1))]).unwrap();
        assert_eq!((usage.spent.input_tokens, usage.context_tokens), (Some(6), Some(5)));
        assert_eq!((usage.spent.cost_usd, usage.spent.has_unpriced_tokens), (None, true));
        assert_eq!(input([("status", total(0))]), None);
    }
}
