//! What is deleted when it leaves the files, and above all what is not.

use std::{
    fs::{self, File},
    io::Write,
};

use serde_json::json;

use crate::support::{Project, Watch, manifests::*, until};

/// A project with `ConfigMap/one` to lose, and a canary whose pruning shows that the grace period has passed.
fn watching() -> (Project, Watch) {
    let project = Project::new();
    project.write("k8s/one.yaml", config_map("one", "a") + &config_map("two", "a"));
    project.write("other/canary.yaml", config_map("canary", "a"));
    project.write("other/rest.yaml", config_map("rest", "a"));
    let watch = project.watch("k8s other");
    watch.until_ready();
    (project, watch)
}

fn assert_only_the_canary_goes(project: &Project) {
    let _ = fs::remove_file(project.path("other/canary.yaml"));
    project.until_gone("configmaps/canary");
    assert_eq!(project.deletions(), ["configmaps/canary"]);
}

/// While the source is in this state, its objects stay in the set and not even the canary is pruned.
fn assert_pruning_is_paused(project: &Project, watch: &Watch) {
    fs::remove_file(project.path("other/canary.yaml")).unwrap();
    watch.until("ConfigMap/canary", "PruningPaused");
    assert_eq!(watch.resource("ConfigMap/two").unwrap()["state"], "ready");
    project.run("prune").exits(0).says("no orphan");
}

#[test]
fn a_syntax_error_or_a_truncated_file_deletes_nothing() {
    for damage in [
        config_map("one", "a") + "---\nkind: \"Config",
        config_map("one", "a") + "---\napiVersion: v1\n",
        String::new(),
    ] {
        let (project, watch) = watching();
        project.write("k8s/one.yaml", damage);
        assert_pruning_is_paused(&project, &watch);

        project.write("k8s/one.yaml", config_map("one", "a") + &config_map("two", "a"));
        assert_only_the_canary_goes(&project);
    }
}

#[test]
fn a_slow_generator_deletes_nothing() {
    let (project, _watch) = watching();
    let mut output = File::create(project.path("k8s/one.yaml")).unwrap();
    output.write_all(config_map("one", "a").as_bytes()).unwrap();
    let started = std::time::Instant::now();
    until("the grace period to pass twice over", || (started.elapsed().as_secs() >= 4).then(|| project.flush()));

    output.write_all(config_map("two", "b").as_bytes()).unwrap();
    drop(output);
    project.until("configmaps/two", "/data/value", "b");
    assert_only_the_canary_goes(&project);
}

#[test]
fn an_object_that_moves_to_another_file_or_api_version_is_not_pruned() {
    let (project, watch) = watching();
    let scaler = "---\n{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web},
                  spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}\n";
    project.write("k8s/scaler.yaml", scaler);
    watch.until("HorizontalPodAutoscaler/web", "ready");

    project.write("k8s/one.yaml", config_map("one", "a"));
    project.write("k8s/two.yaml", config_map("two", "a"));
    project.write("k8s/scaler.yaml", scaler.with("autoscaling/v1", "autoscaling/v2"));

    project.until("configmaps/two", "/metadata/annotations/devapply.dev~1source", "k8s/two.yaml");
    assert_only_the_canary_goes(&project);
    watch.until_ready();
}

#[test]
fn a_misspelt_kind_does_not_delete_the_object() {
    let (project, watch) = watching();
    project.write("k8s/one.yaml", config_map("one", "a").with("ConfigMap", "ConfigMpa") + &config_map("two", "a"));
    watch.until("ConfigMap/one", "PruningPaused");
    assert_only_the_canary_goes(&project);
}

#[test]
fn a_folder_that_is_renamed_away_deletes_nothing() {
    let (project, watch) = watching();
    fs::rename(project.path("k8s"), project.path("away")).unwrap();
    assert_pruning_is_paused(&project, &watch);

    fs::rename(project.path("away"), project.path("k8s")).unwrap();
    assert_only_the_canary_goes(&project);
}

#[test]
fn ctrl_c_and_a_start_with_a_broken_file_delete_nothing() {
    let (project, watch) = watching();
    assert_eq!(watch.interrupt(), Some(0));
    project.write("k8s/one.yaml", "data: [");
    fs::remove_file(project.path("other/canary.yaml")).unwrap();

    project.run("apply --prune k8s other").exits(2);
    let watch = project.watch("k8s other");
    for name in ["ConfigMap/two", "ConfigMap/canary"] {
        assert_eq!(watch.until(name, "PruningPaused")["state"], "orphaned");
    }

    project.write("k8s/one.yaml", config_map("one", "a") + &config_map("two", "a"));
    assert_only_the_canary_goes(&project);
}

#[test]
fn apply_prunes_only_with_the_flag_and_only_from_its_own_paths() {
    let project = Project::new();
    project.write("k8s/a.yaml", config_map("a", "a") + &config_map("gone", "a"));
    project.write("k8s/b.yaml", config_map("b", "a"));
    project.apply("k8s");
    project.write("k8s/a.yaml", config_map("a", "a"));

    project.apply("k8s");
    project.apply("--prune k8s/b.yaml");
    assert!(project.deletions().is_empty());

    project.apply("--prune k8s/a.yaml").says(&project.fill("deleted     ConfigMap $NS/gone"));
    assert_eq!(project.deletions(), ["configmaps/gone"]);
    assert!(project.get("configmaps/gone").is_none());
}

#[test]
fn apply_does_not_prune_when_the_rest_has_failed() {
    let project = Project::new();
    project.write("k8s/a.yaml", config_map("old", "a"));
    project.apply("");
    project.write("k8s/a.yaml", config_map("new", "a") + "colour: red\n");

    project.run("apply --prune -o json").exits(1).says("nothing is pruned until the rest has succeeded");

    assert!(project.deletions().is_empty());
}

#[test]
fn a_second_project_with_a_folder_of_the_same_name_deletes_nothing() {
    let project = Project::new();
    for (owner, own) in [("alice", "a"), ("bob", "b")] {
        fs::create_dir_all(project.path(&format!("{owner}/shop/.git"))).unwrap();
        project.write(&format!("{owner}/shop/k8s/app.yaml"), config_map(own, "a") + &config_map("shared", "a"));
        project.apply(&format!("--prune {owner}/shop/k8s"));
    }
    assert_eq!(project.writes_to("configmaps/shared").iter().filter(|write| write.code < 300).count(), 1);

    project.write("bob/shop/k8s/app.yaml", config_map("b", "a") + &config_map("shared", "other"));
    project.run("apply --prune bob/shop/k8s").exits(1).says("another set manages it");
    project.write("bob/shop/k8s/app.yaml", config_map("b", "a"));
    project.apply("--prune bob/shop/k8s");

    assert!(project.deletions().is_empty());
    assert_eq!(project.get("configmaps/shared").unwrap()["data"]["value"], "a");
}

#[test]
fn an_adopted_object_is_orphaned_when_its_file_goes() {
    let (project, watch) = watching();
    project.install(config_map("legacy", "a"));
    project.write("k8s/legacy.yaml", config_map("legacy", "b"));
    watch.until("ConfigMap/legacy", "ready");

    fs::remove_file(project.path("k8s/legacy.yaml")).unwrap();

    assert_eq!(watch.until("ConfigMap/legacy", "orphaned")["message"], "it existed before devapply first applied it");
    assert_only_the_canary_goes(&project);
}

#[test]
fn a_deleted_files_objects_are_pruned_and_its_namespace_crd_and_claim_are_orphaned_until_confirmed() {
    let (project, watch) = watching();
    project
        .write("k8s/app.yaml", namespace("$NS-extra") + &crd("Widget") + &claim("data") + &custom("Widget", "one", 1));
    project.write("k8s/more.yaml", service("web") + &config_map("three", "a") + &config_map("four", "a"));
    watch.until("Widget/one", "ready");
    project.until("endpoints/web", "/metadata/name", "web");
    watch.until_ready();

    fs::remove_file(project.path("k8s/app.yaml")).unwrap();

    project.until_gone("widgets/one");
    let orphans =
        ["Namespace/$NS-extra", "CustomResourceDefinition/widgets.$NS.example.com", "PersistentVolumeClaim/data"];
    orphans.iter().for_each(|name| assert_eq!(watch.until(&project.fill(name), "orphaned")["reason"], "Guarded"));
    watch.until_ready();
    assert_eq!(project.deletions(), ["widgets/one"]);

    project.run("prune").exits(0).says(&project.fill("deleting Namespace $NS-extra"));
    watch.until_state(|state| state["resources"].as_array().unwrap().iter().all(|it| it["state"] == "ready"));
    assert_eq!(project.deletions().len(), 4);
}

#[test]
fn what_left_while_nothing_ran_is_pruned_at_the_next_watch_dependents_first() {
    let project = Project::new();
    let finalized = custom("Widget", "one", 1).meta("finalizers: [example.com/cleanup]");
    let stays: String = (0..6).map(|number| config_map(&format!("c{number}"), "a")).collect();
    project.write("k8s/a.yaml", crd("Widget") + &stays);
    project.write("k8s/b.yaml", finalized + &controller("manager", "Widget", 0));
    project.apply("");
    fs::remove_file(project.path("k8s/b.yaml")).unwrap();

    let watch = project.watch("k8s");

    watch.until_that("Deployment/manager", |it| {
        it["rootCause"]["message"].as_str().is_some_and(|text| text.contains("example.com/cleanup"))
    });
    assert_eq!(project.deletions(), ["widgets/one"]);
    project.sandbox.patch(&project.url("widgets/one"), "manager", json!({"metadata": {"finalizers": null}}));
    project.until_gone("serviceaccounts/manager");
    assert_eq!(project.deletions()[1], "deployments/manager");
}

#[test]
fn endpoints_that_inherit_the_label_are_never_pruned() {
    let (project, watch) = watching();
    project
        .write("k8s/web.yaml", service("web") + "---\n{apiVersion: v1, kind: Endpoints, metadata: {name: manual}}\n");
    let inherited =
        || project.get("endpoints/web")?["metadata"]["labels"].get("applyset.kubernetes.io/part-of").cloned();
    until("the Endpoints to inherit the label", inherited);
    // As if they had copied the annotations too, which some controllers do.
    let stamps = &project.get("services/web").unwrap()["metadata"]["annotations"];
    project.sandbox.patch(&project.url("endpoints/web"), "copier", json!({"metadata": {"annotations": stamps}}));

    assert_only_the_canary_goes(&project);
    assert_eq!(watch.resource("Endpoints/web"), None);
}

#[test]
fn whatever_would_take_a_claim_with_it_is_orphaned() {
    let (project, watch) = watching();
    let database = deployment("db", 0).with("Deployment", "StatefulSet")
        + "  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}\n";
    project.write("k8s/db.yaml", database + &config_map("grandparent", "a"));
    project.until("configmaps/grandparent", "/data/value", "a");
    watch.until("StatefulSet/db", "ready");
    let owned_by = |name: &str| {
        let uid = &project.get(&format!("configmaps/{name}")).unwrap()["metadata"]["uid"];
        format!("ownerReferences: [{{apiVersion: v1, kind: ConfigMap, name: {name}, uid: {uid}}}]")
    };
    project.install(config_map("parent", "a").meta(&owned_by("grandparent")));
    project.install(claim("data").meta(&owned_by("parent")));

    fs::remove_file(project.path("k8s/db.yaml")).unwrap();

    watch.until("StatefulSet/db", "orphaned");
    assert_eq!(watch.until("ConfigMap/grandparent", "orphaned")["message"], "deleting it deletes the claim data");
    assert_only_the_canary_goes(&project);
}

#[test]
fn the_removal_of_most_of_a_set_waits_for_confirmation() {
    let project = Project::new();
    let maps =
        |range: std::ops::Range<u32>| range.map(|number| config_map(&format!("c{number}"), "a")).collect::<String>();
    project.write("k8s/a.yaml", maps(0..11));
    let watch = project.watch("k8s");
    watch.until_ready();

    project.write("k8s/a.yaml", maps(0..5));
    (5..11).for_each(|number| drop(watch.until(&format!("ConfigMap/c{number}"), "MassRemoval")));
    assert!(project.deletions().is_empty());

    project.write("k8s/a.yaml", maps(0..4) + &maps(5..6));
    project.until_gone("configmaps/c4");
    assert_eq!(project.deletions(), ["configmaps/c4"], "one coming back does not confirm the rest");

    project.run("prune").exits(0);
    (6..11).for_each(|number| project.until_gone(&format!("configmaps/c{number}")));

    project.write("k8s/a.yaml", maps(0..8));
    watch.until("ConfigMap/c7", "ready");
    watch.until_ready();
    drop(watch);
    project.write("k8s/a.yaml", maps(20..40));
    project.apply("--prune").says("8 objects, most of the set");
}

#[test]
fn what_another_user_wrote_last_is_orphaned() {
    let project = Project::new();
    project.write("k8s/a.yaml", config_map("theirs", "a") + &config_map("both", "a"));
    Project::finish(project.command("apply").env("USER", "someone-else"), "").exits(0);
    project.write("k8s/a.yaml", config_map("both", "a"));

    project.apply("--prune").says("another user or host wrote it last");

    assert!(project.deletions().is_empty());
}

#[test]
fn keep_annotations_and_observing_or_skipping_release_an_object_and_never_delete_it() {
    let project = Project::new();
    let marks = [
        ("devapply.dev/prune", "false"),
        ("helm.sh/resource-policy", "keep"),
        ("cli-utils.sigs.k8s.io/on-remove", "keep"),
        ("client.lifecycle.config.k8s.io/deletion", "detach"),
        ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
        ("argocd.argoproj.io/sync-options", "Validate=false,Prune=false"),
        ("kapp.k14s.io/delete-strategy", "orphan"),
        ("tilt.dev/down-policy", "keep"),
    ];
    let kept = marks
        .iter()
        .zip(0..)
        .map(|((key, value), number)| config_map(&format!("c{number}"), "a").annotated(key, value));
    let rest = config_map("c8", "a") + &config_map("c9", "a") + &config_map("stays", "a");
    project.write("k8s/a.yaml", kept.collect::<String>() + &rest);
    project.apply("");
    project.write("k8s/a.yaml", rest);

    project.apply("--prune --observe-only cm/c8 --skip cm/c9");
    project.run("down").exits(0);

    for number in 0..10 {
        let object = project.get(&format!("configmaps/c{number}")).unwrap();
        assert_eq!((&object["metadata"]["labels"], &object["data"]["value"]), (&json!(null), &json!("a")), "c{number}");
    }
}

#[test]
fn no_prune_leaves_orphans_and_confirming_needs_the_token_and_the_same_origin() {
    let project = Project::new();
    project.write("k8s/a.yaml", config_map("a", "a") + &config_map("b", "a"));
    let watch = project.watch("k8s --no-prune");
    watch.until_ready();
    project.write("k8s/a.yaml", config_map("a", "a"));
    watch.until("ConfigMap/b", "PruningOff");

    let post = || Watch::agent().post(format!("{}/api/v1/prune", watch.url));
    assert_eq!(post().send_empty().unwrap().status(), 401);
    assert_eq!(post().header("Origin", "http://example.com").send_empty().unwrap().status(), 403);
    assert!(project.deletions().is_empty());

    project.run("prune").exits(0);
    project.until_gone("configmaps/b");
}

/// Later releases must read all of this. It may be added to, and never changed.
#[test]
fn what_is_stored_in_the_cluster_has_format_1() {
    let project = Project::new();
    let user = deployment("web", 0) + "      volumes: [{name: a, configMap: {name: settings}}]\n";
    let short_lived = job("once") + "  ttlSecondsAfterFinished: 600\n";
    project.write(
        "k8s/a.yaml",
        config_map("settings", "a")
            + &secret("key", "a")
            + &user
            + &short_lived
            + &config_map("far", "a").meta("namespace: default").with("far", "$NS"),
    );
    project.apply("--set-name shop");

    let stored = ["configmaps/devapply-shop", "configmaps/settings", "secrets/key", "deployments/web"].map(|name| {
        let object = project.get(name).unwrap();
        let (metadata, template) = (&object["metadata"], &object["spec"]["template"]["metadata"]["annotations"]);
        let data = if name.ends_with("shop") { &object["data"] } else { &json!(null) };
        json!({"name": name, "labels": metadata["labels"], "annotations": metadata["annotations"], "data": data, "template": template})
    });
    let id = stored[0]["labels"]["applyset.kubernetes.io/id"].as_str().unwrap();
    let writer = stored[1]["annotations"]["devapply.dev/writer"].as_str().unwrap();
    let text = serde_json::to_string_pretty(&stored).unwrap().replace(id, "<id>").replace(writer, "<writer>");
    let text = text.replace(&project.namespace, "<namespace>").replace(env!("CARGO_PKG_VERSION"), "<version>");
    insta::assert_snapshot!("format_1", text);

    // kubectl recognises the parent, and leaves it alone.
    let mut kubectl = project.sandbox.kubectl_command();
    kubectl.env("KUBECTL_APPLYSET", "true").args([
        "apply",
        "-n",
        &project.namespace,
        "--prune",
        "--applyset=configmaps/devapply-shop",
        "-f",
        "-",
    ]);
    Project::finish(&mut kubectl, &config_map("settings", "a"))
        .exits(1)
        .says("already exists and is managed by tooling \"devapply\"");
}

#[test]
fn a_generators_error_or_a_cut_within_a_word_deletes_nothing() {
    let project = Project::new();
    project.write("k8s/a.yaml", config_map("one", "a") + &config_map("two", "a"));
    project.write("k8s/b.yaml", config_map("rest", "a"));
    project.apply("");

    for damage in ["Error: chart not found\n".to_owned(), config_map("one", "a") + "---\napiVers", "---\n".to_owned()] {
        project.write("k8s/a.yaml", damage);
        project.apply("--prune").says("orphaned");
    }

    assert!(project.deletions().is_empty());
}

#[test]
fn the_owner_of_a_member_that_stays_is_orphaned_too() {
    let project = Project::new();
    let child = |name: &str| {
        config_map(name, "a")
            .meta(&format!("ownerReferences: [{{apiVersion: v1, kind: ConfigMap, name: {name}-owner}}]"))
    };
    project.install(config_map("adopted", "a"));
    project.write(
        "k8s/a.yaml",
        child("adopted")
            + &child("kept").annotated("devapply.dev/prune", "false")
            + &config_map("adopted-owner", "a")
            + &config_map("kept-owner", "a"),
    );
    project.apply("");
    project.kubectl(r#"patch configmap adopted -p {"metadata":{"annotations":null}}"#);
    project.apply("");
    project.write("k8s/a.yaml", config_map("rest", "a"));

    project.apply("--prune").says(&project.fill("deleting it deletes ConfigMap $NS/adopted, which stays"));

    assert!(project.deletions().is_empty());
}

#[test]
fn another_set_can_take_over_a_released_object() {
    let project = Project::new();
    project.write("k8s/a.yaml", config_map("one", "a") + "  old: b\n" + &config_map("rest", "a"));
    project.apply("--set-name first");
    project.apply("--set-name first --skip cm/one");

    project.write("other/a.yaml", config_map("one", "b"));
    project.apply("other --set-name second");

    assert_eq!(project.get("configmaps/one").unwrap()["data"], json!({"value": "b"}));
}

#[test]
fn an_exported_inventory_among_the_manifests_is_skipped() {
    let project = Project::new();
    project.write("k8s/a.yaml", config_map("one", "a"));
    project.apply("--set-name shop");
    project.write("k8s/b.yaml", project.kubectl("get configmap devapply-shop -o yaml") + &secret("key", "a"));

    project.apply("--set-name shop").says("it is this set's own inventory");
}

#[test]
fn a_failed_renderer_deletes_nothing() {
    let project = Project::new();
    project.write("devapply.yaml", "sources: [other, {name: app, command: [sh, app/render.sh], inputs: [app]}]");
    project.write("app/one.yaml", config_map("one", "a"));
    project.write("app/two.yaml", config_map("two", "a"));
    project.write("app/render.sh", "cat app/one.yaml app/two.yaml");
    project.write("other/canary.yaml", config_map("canary", "a"));
    project.write("other/rest.yaml", config_map("rest", "a"));
    let watch = project.watch("");
    watch.until_ready();

    project.write("app/render.sh", "cat app/one.yaml; exit 1");
    watch.until_state(|state| state["ready"] == false);
    assert_pruning_is_paused(&project, &watch);

    project.write("app/render.sh", "cat app/one.yaml app/two.yaml");
    assert_only_the_canary_goes(&project);
}
