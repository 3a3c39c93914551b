//! A session's pod and volume claim: making them, starting a bridge in the pod, and deleting them.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use ao_core::{
    Error, ErrorCode, Result, SessionId,
    ports::{Entrance, Lazy, async_trait},
    settings::HostSettings,
    text::one_line,
};
use serde_json::Value;

use super::{
    kubectl::Kubectl,
    pod_spec::{self, CONTAINER, Stage},
};
use crate::{
    files::text,
    layout::{Kind, POD_FOLDER},
    link::{Connection, Need, Peer, Route},
};

const IDLE_LIMIT: Duration = Duration::from_secs(30);
/// How often a pod that is starting or going is looked at.
const LOOK_EVERY: Duration = Duration::from_millis(300);
/// A new pod is often held up for a moment, until its volume is there.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a start or a deletion is waited for before it is reported.
const SLOW: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub(crate) struct Pod {
    pub(crate) kubectl: Kubectl,
    pub(crate) session: SessionId,
    pub(crate) settings: Lazy<HostSettings>,
    pub(crate) peer: Peer,
}

impl Pod {
    fn name(&self) -> String {
        self.kubectl.name_for(&self.session)
    }

    async fn stage(&self) -> Result<Option<Stage>> {
        Ok(self.kubectl.list("pods", Some(&self.name())).await?.first().map(pod_spec::stage))
    }

    /// Why none of the session's processes is left, once it is known that its pod does not run.
    pub(crate) async fn loss(&self) -> String {
        match self.stage().await {
            Ok(Some(Stage::Over(why))) => {
                format!("{} has ended: {}", self.peer.name, one_line(&why, 300))
            }
            _ => format!("{} has gone", self.peer.name),
        }
    }

    async fn create(&self) -> Result<()> {
        let (settings, metadata) =
            (self.settings.read()?, pod_spec::metadata(&self.kubectl, &self.session));
        let mut pod = pod_spec::pod(&metadata, &self.kubectl.cluster.image, &settings).to_string();
        if let Some(template) = &settings.pod_template {
            pod = self.with_template(&pod, template, &metadata).await?;
        }
        let create = ["create", "--filename=-"];
        if self.kubectl.list("persistentvolumeclaims", Some(&self.name())).await?.is_empty() {
            self.kubectl.run(&create, &pod_spec::claim(&metadata, &settings).to_string()).await?;
        }
        self.kubectl.run(&create, &pod).await.map(drop)
    }

    /// The template is merged as `kubectl patch` does it, and can change all but what the pod is found by.
    async fn with_template(&self, pod: &str, template: &Path, metadata: &Value) -> Result<String> {
        let home = template.strip_prefix("~").ok().zip(std::env::home_dir());
        let file = format!(
            "--patch-file={}",
            text(home.map_or(template.to_owned(), |(rest, home)| home.join(rest)))
        );
        let patched = self
            .kubectl
            .run(&["patch", "--local", "--filename=-", "--output=json", &file], pod)
            .await?;
        let own = format!("--patch={}", serde_json::json!({ "metadata": metadata }));
        self.kubectl
            .run(&["patch", "--local", "--filename=-", "--output=json", &own], &patched)
            .await
    }

    /// Deletes the pod, and if asked the claim too. It returns once the pod has gone.
    pub(crate) async fn delete(&self, with_claim: bool) -> Result<()> {
        let (kinds, began) =
            (if with_claim { "pods,persistentvolumeclaims" } else { "pods" }, Instant::now());
        self.kubectl
            .run(&["delete", kinds, "--wait=false", &self.kubectl.selector(Some(&self.name()))], "")
            .await?;
        while !self.kubectl.list(kinds, Some(&self.name())).await?.is_empty() {
            if began.elapsed() > SLOW {
                return Err(self.held("is being deleted"));
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Ok(())
    }

    fn held(&self, how: &str) -> Error {
        Error::new(ErrorCode::HostUnreachable, format!("{} {}", self.peer.name, one_line(how, 500)))
            .hint(format!(
                "`{} describe pod {}` says more",
                self.kubectl.words().join(" "),
                self.name()
            ))
    }

    fn exec(&self, options: &str) -> Vec<String> {
        let words = [
            "exec",
            options,
            "--container",
            CONTAINER,
            &self.name(),
            "--",
            "ao",
            "bridge",
            Kind::Pod.as_str(),
            POD_FOLDER,
        ];
        words.map(str::to_owned).into()
    }

    pub(crate) fn entrance(&self) -> Entrance {
        let [plain, with_terminal] =
            ["-i", "-it"].map(|options| [self.kubectl.words(), self.exec(options)].concat());
        Entrance { plain, with_terminal }
    }
}

#[async_trait]
impl Route for Pod {
    async fn connect(&self, need: Need, has_failed: bool) -> Result<Option<Arc<Connection>>> {
        let (began, mut is_new) = (Instant::now(), false);
        loop {
            match self.stage().await? {
                Some(Stage::Running) => break,
                Some(Stage::BeingDeleted) if need == Need::IfRunning => {
                    return Err(self.held("is being deleted"));
                }
                _ if need == Need::IfRunning => return Ok(None),
                Some(Stage::Held(why)) if has_failed || began.elapsed() > PATIENCE => {
                    return Err(self.held(&format!("does not start: {why}")));
                }
                Some(Stage::Over(why)) if is_new => {
                    return Err(self.held(&format!("has ended as it started: {why}")));
                }
                _ if began.elapsed() > SLOW => return Err(self.held("takes long to start")),
                Some(Stage::Over(_)) => self.delete(false).await?,
                None => is_new = self.create().await.and(Ok(true))?,
                Some(Stage::Starting | Stage::Held(_) | Stage::BeingDeleted) => {}
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        let mut command = self.kubectl.command(&[]);
        command.args(self.exec("-i"));
        Connection::start(command, self.peer.clone(), IDLE_LIMIT).await.map(Some)
    }
}
