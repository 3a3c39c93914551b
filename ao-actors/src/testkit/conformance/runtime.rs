//! The rules of a runtime.

use std::{path::PathBuf, process::Command, sync::Mutex, time::Duration};

use ao_core::{
    Environment, ProjectId, Result, SessionId,
    ports::{Exit, Extent, Input, Job, Launch, Marker, Probe, Runtime, Seat, Typed},
    testkit::eventually_async,
};

use super::rules;

const GRACE: Duration = Duration::from_millis(200);
const MOMENT: Duration = Duration::from_millis(100);
/// Only KILL ends it.
const STUBBORN: &str = "trap '' HUP TERM; echo pid $$; sleep 600";
const LEAVES_A_PROCESS: &str = "sleep 600 >/dev/null 2>&1 &\necho pid $!";

/// What [`runtime`] needs. Its agents and jobs are short `sh` scripts.
pub trait RuntimeFixture {
    /// A new value at each call, all over one folder of state that was empty at first.
    fn runtime(&self) -> impl Runtime;

    /// A folder for agents to start in, with links resolved.
    fn directory(&self) -> PathBuf;

    /// Whether a process is running, by other means than the runtime's. The default asks `ps`.
    fn is_running(&self, pid: u32) -> bool {
        let ps = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output();
        ps.expect("`ps` to run").stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
    }
}

/// Checks a [`Runtime`], and ends all that it has started. A runtime that lists no terminal for a
/// session need show no screen for it.
///
/// # Panics
///
/// At the first rule that is broken.
pub async fn runtime(fixture: &impl RuntimeFixture) {
    let harness = Harness { fixture, runtime: &fixture.runtime(), seats: Mutex::default() };
    rules!(
        &harness,
        harness.tidy(),
        [
            a_new_seat_holds_nothing,
            an_agent_is_alive_until_it_exits_with_its_status,
            an_agent_gets_its_directory_environment_and_marker,
            an_agent_never_starts_in_another_directory,
            typing_reaches_a_live_agent_and_no_other,
            ending_leaves_no_process_and_can_be_repeated,
            ending_one_seat_spares_another_whose_name_begins_alike,
            each_launch_is_told_from_the_others,
            a_new_value_answers_for_an_earlier_one,
            a_job_reports_its_status_and_output,
            what_a_job_leaves_is_the_sessions_until_the_end,
            a_job_is_not_waited_for_past_its_time_limit,
        ]
    );
    harness.runtime.release().await.expect("a runtime with no terminal left can be released");
}

struct Harness<'a, F> {
    fixture: &'a F,
    runtime: &'a dyn Runtime,
    seats: Mutex<Vec<Seat>>,
}

impl<F: RuntimeFixture> Harness<'_, F> {
    fn seats(&self) -> Vec<Seat> {
        self.seats.lock().expect("no holder panics").clone()
    }

    fn seat(&self) -> Seat {
        self.numbered(self.seats().len() as u64 + 1)
    }

    fn numbered(&self, number: u64) -> Seat {
        let session = SessionId::new(&ProjectId::for_folder("suite"), number);
        let seat = Seat::new(session, Marker::new(uuid::Uuid::new_v4().simple().to_string()));
        self.seats.lock().expect("no holder panics").push(seat.clone());
        seat
    }

    fn launch(&self, number: u32, script: &str) -> Launch {
        let mut launch = Launch::default();
        (launch.number, launch.directory, launch.env) = (number, self.fixture.directory(), env());
        launch.argv = ["sh", "-c", script].map(str::to_owned).into();
        launch
    }

    async fn start(&self, script: &str) -> Result<Seat> {
        let seat = self.seat();
        self.runtime.launch(&seat, &self.launch(1, script)).await.map(|()| seat)
    }

    fn job(&self, script: &str) -> Job {
        let mut job = Job::default();
        (job.script, job.directory, job.env) = (script.to_owned(), self.fixture.directory(), env());
        job
    }

    /// The terminal's text once it holds `awaited`, unless the session has no terminal.
    async fn shown(&self, seat: &Seat, awaited: &str) -> Result<Option<String>> {
        if !self.runtime.terminals().await?.contains(&seat.session.to_string()) {
            return Ok(None);
        }
        eventually_async("the screen showed the text", async || {
            let screen = self.runtime.screen(seat, Extent::History).await;
            let text = screen.map(|it| it.expect("a terminal that is listed has a screen").text);
            text.map(|text| text.contains(awaited).then_some(Some(text))).transpose()
        })
        .await
    }

    async fn tidy(&self) {
        for seat in self.seats().iter().rev().take(2) {
            let _ = self.runtime.end(seat, Duration::ZERO).await;
        }
    }
}

fn env() -> Environment {
    [("PATH", "/usr/local/bin:/usr/bin:/bin"), ("STATUS", "7")].into_iter().collect()
}

fn pid_in(text: &str) -> u32 {
    let word = text.split_whitespace().skip_while(|word| *word != "pid").nth(1);
    word.and_then(|pid| pid.parse().ok()).unwrap_or_else(|| panic!("no pid is in {text:?}"))
}

async fn a_new_seat_holds_nothing(harness: &Harness<'_, impl RuntimeFixture>) -> Result<()> {
    let (runtime, seat) = (harness.runtime, harness.seat());
    assert_ne!(runtime.check().await?, "");
    runtime.health_check().await?;
    assert_eq!(runtime.probe(&seat, 1).await, Probe::Absent);
    assert!(matches!(runtime.wait(&seat, 1).await, Exit::Lost(_)));
    assert_eq!(runtime.screen(&seat, Extent::Visible).await?, None);
    assert_eq!(runtime.type_in(&seat, &Input::Line("x".into())).await?, Typed::NoAgent);
    assert_eq!(runtime.terminals().await?, [""; 0]);
    assert_eq!(runtime.end(&seat, GRACE).await?, Default::default());
    Ok(())
}

async fn an_agent_is_alive_until_it_exits_with_its_status(
    harness: &Harness<'_, impl RuntimeFixture>,
) -> Result<()> {
    let (runtime, seat) =
        (harness.runtime, harness.start("read line; echo last words; exit 3").await?);
    assert_eq!(runtime.probe(&seat, 1).await, Probe::Alive);
    assert_eq!(tokio::time::timeout(MOMENT, runtime.wait(&seat, 1)).await.ok(), None);
    let enter = Input::Line("go".into());
    let (exit, typed) = tokio::join!(runtime.wait(&seat, 1), runtime.type_in(&seat, &enter));
    assert_eq!((typed?, exit), (Typed::Sent, Exit::Code(3)));
    assert_eq!(runtime.probe(&seat, 1).await, Probe::Dead(Exit::Code(3)));
    assert_eq!(runtime.wait(&seat, 1).await, Exit::Code(3));
    harness.shown(&seat, "last words").await.map(drop)
}

async fn an_agent_gets_its_directory_environment_and_marker(
    harness: &Harness<'_, impl RuntimeFixture>,
) -> Result<()> {
    let seat =
        harness.start(&format!("echo ${} \"$PWD\" end; exit $STATUS", Marker::VARIABLE)).await?;
    assert_eq!(harness.runtime.wait(&seat, 1).await, Exit::Code(7));
    let expected =
        format!("{} {} end", seat.marker.as_str(), harness.fixture.directory().display());
    if let Some(text) = harness.shown(&seat, " end").await? {
        assert_eq!(text.trim(), expected);
    }
    Ok(())
}

async fn an_agent_never_starts_in_another_directory(
    harness: &Harness<'_, impl RuntimeFixture>,
) -> Result<()> {
    let (seat, mut launch) = (harness.seat(), harness.launch(1, "exit 7"));
    launch.directory.push("no-such-folder");
    if harness.runtime.launch(&seat, &launch).await.is_ok() {
        assert_ne!(harness.runtime.wait(&seat, 1).await, Exit::Code(7));
    }
    Ok(())
}

async fn typing_reaches_a_live_agent_and_no_other(
    harness: &Harness<'_, impl RuntimeFixture>,
) -> Result<()> {
    let (runtime, seat) = (harness.runtime, harness.start("read status; exit $status").await?);
    for input in [Input::Paste("1".into()), Input::Keys("0".into()), Input::Line("5".into())] {
        assert_eq!(runtime.type_in(&seat, &input).await?, Typed::Sent);
    }
    assert_eq!(runtime.wait(&seat, 1).await, Exit::Code(105));
    assert_eq!(runtime.type_in(&seat, &Input::Line("late".into())).await?, Typed::NoAgent);
    Ok(())
}

async fn ending_leaves_no_process_and_can_be_repeated(
    harness: &Harness<'_, impl RuntimeFixture>,
) -> Result<()> {
    let (runtime, seat) = (harness.runtime, harness.start(STUBBORN).await?);
    let pid = harness.shown(&seat, "pid ").await?.as_deref().map(pid_in);
    if let Some(pid) = pid {
        assert!(harness.fixture.is_running(pid));
        assert_eq!(runtime.owner(pid, &harness.seats()).await, Some(seat.session.clone()));
    }
    let (_, ended) = tokio::join!(runtime.wait(&seat, 1), runtime.end(&seat, GRACE));
    assert_ne!(ended?.processes, 0);
    assert!(!pid.is_some_and(|pid| harness.fixture.is_running(pid)));
    assert_eq!(runtime.probe(&seat, 1).await, Probe::Absent);
    assert_eq!(runtime.screen(&seat, Extent::History).await?, None);
    assert_eq!(runtime.terminals().await?, [""; 0]);
    assert_eq!(runtime.end(&seat, GRACE).await?, Default::default());
    Ok(())
}

async fn ending_one_seat_spares_another_whose_name_begins_alike(
    harness: &Harness<'_, impl RuntimeFixture>,
) -> Result<()> {
    let (runtime, short, long) = (harness.runtime, harness.numbered(100), harness.numbered(1000));
    runtime.launch(&long, &harness.launch(1, "read status; exit $status")).await?;
    runtime.launch(&short, &harness.launch(1, "sleep 600")).await?;
    for _ in 0..2 {
        runtime.end(&short, GRACE).await?;
        assert_eq!(runtime.type_in(&short, &Input::Line("1".into())).await?, Typed::NoAgent);
    }
    runtime.release().await?;
    assert_eq!(runtime.type_in(&long, &Input::Line("2".into())).await?, Typed::Sent);
    assert_eq!(runtime.wait(&long, 1).await, Exit::Code(2));
    Ok(())
}

async fn each_launch_is_told_from_the_others(
    harness: &Harness<'_, impl RuntimeFixture>,
) -> Result<()> {
    let (runtime, seat) = (harness.runtime, harness.start("exit 1").await?);
    assert_eq!(runtime.wait(&seat, 1).await, Exit::Code(1));
    assert_eq!(runtime.probe(&seat, 2).await, Probe::Absent);
    runtime.end(&seat, GRACE).await?;
    runtime.launch(&seat, &harness.launch(2, "sleep 600")).await?;
    assert_eq!(runtime.probe(&seat, 1).await, Probe::Absent);
    assert_eq!(runtime.probe(&seat, 2).await, Probe::Alive);
    Ok(())
}

async fn a_new_value_answers_for_an_earlier_one(
    harness: &Harness<'_, impl RuntimeFixture>,
) -> Result<()> {
    let (earlier, live, dead) = (harness.fixture.runtime(), harness.seat(), harness.seat());
    earlier.launch(&live, &harness.launch(1, "sleep 600")).await?;
    earlier.launch(&dead, &harness.launch(1, "exit 3")).await?;
    earlier.wait(&dead, 1).await;
    drop(earlier);
    let later = harness.fixture.runtime();
    assert_eq!(later.probe(&live, 1).await, Probe::Alive);
    assert_eq!(later.probe(&dead, 1).await, Probe::Dead(Exit::Code(3)));
    assert_ne!(later.end(&live, GRACE).await?.processes, 0);
    assert_eq!(later.probe(&live, 1).await, Probe::Absent);
    Ok(())
}

async fn a_job_reports_its_status_and_output(
    harness: &Harness<'_, impl RuntimeFixture>,
) -> Result<()> {
    let job = harness.job(&format!("echo ${} \"$PWD\"; exit $STATUS", Marker::VARIABLE));
    let seat = harness.seat();
    let result = harness.runtime.run(&seat, &job).await?;
    assert_eq!(result.exit, Some(Exit::Code(7)));
    assert_eq!(
        result.output.trim(),
        format!("{} {}", seat.marker.as_str(), job.directory.display())
    );
    Ok(())
}

async fn what_a_job_leaves_is_the_sessions_until_the_end(
    harness: &Harness<'_, impl RuntimeFixture>,
) -> Result<()> {
    let (runtime, other, seat) = (harness.runtime, harness.seat(), harness.seat());
    let pid = pid_in(&runtime.run(&seat, &harness.job(LEAVES_A_PROCESS)).await?.output);
    runtime.end(&other, GRACE).await?;
    assert!(harness.fixture.is_running(pid));
    // A process that is in the middle of an exec shows no environment.
    let owner = async || runtime.owner(pid, &harness.seats()).await;
    assert_eq!(eventually_async("the process had an owner", owner).await, seat.session);
    assert_eq!(runtime.owner(pid, &[other]).await, None);
    assert_eq!(runtime.owner(std::process::id(), &harness.seats()).await, None);
    assert_ne!(runtime.end(&seat, GRACE).await?.processes, 0);
    assert!(!harness.fixture.is_running(pid));
    Ok(())
}

async fn a_job_is_not_waited_for_past_its_time_limit(
    harness: &Harness<'_, impl RuntimeFixture>,
) -> Result<()> {
    let (seat, mut job) = (harness.seat(), harness.job("sleep 600"));
    job.time_limit = Some(MOMENT);
    assert_eq!(harness.runtime.run(&seat, &job).await?.exit, None);
    harness.runtime.end(&seat, GRACE).await.map(drop)
}
