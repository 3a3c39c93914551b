//! A real repo as a fixture.

use std::{
    any::Any,
    path::{Path, PathBuf},
    process::Command,
};

use ao_actors::{
    Environment,
    ports::{Site, Workspace},
    testkit::conformance::WorkspaceFixture,
};
use ao_workspace_git::Git;
use tempfile::TempDir;

pub(crate) struct Checkout(TempDir);

impl Checkout {
    pub(crate) fn new() -> Self {
        let checkout = Self(TempDir::new().unwrap());
        checkout.run(
            checkout.0.path(),
            "git init -q -b main app; cd app
             git config user.name Tester; git config user.email tester@example.com
             printf '.env\\nnode_modules\\n' > .gitignore; git add .; git commit -qm first",
        );
        checkout
    }

    fn run(&self, folder: &Path, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.env_clear().envs(self.environment().iter()).current_dir(folder);
        let output = shell.args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }
}

impl WorkspaceFixture for Checkout {
    fn workspace(&self) -> impl Workspace {
        Git::new(self.home())
    }

    fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    fn repo(&self) -> PathBuf {
        self.0.path().join("app")
    }

    fn environment(&self) -> Environment {
        let mut env = Environment::from_iter([("PATH", std::env::var("PATH").unwrap())]);
        env.set("HOME", self.0.path().to_string_lossy());
        env.extend([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        env
    }

    fn commit(&self, site: &Site) -> String {
        self.run(&site.path, "git add -A; git commit -qm work; git rev-parse HEAD")
    }

    fn block_saving(&self, site: &Site) -> Option<Box<dyn Any>> {
        let flag = TempDir::new().unwrap();
        let filter = format!("while [ -e {} ]; do sleep 0.1; done; cat", flag.path().display());
        let script = format!(
            "git config filter.hang.clean '{filter}'; echo '* filter=hang' > .gitattributes"
        );
        self.run(&site.path, &script);
        Some(Box::new(flag))
    }

    fn move_branch(&self, branch: &str) {
        let script = format!(
            "from=$(git rev-parse -q --verify refs/heads/{branch} || echo main)
             git branch -f {branch} $(git commit-tree -p $from -m {branch} $from^{{tree}})"
        );
        self.run(&self.repo(), &script);
    }
}
