//! What a long history costs.

use std::time::Duration;

use crate::{
    bench::{Bench, megabytes, run},
    long_history,
    table::{medians, ms, ratio},
};

const SIZES: [usize; 2] = [100_000, 10_000];
pub(crate) fn measure(ao: &str) {
    let benches = SIZES.map(|size| with_history(ao, size));
    let restart = |bench: &Bench| {
        run(bench.ao(["stop", "--keep-running"]));
        run(bench.ao(["ls"]))
    };
    let [long, short] = medians(5, |_| benches.each_ref().map(restart));
    ratio("daemon start with 100,000 terminated, until `ls` answers", long, ("10,000", short), 3.0);

    for command in ["ls --include-terminated", "doctor", "inbox", "usage"] {
        let [(long, time), (short, _)] = benches.each_ref().map(|bench| {
            restart(bench);
            let time: Duration = run(bench.ao(command.split(' ')));
            (megabytes(bench.daemon().pid, "status", "VmHWM:"), time)
        });
        let verdict = if long / short <= 1.5 { "yes" } else { "**no**" };
        let work = format!(
            "`ao {command}` with 100,000 terminated, in {}: the daemon's peak RSS",
            ms(time)
        );
        println!(
            "| {work} | {long:.1} MB | 10,000: {short:.1} MB | {:.2}× | 1.5× | {verdict} |",
            long / short
        );
    }
}

fn with_history(ao: &str, size: usize) -> Bench {
    let bench = Bench::new(ao, 2);
    long_history::give(&bench, size);
    bench
}
