//! A lab whose scripted agents run somewhere else.

use std::ops::Deref;

use ao_tests::{Call, Lab, Namespace, SshHost, WORK, eventually, needs_root};

use super::{Far, has_sandbox};
use crate::agents::{PUPPET, await_idle, puppet_lab};

/// HEAD, the index, the status, and every file.
const FINGERPRINT: &str = r"
git rev-parse HEAD --symbolic-full-name HEAD; git ls-files --stage; git status --porcelain --ignored
find . -name .git -prune -o -type f -printf '%p %m ' -exec md5sum {} \; -o -type l -printf '%p %l\n' | sort";

pub(super) struct Scene {
    // It goes first, since it has files in the lab.
    pub far: Far,
    pub lab: Lab,
}

impl Deref for Scene {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl Scene {
    pub(super) fn sandboxed_as_root() -> Option<Self> {
        (needs_root() && has_sandbox()).then(|| Self::new(Far::Sandbox, puppet_lab()))
    }

    pub(super) fn sandboxed() -> Option<Self> {
        let mut lab = has_sandbox().then(puppet_lab)?;
        if rustix::process::geteuid().is_root() {
            lab.give_to_nobody();
        }
        Some(Self::new(Far::Sandbox, lab))
    }

    pub(super) fn on_hosts() -> Option<Self> {
        let lab = SshHost::can_start().then(puppet_lab)?;
        Some(Self::new(Far::hosts(&lab, &["one", "two"]), lab))
    }

    pub(super) fn in_pods() -> Option<Self> {
        let mut lab = Namespace::can_be_made().then(puppet_lab)?;
        Some(Self::new(Far::cluster(&mut lab), lab))
    }

    fn new(far: Far, lab: Lab) -> Self {
        if !matches!(far, Far::Sandbox) {
            lab.far_program("puppet", include_str!("../agents/puppet.sh"));
        }
        let scene = Self { far, lab };
        scene.settings("");
        scene
    }

    /// Writes the user's settings, with those of the puppet and the place.
    pub(super) fn settings(&self, own: &str) {
        self.lab.settings(&format!("{own}\n{}{PUPPET}", self.far.settings()));
    }

    pub(super) fn is_sandbox(&self) -> bool {
        matches!(self.far, Far::Sandbox)
    }

    pub(super) fn host(&mut self, number: usize) -> &mut SshHost {
        let Far::Hosts(hosts) = &mut self.far else { panic!("it has no ssh host") };
        &mut hosts[number]
    }

    pub(super) fn spawning(&self, flags: &[&str]) -> Call {
        self.ao(["spawn", if self.is_sandbox() { "--sandbox" } else { "--host=one" }]).args(flags)
    }

    /// Spawns the puppet there, and waits until it is idle.
    #[track_caller]
    pub(super) fn start(&self, flags: &[&str]) -> String {
        let id = self.spawning(flags).ok();
        await_idle(self, &id);
        id
    }

    /// A script that a person runs in the session's worktree.
    pub(super) fn exec(&self, id: &str, script: &str) -> Call {
        self.ao(["exec", id, "--", "sh", "-ec", script])
    }

    /// Has the agent itself run a script, as one turn. Gives what that printed, as `Err` if it failed.
    #[track_caller]
    pub(super) fn agent_tries(&self, id: &str, script: &str) -> Result<String, String> {
        self.exec(id, "cat > ~/order.$AO_SESSION_ID").stdin(script).ok();
        let run = format!(
            "run sh -e ~/order.{id} </dev/null >~/said.{id} 2>&1; echo \" $?\" >>~/said.{id}"
        );
        self.ao(["send", id, "--wait", &run]).ok();
        let said = self.exec(id, "cat ~/said.$AO_SESSION_ID").ok();
        let (printed, status) = said.rsplit_once(' ').unwrap();
        if status == "0" { Ok(printed.trim_end().to_owned()) } else { Err(printed.to_owned()) }
    }

    #[track_caller]
    pub(super) fn agent_runs(&self, id: &str, script: &str) -> String {
        self.agent_tries(id, script).unwrap()
    }

    /// Leaves work of many kinds, and gives its fingerprint.
    #[track_caller]
    pub(super) fn work(&self, id: &str) -> String {
        self.exec(id, WORK).ok();
        self.fingerprint(id)
    }

    #[track_caller]
    pub(super) fn fingerprint(&self, id: &str) -> String {
        self.exec(id, FINGERPRINT).ok()
    }

    /// Waits until a branch of the project's repo has a commit with this subject.
    #[track_caller]
    pub(super) fn await_commit(&self, subject: &str) {
        eventually(&format!("the repo had {subject:?}"), || {
            self.app().git(["log", "--branches", "--format=%s"]).lines().any(|it| it == subject)
        });
    }

    /// Ends every session, and checks that nothing of them is left.
    #[track_caller]
    pub(super) fn finish(&self) {
        for session in self.sessions().iter().filter(|it| it["state"] != "terminated") {
            self.ao([
                "kill",
                "--force",
                "--include-orchestrator",
                "--yes",
                session["id"].as_str().unwrap(),
            ])
            .ok();
        }
        self.far.assert_is_empty(self);
    }
}
