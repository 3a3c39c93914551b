//! The actions that are running, and the results of the last ones. A result never opens a dialog, which
//! would take the keys that a person meant for something else.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ao_core::Error;
use ao_core::text::last_lines;

use super::actions::Action;
use crate::format::Text;

const SHOWN_FOR: Duration = Duration::from_secs(8);

#[derive(Debug, Default)]
pub(super) struct ActionResults {
    pub running: BTreeMap<u64, Action>,
    success: Option<(Text, Instant)>,
    /// These stay until they are dismissed: the person may be away when one comes.
    failures: Vec<Text>,
}

impl ActionResults {
    pub(super) fn show(&mut self, success: impl Into<Text>) {
        self.success = Some((success.into(), Instant::now()));
    }

    pub(super) fn fail(&mut self, error: &Error) {
        let mut brief = error.clone();
        brief.detail = error.detail.as_deref().map(|detail| last_lines(detail, 3).to_owned());
        self.failures.push(Text::default().error(&brief).clone());
    }

    /// Says whether there was a failure to dismiss.
    pub(super) fn dismiss(&mut self) -> bool {
        self.success = None;
        !std::mem::take(&mut self.failures).is_empty()
    }

    pub(super) fn has_failures(&self) -> bool {
        !self.failures.is_empty()
    }

    pub(super) fn under_way(&self) -> impl Iterator<Item = String> {
        self.running.values().map(Action::doing)
    }

    /// The most pressing first.
    pub(super) fn text(&self) -> Text {
        let success = self
            .success
            .iter()
            .filter(|(_, at)| at.elapsed() < SHOWN_FOR)
            .map(|success| &success.0);
        let mut text = Text::default();
        for part in self.failures.iter().rev().chain(success) {
            text.append(part.clone());
        }
        text
    }
}
