//! Which sessions are listed, in what order, and which one is selected.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use ao_core::{Kind, SessionId, SessionInfo};

use crate::api::{Sessions, urgency};
use crate::format::session::remarks;

/// A session that ends while it is listed stays for this long, so that the person sees it.
const KEEP_ENDED_FOR: Duration = Duration::from_secs(30);

/// The selection is a session and never a row, and only a key moves it. So the selected session
/// stays listed when it ends or stops matching the filter.
#[derive(Debug, Default)]
pub(super) struct SessionList {
    /// `None` until the daemon has answered.
    pub fleet: Option<Sessions>,
    pub filter: String,
    pub shows_terminated: bool,
    selected: Option<SessionId>,
    ended_at: HashMap<SessionId, Instant>,
    /// Indexes into the fleet's sessions.
    rows: Vec<usize>,
}

impl SessionList {
    pub(super) fn update(&mut self, mut fleet: Sessions) {
        let is_first = self.rows.is_empty();
        let now: HashMap<_, _> =
            fleet.sessions.iter().map(|it| (it.id.clone(), it.is_terminated)).collect();
        for old in self.fleet.take().into_iter().flat_map(|old| old.sessions) {
            match now.get(&old.id) {
                Some(true) if !old.is_terminated => {
                    self.ended_at.insert(old.id, Instant::now());
                }
                None if old.is_terminated && self.is_kept(&old.id) => fleet.sessions.push(old),
                _ => {}
            }
        }
        self.fleet = Some(fleet);
        self.arrange();
        if is_first {
            self.select(0);
        }
    }

    /// Works out the list afresh: projects in which someone is needed first, and those first in them.
    pub(super) fn arrange(&mut self) {
        self.ended_at.retain(|_, at| at.elapsed() < KEEP_ENDED_FOR);
        let all = self.all();
        let urgent: HashSet<_> =
            all.iter().filter(|it| it.needs_person).map(|it| &it.project_id).collect();
        let is_listed = |it: &SessionInfo| {
            let is_wanted = !it.is_terminated || self.shows_terminated || self.is_kept(&it.id);
            self.is_selected(&it.id) || (is_wanted && self.matches(it))
        };
        let mut rows: Vec<_> = (0..all.len()).filter(|at| is_listed(&all[*at])).collect();
        rows.sort_by_key(|at| {
            let it = &all[*at];
            let is_history = it.is_terminated && !self.ended_at.contains_key(&it.id);
            let project = (!urgent.contains(&it.project_id), &it.project_id);
            let need = urgency(it);
            (project, need, is_history, it.kind != Kind::Orchestrator, &it.id)
        });
        self.rows = rows;
    }

    pub(super) fn all(&self) -> &[SessionInfo] {
        self.fleet.as_ref().map_or(&[], |fleet| &fleet.sessions)
    }

    pub(super) fn listed(&self) -> impl Iterator<Item = &SessionInfo> {
        self.rows.iter().map(|at| &self.all()[*at])
    }

    pub(super) fn selected(&self) -> Option<&SessionInfo> {
        self.listed().find(|it| self.is_selected(&it.id))
    }

    pub(super) fn is_selected(&self, id: &SessionId) -> bool {
        self.selected.as_ref() == Some(id)
    }

    /// Moves the selection by so many sessions, as far as the list goes.
    pub(super) fn step(&mut self, by: isize) {
        let to = self.selected_row().map_or(0, |at| at.saturating_add_signed(by));
        self.select(to.min(self.rows.len().saturating_sub(1)));
    }

    /// Selects the next session that needs a person, going round, and says whether there is one.
    pub(super) fn select_urgent(&mut self) -> bool {
        let urgent = || self.listed().enumerate().filter(|(_, it)| it.needs_person).map(|it| it.0);
        let selected_row = self.selected_row();
        let next = urgent().find(|at| Some(*at) > selected_row).or_else(|| urgent().next());
        next.map(|at| self.select(at)).is_some()
    }

    pub(super) fn set_filter(&mut self, filter: &str) {
        filter.clone_into(&mut self.filter);
        self.reselect(|sessions, it| sessions.matches(it));
    }

    pub(super) fn toggle_terminated(&mut self) {
        self.shows_terminated ^= true;
        self.ended_at.clear();
        self.reselect(|sessions, it| sessions.shows_terminated || !it.is_terminated);
    }

    /// After a key has narrowed the list: keeps the selection only if it still `belongs`.
    fn reselect(&mut self, belongs: impl Fn(&Self, &SessionInfo) -> bool) {
        if !self.selected().is_some_and(|it| belongs(self, it)) {
            self.selected = None;
            self.arrange();
            self.select(0);
        }
        self.arrange();
    }

    fn selected_row(&self) -> Option<usize> {
        self.listed().position(|it| self.is_selected(&it.id))
    }

    fn select(&mut self, row: usize) {
        let id = self.listed().nth(row).map(|it| it.id.clone());
        self.selected = id;
    }

    fn is_kept(&self, id: &SessionId) -> bool {
        self.is_selected(id) || self.ended_at.contains_key(id)
    }

    fn matches(&self, it: &SessionInfo) -> bool {
        if self.filter.is_empty() {
            return true;
        }
        let name = it.display_name.as_deref().unwrap_or_default();
        let (status, remarks) = (it.status.label(), remarks(it));
        let about = [it.id.as_str(), name, status, &it.harness, &it.branch, &it.summary, &remarks];
        let about = about.join(" ").to_lowercase();
        self.filter.to_lowercase().split_whitespace().all(|word| about.contains(word))
    }
}
