//! The orders under way, and what became of the last ones. A result never opens a dialog, which
//! would take the keys that a person meant for something else.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ao_core::Error;
use ao_core::text::last_lines;

use super::actions::Order;
use crate::format::Text;

const SHOWN_FOR: Duration = Duration::from_secs(8);

#[derive(Debug, Default)]
pub(super) struct Notices {
    pub orders: BTreeMap<u64, Order>,
    news: Option<(Text, Instant)>,
    /// These stay until they are dismissed: the person may be away when one comes.
    failures: Vec<Text>,
}

impl Notices {
    pub(super) fn say(&mut self, news: impl Into<Text>) {
        self.news = Some((news.into(), Instant::now()));
    }

    pub(super) fn fail(&mut self, error: &Error) {
        let mut brief = error.clone();
        brief.detail = error.detail.as_deref().map(|detail| last_lines(detail, 3).to_owned());
        self.failures.push(Text::default().error(&brief).clone());
    }

    /// Says whether there was a failure to dismiss.
    pub(super) fn dismiss(&mut self) -> bool {
        self.news = None;
        !std::mem::take(&mut self.failures).is_empty()
    }

    pub(super) fn has_failures(&self) -> bool {
        !self.failures.is_empty()
    }

    pub(super) fn under_way(&self) -> impl Iterator<Item = String> {
        self.orders.values().map(Order::doing)
    }

    /// The most pressing first.
    pub(super) fn text(&self) -> Text {
        let news = self.news.iter().filter(|(_, at)| at.elapsed() < SHOWN_FOR).map(|news| &news.0);
        let mut text = Text::default();
        for part in self.failures.iter().rev().chain(news) {
            text.append(part.clone());
        }
        text
    }
}
