//! A test's own namespace in the cluster that `tests/kubernetes/cluster` runs.

use std::{
    env,
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    path::Path,
    process::Command,
    sync::{Arc, Condvar, Mutex},
    thread,
};

use serde_json::{Value, json};

use crate::{Call, Lab, eventually, tell};

/// A claim that is deleted does not give its volume back.
const VOLUMES: usize = 40;

/// Whether the way to the cluster is cut.
type Cut = Arc<(Mutex<bool>, Condvar)>;

/// The lab's `kubectl` has the rights of `deploy/role.yaml` in it, and no others.
#[derive(Debug)]
pub struct Namespace {
    /// Its name, which is also that of its storage class.
    pub name: String,
    cut: Cut,
}

impl Namespace {
    /// An image with git, tmux and the `ao` under test.
    pub const IMAGE: &str = "localhost/ao-test:1";
    /// Where pods reach the test.
    pub const TEST_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 88, 0, 1);

    /// Whether there is a cluster.
    pub fn can_be_made() -> bool {
        let has = env::var_os("AO_TEST_CLUSTER").is_some();
        if !has {
            tell("SKIPPED, since it runs under `tests/kubernetes/run`");
        }
        has
    }

    /// Makes it, with the file `~/pod.json`: a template that gives pods the lab's programs and the agents.
    pub fn new(lab: &mut Lab) -> Self {
        let name = lab.path("").file_name().unwrap().to_string_lossy().to_lowercase();
        let (this, source) =
            (Self { name, cut: Cut::default() }, Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
        let (name, admin) = (&this.name, |line: &str| this.admin(lab, line).ok());
        admin(&format!("create namespace {name}"));
        admin(&format!("create --filename {}", source.join("deploy/role.yaml").display()));
        admin("create serviceaccount person");
        admin(&format!("create rolebinding person --role ao --serviceaccount {name}:person"));
        this.add_volumes(lab);

        let server = format!("https://127.0.0.1:{}", relay(this.cut.clone()));
        let authority = env::var("AO_TEST_CLUSTER").unwrap() + "/identity.crt";
        let config = json!({
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": name}}],
            "clusters": [{"name": "lab", "cluster": {"server": server, "certificate-authority": authority}}],
            "users": [{"name": "lab", "user": {"token": admin("create token person")}}],
        });
        let shared = [
            ("lab", lab.far_folder()),
            ("agents", source.join("target/tools/agents").canonicalize().unwrap()),
        ];
        let volumes =
            shared.each_ref().map(|(name, path)| json!({"name": name, "hostPath": {"path": path}}));
        let mounts = shared
            .each_ref()
            .map(|(name, _)| json!({"name": name, "mountPath": format!("/opt/{name}")}));
        let template = json!({"spec": {"volumes": volumes, "containers": [{"name": "agent", "volumeMounts": mounts}]}});
        lab.write("home/pod.json", template.to_string());
        eventually("pods could be made", || {
            this.admin(lab, "get serviceaccount default").run().code == Some(0)
        });
        lab.write("home/.kube/config", config.to_string());
        this
    }

    fn add_volumes(&self, lab: &Lab) {
        let volume = |number| {
            let folder = lab.path(format!("volumes/{number}"));
            std::fs::create_dir_all(&folder).unwrap();
            let anywhere = json!([{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}]);
            json!({
                "apiVersion": "v1",
                "kind": "PersistentVolume",
                "metadata": {"name": format!("{}-{number}", self.name)},
                "spec": {
                    "storageClassName": self.name,
                    "capacity": {"storage": "10Gi"},
                    "accessModes": ["ReadWriteOnce"],
                    "local": {"path": folder},
                    "nodeAffinity": {"required": {"nodeSelectorTerms": anywhere}},
                },
            })
        };
        let all = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter((0..VOLUMES).map(volume))});
        self.admin(lab, "create --validate=false --filename -").stdin(all.to_string()).ok();
    }

    /// The administrator's `kubectl` in this namespace. No word of `line` holds a space.
    pub fn admin(&self, lab: &Lab, line: &str) -> Call {
        lab.command("kubectl", self.admin_options()).args(line.split(' '))
    }

    fn admin_options(&self) -> [String; 2] {
        let folder = env::var("AO_TEST_CLUSTER").unwrap();
        [format!("--kubeconfig={folder}/admin.yaml"), format!("--namespace={}", self.name)]
    }

    /// Its objects of these kinds.
    pub fn objects(&self, lab: &Lab, kinds: &str) -> Vec<Value> {
        let mut list = self.admin(lab, &format!("get {kinds} --output json")).exits(0).json();
        serde_json::from_value(list["items"].take()).unwrap()
    }

    /// Has nothing pass between the lab and the cluster, with no error, or lets it pass again.
    pub fn set_cut(&self, is_cut: bool) {
        *self.cut.0.lock().unwrap() = is_cut;
        self.cut.1.notify_all();
    }
}

/// It must be dropped before its lab, which holds its volumes.
impl Drop for Namespace {
    fn drop(&mut self) {
        let mut kubectl = Command::new("kubectl");
        kubectl.args(self.admin_options()).args(["delete", "pods", "--all", "--grace-period=1"]);
        kubectl.env("KUBECACHEDIR", env::var("AO_TEST_CLUSTER").unwrap() + "/cache").output().ok();
    }
}

/// Passes connections on to the cluster's server, and gives its own port.
fn relay(cut: Cut) -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect((Ipv4Addr::LOCALHOST, 6443)).unwrap();
            for [from, to] in [[&client, &server], [&server, &client]] {
                let (from, to, cut) =
                    (from.try_clone().unwrap(), to.try_clone().unwrap(), cut.clone());
                thread::spawn(move || pass(from, to, &cut));
            }
        }
    });
    port
}

fn pass(mut from: TcpStream, mut to: TcpStream, cut: &Cut) -> io::Result<()> {
    let mut bytes = [0; 32 << 10];
    to.set_nodelay(true)?;
    loop {
        let count = from.read(&mut bytes).unwrap_or(0);
        drop(cut.1.wait_while(cut.0.lock().unwrap(), |is_cut| *is_cut));
        if count == 0 {
            return to.shutdown(Shutdown::Write);
        }
        to.write_all(&bytes[..count])?;
    }
}
