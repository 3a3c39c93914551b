use super::*;
use crate::{ports::Screen, rules::fixture::at};

fn signal(kind: SignalKind) -> Signal {
    Signal { launch: 2, kind, payload: String::new(), at: at(0) }
}

fn after(mut activity: Activity, profile: &Profile, kinds: &[SignalKind]) -> Activity {
    for kind in kinds {
        activity.apply_signal(&signal(*kind), profile, at(0)).unwrap();
    }
    activity
}

fn working() -> Activity {
    after(
        Activity::launched(2, false, at(0)),
        &Profile::default(),
        &[SignalKind::Ready, SignalKind::Prompted],
    )
}

#[test]
fn a_signal_of_an_earlier_launch_changes_nothing() {
    let mut activity = working();
    let stray = Signal { launch: 1, ..signal(SignalKind::Idle) };
    assert_eq!(activity.apply_signal(&stray, &Profile::default(), at(5)), None);
    assert_eq!(activity, working());
}

#[test]
fn an_agent_with_a_prompt_is_not_idle_between_ready_and_its_first_turn() {
    let ready = |prompted| {
        after(Activity::launched(2, prompted, at(0)), &Profile::default(), &[SignalKind::Ready])
            .doing
    };
    assert_eq!((ready(true), ready(false)), (Doing::Working, Doing::Idle));
}

#[test]
fn the_end_of_one_turn_is_not_the_end_of_a_prompt_queued_behind_it() {
    let profile = Profile { queues_prompts: true, ..Profile::default() };
    let queued = after(working(), &profile, &[SignalKind::Prompted, SignalKind::Idle]);
    assert_eq!(queued.doing, Doing::Working);
    assert_eq!(after(queued, &profile, &[SignalKind::Idle]).doing, Doing::Idle);
}

/// Looks at each of `screens`, a second apart, as a profile that sends `signals` reads them.
/// A person presses a key before each screen that ends in `_`.
fn seeing(mut activity: Activity, signals: &str, screens: &[&str]) -> Activity {
    let profile = format!(
        "signals = {signals}\nscreen = [{{means = 'idle', text = '>'}}, \
         {{means = 'working', text = 'busy'}}, {{means = 'needs_input', text = '(.*[?])'}}]"
    );
    let mut typed_at = None;
    for (second, text) in (3..).zip(screens) {
        typed_at = text.ends_with('_').then(|| at(second)).or(typed_at);
        let screen = Screen { text: (*text).to_owned(), typed_at, ..Screen::default() };
        activity.look(&screen, &toml::from_str(&profile).unwrap(), at(second));
    }
    activity
}

#[test]
fn two_looks_at_a_still_and_idle_screen_end_a_turn_that_fired_no_hook() {
    let notices = |screens| seeing(working(), "[]", screens).notices(&working());
    assert_eq!([notices(&[">"]), notices(&["an >", "an answer >"])], [[], []]);
    assert_eq!(notices(&[">", ">"])[0].0, NoticeKind::Finished);
}

#[test]
fn an_agent_that_stands_still_after_a_message_has_time_to_begin() {
    let mut sent = seeing(Activity::launched(2, false, at(0)), "[]", &[">"; 3]);
    sent.message_arrived(1, true, at(0));
    let ended = |screens| seeing(sent.clone(), "[]", screens).ended_turns;
    assert_eq!((ended(&[">"; 5]), ended(&[">"; 6])), (0, 1));
    assert_eq!(ended(&["busy", ">", ">"]), 1);
}

#[test]
fn a_dialog_that_was_signalled_and_is_drawn_late_is_not_taken_for_answered() {
    let asking = after(working(), &Profile::default(), &[SignalKind::NeedsInput]);
    let doing = |screens: &[&[&str]]| seeing(asking.clone(), "[]", &screens.concat()).doing;
    assert_eq!(doing(&[&["busy"; 7]]), Doing::NeedsInput);
    assert_eq!(doing(&[&["busy_"; 20], &["busy"; 2]]), Doing::NeedsInput);
    assert_eq!(doing(&[&["may I?", "busy_", "busy_"]]), Doing::Working);
    // It may have been answered between two looks.
    assert_eq!(doing(&[&["busy"; 8]]), Doing::Working);
    assert_eq!(doing(&[&["busy_"; 20], &["busy"; 3]]), Doing::Working);
}

#[test]
fn a_start_up_dialog_needs_input_and_answering_it_finishes_nothing() {
    let dialog = seeing(Activity::launched(2, false, at(0)), "[]", &["trust this folder?"]);
    assert_eq!(
        (dialog.doing, dialog.remark.as_deref()),
        (Doing::NeedsInput, Some("trust this folder?"))
    );
    let ready = after(dialog.clone(), &Profile::default(), &[SignalKind::Ready]);
    assert_eq!((ready.doing, ready.notices(&dialog), ready.unseen), (Doing::Idle, vec![], false));
}

#[test]
fn the_first_prompt_of_an_agent_with_no_hooks_must_last_in_case_a_dialog_follows() {
    let doing = |screens| seeing(Activity::launched(2, false, at(0)), "[]", screens).doing;
    assert_eq!((doing(&[">"; 2]), doing(&[">"; 3])), (Doing::Unknown, Doing::Idle));
    assert_eq!(doing(&[">", "trust this folder?"]), Doing::NeedsInput);
}

#[test]
fn a_spinner_at_start_up_is_no_turn_for_an_agent_that_tells_of_its_prompts() {
    let ended = |prompted, signals| {
        let screens = ["busy", ">", ">", ">"];
        seeing(Activity::launched(2, prompted, at(0)), signals, &screens).ended_turns
    };
    assert_eq!([ended(false, "['prompted']"), ended(true, "['prompted']")], [0, 0]);
    assert_eq!(ended(false, "[]"), 1);
}

#[test]
fn an_agent_that_will_say_it_is_ready_is_taken_at_its_screen_only_after_a_while() {
    let doing = |screens| seeing(Activity::launched(2, false, at(0)), "['ready']", screens).doing;
    assert_eq!((doing(&[">"; 3]), doing(&[">"; 30])), (Doing::Unknown, Doing::Idle));
}

#[test]
fn an_agent_that_is_slow_to_take_up_its_first_prompt_has_not_finished() {
    let ended =
        |screens| seeing(Activity::launched(2, true, at(0)), "['prompted']", screens).ended_turns;
    assert_eq!((ended(&[">"; 40]), ended(&[">"; 80])), (0, 1));
}

#[test]
fn a_failed_turn_keeps_its_remark_through_a_later_idle() {
    let failed = after(working(), &Profile::default(), &[SignalKind::Failed, SignalKind::Idle]);
    assert_eq!((failed.remark.is_some(), failed.ended_turns), (true, 1));
}

/// A profile with hooks, a list of background tasks, and a screen that shows work.
fn hooked() -> Profile {
    let profile = "signals = ['ready', 'prompted', 'idle']\n\
        payload = {tasks = ['/tasks'], subagent_types = ['agent'], subagent = ['/agent']}\n\
        screen = [{means = 'working', text = 'busy'}, {means = 'needs_input', text = '(.*[?])'}, \
        {means = 'failed', text = 'error: (.*) >'}, {means = 'idle', text = '>'}]";
    toml::from_str(profile).unwrap()
}

/// Plays `script` to a working agent, where each step has its second. A step is a signal with its
/// payload, such as `idle {}`, or else a screen.
fn playing(script: &[(i64, &str)]) -> Activity {
    let mut activity = working();
    for &(second, step) in script {
        let (word, payload) = step.split_once(' ').unwrap_or((step, ""));
        if let Ok(kind) = word.parse() {
            let signal = Signal { payload: payload.to_owned(), at: at(second), ..signal(kind) };
            activity.apply_signal(&signal, &hooked(), at(second));
        } else {
            let screen = Screen { text: step.to_owned(), ..Screen::default() };
            activity.look(&screen, &hooked(), at(second));
        }
    }
    activity
}

fn end_of(script: &[(i64, &str)]) -> Option<TurnEnd> {
    playing(script).last_turn.map(|turn| turn.end)
}

#[test]
fn a_signalled_end_counts_once_the_screen_agrees_and_is_dated_by_the_signal() {
    assert_eq!(end_of(&[(5, "idle"), (6, "busy 1"), (20, "busy 2"), (40, "busy 3")]), None);
    let ended = playing(&[(5, "idle"), (60, ">"), (61, ">")]);
    assert_eq!((ended.doing, ended.changed_at), (Doing::Idle, at(5)));
}

#[test]
fn a_screen_that_is_unknown_or_only_looks_busy_does_not_keep_a_turn_open() {
    assert_eq!(end_of(&[(5, "idle"), (6, "odd"), (7, "odd")]), Some(TurnEnd::Finished));
    let stale = playing(&[(5, "idle"), (6, "busy"), (16, "busy"), (20, "busy"), (21, "busy")]);
    assert_eq!((stale.doing, stale.ended_turns), (Doing::Idle, 1));
}

#[test]
fn a_dialog_at_the_end_of_a_turn_is_never_shown_as_idle() {
    let offer = playing(&[(5, "idle"), (6, "auto?"), (7, "auto?")]);
    let kinds: Vec<_> = offer.notices(&working()).into_iter().map(|(kind, _)| kind).collect();
    assert_eq!(kinds, [NoticeKind::Finished, NoticeKind::NeedsInput]);
}

#[test]
fn a_turn_waits_for_a_subagent_until_that_has_stopped_or_long_been_silent() {
    let script = [(4, r#"prompted {"agent": "a"}"#), (5, "idle"), (6, ">"), (300, ">")];
    let then = |more: &[(i64, &str)]| end_of(&[&script, more].concat());
    assert_eq!(then(&[(301, "working"), (302, ">"), (700, ">")]), None);
    let stopped = [(301, r#"idle {"agent": "a"}"#), (302, ">"), (303, ">")];
    assert_eq!([then(&stopped), then(&[(606, ">")])], [Some(TurnEnd::Finished); 2]);
}

#[test]
fn a_server_in_the_background_delays_one_turn_for_a_limited_time() {
    let serving = r#"idle {"tasks": [{"id": "s", "type": "shell"}]}"#;
    let first = [(5, serving), (6, ">"), (34, ">"), (35, ">")];
    assert_eq!([end_of(&first[..3]), end_of(&first)], [None, Some(TurnEnd::Finished)]);
    let second = [(40, "prompted"), (41, serving), (42, ">"), (43, ">")];
    assert_eq!(playing(&[first, second].concat()).ended_turns, 2);
}

#[test]
fn a_turn_that_ends_with_no_signal_has_failed_or_was_interrupted() {
    assert_eq!(end_of(&[(5, "error: 400 >"), (6, "error: 400 >")]), Some(TurnEnd::Failed));
    let interrupted = playing(&[(5, ">"), (6, ">")]);
    assert_eq!((interrupted.notices(&working()), interrupted.unseen), (vec![], false));
    let told = [(5, "failed interrupted"), (6, ">"), (7, ">")];
    assert_eq!(end_of(&told), Some(TurnEnd::Interrupted));
}

#[test]
fn a_first_prompt_that_was_never_taken_up_has_failed() {
    let launched = Activity::launched(2, true, at(0));
    let ignored = seeing(launched.clone(), "['ready', 'prompted']", &[">"; 30]);
    assert_eq!(ignored.notices(&launched)[0].0, NoticeKind::Failed);
}

#[test]
fn an_idle_agent_with_hooks_is_looked_at_only_just_after_it_was_used() {
    let idle = playing(&[(5, "idle"), (6, ">"), (7, ">")]);
    let looks = |touched, now| idle.next_look(&hooked(), at(touched), at(now)).is_some();
    assert_eq!([looks(0, 8), looks(0, 17), looks(90, 91)], [true, false, true]);
}

#[test]
fn an_overload_is_a_failure_once_its_retries_are_spent() {
    let profile = toml::from_str("errors.overload = 'overloaded'").unwrap();
    let fail = |retries| {
        let (before, error) = (Activity { retries, ..working() }, "overloaded".to_owned());
        let mut after = before.clone();
        after.apply_signal(
            &Signal { payload: error, ..signal(SignalKind::Failed) },
            &profile,
            at(0),
        );
        (after.retry.is_some(), after.notices(&before).len(), after.retries)
    };
    assert_eq!([fail(MOST_RETRIES - 1), fail(MOST_RETRIES)], [(true, 0, 4), (false, 1, 0)]);
}
