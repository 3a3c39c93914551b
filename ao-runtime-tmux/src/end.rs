//! Ends a session: its processes, its terminal and its state files.

use std::{fs, io, path::Path, time::Duration};

use ao_core::{
    Error, Result,
    ports::{Ended, Seat},
};

use crate::{
    probe::Started,
    process::table::SharedTable,
    process_tree::ProcessTree,
    state::{paths, run_files::RunFiles},
    tmux::server::Server,
};

pub(crate) async fn end(
    server: &Server,
    table: &SharedTable,
    seat: &Seat,
    grace: Duration,
) -> Result<Ended> {
    let folder = server.paths.seat(&seat.session);
    let runs = RunFiles::all(&folder)?;
    let mut tree = ProcessTree::default();
    for files in &runs {
        // After this, either nothing will start, or the claim of what started is there to be read.
        paths::remove(&files.command())?;
        match Started::read(files, Some(&seat.marker)) {
            Ok(started) => started.into_iter().for_each(|started| tree.add(&started)),
            // A damaged file must not stop the ending. The marker still finds the processes.
            Err(error) if is_damage(&error) => {
                tracing::warn!(files = %files.stem.display(), %error, "cannot read a state file");
            }
            Err(error) => return Err(Error::io("read", &files.stem, &error)),
        }
    }
    let mut ended = Ended::default();
    ended.processes = tree.end(table, Some(&seat.marker), grace).await?;

    if let Some(launch) = runs.iter().filter_map(RunFiles::launch_number).max() {
        match server.remove(&seat.session, launch).await {
            Ok(removed) => ended.terminal = removed,
            Err(error) => {
                server.defer_removal(&seat.session, launch)?;
                ended.terminal_left = Some(error.message);
            }
        }
    }
    remove_folder(&folder)?;
    Ok(ended)
}

fn is_damage(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    matches!(error.kind(), InvalidData | InvalidInput | UnexpectedEof)
}

fn remove_folder(folder: &Path) -> Result<()> {
    // A subreaper that has not yet found its launch cancelled can write one more file, so try
    // twice.
    match fs::remove_dir_all(folder).or_else(|_| fs::remove_dir_all(folder)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(Error::io("remove", folder, &error))
        }
        _ => Ok(()),
    }
}
