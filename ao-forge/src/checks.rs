//! Combines the checks of a commit into one result and a list of failures, on any forge.

use std::collections::BTreeMap;

use ao_core::ports::{Checks, Feedback, FeedbackKind};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// It is over and did not pass. The kind says how.
    Failed(FeedbackKind),
    #[default]
    Pending,
    /// The token may not read it.
    Unknown,
    Passed,
}

/// One run of one check.
#[derive(Clone, Default)]
pub(crate) struct Check {
    pub(crate) name: String,
    /// The name, qualified by what the forge shows beside it, such as the workflow's name.
    pub(crate) full_name: String,
    /// The id of its workflow or app. Two of those can have checks with the same full name.
    pub(crate) origin: String,
    /// Higher for a later run.
    pub(crate) run: u64,
    pub(crate) outcome: Outcome,
    pub(crate) summary: Option<String>,
    pub(crate) url: Option<String>,
    pub(crate) has_log: bool,
}

impl Check {
    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed(_))
    }

    /// Its feedback, if it failed on the commit `head`.
    pub(crate) fn failure(&self, head: &str) -> Option<Feedback> {
        let Outcome::Failed(kind) = self.outcome else { return None };
        // A check that was cancelled can run again and fail, and that is a new item.
        let prefix = match kind {
            FeedbackKind::CheckCancelled => "cancelled",
            FeedbackKind::CheckNeedsAction => "action",
            _ => "check",
        };
        Some(build!(Feedback {
            id: format!("{prefix}:{head}:{}", self.full_name),
            kind: kind,
            source: self.name.clone(),
            text: self.summary.clone().unwrap_or_default(),
            url: self.url.clone().filter(|url| !url.is_empty()),
        }))
    }
}

/// The last run of each check. Full names that several checks share are made unique.
pub(crate) fn latest(mut runs: Vec<Check>) -> Vec<Check> {
    runs.sort_by_key(|check| check.run);
    let mut by_name: BTreeMap<String, BTreeMap<String, Check>> = BTreeMap::new();
    for check in runs {
        by_name.entry(check.full_name.clone()).or_default().insert(check.origin.clone(), check);
    }
    for same_name in by_name.values_mut().filter(|same_name| same_name.len() > 1) {
        same_name.iter_mut().for_each(|(origin, check)| check.full_name += &format!("@{origin}"));
    }
    by_name.into_values().flat_map(BTreeMap::into_values).collect()
}

pub(crate) fn combined(checks: &[Check]) -> Checks {
    let any = |outcome| checks.iter().any(|check| check.outcome == outcome);
    match checks {
        [] => Checks::None,
        _ if checks.iter().any(Check::has_failed) => Checks::Failed,
        _ if any(Outcome::Pending) => Checks::Pending,
        _ if any(Outcome::Unknown) => Checks::Unknown,
        _ => Checks::Passed,
    }
}
