//! The inbox.

use ao_core::{InboxItem, InboxKind, ProjectId, Result, Timestamp, rules::inbox, text::counted};

use super::{Records, keys};

/// How many terminated sessions the inbox looks at.
const MOST_ENDINGS: usize = 200;

impl Records {
    /// What needs a person, the most pressing first, and then what has happened since the inbox was
    /// last cleared. With `include_cleared`, it also has the news from before that.
    pub fn inbox(
        &self,
        project: Option<&ProjectId>,
        include_cleared: bool,
    ) -> Result<Vec<InboxItem>> {
        let since = if include_cleared {
            Timestamp::default()
        } else {
            self.projection().summary.inbox_cleared_at
        };
        let mut records =
            self.active_where(|it| project.is_none_or(|only| it.id().project() == only));
        let endings = keys::between(keys::ENDED_AT, since, Timestamp::from_millis(i64::MAX));
        records.extend(
            self.query(|projection| projection.last_ended(endings.clone(), project, MOST_ENDINGS))?,
        );
        let items = records.iter().filter_map(|record| self.inbox_item(record));
        let items = items.chain(records.iter().flat_map(|record| inbox::refused_addresses(record)));
        let mut items: Vec<_> = items.filter(|item| !item.is_news || item.at > since).collect();
        items.sort_by_key(|item| (item.kind, item.session_id.clone()));
        Ok(self.join_shared_dialogs(items))
    }

    /// One answer does for all the sessions of a project that show the same shared dialog.
    fn join_shared_dialogs(&self, items: Vec<InboxItem>) -> Vec<InboxItem> {
        let mut joined: Vec<(InboxItem, usize)> = Vec::new();
        for item in items {
            let is_shared = item.kind == InboxKind::NeedsInput
                && self.facts(&item.session_id).shows_shared_dialog;
            let is_same = |(first, _): &&mut (InboxItem, usize)| {
                first.message == item.message
                    && first.session_id.project() == item.session_id.project()
            };
            match joined.iter_mut().take_while(|_| is_shared).find(is_same) {
                Some((_, others)) => *others += 1,
                None => joined.push((item, 0)),
            }
        }
        let in_words = |(mut item, others): (InboxItem, usize)| {
            item.message.extend((others > 0).then(|| {
                format!(" (the answer also holds for {})", counted(others, "other session"))
            }));
            item
        };
        joined.into_iter().map(in_words).collect()
    }
}
