//! Several tasks that are spawned together: all of them, or none.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode, Result, SessionId, Task, task::issue_name, task_file};

/// The most tasks in one backlog.
pub const MOST_TASKS: usize = 1000;
const MOST_ATTEMPTS: usize = 20;

/// Tasks that are checked together, and then stored in one write.
///
/// ```
/// use ao_core::{Backlog, Task};
///
/// let backlog = Backlog::new([
///     Task::prompt("Add the orders table").name("schema").land(),
///     Task::prompt("Serve orders over HTTP").name("api").after("schema").land(),
/// ]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Backlog {
    /// The tasks.
    pub tasks: Vec<Task>,
    /// A label whose open issues are tasks too, each like this one.
    pub labelled: Option<(String, Task)>,
    /// Whether a named task that has been spawned before is left as it is. If not, a name that is
    /// in use is an error.
    pub skips_known: bool,
    /// Whether the tasks are attempts at one task, so that landing one ends the others.
    pub are_attempts: bool,
    /// Whether only to check the tasks, and store nothing.
    pub is_dry_run: bool,
}

/// What has become of one task of a [`Backlog`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BacklogEntry {
    /// Its name.
    pub name: Option<String>,
    /// The start of its prompt.
    pub summary: String,
    /// Its session. In a dry run, a new task has none.
    pub session_id: Option<SessionId>,
    /// False if it had been spawned before.
    pub is_new: bool,
    /// 1 if it waits for no other task of the backlog, and else one more than the latest of those.
    pub step: usize,
    /// What it waits for, as the task names it.
    pub after: Vec<String>,
}

impl Backlog {
    /// These tasks. Spawning them again spawns only those that are new, going by their names.
    pub fn new(tasks: impl IntoIterator<Item = Task>) -> Self {
        Self { tasks: tasks.into_iter().collect(), skips_known: true, ..Self::default() }
    }

    /// The tasks in the content of a task file. What one does not set, it takes from `defaults`.
    /// Errors about them name `file` and the line.
    pub fn from_toml(file: &str, content: &[u8], defaults: &Task) -> Result<Self> {
        task_file::parse(file, content, defaults).map(Self::new)
    }

    /// One task like `template` for each of these issues, named `issue-N`.
    pub fn of_issues(numbers: impl IntoIterator<Item = u64>, template: &Task) -> Self {
        let mut numbers: Vec<u64> = numbers.into_iter().collect();
        numbers.sort_unstable();
        numbers.dedup();
        Self::new(
            numbers
                .into_iter()
                .map(|number| template.clone().issue(number).name(issue_name(number))),
        )
    }

    /// The same for each open issue that has this label.
    pub fn of_label(label: impl Into<String>, template: Task) -> Self {
        Self { labelled: Some((label.into(), template)), ..Self::new([]) }
    }

    /// Attempts at one task, such as with different agents. Their names get a number each.
    pub fn attempts(tasks: impl IntoIterator<Item = Task>) -> Self {
        let numbered =
            tasks.into_iter().take(MOST_ATTEMPTS + 1).zip(1..).map(|(mut task, number)| {
                task.name = task.name.map(|name| format!("{name}-{number}"));
                task
            });
        Self { tasks: numbered.collect(), are_attempts: true, ..Self::default() }
    }

    /// Only checks the tasks.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    /// The place of each named task.
    #[doc(hidden)]
    pub fn places(&self) -> HashMap<&str, usize> {
        self.tasks
            .iter()
            .zip(0..)
            .filter_map(|(task, at)| Some((task.name.as_deref()?, at)))
            .collect()
    }

    /// Refuses what no repo or setting could make right, and returns an entry for each task.
    #[doc(hidden)]
    pub fn check(&self) -> Result<Vec<BacklogEntry>> {
        let (most, what) =
            if self.are_attempts { (MOST_ATTEMPTS, "attempts") } else { (MOST_TASKS, "tasks") };
        if self.tasks.len() > most {
            return Err(Error::new(
                ErrorCode::TooLarge,
                format!("that is over the limit of {most} {what}"),
            )
            .hint("spawn them in parts"));
        }
        let places = self.places();
        for (at, task) in self.tasks.iter().enumerate() {
            task.check().map_err(|error| task.locate(error, None))?;
            if let Some((name, later)) =
                task.name.as_deref().map(|name| (name, places[name])).filter(|it| it.1 != at)
            {
                let error = Error::new(ErrorCode::NameInUse, format!("two tasks are named {name}"));
                return Err(self.tasks[later].locate(error.hint("give each its own name"), None));
            }
            if self.tasks.len() > 1
                && (task.branch.is_some() || task.pull_request.is_some() || task.adopt.is_some())
            {
                return Err(Error::new(
                    ErrorCode::InvalidInput,
                    "several sessions cannot share a branch",
                )
                .hint("leave --branch and --claim-pr out"));
            }
        }
        let entry = |(task, step): (&Task, usize)| BacklogEntry {
            name: task.name.clone(),
            summary: task.summary(),
            after: task
                .after
                .iter()
                .chain(task.base.iter().filter(|it| places.contains_key(it.as_str())))
                .cloned()
                .collect(),
            session_id: None,
            is_new: true,
            step,
        };
        Ok(self.tasks.iter().zip(self.steps(&places)?).map(entry).collect())
    }

    /// Each task's step. A task that never gets one is in a cycle, or waits for one that is.
    fn steps(&self, places: &HashMap<&str, usize>) -> Result<Vec<usize>> {
        let needs_of = |task: &Task| {
            task.after
                .iter()
                .chain(&task.base)
                .filter_map(|name| places.get(name.as_str()).copied())
                .collect()
        };
        let needs: Vec<Vec<usize>> = self.tasks.iter().map(needs_of).collect();
        let mut waiters: Vec<Vec<usize>> = vec![Vec::new(); needs.len()];
        needs.iter().zip(0..).for_each(|(all, at)| all.iter().for_each(|it| waiters[*it].push(at)));
        let mut unmet: Vec<usize> = needs.iter().map(Vec::len).collect();
        let mut free: Vec<usize> = (0..needs.len()).filter(|at| unmet[*at] == 0).collect();
        let mut steps = vec![1; needs.len()];
        while let Some(at) = free.pop() {
            for &waiter in &waiters[at] {
                steps[waiter] = steps[waiter].max(steps[at] + 1);
                unmet[waiter] -= 1;
                free.extend((unmet[waiter] == 0).then_some(waiter));
            }
        }
        let is_stuck = |at: &usize| unmet[*at] > 0;
        let Some(first) = (0..needs.len()).find(is_stuck) else { return Ok(steps) };
        // As many steps as there are tasks lead into the cycle, wherever they begin.
        let walk = |from: usize| {
            std::iter::successors(Some(from), |at: &usize| {
                needs[*at].iter().copied().find(is_stuck)
            })
        };
        let inside = walk(first).nth(needs.len()).unwrap_or(first);
        let start = walk(inside).take(needs.len()).min().unwrap_or(inside);
        let name = |at: usize| self.tasks[at].name.as_deref().unwrap_or_default();
        let others: Vec<_> =
            walk(start).skip(1).take_while(|at| *at != start).take(8).map(name).collect();
        let through = if others.is_empty() {
            String::new()
        } else {
            format!(", through {}", others.join(", "))
        };
        let error = Error::new(
            ErrorCode::InvalidInput,
            format!("{} waits for itself in a cycle{through}", name(start)),
        );
        Err(self.tasks[start]
            .locate(error.hint("take one of them out of an `after`"), Some("after")))
    }
}

/// One task, which is spawned whether or not it has been before.
impl From<Task> for Backlog {
    fn from(task: Task) -> Self {
        Self { tasks: vec![task], ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<BacklogEntry>> {
        Backlog::from_toml("t.toml", text.as_bytes(), &Task::default())?.check()
    }

    fn task(name: &str, rest: &str) -> String {
        format!("[[task]]\nname = '{name}'\nprompt = 'Work'\n{rest}\n")
    }

    #[test]
    fn a_step_follows_the_latest_task_that_is_waited_for() {
        let file = [
            task("c", "after = ['a', 'b']"),
            task("b", "base = 'a'"),
            task("a", "after = ['app-9']"),
        ];
        let steps: Vec<_> = read(&file.concat()).unwrap().iter().map(|it| it.step).collect();
        assert_eq!(steps, [3, 2, 1]);
    }

    #[test]
    fn each_fault_names_its_line() {
        for (tasks, message) in [
            (
                [task("a", "after = ['b']"), task("b", "after = ['b']")],
                "t.toml:8: b waits for itself in a cycle",
            ),
            (
                [task("a", "after = ['b']"), task("b", "base = 'a'")],
                "t.toml:4: a waits for itself in a cycle, through b",
            ),
            ([task("a", ""), task("a", "")], "t.toml:6: two tasks are named a"),
            ([task("a", ""), task("b", "afer = []")], "t.toml:8: unknown key `afer`"),
            (
                [task("a", ""), "[[task]]\nname = 'b'".into()],
                "t.toml:5: this task has nothing to do",
            ),
            ([task("a", ""), "[[task]]\nprompt = 'b'".into()], "t.toml:5: missing field `name`"),
        ] {
            assert_eq!(read(&tasks.concat()).unwrap_err().message, message);
        }
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = "[[task]]\nname = 'é'\nprompt = '''\none\ntwo'''\n";
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let read = |bytes: &[u8]| Backlog::from_toml("t.toml", bytes, &Task::default()).unwrap();
        for saved in [windows.as_bytes(), &utf16, clean.trim_end().as_bytes()] {
            assert_eq!(read(saved), read(clean.as_bytes()));
        }
    }
}
