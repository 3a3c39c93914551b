//! `diff`.

use std::io::{self, IsTerminal};

use ao_core::Result;

use super::context::Context;
use crate::format::{Outcome, replies};

pub(crate) fn diff(context: &Context, name: &str) -> Result<Outcome> {
    let reply = context.client.diff(&context.session(name)?)?;
    context.console.warn(reply.problem.clone().filter(|_| !context.console.is_json()));
    if context.console.is_json() || io::stdout().is_terminal() {
        context.console.print(&reply, |reply| replies::diff(&reply.diff));
    } else {
        // It may be on its way to `git apply`, which needs every byte as it is.
        context.console.write(reply.diff.as_bytes());
    }
    Ok(Outcome::Done)
}
