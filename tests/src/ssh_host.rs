//! A real OpenSSH server, with its own network, processes, `/tmp` and user.

use std::{
    fs::File,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use crate::{Call, Lab, Process, eventually, is_isolated, needs, needs_root, processes, succeeds};

/// `ssh NAME` in the lab logs in to it, as the user `agent`. Dropping it switches it off.
#[derive(Debug)]
pub struct SshHost {
    /// Its name, in ssh's config and as its host name.
    pub name: String,
    number: u8,
    folder: PathBuf,
    boot: Command,
    running: Option<Child>,
}

impl SshHost {
    /// Where the hosts reach the test.
    pub const TEST_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 77, 0, 1);
    /// The options of `unshare` for a host, and for its test. When either ends, the kernel ends all that it has started.
    pub const NAMESPACES: [&str; 4] = ["--mount", "--pid", "--mount-proc", "--kill-child"];

    /// Whether this test can start hosts. If it is not yet isolated, a copy that is has run by then.
    pub fn can_start() -> bool {
        if is_isolated() {
            let address = Self::TEST_ADDRESS;
            assert!(succeeds(&format!(
                "mount -t tmpfs tmpfs /run && ip address add {address}/32 dev lo"
            )));
            return true;
        }
        let has_tools = || succeeds("command -v sshd && command -v ip && command -v ssh");
        if needs_root() && needs("sshd, ssh and ip", has_tools()) {
            crate::run_isolated(&Self::NAMESPACES);
        }
        false
    }

    /// Starts one. Each host of a test needs another `number`, from 1.
    pub fn start(lab: &Lab, name: &str, number: u8) -> Self {
        assert!(is_isolated(), "a host changes the network of whoever starts it");
        let (folder, all) = (lab.path("hosts").join(name), lab.path("hosts").display().to_string());
        let address = format!("10.77.{number}.2");
        lab.write(folder.join("home/.profile"), "PATH=/opt/lab/bin:$PATH\n");
        lab.program("ssh", &format!(r#"exec /usr/bin/ssh -F {all}/config "$@""#));
        lab.repo_at(&folder).sh(&format!(
            r#"
            if [ ! -e ../key ]; then
                ssh-keygen -q -t ed25519 -N '' -f ../key
                printf '%s\n' 'User agent' 'IdentityFile {all}/key' 'UserKnownHostsFile {all}/known' >../config
            fi
            ssh-keygen -q -t ed25519 -N '' -f key
            echo "{address} $(cat key.pub)" >>../known
            printf '%s\n' 'Host {name}' 'HostName {address}' >>../config

            mkdir -p home/.ssh home/.local/bin
            cp ../key.pub home/.ssh/authorized_keys
            ln -s /opt/lab/bin/ao home/.local/bin/ao
            chown -hR 4242:4242 home

            ip netns add {name}
            ip link add to-{name} address 02:00:00:00:00:01 up type veth peer eth0 address 02:00:00:00:00:02 netns {name}
            ip address add 10.77.{number}.1/24 dev to-{name}
            printf '%s\n' 'link set lo up' 'link set eth0 up' 'address add {address}/24 dev eth0' \
                'route add default via 10.77.{number}.1' | ip -netns {name} -batch -
            "#,
        ));

        let mut boot = Command::new("ip");
        boot.args(["netns", "exec", name, "unshare", "--uts", "--ipc"]).args(Self::NAMESPACES);
        boot.args(["sh", "-c", include_str!("ssh_host.sh"), "init", name]);
        boot.args([&folder, &lab.far_folder(), &lab.path("bin/ao")]);
        boot.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools/agents"));
        boot.env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
        let mut host = Self { name: name.to_owned(), number, folder, boot, running: None };
        host.switch_on(lab);
        host
    }

    /// Starts it again, with the files of its user as they were.
    pub fn switch_on(&mut self, lab: &Lab) {
        let log = File::create(self.folder.join("log")).unwrap();
        self.boot.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
        self.running = Some(self.boot.spawn().unwrap());
        lab.await_file(self.folder.join("log"), "Server listening");
    }

    /// Ends all of its processes at once, as a power cut does.
    pub fn switch_off(&mut self) {
        let all = self.processes();
        if let Some(mut running) = self.running.take() {
            running.kill().and_then(|()| running.wait()).unwrap();
        }
        eventually("the host was off", || !all.iter().any(Process::is_alive));
    }

    /// Has every packet to and from it dropped with no error, or delivered again.
    pub fn set_cut(&self, is_cut: bool) {
        // No interface has the address that then begins with 06.
        let (Self { name, number, .. }, start) = (self, if is_cut { "06" } else { "02" });
        assert!(succeeds(&format!(
            "ip neighbour replace 10.77.{number}.2 lladdr {start}:00:00:00:00:02 dev to-{name} &&
            ip -netns {name} neighbour replace 10.77.{number}.1 lladdr {start}:00:00:00:00:01 dev eth0"
        )));
    }

    /// A shell script that runs there, over a connection of its own.
    pub fn sh(&self, lab: &Lab, script: &str) -> Call {
        lab.command("ssh", ["-o", "BatchMode=yes", &self.name, "sh", "-e"]).stdin(script)
    }

    /// Its user's home folder, as the test sees it.
    pub fn home(&self) -> PathBuf {
        self.folder.join("home")
    }

    /// All of its processes.
    pub fn processes(&self) -> Vec<Process> {
        processes::with_descendants(|it| {
            self.running.as_ref().is_some_and(|own| own.id() == it.pid)
        })
    }

    /// How often somebody has logged in since it was switched on.
    pub fn logins(&self, lab: &Lab) -> usize {
        lab.read(self.folder.join("log")).matches("Accepted publickey").count()
    }
}

impl Drop for SshHost {
    fn drop(&mut self) {
        self.switch_off();
    }
}
