//! Where a mirror's history is cut off. That follows a shallow clone as it is deepened.

use std::{collections::BTreeSet, path::Path};

use ao_core::Result;

use super::objects;
use crate::{disk, git::*};

/// The file of a git directory that lists the commits whose parents it lacks.
pub(super) const SHALLOW: &str = "shallow";

fn read(git_dir: &Path) -> Result<BTreeSet<String>> {
    let list = disk::read(&git_dir.join(SHALLOW))?.unwrap_or_default();
    Ok(text(&list).lines().map(str::to_owned).collect())
}

/// Makes the list in `template`, which is the project's, the one that the mirror is to get. Returns the
/// commits at which only the mirror's history is cut off. It stays so until it has been sent their parents.
pub(super) fn follow(mirror: &Repository, template: &Path) -> Result<Vec<String>> {
    let (mut cuts, mut own) = (read(template)?, Vec::new());
    for commit in read(&mirror.common_dir)?.difference(&cuts) {
        if objects::find(mirror, commit)?.is_some() {
            // Only the object itself still names them.
            let object = mirror.git(&["cat-file", "commit", commit]).text()?;
            let parents = object.lines().skip(1).map_while(|line| line.strip_prefix("parent "));
            if !objects::has_all(mirror, &Vec::from_iter(parents.map(str::to_owned)))? {
                own.push(commit.clone());
            }
        }
    }
    cuts.extend(own.clone());
    if cuts.is_empty() {
        return disk::delete_file(&mirror.common_dir.join(SHALLOW)).and(Ok(own));
    }
    let list: String = cuts.into_iter().map(|commit| commit + "\n").collect();
    disk::write(&template.join(SHALLOW), list).and(Ok(own))
}
