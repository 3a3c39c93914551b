//! The form for a new session.

use std::path::PathBuf;

use ao_core::text::one_line;
use ao_core::{ProjectId, ProjectInfo};
use ratatui::crossterm::event::{Event, KeyCode};
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::text_field::Field;
use crate::api::Spawn;
use crate::system::environment;
use crate::system::paths::current_dir;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Focus {
    Task,
    Name,
    Project,
    Agent,
}

#[derive(Clone, Debug)]
enum Target {
    Project(ProjectId),
    /// The current directory, whose repo becomes a project.
    Folder(PathBuf),
}

/// In each list the first is the one that is chosen, or that has the focus.
#[derive(Clone, Debug)]
pub(super) struct Form {
    focus_order: [Focus; 4],
    task: Field,
    name: Field,
    targets: Vec<Target>,
    /// `None` is the project's default.
    agents: Vec<Option<String>>,
}

impl Form {
    /// It starts at the project `wanted`, or else at the current directory.
    pub(super) fn new(projects: &[ProjectInfo], wanted: Option<&ProjectId>) -> Self {
        let here = current_dir().ok();
        let own = projects.iter().find(|project| Some(&project.path) == here.as_ref());
        let folder = here.filter(|_| own.is_none()).map(Target::Folder);
        let known = projects.iter().map(|project| Target::Project(project.id.clone()));
        let mut targets: Vec<_> = folder.into_iter().chain(known).collect();
        let wanted = wanted.or(own.map(|project| &project.id));
        let is_wanted =
            |target: &Target| matches!(target, Target::Project(id) if Some(id) == wanted);
        let first = targets.iter().position(is_wanted).unwrap_or(0);
        targets.rotate_left(first);
        Self {
            focus_order: [Focus::Task, Focus::Name, Focus::Project, Focus::Agent],
            task: Field::default(),
            name: Field::default(),
            targets,
            agents: vec![None],
        }
    }

    pub(super) fn set_agents(&mut self, agents: Vec<String>) {
        if self.agents.len() == 1 {
            self.agents.extend(agents.into_iter().map(Some));
        }
    }

    pub(super) fn edit(&mut self, event: &Event) {
        match (event.as_key_event().map(|key| key.code), self.focus_order[0]) {
            (Some(KeyCode::Tab | KeyCode::Down), _) => self.focus_order.rotate_left(1),
            (Some(KeyCode::BackTab | KeyCode::Up), _) => self.focus_order.rotate_right(1),
            (_, Focus::Task) => self.task.edit(event),
            (_, Focus::Name) => self.name.edit(event),
            (key, Focus::Project) => choose(&mut self.targets, key),
            (key, Focus::Agent) => choose(&mut self.agents, key),
        }
    }

    pub(super) fn project(&self) -> Option<String> {
        if let Some(Target::Project(id)) = self.targets.first() {
            Some(id.to_string())
        } else {
            None
        }
    }

    pub(super) fn request(&self) -> Spawn {
        let given = |field: &Field| Some(field.text()).filter(|text| !text.trim().is_empty());
        Spawn {
            project_id: self.project(),
            path: match self.targets.first() {
                Some(Target::Folder(path)) => Some(path.clone()),
                _ => None,
            },
            prompt: given(&self.task),
            display_name: given(&self.name).map(|name| name.trim().to_owned()),
            harness: self.agents[0].clone(),
            environment: Some(environment::for_agent()),
            ..Spawn::default()
        }
    }

    /// At most `height` rows, with the part that has the focus among them.
    pub(super) fn rows(&self, width: u16, height: usize) -> Vec<Line<'static>> {
        let has = |part| self.focus_order[0] == part;
        let targets = self.targets.iter().map(|target| match target {
            Target::Project(id) => id.to_string(),
            Target::Folder(path) => format!("the repo at {}", path.display()),
        });
        let agents = self.agents.iter().map(|agent| agent.as_deref().unwrap_or("default").into());
        let room = (width, height.saturating_sub(3).max(1));
        let mut rows =
            self.task.labelled(" Task     ", "what the agent is to do", room, has(Focus::Task));
        let focus = if has(Focus::Task) { 1 } else { rows.len() + self.focus_order[0] as usize };
        rows.extend(self.name.labelled(" Name     ", "optional", (width, 1), has(Focus::Name)));
        rows.push(choice(" Project  ", targets, has(Focus::Project)));
        rows.push(choice(" Agent    ", agents, has(Focus::Agent)));
        rows.into_iter().skip(focus.saturating_sub(height)).take(height).collect()
    }
}

/// The chosen one and, while it has the focus, those that come after it.
fn choice(
    label: &'static str,
    all: impl Iterator<Item = String>,
    has_focus: bool,
) -> Line<'static> {
    let mut all = all.map(|words| one_line(&words, 200));
    let chosen = format!("‹ {} ›", all.next().unwrap_or_default());
    if !has_focus {
        return Line::from(vec![label.bold(), chosen.into()]);
    }
    let others = all.map(|other| format!("  {other}").dim());
    [label.bold(), chosen.reversed()].into_iter().chain(others).collect()
}

fn choose<T>(choices: &mut [T], key: Option<KeyCode>) {
    let one = choices.len().min(1);
    match key {
        Some(KeyCode::Right | KeyCode::Char(' ')) => choices.rotate_left(one),
        Some(KeyCode::Left) => choices.rotate_right(one),
        _ => {}
    }
}
