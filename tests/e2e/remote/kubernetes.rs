//! What is particular to pods.

use ao_tests::{Namespace, Value, eventually, json};

use super::{Far, Scene};
use crate::{agents::text, assert_has, source};

super::play!([in_pods]: [
    a_pod_is_restricted_and_has_what_the_settings_give,
    a_pod_that_cannot_start_says_why_in_ls,
    doctor_reports_pods_and_claims_that_the_store_does_not_know_and_removes_none,
    each_right_of_the_role_is_asked_for,
]);

fn namespace(scene: &Scene) -> &Namespace {
    let Far::Cluster(namespace) = &scene.far else { unreachable!() };
    namespace
}

fn a_pod_is_restricted_and_has_what_the_settings_give(scene: &mut Scene) {
    let (namespace, name) = (namespace(scene), &namespace(scene).name);
    namespace
        .admin(
            scene,
            &format!("label namespace {name} pod-security.kubernetes.io/enforce=restricted"),
        )
        .ok();
    namespace.admin(scene, "create secret generic keys --from-literal=MODEL_KEY=made-up").ok();
    scene.write(
        "home/pod.json",
        "\u{feff}metadata:\r\n  labels:\r\n    team: blue\r\n    ao/owner: other\r\n",
    );
    scene.settings("hosts.one.secrets = ['keys']\nhosts.one.storage = '2Gi'\nhosts.one.resources.limits = { memory = '300Mi', cpu = 0.5 }");
    let id = scene.spawning(&["--", "cat"]).ok();
    assert_eq!(
        scene.exec(&id, "id -u; echo $MODEL_KEY; ! ls /var/run/secrets /run/secrets").ok(),
        "1000\nmade-up"
    );

    let [pod, claim] = &namespace.objects(scene, "pods,pvc")[..] else { panic!() };
    assert_eq!(
        pod["spec"]["containers"][0]["resources"]["limits"],
        json!({"memory": "300Mi", "cpu": "500m"})
    );
    assert_eq!(pod["metadata"]["labels"]["team"], "blue");
    assert_eq!(claim["spec"]["resources"]["requests"]["storage"], "2Gi");

    scene.ao(["stop"]).ok();
    assert_eq!(namespace.objects(scene, "pods"), [Value::Null; 0]);
    scene.ao(["start", "--no-restore"]).ok();
    scene.finish();

    scene.settings("hosts.one.resources.limits.memory = 'plenty'");
    assert_has(&scene.spawning(&["--", "cat"]).exits(1).stderr, "[hosts.one]");
    scene.await_status("app-2", "terminated");
    scene.finish();
}

fn a_pod_that_cannot_start_says_why_in_ls(scene: &mut Scene) {
    for (setting, why) in [
        ("resources.requests.cpu = 500", "Insufficient cpu"),
        ("image = 'localhost:9/absent:1'", "pull"),
    ] {
        scene.settings(&format!("hosts.one.{setting}"));
        let id = scene.spawning(&["--no-wait"]).ok();
        eventually(&format!("ls said {why:?}"), || match scene.ao(["ls"]).ok() {
            list if list.contains(why) => Ok(()),
            list => Err(list),
        });
        assert_eq!(scene.session(&id)["state"], "starting");
        scene.finish();
    }
}

fn doctor_reports_pods_and_claims_that_the_store_does_not_know_and_removes_none(scene: &mut Scene) {
    let namespace = namespace(scene);
    scene.start(&[]);
    for mut object in namespace.objects(scene, "pods,pvc") {
        let owner = object["metadata"]["labels"]["ao/owner"].take();
        object["metadata"] = json!({"name": "stray", "labels": {"ao/owner": owner}});
        object
            .pointer_mut("/spec/volumes")
            .into_iter()
            .flat_map(|it| it.as_array_mut().unwrap())
            .for_each(|volume| {
                *volume = json!({"name": volume["name"], "emptyDir": {}});
            });
        namespace.admin(scene, "create --filename -").stdin(object.to_string()).ok();
    }
    let report = scene.ao(["doctor"]).exits(1).all();
    assert_has(&report, "the pod stray of one belongs to no session");
    assert_has(&report, "the persistentvolumeclaim stray of one");
    scene.ao(["kill", "app-1"]).ok();
    let left = namespace.objects(scene, "pods,pvc");
    assert_eq!(Vec::from_iter(left.iter().map(|it| text(&it["metadata"]["name"]))), ["stray"; 2]);
}

/// Every other test shows that these rights are enough.
fn each_right_of_the_role_is_asked_for(scene: &mut Scene) {
    let namespace = namespace(scene);
    let role = format!(
        "create --dry-run=client --output json --filename {}",
        source("deploy/role.yaml").display()
    );
    let role = namespace.admin(scene, &role).exits(0).json();
    namespace.admin(scene, "delete role ao").ok();
    let add = scene.ao(["host", "add", "two", "--kubernetes", "--image", Namespace::IMAGE]);
    let rights = role["rules"].as_array().unwrap().iter().flat_map(|rule| {
        rule["verbs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|verb| format!("{} {}", text(verb), text(&rule["resources"][0])))
    });
    assert_has(
        &add.exits(1).stderr,
        &format!("you may not: {}\n", Vec::from_iter(rights).join(", ")),
    );
}
