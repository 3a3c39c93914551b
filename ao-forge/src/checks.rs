//! What the checks of a commit add up to, on any forge.

use std::collections::BTreeMap;

use ao_core::ports::{Checks, Feedback, FeedbackKind};

/// One run of one check.
pub(crate) struct Check {
    /// The same for each run of the check.
    pub(crate) key: String,
    /// Higher for a later run.
    pub(crate) run: u64,
    pub(crate) name: String,
    pub(crate) result: Checks,
    pub(crate) summary: Option<String>,
    pub(crate) url: Option<String>,
    pub(crate) has_log: bool,
}

impl Check {
    /// Its feedback, if it failed on the commit `head`.
    pub(crate) fn failure(&self, head: &str) -> Option<Feedback> {
        (self.result == Checks::Failed).then(|| {
            build!(Feedback {
                id: format!("check:{head}:{}", self.key),
                kind: FeedbackKind::CheckFailed,
                source: self.name.clone(),
                text: self.summary.clone().unwrap_or_default(),
                url: self.url.clone().filter(|url| !url.is_empty()),
            })
        })
    }
}

/// The last run of each check.
pub(crate) fn latest(runs: impl Iterator<Item = Check>) -> Vec<Check> {
    let mut runs: Vec<_> = runs.collect();
    runs.sort_by_key(|check| check.run);
    let by_key: BTreeMap<_, _> = runs.into_iter().map(|check| (check.key.clone(), check)).collect();
    by_key.into_values().collect()
}

pub(crate) fn verdict(checks: &[Check]) -> Checks {
    [Checks::Failed, Checks::Pending, Checks::Passed]
        .into_iter()
        .find(|&result| checks.iter().any(|check| check.result == result))
        .unwrap_or(Checks::None)
}
