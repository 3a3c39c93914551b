//! The folder that a lab shares with its hosts and its pods, which have it as `/opt/lab`.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use crate::Lab;

/// Stands before the real `ao`, and arms the next bridge with a fail point.
const AO: &str = r#"
if [ "$1 $#" = "bridge 3" ] && [ -e /opt/lab/fail-at ]; then
    export AO_FAIL_AT="$(cat /opt/lab/fail-at)"
    # kubectl hangs up once nothing holds its standard error.
    exec 3>&2 2>>/opt/lab/last-words
fi
exec /opt/real/ao "$@""#;

impl Lab {
    /// Makes that folder if need be. Its `bin` is first on the `PATH` there.
    pub(crate) fn far_folder(&self) -> PathBuf {
        let folder = self.path("far");
        if !folder.exists() {
            fs::create_dir_all(folder.join("bin")).unwrap();
            fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
            self.far_program("ao", AO);
        }
        folder
    }

    /// Puts a shell script on the `PATH` of the hosts and the pods.
    pub fn far_program(&self, name: &str, script: &str) {
        let place = self.far_folder().join("bin").join(name);
        fs::rename(self.program(".far", script), place).unwrap();
    }

    /// Has every bridge that starts on a host or in a pod die at `point`, until one has.
    pub fn arm_bridges(&self, point: &str) {
        let words = self.write("far/last-words", "");
        fs::set_permissions(words, fs::Permissions::from_mode(0o666)).unwrap();
        self.write("far/fail-at", point);
    }

    /// Waits until one has.
    #[track_caller]
    pub fn await_bridges_death(&self) {
        self.await_file("far/last-words", &format!("dying at {}\n", self.read("far/fail-at")));
        fs::remove_file(self.path("far/fail-at")).unwrap();
    }
}
