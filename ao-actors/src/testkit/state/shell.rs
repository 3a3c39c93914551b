//! The few commands of `sh` that the fake runtime acts out.

use std::collections::VecDeque;

use ao_core::{Environment, ports::Exit};

#[derive(Debug)]
pub(crate) struct Shell {
    pub(crate) pid: u32,
    pub(crate) output: String,
    /// What has been typed and not yet read.
    pub(crate) input: String,
    commands: VecDeque<String>,
    vars: Environment,
    /// The names of the files in its folder, if that is a landing queue's worktree.
    pub(crate) files: Vec<String>,
}

impl Shell {
    pub(crate) fn new(script: &str, mut vars: Environment, last_pid: &mut u32) -> Self {
        *last_pid += 1;
        vars.set("$", last_pid.to_string());
        let commands = script.split([';', '\n']).map(str::to_owned).collect();
        Self {
            pid: *last_pid,
            output: String::new(),
            input: String::new(),
            commands,
            vars,
            files: Vec::new(),
        }
    }

    /// Goes on until it exits or must wait. What it puts in the background joins `orphans`.
    pub(crate) fn run(&mut self, last_pid: &mut u32, orphans: &mut Vec<u32>) -> Option<Exit> {
        while let Some(command) = self.commands.front() {
            let words: Vec<String> = command.split_whitespace().map(|it| self.expand(it)).collect();
            match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                [.., "&"] => {
                    *last_pid += 1;
                    orphans.push(*last_pid);
                    self.vars.set("!", last_pid.to_string());
                }
                ["echo", ref words @ ..] => self.output += &format!("{}\n", words.join(" ")),
                ["exit", status] => return Some(Exit::Code(status.parse().unwrap_or(2))),
                ["test", "!", "-e", name] if self.files.iter().any(|it| it == name) => {
                    return Some(Exit::Code(1));
                }
                ["read", name] => {
                    let line: String = self.input.drain(..=self.input.find('\r')?).collect();
                    self.vars.set(name, line.trim());
                }
                ["sleep", ..] => return None,
                _ => {}
            }
            self.commands.pop_front();
        }
        Some(Exit::Code(0))
    }

    fn expand(&self, word: &str) -> String {
        let word = word.trim_matches('"');
        word.strip_prefix('$').map_or(word, |name| self.vars.get(name).unwrap_or("")).to_owned()
    }
}
