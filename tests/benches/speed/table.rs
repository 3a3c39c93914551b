//! Timing, and the table of results.

use std::time::{Duration, Instant};

pub(crate) fn timed(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

/// The value that `percent` of the samples do not exceed.
pub(crate) fn percentile(mut samples: Vec<Duration>, percent: usize) -> Duration {
    samples.sort();
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

/// The median of each column of `rounds` calls, after one that warms the caches.
pub(crate) fn medians<const N: usize>(
    rounds: usize,
    round: impl FnMut(usize) -> [Duration; N],
) -> [Duration; N] {
    let rows: Vec<_> = (0..=rounds).map(round).collect();
    std::array::from_fn(|column| percentile(rows[1..].iter().map(|row| row[column]).collect(), 50))
}

pub(crate) fn ms(time: Duration) -> String {
    let ms = time.as_secs_f64() * 1000.0;
    format!("{ms:.*} ms", usize::from(ms < 100.0) + 2 * usize::from(ms < 1.0))
}

pub(crate) fn header() {
    println!("| work | ao | against | result | goal | met |\n|---|---|---|---|---|---|");
}

/// A row whose goal is a ratio of at most `goal`.
pub(crate) fn ratio(work: &str, ao: Duration, (other, against): (&str, Duration), goal: f64) {
    let ratio = ao.as_secs_f64() / against.as_secs_f64();
    let shown = format!("{ratio:.*}×", if ratio < 0.1 { 3 } else { 2 });
    println!(
        "| {work} | {} | {other}: {} | {shown} | {goal}× | {} |",
        ms(ao),
        ms(against),
        verdict(ratio <= goal)
    );
}

/// A row whose goal is an amount under `goal`.
pub(crate) fn amount(work: &str, value: f64, unit: &str, goal: f64) {
    println!("| {work} | | | {value:.2}{unit} | {goal}{unit} | {} |", verdict(value < goal));
}

/// A row whose goal is a count of at most `goal`.
pub(crate) fn count(work: &str, ao: usize, (other, against): (&str, usize), goal: usize) {
    println!("| {work} | {ao} | {other}: {against} | | {goal} | {} |", verdict(ao <= goal));
}

/// A row with no goal.
pub(crate) fn aside(work: &str, ao: Duration, against: Option<(&str, Duration)>) {
    let (against, ratio) = against.map_or_else(Default::default, |(other, time)| {
        (format!("{other}: {}", ms(time)), format!("{:.2}×", ao.as_secs_f64() / time.as_secs_f64()))
    });
    println!("| {work} | {} | {against} | {ratio} | | |", ms(ao));
}

fn verdict(met: bool) -> &'static str {
    if met { "yes" } else { "**no**" }
}
