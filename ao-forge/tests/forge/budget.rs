//! What watching 100 sessions costs on GitHub, at the supervisor's own pace.
//!
//! Each session has an open pull request and an issue. Every 20 minutes it pushes; three checks
//! then run, and one push in four fails one. Every 30 minutes it gets a review comment, which is
//! answered and resolved ten minutes later. Once an hour it gets a comment in its conversation.
//!
//! The sessions are out of step with each other, so the load is even, and a few minutes give the
//! hourly rate. `AO_BUDGET_MINUTES=60` runs the whole hour.

use std::{collections::HashSet, time::Duration};

use ao_core::{
    ports::{Forge, Watchlist},
    rules::forge_watch::{batches, pause},
    settings::Settings,
};
use ao_forge::testkit::{FakeGitHub, FakePull, FakeThread};

use crate::{forges_for, skip};

const SESSIONS: usize = 100;
/// The step of the sessions' lives.
const TICK: Duration = Duration::from_secs(30);
/// The ticks before the first poll, by which time every session has checks and has had a comment.
const HEAD_START: usize = 60;
/// A fifth of 5,000 requests, and of 5,000 points.
const ALLOWANCE: u64 = 1000;

struct Session {
    pull: FakePull,
    thread: Option<FakeThread>,
}

impl Session {
    fn active(&mut self, tick: usize) {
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
        if tick % 120 == 50 {
            self.pull.say("reviewer", "any news?");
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

    let load = projects.iter().map(|(_, list)| batches(list)).sum();
    let pause = pause(Settings::default().poll_interval.0, load).as_secs();
    let minutes = std::env::var("AO_BUDGET_MINUTES").map_or(5, |text| text.parse().unwrap());
    let polls = u64::div_ceil(minutes * 60, pause);

    let (mut ticks, mut feedback) = (0, HashSet::new());
    let mut poll_at = async |second: u64| {
        let now = HEAD_START + usize::try_from(second / TICK.as_secs()).unwrap();
        for tick in std::mem::replace(&mut ticks, now)..now {
            sessions.iter_mut().zip(0..).for_each(|(session, n)| session.active(tick + 7 * n));
        }
        for (repo, list) in &projects {
            let repo = forges.locate(&repo.url()).await.unwrap().unwrap().repo;
            let pulls = forges.observe(&repo, list).await.unwrap().pulls;
            assert_eq!(pulls.len(), SESSIONS / repos);
            feedback.extend(pulls.into_iter().flat_map(|(_, all)| all).map(|item| item.id));
        }
        let mut made = github.take_requests();
        made.retain(|request| request.path.starts_with("/api/"));
        skip(pause).await;
        (made.len() as u64, made.iter().map(|request| request.cost).sum::<u64>(), feedback.len())
    };
    // The first poll finds the caches empty, which happens once, and not every few minutes.
    let (first_requests, first_points, old_items) = poll_at(0).await;
    let (mut requests, mut points, mut items) = (0, 0, 0);
    for poll in 1..=polls {
        let (more_requests, more_points, all_items) = poll_at(poll * pause).await;
        (requests, points, items) = (requests + more_requests, points + more_points, all_items);
    }
    let hourly = |count| count * 3600 / (polls * pause);
    let (requests, points) = (first_requests + hourly(requests), first_points + hourly(points));
    let items = hourly((items - old_items) as u64);
    println!("{repos} repos, every {pause} s: {requests} requests, {points} points, {items} items");
    assert!(items > 2 * SESSIONS as u64, "only {items} comments and failed checks were seen");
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

#[tokio::test]
async fn a_hundred_sessions_in_twenty_repos_use_under_a_fifth_of_the_hourly_limits() {
    an_hour_fits_the_allowance(20).await;
}
