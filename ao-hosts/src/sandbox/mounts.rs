//! Building a sandbox's file system, which starts empty, as options for bubblewrap.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use crate::files::text;

/// Linux follows no more links than this in one path.
const MOST_LINKS: usize = 40;

#[derive(Debug)]
pub(super) struct Mounts {
    /// By their places, so that a folder comes before what is in it.
    all: BTreeMap<PathBuf, Mount>,
    /// The user's folders that the agent can write.
    writable: Vec<PathBuf>,
}

/// Of two at one place, the later kind is made.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mount {
    Folder,
    Link(PathBuf),
    /// An empty folder that hides what is there.
    Cover,
    ReadOnly(PathBuf),
    Writable(PathBuf),
}

impl Mounts {
    /// `writable` are all the paths that will be shown as writable.
    pub(super) fn new(writable: impl IntoIterator<Item = PathBuf>) -> Self {
        let writable = writable.into_iter().filter_map(|it| it.canonicalize().ok()).collect();
        Self { all: BTreeMap::new(), writable }
    }

    fn add(&mut self, place: PathBuf, mount: Mount) {
        if self.all.get(&place).is_none_or(|old| *old < mount) {
            self.all.insert(place, mount);
        }
    }

    /// Keeps a folder out of sight, even if one above it is shown.
    pub(super) fn hide(&mut self, folder: &Path) {
        if let Some(place) = folder.canonicalize().ok().filter(|it| it.parent().is_some()) {
            self.add(place, Mount::Cover);
        }
    }

    /// Whether `path` exists, and goes through no link that the agent could have made.
    pub(super) fn can_show(&self, path: &Path) -> bool {
        path.exists() && !way_to(path, MOST_LINKS).iter().any(|(step, _)| self.is_agents(step))
    }

    /// Whether the agent can write at `place`, which goes through no link.
    pub(super) fn is_agents(&self, place: &Path) -> bool {
        self.writable.iter().any(|folder| place.starts_with(folder))
    }

    /// Shows what `path` leads to, with the links on the way, and says whether it could.
    pub(super) fn show(&mut self, path: &Path, is_writable: bool) -> bool {
        let Some(place) = path.canonicalize().ok().filter(|_| self.can_show(path)) else {
            return false;
        };
        way_to(path, MOST_LINKS).into_iter().for_each(|(step, mount)| self.add(step, mount));
        self.bind(&place, &place, is_writable);
        true
    }

    /// Shows `from` at `to`, if it exists.
    pub(super) fn bind(&mut self, from: &Path, to: &Path, is_writable: bool) {
        if from.exists() {
            let mount = if is_writable { Mount::Writable } else { Mount::ReadOnly };
            self.add(to.to_owned(), mount(from.to_owned()));
        }
    }

    /// These leave the root still writable.
    pub(super) fn options(&self) -> Vec<String> {
        let mut made: Vec<(&PathBuf, &Mount)> = Vec::new();
        for (place, mount) in &self.all {
            let outer = made.iter().rfind(|it| *it.1 >= Mount::Cover && place.starts_with(it.0));
            let is_needed = match (outer.map(|it| it.1), mount) {
                (_, Mount::Cover) | (Some(Mount::ReadOnly(_)), Mount::Writable(_)) => true,
                (Some(Mount::ReadOnly(_) | Mount::Writable(_)), _) => false,
                _ => true,
            };
            made.extend(is_needed.then_some((place, mount)));
        }
        let mut options =
            ["--tmpfs", "/tmp", "--ro-bind", "/proc/sys", "/proc/sys"].map(str::to_owned).to_vec();
        for (place, mount) in &made {
            let (option, source) = match mount {
                Mount::Folder => ("--dir", None),
                Mount::Link(target) => ("--symlink", Some(target)),
                Mount::Cover => ("--tmpfs", None),
                Mount::ReadOnly(from) => ("--ro-bind", Some(from)),
                Mount::Writable(from) => ("--bind", Some(from)),
            };
            options.extend(
                [option.to_owned()].into_iter().chain(source.map(text)).chain([text(place)]),
            );
        }
        let covers = made.iter().filter(|it| *it.1 == Mount::Cover && it.0 != Path::new("/tmp"));
        options.extend(covers.flat_map(|it| ["--remount-ro".to_owned(), text(it.0)]));
        options
    }
}

/// The links that `path` goes through, and the folders that it leaves by `..`.
fn way_to(path: &Path, links_left: usize) -> Vec<(PathBuf, Mount)> {
    let mut way = Vec::new();
    for step in path.ancestors().take_while(|_| links_left > 0) {
        let Some(folder) = step.parent().and_then(|it| it.canonicalize().ok()) else { continue };
        let Some(place) = step.file_name().map(|name| folder.join(name)) else {
            way.push((folder, Mount::Folder));
            continue;
        };
        if let Ok(target) = fs::read_link(&place) {
            way.extend(way_to(&folder.join(&target), links_left - 1));
            way.push((place, Mount::Link(target)));
        }
    }
    way
}
