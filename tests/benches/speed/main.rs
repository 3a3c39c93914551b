//! The benchmarks. Each figure is a ratio of things that were timed in turn within one run.

// It reports by printing, and fails by panicking.
#![allow(clippy::print_stdout, clippy::unwrap_used)]

mod bench;
mod echo;
mod fleet;
mod history;
mod hosts;
mod landing;
#[path = "../../e2e/long_history.rs"]
mod long_history;
mod scale;
mod spawn;
mod table;
mod usage;

fn main() {
    let ao = std::env::var("AO").expect("run this through tests/bench, which sets AO");
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let parts = [
        ("spawn", spawn::measure as fn(&str)),
        ("standby", spawn::measure_standby),
        ("sandbox", spawn::measure_sandbox),
        ("next", spawn::measure_next_task),
        ("hosts", hosts::measure),
        ("landing", landing::measure),
        ("echo", echo::measure),
        ("usage", usage::measure),
        ("scale", scale::measure),
        ("fleet", fleet::measure),
        ("history", history::measure),
    ];
    if !ao_tests::is_isolated() {
        table::header();
    }
    for (name, measure) in parts {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            measure(&ao);
        }
    }
}
