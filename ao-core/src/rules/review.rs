//! Comments on a session's work, and the message that takes them to its agent.

use std::{
    fmt::Write,
    path::{Component, Path},
};

use serde::{Deserialize, Serialize};

use crate::{Change, Error, ErrorCode, Result, SessionId, text::inert};

const MOST_COMMENTS: usize = 200;
const LONGEST_COMMENT: usize = 4000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    /// How many comments there have ever been. Each one's text is stored under its number.
    pub last_number: u64,
    pub waiting: Vec<Comment>,
    /// The commit that the work was at in the last review.
    pub reviewed: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    pub number: u64,
    pub path: String,
    pub line: u32,
}

impl Review {
    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::CommentAdded { path, line } => {
                self.last_number += 1;
                self.waiting.push(Comment {
                    number: self.last_number,
                    path: path.clone(),
                    line: *line,
                });
            }
            Change::CommentRemoved { number } => self.waiting.retain(|it| it.number != *number),
            Change::WorkReviewed { head } => {
                (self.waiting, self.reviewed) = (Vec::new(), Some(head.clone()))
            }
            _ => {}
        }
    }

    /// Refuses a comment that could not be sent.
    pub fn accept(&self, id: &SessionId, path: &str, line: u32, text: &str) -> Result<()> {
        let is_inside = Path::new(path).components().all(|it| matches!(it, Component::Normal(_)));
        let (code, message, hint) = if line == 0 || path.is_empty() || !is_inside {
            (
                ErrorCode::InvalidInput,
                format!("{path}:{line} is no place in a worktree"),
                "write it as src/main.rs:12, from the top of the repo".to_owned(),
            )
        } else if text.trim().is_empty() {
            (
                ErrorCode::InvalidInput,
                "the comment is empty".to_owned(),
                "give some text".to_owned(),
            )
        } else if text.len() > LONGEST_COMMENT {
            (
                ErrorCode::TooLarge,
                format!("the comment is over the limit of {LONGEST_COMMENT} bytes"),
                format!("send it with `ao send {id}`"),
            )
        } else if self.waiting.len() >= MOST_COMMENTS {
            (
                ErrorCode::TooLarge,
                format!("{MOST_COMMENTS} comments are waiting already"),
                format!("send them with `ao review {id}`"),
            )
        } else {
            return Ok(());
        };
        Err(Error::new(code, message).hint(hint))
    }
}

/// The one message for a review, or `None` if it has nothing to say.
pub fn message(text: Option<&str>, comments: &[(&Comment, String)]) -> Option<String> {
    let text = text.map(str::trim).filter(|text| !text.is_empty());
    if text.is_none() && comments.is_empty() {
        return None;
    }
    let mut message =
        "[ao] Your work has been reviewed. Deal with each point, commit, and run `ao done`."
            .to_owned();
    message.extend(text.map(|text| format!("\n\n{text}")));
    for (Comment { path, line, .. }, text) in comments {
        let _ = write!(message, "\n\n{}:{line}: {}", inert(path), text.trim());
    }
    Some(message)
}
