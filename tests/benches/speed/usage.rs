//! What it costs to read an agent's usage from a long log: all of it, and then only what is new.

use std::{fs::OpenOptions, io::Write, ops::Range};

use ao_tests::json;

use crate::{
    bench::{Bench, run},
    table::{self, medians},
};

const REQUESTS: usize = 20_000;
const PROFILE: &str = r#"
notify.desktop = false
[agents.logger]
command = ["cat"]
resume = ["cat"]
usage.logs = ["log.jsonl"]
usage.rules = [{ id = "/id", input = ["/input"] }]
"#;

pub(crate) fn measure(ao: &str) {
    let bench = Bench::new(ao, 2);
    bench.settings(PROFILE);
    let [whole, new] = medians(3, |_| {
        let id = bench.ao(["spawn", "--agent", "logger"]).ok();
        let state = bench.home().join(format!("sessions/{id}/agent"));
        let mut log =
            OpenOptions::new().create(true).append(true).open(state.join("unread")).unwrap();
        let mut add = |numbers: Range<usize>| {
            let line = |id: usize| {
                format!(
                    "{}\n",
                    json!({"id": format!("msg_{id:024}"), "input": 1, "text": "x".repeat(5000)})
                )
            };
            log.write_all(numbers.map(line).collect::<String>().as_bytes()).unwrap();
            bench.quiesce();
        };
        add(0..REQUESTS);
        std::fs::rename(state.join("unread"), state.join("log.jsonl")).unwrap();
        let whole = run(bench.ao(["session", "sleep", &id]));
        bench.ao(["restore", &id]).ok();
        add(REQUESTS..REQUESTS + 1);
        let new = run(bench.ao(["session", "sleep", &id]));
        assert_eq!(bench.session(&id)["usage"]["inputTokens"], REQUESTS + 1);
        [whole, new]
    });
    table::aside(
        "a sleep that reads one new request at the end of a log of 100 MB",
        new,
        Some(("all of it", whole)),
    );
}
