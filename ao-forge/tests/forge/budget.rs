//! What an hour of watching 100 sessions costs on GitHub.
//!
//! Each session has an open pull request and an issue, and is polled every 30 seconds. Every 20
//! minutes it pushes; three checks then run, and one push in four fails one. Every 30 minutes it
//! gets a review comment, which is answered and resolved ten minutes later.

use ao_core::ports::{Forge, Watchlist};
use ao_forge::testkit::{FakeGitHub, FakePull, FakeThread};

use crate::{forges_for, skip};

const SESSIONS: usize = 100;
const POLLS: usize = 120;
/// A fifth of 5,000 requests, and of 5,000 points.
const ALLOWANCE: u64 = 1000;

struct Session {
    pull: FakePull,
    thread: Option<FakeThread>,
}

impl Session {
    fn live(&mut self, tick: usize) {
        let finish = |name, fails| {
            self.pull.check(name, Some(if fails { "FAILURE" } else { "SUCCESS" }), Some("the log"));
        };
        match tick % 40 {
            0 => {
                self.pull.push(&format!("commit{tick}"));
                self.pull.check("test", None, None);
            }
            2 => finish("lint", false),
            4 => finish("build", false),
            8 => finish("test", (tick / 40).is_multiple_of(4)),
            _ => {}
        }
        if tick % 60 == 10 {
            self.thread = Some(self.pull.comment("reviewer", "a.rs", 1, "why?"));
        } else if let Some(thread) = self.thread.take_if(|_| tick % 60 == 30) {
            thread.reply(FakeGitHub::VIEWER, "done");
            thread.resolve();
        }
    }
}

#[allow(clippy::print_stdout, reason = "`--show-output` gives the figures")]
async fn an_hour_fits_the_allowance(repos: usize) {
    let github = FakeGitHub::start();
    let forges = forges_for(&github);
    let mut projects: Vec<_> =
        (0..repos).map(|n| (github.repo(&format!("team/app{n}")), Watchlist::default())).collect();
    let mut sessions = Vec::new();
    for n in 0..SESSIONS {
        let (repo, list) = &mut projects[n % repos];
        let branch = format!("ao/{n}");
        let pull = repo.open_pull(&branch, "first");
        list.branches.push(branch);
        list.pulls.push(pull.number);
        list.issues.push(repo.open_issue("Bug", "").number);
        sessions.push(Session { pull, thread: None });
    }

    let (mut requests, mut points, mut feedback) = (0, 0, std::collections::HashSet::new());
    for poll in 0..POLLS {
        for (n, session) in sessions.iter_mut().enumerate() {
            session.live(poll + 7 * n);
        }
        for (repo, list) in &projects {
            let repo = forges.locate(&repo.url()).await.unwrap().unwrap().repo;
            let pulls = forges.observe(&repo, list).await.unwrap().pulls;
            assert_eq!(pulls.len(), SESSIONS / repos);
            feedback.extend(pulls.into_iter().flat_map(|(_, all)| all).map(|item| item.id));
        }
        for request in
            github.take_requests().iter().filter(|request| request.path.starts_with("/api/"))
        {
            requests += 1;
            points += request.cost;
        }
        skip(30).await;
    }
    println!("{repos} repos: {requests} requests, {points} points, {} notices", feedback.len());
    assert!(feedback.len() > 2 * SESSIONS, "the comments and failed checks were seen");
    assert!(requests < ALLOWANCE && points < ALLOWANCE, "{requests} requests, {points} points");
}

#[tokio::test]
async fn a_hundred_sessions_in_one_repo_use_under_a_fifth_of_the_hourly_limits() {
    an_hour_fits_the_allowance(1).await;
}

#[tokio::test]
async fn a_hundred_sessions_in_four_repos_use_under_a_fifth_of_the_hourly_limits() {
    an_hour_fits_the_allowance(4).await;
}
