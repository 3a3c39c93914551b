//! A repo, a data folder, and the supervisor's sequences of calls.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use ao_core::{
    Environment, Permit, Result,
    ports::{BranchFate, BranchRequest, Removal, Repo, Saved, Site, Workspace, Worktree},
};
use ao_workspace_git::Git;
use tempfile::TempDir;

const NO_USER_CONFIG: [(&str, &str); 3] =
    [("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1"), ("HOME", "/nonexistent")];

pub(crate) struct Scene {
    pub(crate) git: Git,
    pub(crate) repo: Repo,
    pub(crate) home: PathBuf,
    pub(crate) root: TempDir,
}

fn shell(folder: &Path, script: &str) -> std::process::Output {
    let mut shell = Command::new("sh");
    shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs(NO_USER_CONFIG);
    shell
        .env("GIT_EDITOR", "true")
        .current_dir(folder)
        .args(["-ec", &format!("{VERBS}\n{script}")]);
    shell.output().unwrap()
}

/// `commit FILE TEXT` writes a file and commits it.
const VERBS: &str = r#"commit() { echo "$2" > "$1"; git add "$1"; git commit -qm "$1: $2"; }"#;

#[track_caller]
pub(crate) fn sh(folder: &Path, script: &str) -> String {
    let output = shell(folder, script);
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success(),
        "{script}\n{stdout}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    stdout.trim_end().to_owned()
}

/// Whether `probe` succeeds here. If not, the test that asks is skipped.
pub(crate) fn machine_has(what: &str, probe: &str) -> bool {
    let has = shell(TempDir::new().unwrap().path(), probe).status.success();
    assert!(has || std::env::var_os("AO_TEST_ALL").is_none(), "AO_TEST_ALL needs {what}");
    if !has {
        // Not `eprintln!`, which the harness would swallow.
        let notice = format!("SKIPPED: this test needs {what}\n");
        std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
    }
    has
}

/// The options of `git init` for each way in which refs and objects are read.
pub(crate) fn formats() -> Vec<&'static str> {
    let reftable = "--ref-format=reftable";
    // `tests/run` has run these tests with a newer git already.
    let is_old = std::env::var_os("AO_TEST_OLD_GIT").is_some();
    let has = !is_old && machine_has("git 2.45", &format!("git init {reftable}"));
    [""].into_iter().chain(has.then_some(reftable)).collect()
}

pub(crate) async fn until(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

pub(crate) fn request(branch: Option<&str>, base: Option<&str>) -> BranchRequest {
    let mut request = BranchRequest::default();
    (request.branch, request.base) = (branch.map(Into::into), base.map(Into::into));
    request.env = NO_USER_CONFIG.into_iter().collect();
    request
}

pub(crate) fn permit(worktree: &Worktree) -> Permit {
    Permit::for_testing(worktree.site.session.clone())
}

pub(crate) fn kept(saved: &Saved) -> Vec<&str> {
    saved.kept.iter().map(|kept| kept.path.as_str()).collect()
}

fn describe(path: &Path, lines: &mut Vec<String>) {
    let found = path.symlink_metadata().unwrap();
    let content = match fs::read_link(path) {
        Ok(target) => format!("{target:?}"),
        Err(_) if found.is_file() && found.len() < 1 << 20 => {
            fs::read(path).unwrap().escape_ascii().to_string()
        }
        Err(_) if found.is_file() => format!("{} bytes", found.len()),
        Err(_) => String::new(),
    };
    lines.push(format!("{path:?} {:o} {content}", found.mode()));
    if found.is_dir() {
        fs::read_dir(path).unwrap().for_each(|item| describe(&item.unwrap().path(), lines));
    }
}

/// All that must be the same after a restore.
pub(crate) fn fingerprint(folder: &Path) -> Vec<String> {
    let git = "export GIT_OPTIONAL_LOCKS=0; git ls-files -sv --resolve-undo; git status; git status --porcelain=v2 -b; git diff --cached";
    let git = sh(folder, git);
    let mut lines = Vec::new();
    describe(folder, &mut lines);
    lines.sort();
    lines.extend(git.lines().map(str::to_owned));
    lines
}

impl Scene {
    pub(crate) async fn new(script: &str) -> Self {
        Self::with("", "link/data folder", script).await
    }

    /// A repo made by `git init` with `options`, and then by `script`.
    pub(crate) async fn with(options: &str, home: impl AsRef<Path>, script: &str) -> Self {
        let root = TempDir::new().unwrap();
        sh(root.path(), &format!(
            "mkdir real; ln -s real link; git init -q -b main {options} 'link/my app é'; cd link/my*
            git config user.name Tester; git config user.email tester@example.com
            git config commit.gpgSign false; git config core.hooksPath \"$PWD/.git/hooks\"; mkdir -p .git/hooks
            printf '.env\\n*.db\\nnode_modules\\nout/\\n' > .gitignore; mkdir src; echo b > b; echo c > src/c
            git add .; commit a a
            {script}"
        ));
        let home = root.path().join(home);
        let git = Git::new(&home);
        let repo = git.open(&root.path().join("link/my app é/src")).await.unwrap();
        Self { git, repo, home, root }
    }

    /// Runs `script` in the project's own checkout.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        sh(&self.repo.checkout, script)
    }

    pub(crate) fn hook(&self, script: &str) {
        fs::write(self.repo.common_dir.join("hooks/post-checkout"), script).unwrap();
        self.sh("chmod +x .git/hooks/post-checkout");
    }

    /// All of a spawn but the making.
    pub(crate) async fn site(&self, request: BranchRequest) -> Result<Worktree> {
        let origin = self.git.plan(&self.repo, &request).await?;
        let id = self.git.claim(&self.repo, &"app".parse()?, 1).await?;
        let path = self.home.join(format!("worktrees/app/{id}"));
        let keep = self.home.join(format!("sessions/{id}/kept"));
        let branch = request.branch.unwrap_or_else(|| format!("ao/{id}/topic"));
        let mut env: Environment = request.env;
        env.set("AO_SESSION_ID", id.as_str());
        Ok(Worktree::new(Site::new(id, self.repo.clone(), path, branch, &origin), keep, env))
    }

    /// A session whose agent has run `script`.
    pub(crate) async fn spawn(&self, script: &str) -> Worktree {
        let worktree = self.site(request(None, None)).await.unwrap();
        self.git.make(&worktree, None).await.unwrap();
        sh(&worktree.site.path, script);
        worktree
    }

    pub(crate) async fn save(&self, worktree: &Worktree, generation: u32) -> Saved {
        self.git.save(worktree, generation, &["node_modules".into()]).await.unwrap()
    }

    pub(crate) async fn remove(
        &self,
        worktree: &Worktree,
        saved: Option<&Saved>,
    ) -> (Removal, BranchFate) {
        let removal = self.git.remove(&permit(worktree), worktree, saved).await.unwrap();
        (removal, self.git.retire_branch(&permit(worktree), worktree, None).await.unwrap())
    }

    pub(crate) async fn kill(&self, worktree: &Worktree) -> Saved {
        let saved = self.save(worktree, 1).await;
        self.remove(worktree, Some(&saved)).await;
        saved
    }

    /// Twice: kills, collects garbage, restores, and finds all as it was.
    pub(crate) async fn survives(&self, worktree: &Worktree) -> Saved {
        let (folder, mut first) = (&worktree.site.path, None);
        let before = fingerprint(folder);
        for generation in 1..=2 {
            let saved = self.save(worktree, generation).await;
            assert_eq!(self.remove(worktree, Some(&saved)).await.0, Removal::Removed);
            assert!(!folder.exists());
            self.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
            self.git.make(worktree, Some(&saved)).await.unwrap();
            assert_eq!(fingerprint(folder), before, "after restore {generation}");
            self.sh("git fsck --no-dangling");
            first.get_or_insert(saved);
        }
        first.unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_no_session_is_left(&self) {
        assert_eq!(self.sh("git worktree list | wc -l; git branch --list 'ao/*'").trim(), "1");
        assert_eq!(fs::read_dir(self.home.join("worktrees/app")).map_or(0, Iterator::count), 0);
    }
}
