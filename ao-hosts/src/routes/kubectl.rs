//! Running the user's own `kubectl` on one namespace of a cluster.

use std::time::Duration;

use ao_core::{Cluster, Environment, Error, ErrorCode, Result, SessionId, ports::Lazy};
use serde_json::Value;
use tokio::process::Command;

use crate::link::{last_words, run};

/// The labels of what `ao` makes: the id of the data folder and host, and the name of the session's pod.
pub(super) const OWNER: &str = "ao/owner";
pub(super) const SESSION: &str = "ao/session";
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// What the user must be allowed, as `deploy/role.yaml` has it.
#[rustfmt::skip]
const NEEDS: [[&str; 2]; 8] = [
    ["create", "pods"], ["get", "pods"], ["list", "pods"], ["delete", "pods"], ["create", "pods/exec"],
    ["create", "persistentvolumeclaims"], ["list", "persistentvolumeclaims"], ["delete", "persistentvolumeclaims"],
];

#[derive(Clone, Debug)]
pub(crate) struct Kubectl {
    pub(crate) cluster: Cluster,
    /// The host's name.
    pub(crate) host: String,
    /// The value of the label [`OWNER`].
    pub(crate) owner: String,
    pub(crate) env: Lazy<Environment>,
}

impl Kubectl {
    /// The start of a command line, which needs no variable.
    pub(super) fn words(&self) -> Vec<String> {
        let Cluster { context, namespace, kubeconfig, .. } = &self.cluster;
        let files = kubeconfig.iter().flat_map(|it| ["env".to_owned(), format!("KUBECONFIG={it}")]);
        let options = [("context", context), ("namespace", namespace)].into_iter();
        files
            .chain(["kubectl".to_owned()])
            .chain(options.filter_map(|(name, it)| Some(format!("--{name}={}", it.as_ref()?))))
            .collect()
    }

    pub(super) fn command(&self, arguments: &[&str]) -> Command {
        let words = self.words();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(arguments).envs(self.env.read().unwrap_or_default().iter());
        command
    }

    /// What it prints. A refusal of the cluster's is an error of its own kind, which no retry mends.
    pub(super) async fn run(&self, arguments: &[&str], input: &str) -> Result<String> {
        let unreachable = |why: &str| {
            Error::new(ErrorCode::HostUnreachable, format!("{} does not answer: {why}", self.host))
                .hint("check it with `kubectl`")
        };
        let output = run(self.command(arguments), input.as_bytes(), TIME_LIMIT).await?;
        let output = output.ok_or_else(|| unreachable("kubectl took too long"))?;
        let why = last_words(&output.stderr);
        match output.status.code() {
            Some(0) => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
            Some(127) => Err(Error::new(ErrorCode::ProgramNotFound, "kubectl is not installed")
                .hint("install it, then run `ao restart`")),
            _ if why.contains(" is invalid")
                || why.contains("(BadRequest)")
                || arguments.contains(&"--local") =>
            {
                Err(Error::new(
                    ErrorCode::InvalidSettings,
                    format!("{} has refused a pod or a claim: {why}", self.host),
                )
                .hint(format!("mend [hosts.{}] in your config.toml", self.host)))
            }
            _ => Err(unreachable(&why)),
        }
    }

    /// The objects of these kinds that have this data folder's label, and that of the pod `name` if one is given.
    pub(super) async fn list(&self, kinds: &str, name: Option<&str>) -> Result<Vec<Value>> {
        let listed = self.run(&["get", kinds, "--output=json", &self.selector(name)], "").await?;
        let mut list: Value = serde_json::from_str(&listed).unwrap_or_default();
        serde_json::from_value(list["items"].take()).map_err(|error| {
            Error::new(ErrorCode::HostUnreachable, format!("kubectl printed no list: {error}"))
        })
    }

    /// Only what has both labels is ever deleted, whatever else has that name.
    pub(super) fn selector(&self, name: Option<&str>) -> String {
        let session = name.map(|name| format!(",{SESSION}={name}")).unwrap_or_default();
        format!("--selector={OWNER}={}{session}", self.owner)
    }

    /// The name of a session's pod and claim. A project's id may hold `_`, and a name may not.
    pub(super) fn name_for(&self, session: &SessionId) -> String {
        let plain = session.as_str().replace('_', "-");
        let end = plain[plain.len().saturating_sub(50)..].trim_start_matches('-');
        format!("ao-{end}-{:08x}", crc32fast::hash(format!("{} {session}", self.owner).as_bytes()))
    }

    /// Fills in the context and the namespace, checks what the user may do there, and names the cluster's version.
    pub(crate) async fn examine(&mut self) -> Result<String> {
        if self.cluster.image.trim().is_empty() {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                "a cluster needs an image for its pods",
            )
            .hint("add --image"));
        }
        let config = self.run(&["config", "view", "--minify", "--output=json"], "").await?;
        let context = &serde_json::from_str::<Value>(&config).unwrap_or_default()["contexts"][0];
        let own = |value: &Value| value.as_str().map(str::to_owned);
        self.cluster.context = self.cluster.context.take().or(own(&context["name"]));
        self.cluster
            .namespace
            .get_or_insert(own(&context["context"]["namespace"]).unwrap_or("default".to_owned()));
        let versions = self.run(&["version", "--output=json"], "").await?;
        let mut lacking = Vec::new();
        for [verb, resource] in NEEDS {
            let (kind, part) = resource.split_once('/').unwrap_or((resource, ""));
            let asking =
                self.command(&["auth", "can-i", verb, kind, &format!("--subresource={part}")]);
            if !run(asking, &[], TIME_LIMIT).await?.is_some_and(|it| it.status.success()) {
                lacking.push(format!("{verb} {resource}"));
            }
        }
        if !lacking.is_empty() {
            let namespace = self.cluster.namespace.as_deref().unwrap_or_default();
            return Err(Error::new(
                ErrorCode::Unauthorized,
                format!("in {namespace} you may not: {}", lacking.join(", ")),
            )
            .hint("have the Role in deploy/role.yaml bound to you there"));
        }
        let version = own(
            &serde_json::from_str::<Value>(&versions).unwrap_or_default()["serverVersion"]["gitVersion"],
        );
        Ok(format!("Kubernetes {}", version.unwrap_or_default()))
    }

    pub(crate) async fn reach(&self) -> Result<()> {
        self.run(&["get", "pods", "--output=name", &self.selector(Some("none"))], "")
            .await
            .map(drop)
    }

    /// A finding for each pod and claim of this data folder's that belongs to none of `sessions`.
    pub(crate) async fn strays(&self, sessions: &[SessionId]) -> Result<Vec<Error>> {
        let known: Vec<_> = sessions.iter().map(|id| self.name_for(id)).collect();
        let finding = |object: &Value| {
            let (kind, name) =
                (object["kind"].as_str()?.to_lowercase(), object["metadata"]["name"].as_str()?);
            let is_stray = !known.iter().any(|it| it == name)
                && object["metadata"]["deletionTimestamp"].is_null();
            let message = format!(
                "the {kind} {name} of {} belongs to no session that the store knows",
                self.host
            );
            let hint = format!(
                "take out what you need, then run `{} delete {kind} {name}`",
                self.words().join(" ")
            );
            is_stray.then(|| Error::new(ErrorCode::WorkspaceFailed, message).hint(hint))
        };
        Ok(self
            .list("pods,persistentvolumeclaims", None)
            .await?
            .iter()
            .filter_map(finding)
            .collect())
    }
}
