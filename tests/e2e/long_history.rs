//! Makes a long history out of copies of one real session's. The benchmarks use it too.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
};

use ao_tests::Lab;

/// An agent that logs one request.
const LOGGER: &str = r#"
notify.desktop = false
[agents.logger]
command = ["sh", "-c", 'echo "{\"input\": 1000}" > "$0"; exec cat', "{state}/log.jsonl"]
usage.logs = ["log.jsonl"]
usage.rules = [{ input = ["/input"] }]
"#;

/// Gives a new lab that many terminated sessions, each of which has used 1,000 tokens.
pub(crate) fn give(lab: &Lab, size: usize) {
    lab.settings(LOGGER);
    lab.sh("ao spawn --agent logger && ao kill app-1 && ao stop").ok();
    let (home, text) = (lab.home(), lab.read("data/journal.jsonl"));
    // Each line without its number and its checksum.
    let life = text.lines().filter(|line| line.contains(r#""sessionId":"app-1""#));
    let life: Vec<_> =
        life.map(|line| &line[line.find(',').unwrap()..line.rfind(',').unwrap()]).collect();
    let (ledger, mut seq) = (lab.read("data/usage/app-1.jsonl"), text.lines().count());

    let journal = File::options().append(true).open(home.join("journal.jsonl")).unwrap();
    let mut journal = BufWriter::new(journal);
    for id in (2..=size).map(|number| format!("app-{number}")) {
        for event in &life {
            seq += 1;
            let body = format!(r#"{{"seq":{seq}{}"#, event.replace("app-1", &id));
            let checksum = crc32fast::hash(body.as_bytes());
            writeln!(journal, r#"{body},"crc":"{checksum:08x}"}}"#).unwrap();
        }
        fs::write(home.join(format!("usage/{id}.jsonl")), &ledger).unwrap();
        fs::create_dir(home.join("sessions").join(id)).unwrap();
    }
    journal.flush().unwrap();

    // The daemon may take longer to read all that than a command waits for it.
    assert!((0..10).any(|_| lab.ao(["ls"]).to_command().output().unwrap().status.success()));
    assert_eq!(lab.ao(["ls"]).json()["terminated"], size);
}
