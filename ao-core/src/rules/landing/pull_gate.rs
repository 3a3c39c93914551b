//! Whether a pull request may be merged now.

use crate::{
    Error, ErrorCode, Goal, LandingOrder,
    ports::{Checks, Mergeability, PullRequest, PullState, Review},
    text::short_commit,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    Merged,
    Open,
    /// The forge has yet to work out whether it can be merged.
    Undecided(Error),
    /// It waits for checks or for a rule. A merge queue or auto-merge can wait for those.
    NotYet(Error),
    Shut(Error),
}

/// `pull` is as the forge shows it now.
pub fn gate(order: &LandingOrder, pull: &PullRequest) -> Gate {
    let refusal = |code, why: &str, hint: &str| {
        let message = format!("pull request #{} was not merged: {why}", pull.number);
        Error::new(code, message).hint(format!("{hint}: {}", pull.url))
    };
    let refused = |why, hint| refusal(ErrorCode::MergeRefused, why, hint);
    let checks = if order.goal == Goal::LandUnchecked { Checks::None } else { pull.checks };
    if pull.head != order.head {
        let why = format!(
            "its head has moved from {} to {}",
            short_commit(&order.head),
            short_commit(&pull.head)
        );
        let mut error = refusal(ErrorCode::HeadMoved, &why, "look at the new commits first");
        if pull.state == PullState::Merged {
            error.message =
                format!("pull request #{} was merged at the forge, after {why}", pull.number);
        }
        return Gate::Shut(error);
    }
    Gate::Shut(match (pull.state, checks, pull.mergeability) {
        (PullState::Merged, ..) => return Gate::Merged,
        (PullState::Closed, ..) => refused("it is closed", "open it again"),
        _ if pull.is_draft => refused("it is a draft", "mark it as ready"),
        (_, _, Mergeability::Conflict) => {
            let why = format!("it conflicts with {}", pull.base_branch);
            refusal(ErrorCode::MergeConflict, &why, "have its agent resolve that and push")
        }
        (_, Checks::Failed, _) => refusal(
            ErrorCode::CheckFailed,
            "a check has failed",
            "mend that, or add --no-check if the repo does not require it",
        ),
        _ if pull.review == Review::ChangesRequested && order.goal != Goal::LandUnchecked => {
            refused("a reviewer has requested changes", "make them, or have the review dismissed")
        }
        (_, _, Mergeability::Unknown) => {
            return Gate::Undecided(refused(
                "the forge has not said whether it can be",
                "try again",
            ));
        }
        (_, Checks::Pending, _) => {
            return Gate::NotYet(refused("its checks are still running", "wait for them"));
        }
        (_, _, Mergeability::Blocked) => {
            return Gate::NotYet(refused("a rule of the repo holds it back", "see what it lacks"));
        }
        (_, _, Mergeability::Clean) => return Gate::Open,
    })
}

/// The error for a pull request that the forge no longer means to merge.
pub fn unscheduled(pull: &PullRequest) -> Error {
    let message = format!(
        "pull request #{} was not merged: it left the merge queue, or its auto-merge was turned off",
        pull.number
    );
    Error::new(ErrorCode::MergeRefused, message).hint(format!("see why: {}", pull.url))
}

/// The error for a request to merge that got no answer.
pub fn unknown(pull: &PullRequest, cause: &Error) -> Error {
    let message =
        format!("it is not known whether pull request #{} was merged: {cause}", pull.number);
    Error::new(ErrorCode::ForgeFailed, message)
        .hint(format!("it is safe to merge again, or look: {}", pull.url))
}

/// Whether the forge's own feedback tells the agent of this failure.
pub fn is_fed_back(error: &Error) -> bool {
    matches!(error.code, ErrorCode::CheckFailed | ErrorCode::MergeConflict)
}
