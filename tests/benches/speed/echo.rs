//! How long a key takes to come back from an agent: through the board's socket, and through `tmux attach`.

use crate::{
    bench::Bench,
    table::{self, medians, timed},
};

/// It echoes by itself, as agents do.
const AGENT: &str = "stty raw -echo; printf ready; exec cat";

pub(crate) fn measure(ao: &str) {
    let bench = Bench::new(ao, 2);
    let [viewed, attached] = [(); 2].map(|()| bench.spawn(AGENT));
    let (mut socket, mut terminal) =
        (bench.page_socket(&viewed), bench.ao(["attach", &attached]).terminal());
    assert!(socket.shows("ready"));
    terminal.expect("ready");
    let [page, tmux] = medians(500, |round| {
        // No escape code or status line has one of these.
        let key = ["é", "ü"][round % 2];
        [timed(|| assert!(socket.press(key).shows(key))), timed(|| terminal.echo(key))]
    });
    table::ratio("a key's echo over the board's socket", page, ("`tmux attach`", tmux), 3.0);
}
