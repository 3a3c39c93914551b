//! Reports who ended which session, and who was refused, from the journal's events.
//!
//! It reads the folder without taking it, so it works beside a running `ao` or any other embedder.
//! Given the number that it printed last time, it reports only what has happened since. In a program
//! that owns the folder, the same loop over `Supervisor::events` goes on with each new event.
//!
//! ```text
//! cargo run -p ao-examples --bin audit -- ~/.local/state/ao [AFTER]
//! ```

use anyhow::{Context, Result, ensure};
use ao_actors::{Change, Event, EventFilter, Records, text::inert};

#[tokio::main]
async fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let records = Records::read(args.next().context("arguments: DATA_FOLDER [AFTER]")?)?;
    let after = args.next().map_or(Ok(0), |after| after.parse())?;

    let mut events = records.follow(EventFilter::default().after(after));
    while let Some(event) = events.next().await {
        if let Some(line) = report(&event?) {
            // Reasons and names are anyone's text.
            println!("{}", inert(&line));
        }
    }
    let damaged = records.damaged_lines();
    ensure!(damaged.is_empty(), "this report may have gaps: the lines {damaged:?} are damaged");
    println!("read up to {}", records.last_seq());
    Ok(())
}

fn report(Event { at, session_id, change, cause, .. }: &Event) -> Option<String> {
    let what = match change {
        Change::SessionTerminated { report } => match &report.saved {
            Some(saved) => format!("ended, with its work in {}", saved.reference),
            None => "ended, before it held any work".to_owned(),
        },
        Change::TerminationOrdered { forced: true } => "had its pin overridden".to_owned(),
        Change::OrderRefused { order, error } => format!("was spared a {order} ({error})"),
        _ => return None,
    };
    Some(format!("{at} {} {what}; {cause}", session_id.as_ref()?))
}
