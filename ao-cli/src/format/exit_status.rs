//! How a command ended, which is its exit status.

use ao_core::{Error, ErrorCode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// Done, or already so.
    Done = 0,
    /// Failed, in whole or in part.
    Failed = 1,
    Usage = 2,
    Refused = 3,
    TimedOut = 124,
}

impl Outcome {
    /// A message that may not have arrived is a failure.
    pub(crate) fn of_receipts<'a>(
        receipts: impl IntoIterator<Item = &'a ao_core::Receipt>,
    ) -> Self {
        let is_uncertain =
            receipts.into_iter().any(|it| it.delivery == ao_core::Delivery::Uncertain);
        if is_uncertain { Self::Failed } else { Self::Done }
    }

    pub(crate) fn of(error: &Error) -> Self {
        match error.code {
            code if code.is_refusal() => Self::Refused,
            ErrorCode::NotConfirmed => Self::Usage,
            ErrorCode::TimedOut => Self::TimedOut,
            _ => Self::Failed,
        }
    }

    /// For a command with many parts: what all its errors have in common, or else a failure.
    pub(crate) fn of_all<'a>(errors: impl IntoIterator<Item = &'a Error>) -> Self {
        let common = |a, b| if a == b { a } else { Self::Failed };
        errors.into_iter().map(Self::of).reduce(common).unwrap_or(Self::Done)
    }
}
