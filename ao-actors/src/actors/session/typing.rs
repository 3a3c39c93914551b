//! Typing one message into an agent's terminal: the text, a last look, and Enter.

use std::time::Duration;

use ao_core::{
    Error, ErrorCode, Queued, Result, Timestamp,
    agent::Profile,
    ports::{Extent, Input, Runtime, Screen, Seat, Typed},
    rules::messages,
};

/// How long a busy agent may take to show what was typed, and how often that is looked for.
const SHOW_WITHIN: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// The result of one step in the delivery of a message.
#[derive(Debug)]
pub(super) enum Outcome {
    /// A look at the screen, and when it began.
    Looked(Timestamp, Result<Option<Screen>>),
    Typed(Queued, Result<Typed>),
    /// The text was pasted, and then the input box was not there for the Enter.
    Pasted(Queued),
    SetAside,
}

impl Outcome {
    /// Whether the agent's waiting signals must be read before this is acted on.
    pub(super) fn depends_on_signals(&self) -> bool {
        matches!(self, Self::Looked(_, Ok(Some(_))))
    }
}

pub(super) struct MessageToType<'a> {
    pub(super) profile: &'a Profile,
    pub(super) message: Queued,
    pub(super) text: String,
    /// Whether the input box need not be found.
    pub(super) anyway: bool,
}

impl MessageToType<'_> {
    pub(super) async fn type_in(self, runtime: &dyn Runtime, seat: &Seat) -> Outcome {
        let typed = self.paste_and_enter(runtime, seat).await.transpose();
        match typed {
            Some(typed) => Outcome::Typed(self.message, typed),
            None if self.profile.input.is_some() => Outcome::Pasted(self.message),
            // Nothing will show where the text has gone.
            None => {
                let message = "a dialog opened while the message was typed";
                Outcome::Typed(self.message, Err(Error::new(ErrorCode::WrongState, message)))
            }
        }
    }

    /// Enter answers a dialog, and one may open at any time. So where dialogs can be seen, the
    /// screen gets a last look after the text. The result is `None` if Enter was held back.
    async fn paste_and_enter(&self, runtime: &dyn Runtime, seat: &Seat) -> Result<Option<Typed>> {
        let Self { profile, text, anyway, .. } = self;
        let is_raw = self.message.is_raw;
        let is_keys = is_raw && text.contains(|c: char| c.is_control() && c != '\n' && c != '\t');
        let (delay, looks) = (profile.paste_delay.0, !is_raw && !profile.screen.is_empty());
        let reads_input = profile.input.is_some() && !anyway;
        let extent = if reads_input { Extent::Styled } else { Extent::Visible };
        if !text.is_empty() {
            if delay.is_zero() && !is_keys && !looks {
                return runtime.type_in(seat, &Input::Line(text.clone())).await.map(Some);
            }
            let input =
                if is_keys { Input::Keys(text.clone()) } else { Input::Paste(text.clone()) };
            if runtime.type_in(seat, &input).await? == Typed::NoAgent {
                return Ok(Some(Typed::NoAgent));
            }
            if !is_keys && !anyway && (reads_input || !delay.is_zero()) {
                // The delay must pass for the agent, which on a busy machine reads the paste late.
                // One that reads Enter along with it takes that for a new line, and sends nothing.
                let is_late = |screen: &Screen| messages::awaits_paste(screen, profile, text);
                wait_while(runtime, seat, extent, is_late).await;
            }
            tokio::time::sleep(delay).await;
        }
        if looks && let Some(screen) = runtime.screen(seat, extent).await? {
            // Without a pattern for the box, the text itself may keep the rules from matching.
            if profile.shows_dialog(&screen) || (reads_input && profile.hides_input(&screen)) {
                return Ok(None);
            }
        }
        runtime.type_in(seat, &Input::Keys("\r".to_owned())).await.map(Some)
    }
}

/// Waits for a limited time while the screen is as `holds` says.
pub(super) async fn wait_while(
    runtime: &dyn Runtime,
    seat: &Seat,
    extent: Extent,
    holds: impl Fn(&Screen) -> bool,
) {
    let looking = async {
        while runtime.screen(seat, extent).await.is_ok_and(|it| it.as_ref().is_some_and(&holds)) {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    };
    tokio::time::timeout(SHOW_WITHIN, looking).await.ok();
}
