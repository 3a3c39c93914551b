//! The real actors and the real store, over the ports in memory.
//!
//! The model test plays random [histories](history), and holds each to the [promises]. It is the
//! same histories every time, though their races fall differently. For more, or for others:
//!
//! ```text
//! AO_MODEL_HISTORIES=20000 AO_MODEL_SEED=7 cargo test -p ao-actors --test model -- random --nocapture
//! ```
#![allow(clippy::unwrap_used, reason = "a failed step is a failed test")]

mod embedding;
mod failures;
mod history;
mod library;
mod machine;
mod play;
mod promises;
mod races;
mod replay;

use std::{
    collections::BTreeMap,
    sync::{Mutex, OnceLock},
    thread,
};

use proptest::test_runner::{Config, RngAlgorithm, TestError, TestRng, TestRunner};

const HISTORIES: u64 = 96;
/// A history spends most of its time waiting out back-offs, so this many are played at once.
const LANES: u64 = 24;

/// Histories that reach none of these would keep the promises by doing nothing.
const MUST_HAPPEN: [&str; 10] = [
    "bulk_ordered",
    "landing_failed",
    "merge_made",
    "order_refused",
    "restore_ordered",
    "session_exited",
    "session_pinned",
    "session_stopped",
    "teardown_stuck",
    "work_saved",
];

#[test]
fn random_histories_keep_the_five_promises() {
    let (histories, seed) = (number("AO_MODEL_HISTORIES", HISTORIES), number("AO_MODEL_SEED", 0));
    let (failed_lane, happened) = (OnceLock::new(), Mutex::new(BTreeMap::<String, u64>::new()));
    let lane = |lane: u64| {
        runner(histories.div_ceil(LANES), seed, lane).run(&history::any(), |history| {
            // The first lane to fail shrinks its history, and the others give way.
            if failed_lane.get().is_some_and(|failed| *failed != lane) {
                return Ok(());
            }
            let events = play::play(&history).inspect_err(|_| _ = failed_lane.set(lane))?;
            for event in events {
                let kind = serde_json::to_value(event).unwrap()["type"].as_str().unwrap().into();
                *happened.lock().unwrap().entry(kind).or_default() += 1;
            }
            Ok(())
        })
    };
    let failure = thread::scope(|scope| {
        let lanes: Vec<_> = (0..LANES).map(|number| scope.spawn(move || lane(number))).collect();
        lanes.into_iter().find_map(|lane| lane.join().unwrap().err())
    });
    match failure {
        Some(TestError::Fail(why, history)) => panic!("{why}\nwith seed {seed}, in {history}"),
        Some(TestError::Abort(why)) => panic!("{why}"),
        None => {}
    }
    let happened = happened.into_inner().unwrap();
    println!("{happened:?}");
    for kind in MUST_HAPPEN {
        assert!(happened.contains_key(kind), "no history had the event {kind}");
    }
}

fn runner(cases: u64, seed: u64, lane: u64) -> TestRunner {
    let config = Config {
        cases: cases.try_into().unwrap(),
        failure_persistence: None,
        max_shrink_time: 30_000,
        ..Config::default()
    };
    let seed = [seed, lane, 0, 0].map(u64::to_le_bytes).concat();
    TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &seed))
}

fn number(variable: &str, default: u64) -> u64 {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{variable} is no number"));
    std::env::var(variable).map_or(default, parse)
}
