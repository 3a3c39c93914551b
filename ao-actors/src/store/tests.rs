//! The store against the states that crashes, disks and editors leave it in.

use std::{fs, path::Path};

use ao_core::{Cause, Change, SessionId, ports::Repo, rules::NewEvent};
use tempfile::TempDir;

use super::{EventFilter, Records, Store};
use crate::files::DataFolder;

fn open(path: &Path) -> Store {
    let (home, lock) = DataFolder::take(path).unwrap();
    Store::open(home, lock, None).unwrap()
}

async fn add(store: &Store, projects: std::ops::Range<usize>) {
    let added = |n| {
        NewEvent::project(
            &format!("p{n}").parse().unwrap(),
            Change::ProjectAdded { repo: Repo::default() },
            &Cause::embedder("test"),
        )
    };
    store.commit(projects.map(added)).await.unwrap();
}

async fn closed_with(projects: usize) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    add(&store, 0..projects).await;
    store.close().await;
    folder
}

fn edit(path: &Path, change: impl FnOnce(String) -> String) {
    let journal = path.join("journal.jsonl");
    fs::write(&journal, change(fs::read_to_string(&journal).unwrap())).unwrap();
}

/// The number of projects and the damaged lines, after an open, a write and a second open.
async fn after_reopening(path: &Path) -> (usize, Vec<u64>) {
    let store = open(path);
    let found = (store.records().projects().len(), store.records().damaged_lines());
    add(&store, 9000..9001).await;
    store.close().await;
    assert_eq!(open(path).records().projects().len(), found.0 + 1);
    found
}

#[tokio::test]
async fn every_line_is_json_with_its_cause() {
    let folder = closed_with(1).await;
    let line: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.path().join("journal.jsonl")).unwrap()).unwrap();
    assert_eq!(
        (&line["seq"], &line["type"], &line["cause"]["kind"]),
        (&1.into(), &"project_added".into(), &"embedder".into())
    );
}

#[tokio::test]
async fn a_torn_last_line_is_set_aside_and_is_no_damage() {
    let folder = closed_with(3).await;
    edit(folder.path(), |text| text + r#"{"seq":4,"at":"20"#);
    assert_eq!(after_reopening(folder.path()).await, (3, vec![]));
    assert_eq!(
        fs::read_to_string(folder.path().join("journal.torn")).unwrap(),
        "{\"seq\":4,\"at\":\"20\n"
    );
}

#[tokio::test]
async fn a_journal_as_an_editor_saves_it_is_whole() {
    let folder = closed_with(3).await;
    edit(folder.path(), |text| text.trim_end().replace('\n', "\r\n"));
    assert_eq!(after_reopening(folder.path()).await, (3, vec![]));
}

#[tokio::test]
async fn damage_in_the_middle_is_found_and_kept_with_or_without_the_index() {
    for (keeps_index, projects) in [(true, 3), (false, 2)] {
        let folder = closed_with(3).await;
        edit(folder.path(), |text| text.replace("\"p1\"", "\"q1\""));
        if !keeps_index {
            fs::remove_dir_all(folder.path().join("index")).unwrap();
        }
        assert_eq!(after_reopening(folder.path()).await, (projects, vec![2]));
        assert!(
            fs::read_to_string(folder.path().join("journal.jsonl")).unwrap().contains("\"q1\"")
        );
    }
}

#[tokio::test]
async fn a_deleted_line_is_damage_too() {
    for (deleted, reported) in [("\"p1\"", 2), ("\"p2\"", 3)] {
        let folder = closed_with(3).await;
        edit(folder.path(), |text| {
            text.split_inclusive('\n').filter(|line| !line.contains(deleted)).collect()
        });
        assert_eq!(after_reopening(folder.path()).await, (2, vec![reported]));
    }
}

#[tokio::test]
async fn a_damaged_index_is_built_again() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        Vec::clear,
        |db| db.truncate(db.len().min(2000)),
        |db| db.iter_mut().skip(50).step_by(97).for_each(|byte| *byte ^= 4),
    ];
    for damage in damages {
        let folder = closed_with(20).await;
        let db = folder.path().join("index/db");
        let mut bytes = fs::read(&db).unwrap();
        damage(&mut bytes);
        fs::write(db, bytes).unwrap();
        assert_eq!(after_reopening(folder.path()).await, (20, vec![]));
    }
}

#[tokio::test]
async fn a_stream_resumes_anywhere_in_a_long_history_and_ends_with_the_store() {
    let folder = closed_with(1500).await;
    let store = open(folder.path());
    let mut events = store.records().follow(EventFilter { after: 700, ..EventFilter::default() });
    add(&store, 1500..1502).await;
    store.close().await;
    let mut numbers = Vec::new();
    while let Some(event) = events.next().await {
        numbers.push(event.unwrap().seq);
    }
    assert_eq!(numbers, (701..=1502).collect::<Vec<_>>());

    let filter =
        EventFilter { project: "p3".parse().ok(), last: Some(1), ..EventFilter::default() };
    assert_eq!(Records::read(folder.path()).unwrap().events(&filter).unwrap()[0].seq, 4);
}

#[tokio::test]
async fn a_session_has_each_of_its_events_once_from_any_point_on() {
    let folder = tempfile::tempdir().unwrap();
    let ids: [SessionId; 2] = ["app-1", "app-10"].map(|id| id.parse().unwrap());
    let pinned = |id| NewEvent::session(id, Change::SessionPinned, &Cause::embedder("test"));
    let store = open(folder.path());
    // These writes end short of a run of the index, exactly at its end, and several runs later.
    for count in [1, 62, 1, 1, 200] {
        store.commit(ids.iter().cycle().take(2 * count).map(pinned)).await.unwrap();
    }
    store.close().await;

    let store = open(folder.path());
    for after in [0, 1, 126, 127, 128, 300, 529] {
        let filter = EventFilter::default().session(ids[0].clone()).after(after);
        let found = store.records().events(&filter).unwrap();
        let odd = (after + 1..=530).filter(|seq| seq % 2 == 1);
        assert_eq!(Vec::from_iter(found.iter().map(|event| event.seq)), Vec::from_iter(odd));
    }
}
