//! Damaged and moving sources, none of which may delete anything.

use std::{
    fs::{self, File},
    io::Write,
};

use super::{assert_only_the_canary_goes, assert_pruning_is_paused, watching};
use crate::support::{Project, manifests::*, until};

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
