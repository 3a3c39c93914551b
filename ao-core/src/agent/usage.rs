//! Where an agent records what it has used, and how to read that.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Dollars, Timestamp, text::one_line};

/// An agent's logs have one JSON object to a line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UsageSource {
    /// Logs, or folders of logs, within `{state}`. Signals can name more, through `payload.logs`.
    pub logs: Vec<String>,
    /// Each rule that matches a line applies.
    pub rules: Vec<UsageRule>,
}

/// What one kind of line says. Each value is a JSON pointer, in which `*` stands for every member.
/// The numbers that a list leads to are added up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UsageRule {
    /// The values that the line must have.
    pub when: BTreeMap<String, Value>,
    /// Whether the figures are the conversation's totals so far, and not those of one request.
    pub is_total: bool,
    /// The request's id, so that one which is logged again counts once.
    pub id: Option<String>,
    pub conversation: Option<String>,
    /// An RFC 3339 time.
    pub time: Option<String>,
    pub model: Option<String>,
    pub input: Vec<String>,
    pub output: Vec<String>,
    /// In dollars.
    pub cost: Option<String>,
    pub context: Vec<String>,
    pub window: Option<String>,
    /// When the limit that the agent has reached is reset, in seconds since 1970.
    pub resets_at: Option<String>,
}

/// What a rule finds in a line. A figure that the line lacks is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub is_total: bool,
    pub id: Option<String>,
    pub conversation: Option<String>,
    pub time: Option<Timestamp>,
    pub model: Option<String>,
    pub input: u64,
    pub output: u64,
    pub cost: Dollars,
    pub context: Option<u64>,
    pub window: Option<u64>,
    pub resets_at: Option<Timestamp>,
}

impl UsageSource {
    pub fn reports_cost(&self) -> bool {
        self.rules.iter().any(|rule| rule.cost.is_some())
    }
}

impl UsageRule {
    pub fn read(&self, line: &Value) -> Option<Reading> {
        // TOML's 100 is JSON's 100.0.
        let is_same = |a: &Value, b: &Value| a == b || (a.is_number() && a.as_f64() == b.as_f64());
        let holds = |(pointer, wanted): (&String, _)| {
            line.pointer(pointer).is_some_and(|found| is_same(found, wanted))
        };
        if !self.when.iter().all(holds) {
            return None;
        }
        let find = |pointer: &Option<String>| line.pointer(pointer.as_ref()?);
        let text = |pointer| Some(one_line(find(pointer)?.as_str()?, 200));
        let sum = |pointers: &[String]| {
            let numbers =
                pointers.iter().flat_map(|it| find_all(line, it)).filter_map(Value::as_u64);
            numbers.reduce(u64::saturating_add)
        };
        let cost: Option<Dollars> = find(&self.cost).and_then(|it| it.as_f64()?.try_into().ok());
        let resets_at = find(&self.resets_at).and_then(Value::as_i64);
        let (input, output) = (sum(&self.input), sum(&self.output));
        // A line with no figures is no total of 0.
        if self.is_total && input.or(output).is_none() && cost.is_none() {
            return None;
        }
        Some(Reading {
            is_total: self.is_total,
            id: text(&self.id),
            conversation: text(&self.conversation),
            time: text(&self.time).and_then(|it| it.parse().ok()),
            model: text(&self.model),
            input: input.unwrap_or(0),
            output: output.unwrap_or(0),
            cost: cost.unwrap_or_default(),
            context: sum(&self.context),
            window: find(&self.window).and_then(Value::as_u64).filter(|it| *it > 0),
            resets_at: resets_at.map(|it| Timestamp::from_millis(it.saturating_mul(1000))),
        })
    }
}

fn find_all<'a>(value: &'a Value, pointer: &str) -> Vec<&'a Value> {
    let Some((outer, inner)) = pointer.split_once("/*") else {
        return Vec::from_iter(value.pointer(pointer));
    };
    let members = value.pointer(outer).and_then(Value::as_object).into_iter().flatten();
    members.flat_map(|(_, member)| find_all(member, inner)).collect()
}
