//! A session's pod and claim as Kubernetes objects, and what a pod's status says.

use ao_core::{SessionId, settings::HostSettings};
use serde_json::{Value, json};

use super::kubectl::{Kubectl, OWNER, SESSION};
use crate::layout::POD_FOLDER;

pub(super) const CONTAINER: &str = "agent";
/// The first process. It reaps orphans, and unlike `sleep` it ends at TERM.
const HOLD: &str = r#"trap 'exit 0' TERM; mkdir -p "$HOME"; while :; do sleep 86400 & wait; done"#;
/// The reasons for which a container waits that are only a part of its start.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];

pub(super) fn metadata(kubectl: &Kubectl, session: &SessionId) -> Value {
    let name = kubectl.name_for(session);
    json!({
        "name": name,
        "labels": { "app.kubernetes.io/managed-by": "ao", OWNER: kubectl.owner, SESSION: name },
    })
}

pub(super) fn claim(metadata: &Value, settings: &HostSettings) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": metadata,
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": settings.storage_class,
            "resources": { "requests": { "storage": settings.storage.as_deref().unwrap_or("10Gi") } },
        },
    })
}

/// It meets the `restricted` standard for pods.
pub(super) fn pod(metadata: &Value, image: &str, settings: &HostSettings) -> Value {
    let secrets: Vec<_> =
        settings.secrets.iter().map(|name| json!({ "secretRef": { "name": name } })).collect();
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": 1000,
                "runAsGroup": 1000,
                "fsGroup": 1000,
                // Otherwise each new pod would change the modes of the worktree's files.
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": { "type": "RuntimeDefault" },
            },
            "containers": [{
                "name": CONTAINER,
                "image": settings.image.as_deref().unwrap_or(image),
                "command": ["sh", "-c", HOLD],
                "env": [{ "name": "HOME", "value": format!("{POD_FOLDER}/home") }],
                "envFrom": secrets,
                "resources": settings.resources,
                "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
                "volumeMounts": [{ "name": "session", "mountPath": "/ao" }],
            }],
            "volumes": [{ "name": "session", "persistentVolumeClaim": { "claimName": metadata["name"] } }],
        },
    })
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Starting,
    /// It does not start, for this reason. That may yet pass.
    Held(String),
    Running,
    /// Its processes may still be running.
    BeingDeleted,
    /// Its processes have gone, for this reason.
    Over(String),
}

pub(super) fn stage(pod: &Value) -> Stage {
    let status = &pod["status"];
    let all = |name| status[name].as_array().into_iter().flatten();
    let containers =
        || all("initContainerStatuses").chain(all("containerStatuses")).map(|it| &it["state"]);
    let words = |it: &Value| {
        [&it["reason"], &it["message"]]
            .iter()
            .filter_map(|it| it.as_str())
            .collect::<Vec<_>>()
            .join(": ")
    };
    let unscheduled =
        all("conditions").find(|it| it["type"] == "PodScheduled" && it["status"] == "False");
    let waiting = containers()
        .map(|it| &it["waiting"])
        .find(|it| it["reason"].as_str().is_some_and(|it| !STARTING.contains(&it)));
    match status["phase"].as_str() {
        Some("Failed" | "Succeeded") => {
            let reasons = [status].into_iter().chain(containers().map(|it| &it["terminated"]));
            Stage::Over(reasons.map(words).find(|it| !it.is_empty()).unwrap_or_default())
        }
        _ if !pod["metadata"]["deletionTimestamp"].is_null() => Stage::BeingDeleted,
        // Another container, such as a sidecar, keeps the pod in this phase.
        Some("Running") => {
            let own = all("containerStatuses").find(|it| it["name"] == CONTAINER);
            let end = own.map(|it| &it["state"]["terminated"]).filter(|it| !it.is_null());
            end.map_or(Stage::Running, |why| Stage::Over(words(why)))
        }
        _ => unscheduled.or(waiting).map_or(Stage::Starting, |why| Stage::Held(words(why))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_is_over_once_its_agents_container_is() {
        let container = |name, state: &str| json!({ "name": name, "state": { state: { "reason": "OOMKilled" } } });
        let stage_with = |agent, sidecar| {
            let containers = [container("sidecar", sidecar), container(CONTAINER, agent)];
            stage(&json!({ "status": { "phase": "Running", "containerStatuses": containers } }))
        };
        assert_eq!(stage_with("running", "terminated"), Stage::Running);
        assert_eq!(stage_with("terminated", "running"), Stage::Over("OOMKilled".to_owned()));
    }
}
