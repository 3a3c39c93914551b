//! What a mirror gets beside commits: some settings, and the files that a worktree takes from the
//! project's checkout. It gets no remote, and nothing that logs in to one.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use ao_core::Result;

use super::{
    objects,
    shallow::{self, SHALLOW},
    tags,
    types::*,
};
use crate::{
    disk::{self, IoContext},
    git::*,
    included_files,
};

/// The starts of the settings that say how files are stored, and how commits are made.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "user.name", "user.email", "author.", "committer.", "core.autocrlf", "core.eol", "core.whitespace",
    "core.commentchar", "filter.", "merge.", "rebase.", "rerere.", "pull.", "i18n.",
];

/// `commit` is the one that will be checked out, and `local` are the agent's own files. A mirror that
/// `is_here` can run this machine's hooks. What is made for the parcel is written in `folder`.
pub(crate) fn describe(
    repo: &Repository,
    commit: &str,
    local: &[PathBuf],
    is_here: bool,
    folder: &Path,
) -> Result<(Template, Parcel)> {
    let config = repo.config()?;
    let settings = config.iter().filter(|(key, _)| SETTINGS.iter().any(|it| key.starts_with(it)));
    let object_format = repo.setting("extensions.objectformat")?.map(str::to_owned);
    let has_tags = !tags::names(repo)?.is_empty();
    let mut template = Template { settings: settings.cloned().collect(), object_format, has_tags };
    let hooks_path = repo.setting("core.hookspath")?.map(|it| with_home(repo, it));
    let in_checkout = hooks_path
        .as_ref()
        .filter(|it| it.is_relative())
        .map(|it| it.to_string_lossy().into_owned());
    template.settings.extend(in_checkout.clone().map(|path| ("core.hooksPath".to_owned(), path)));

    let (git, checkout) = (Path::new(GIT), Path::new(CHECKOUT));
    let mut parcel: Parcel = [SHALLOW, "info/attributes", "git-crypt/keys"]
        .map(|name| (git.join(name), repo.common_dir.join(name)))
        .into();
    if is_here && in_checkout.is_none() {
        let hooks = disk::list(&hooks_path.unwrap_or(repo.common_dir.join("hooks")))?;
        let hooks = hooks.iter().filter(|it| it.path().extension().is_none_or(|it| it != "sample"));
        parcel.extend(hooks.filter_map(|it| {
            Some((git.join("hooks").join(it.file_name()), it.path().canonicalize().ok()?))
        }));
    }
    let included = included_files::find(repo, folder, local, in_checkout.as_deref())?;
    parcel
        .extend(included.iter().flatten().map(|it| (it.under(checkout), it.under(&repo.checkout))));
    parcel.extend(
        repo.checkout
            .join(".worktreeinclude")
            .canonicalize()
            .map(|it| (checkout.join(".worktreeinclude"), it)),
    );
    parcel.retain(|(_, path)| path.symlink_metadata().is_ok());

    disk::write(&folder.join(GIT).join("info/exclude"), excluded(repo)?)?;
    disk::write(&folder.join(CHECKOUT).join(".gitignore"), "*\n")?;
    let commit = CommitId::new(commit);
    add_submodules(repo, &commit, &folder.join(CHECKOUT))?;
    if is_here {
        objects::fetch_promised(repo, None, &commit)?;
    }
    parcel.splice(..0, [GIT, CHECKOUT].map(|name| (name.into(), folder.join(name))));
    Ok((template, parcel))
}

fn with_home(repo: &Repository, path: &str) -> PathBuf {
    let home = repo.operation.env.get("HOME").map(PathBuf::from).or_else(std::env::home_dir);
    path.strip_prefix("~/").zip(home).map_or(path.into(), |(rest, home)| home.join(rest))
}

/// The user's own patterns to ignore, and then the repo's.
fn excluded(repo: &Repository) -> Result<Vec<u8>> {
    let usual =
        repo.operation.env.get("XDG_CONFIG_HOME").unwrap_or("~/.config").to_owned() + "/git/ignore";
    let own = with_home(repo, repo.setting("core.excludesfile")?.unwrap_or(&usual));
    let files =
        [own, repo.common_dir.join("info/exclude")].map(|path| fs::read(path).unwrap_or_default());
    Ok(files.join(&b'\n'))
}

/// Gives `folder` a repo of one commit for each submodule of `commit` that the checkout has.
fn add_submodules(repo: &Repository, commit: &CommitId, folder: &Path) -> Result<()> {
    if repo.refs.object_at(commit, ".gitmodules")?.is_none() {
        return Ok(());
    }
    for (path, item) in list_tree(repo, &["-r", commit])?
        .iter()
        .filter(|it| it.1.mode == SUBMODULE && it.0.is_plain())
    {
        let mut source = ao_core::ports::Repo::default();
        source.checkout = path.under(&repo.checkout);
        let Some(git_dir) = disk::git_dir_of(&source.checkout) else { continue };
        source.common_dir = git_dir;
        let source = Repository::new(repo.operation.clone(), source);
        let (git_dir, recorded) = (path.under(folder).join(".git"), source.refs.commit(&item.id)?);
        // Without the recorded commit it still gets a repo, so that its checkout fails and says so.
        let Some(commit) = recorded.or(source.refs.target("HEAD")?) else { continue };
        disk::make_folder(&git_dir.join("refs"))?;
        ["HEAD", SHALLOW]
            .iter()
            .try_for_each(|name| disk::write(&git_dir.join(name), format!("{commit}\n")))?;
        let pack = git_dir.join("objects/pack/pack-submodule.pack");
        disk::make_parent(&pack)?;
        let objects = source.git(&["rev-list", "--objects", "--no-walk", &commit]).bytes()?;
        let file = File::create(&pack).context("write", &pack)?;
        source.git(&["pack-objects", "--quiet", "--stdout"]).input(objects).writing(file).run()?;
        source.git(&["index-pack"]).args([pack]).run()?;
        add_submodules(&source, &commit, &path.under(folder))?;
    }
    Ok(())
}

/// Makes the mirror, or brings it up to date, from the parcel that has arrived in `folder`. It reads
/// the project's own objects at `borrowed`, if they can be seen from here. Returns the commits
/// whose history the project has and the mirror lacks.
pub(crate) fn apply(
    repo: &Repository,
    template: &Template,
    folder: &Path,
    borrowed: Option<&Path>,
) -> Result<Vec<String>> {
    let _lock = repo.lock()?;
    let git_dir = &repo.common_dir;
    ["objects/pack", "refs/heads"]
        .iter()
        .try_for_each(|name| disk::make_folder(&git_dir.join(name)))?;
    if let Some(objects) = borrowed {
        // libgit2 cannot read a quoted path here.
        disk::write(&git_dir.join("objects/info/alternates"), format!("{}\n", objects.display()))?;
    }
    disk::write(&folder.join(GIT).join("ao.config"), as_config(&template.settings))?;
    if !repo.exists()? {
        let format =
            template.object_format.iter().map(|it| ("extensions.objectformat", it.as_str()));
        let own = [
            (
                "core.repositoryformatversion",
                if template.object_format.is_some() { "1" } else { "0" },
            ),
            ("core.bare", "true"),
            ("core.logallrefupdates", "true"),
            ("include.path", "ao.config"),
        ];
        disk::write(
            &git_dir.join("config"),
            as_config(&own.into_iter().chain(format).collect::<Vec<_>>()),
        )?;
        disk::write(&git_dir.join("HEAD"), "ref: refs/heads/ao-mirror\n")?;
    }
    if !template.has_tags {
        tags::withdraw(repo)?;
    }
    let cut_off = shallow::follow(repo, &folder.join(GIT))?;
    // Other sessions' git may be reading these, so each is replaced in one step.
    for file in walkdir::WalkDir::new(folder.join(GIT))
        .into_iter()
        .flatten()
        .filter(|it| it.file_type().is_file())
    {
        let place = git_dir.join(file.path().strip_prefix(folder.join(GIT)).unwrap_or(file.path()));
        let draft = disk::with_suffix(&place, ".ao-draft");
        disk::make_parent(&place)?;
        fs::copy(file.path(), &draft)
            .context("write", &draft)
            .and_then(|_| disk::rename(&draft, &place))?;
    }
    disk::delete_all(&repo.checkout).and_then(|()| disk::make_parent(&repo.checkout))?;
    disk::rename(&folder.join(CHECKOUT), &repo.checkout).and(Ok(cut_off))
}

/// The text of a file of git's settings.
fn as_config(settings: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n"))
    };
    let entry = |(key, value): &(_, _)| {
        let (section, name) = AsRef::<str>::as_ref(key).rsplit_once('.')?;
        let heading = section
            .split_once('.')
            .map_or(section.to_owned(), |(first, rest)| format!("{first} {}", quoted(rest)));
        Some(format!("[{heading}]\n\t{name} = {}\n", quoted(AsRef::<str>::as_ref(value))))
    };
    settings.iter().filter_map(entry).collect()
}
