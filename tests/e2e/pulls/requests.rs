//! What the daemon asks of a forge. `ao-forge`'s budget test works out the hourly cost of this.

use std::time::{Duration, Instant};

use ao_forge::testkit::Request;
use ao_tests::eventually;

use super::scene::{Hub, SLOW, numbers, text};

#[test]
fn reading_makes_no_request() {
    let hub = Hub::new(SLOW);
    let id = hub.start_work(&[]);
    let pull = hub.while_down(|| hub.open_unseen(&id));
    hub.await_pull(&id, &pull, "open");
    hub.github.take_requests();
    hub.sh("set -e; ao ls; ao status; ao project ls; ao log; ao doctor").ok();
    hub.sh("set -e; ao session get app-1; ao why app-1; ao diff app-1").ok();
    assert_eq!(hub.github.take_requests().len(), 0);
}

#[test]
fn a_hundred_sessions_take_five_requests_in_each_poll_interval() {
    const INTERVAL: Duration = Duration::from_secs(1);
    const PER_POLL: usize = 5;
    // A queued session is watched like any other, and needs no worktree.
    let hub = Hub::new(&format!("{SLOW}\nmax_running = 1"));
    for _ in 0..100 {
        hub.repo.open_issue("Bug", "");
    }
    hub.sh("seq 100 | xargs -P 4 -n 1 ao spawn --no-wait --issue").ok();
    let sessions = hub.sessions();
    hub.while_down(|| {
        for session in &sessions {
            hub.repo.open_pull(&text(&session["branch"]), "a").check("test", Some("SUCCESS"), None);
        }
        let settings = hub.read("home/.config/ao/config.toml");
        hub.settings(&settings.replace(SLOW, "poll_interval = '1s'"));
    });
    eventually("each had its pull request", || {
        hub.sessions().iter().filter(|session| numbers(session).len() == 1).count() == 100
    });

    let (began, mut requests) = (Instant::now(), Vec::<Request>::new());
    hub.github.take_requests();
    // Each poll begins with the lowest pull request.
    let starts = |requests: &[Request]| -> Vec<usize> {
        let is_first = |query: &String| query.contains("pullRequest(number: 101)");
        (0..requests.len()).filter(|&at| requests[at].query.iter().any(is_first)).collect()
    };
    eventually("two whole polls were made", || {
        requests.extend(hub.github.take_requests());
        starts(&requests).len() >= 3
    });
    let starts = starts(&requests);
    assert!(began.elapsed() >= INTERVAL * (u32::try_from(starts.len()).unwrap() - 1));
    assert!(starts.windows(2).all(|pair| pair[1] - pair[0] == PER_POLL), "{starts:?}");
    assert!(requests.iter().all(|request| request.cost == 1));
}
