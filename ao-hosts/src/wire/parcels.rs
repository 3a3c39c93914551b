//! Files and folders on a stream: eight bytes of length, and then a tar archive.
//!
//! The length shows that all of it has come, which the end of a stream through `kubectl` does not.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufReader, BufWriter, Seek},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use ao_core::{Error, Result};
use ao_workspace_git::mirror::Parcel;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::mux::Stream;
use crate::files::blocking;

/// A parcel that is ready to go.
pub(crate) struct Archive {
    file: File,
    length: u64,
}

impl Archive {
    /// `scratch` is a folder for a temporary file.
    pub(crate) async fn of(parcel: Parcel, scratch: PathBuf) -> Result<Self> {
        blocking(move || pack(&parcel, &scratch)).await
    }

    pub(crate) async fn send(self, stream: &mut Stream) -> io::Result<()> {
        stream.write_u64(self.length).await?;
        let mut file =
            tokio::io::BufReader::with_capacity(256 << 10, tokio::fs::File::from_std(self.file));
        tokio::io::copy_buf(&mut file, stream).await.map(drop)
    }
}

/// The outer error is a file's, and the inner one the link's. Nothing in the archive can lead out of
/// `folder`, but what is put there may be a link to anywhere.
pub(crate) async fn receive_parcel(stream: &mut Stream, folder: &Path) -> Result<io::Result<()>> {
    let failed = |folder: &Path, error| Error::io("write in", folder, &error);
    let mut file = tokio::fs::File::from_std(
        tempfile::tempfile_in(folder).map_err(|error| failed(folder, error))?,
    );
    let Ok(length) = stream.read_u64().await else {
        return Ok(Err(io::ErrorKind::UnexpectedEof.into()));
    };
    // A stream that breaks only ends, so an error here is the file's.
    if tokio::io::copy_buf(
        &mut tokio::io::BufReader::with_capacity(256 << 10, stream.take(length)),
        &mut file,
    )
    .await
    .map_err(|error| failed(folder, error))?
        < length
    {
        return Ok(Err(io::ErrorKind::UnexpectedEof.into()));
    }
    let (mut file, folder) = (file.into_std().await, folder.to_owned());
    let unpack = move || {
        file.rewind()
            .and_then(|()| tar::Archive::new(BufReader::new(file)).unpack(&folder))
            .map_err(|error| failed(&folder, error))
    };
    blocking(unpack).await.map(Ok)
}

fn pack(parcel: &Parcel, scratch: &Path) -> Result<Archive> {
    let failed = |error| Error::io("write in", scratch, &error);
    let mut archive =
        tar::Builder::new(BufWriter::new(tempfile::tempfile_in(scratch).map_err(failed)?));
    archive.follow_symlinks(false);
    for (name, path) in parcel {
        add(&mut archive, name, path).map_err(|error| Error::io("send", path, &error))?;
    }
    let mut file = archive.into_inner().and_then(|it| Ok(it.into_inner()?)).map_err(failed)?;
    let length =
        file.stream_position().and_then(|length| file.rewind().map(|()| length)).map_err(failed)?;
    Ok(Archive { file, length })
}

/// A socket or a pipe holds nothing, and is left out.
fn add(archive: &mut tar::Builder<impl io::Write>, name: &Path, path: &Path) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    let (mode, needed) = (found.permissions().mode(), if found.is_dir() { 0o500 } else { 0o400 });
    if mode & needed != needed && !found.is_symlink() {
        fs::set_permissions(path, Permissions::from_mode(mode | needed))?;
    }
    if found.is_dir() || found.is_file() || found.is_symlink() {
        archive.append_path_with_name(path, name)?;
    }
    for entry in found.is_dir().then(|| fs::read_dir(path)).transpose()?.into_iter().flatten() {
        let entry = entry?;
        add(archive, &name.join(entry.file_name()), &entry.path())?;
    }
    Ok(())
}
