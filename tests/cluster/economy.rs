//! How little is asked of the server and of the renderers. The benchmark has the times.

use std::{collections::BTreeSet, fs, os::unix::fs::PermissionsExt};

use devapply_sandbox::{AuditEvent, program};
use serde_json::Value;

use crate::support::{Project, Watch, manifests::*, path_with};

fn requests(project: &Project) -> Vec<AuditEvent> {
    project.sandbox.audit().into_iter().filter(|event| event.user_agent.starts_with("devapply/")).collect()
}

#[test]
fn an_edit_is_one_request_and_only_what_is_needed_is_read() {
    let project = Project::alone();
    let many = |middle| (0..50).map(move |n| config_map(&format!("n{n}"), if n == 25 { middle } else { "a" }));
    project.write("k8s/many.yaml", many("a").collect::<String>() + &secret("key", "a"));
    let watch = project.watch("k8s");
    watch.until_ready();
    let at_the_start = requests(&project);

    project.write("k8s/many.yaml", many("b").collect::<String>() + &secret("key", "a"));
    project.until("configmaps/n25", "/data/value", "b");
    watch.until_ready();

    let since = requests(&project).into_iter().filter(|it| it.verb != "watch" && !at_the_start.contains(it));
    assert_eq!(since.map(|it| format!("{} {}", it.verb, it.name)).collect::<Vec<_>>(), ["patch n25"]);
    let unfiltered = at_the_start.iter().filter(|it| it.verb == "list" && !it.uri.contains("Selector="));
    let mut whole: Vec<&str> = unfiltered.map(|it| it.resource.as_str()).collect();
    whole.sort_unstable();
    assert_eq!(whole, ["mutatingwebhookconfigurations", "namespaces", "validatingwebhookconfigurations"]);
}

#[test]
fn a_deletion_reads_one_page_of_claims_and_still_spares_one_that_it_would_take_along() {
    let project = Project::new();
    project.write("k8s/two.yaml", config_map("owner", "a") + &config_map("idle", "a"));
    let watch = project.watch_one();
    let uid = &project.get("configmaps/owner").unwrap()["metadata"]["uid"];
    let owned = format!("ownerReferences: [{{apiVersion: v1, kind: ConfigMap, name: owner, uid: {uid}}}]");
    // It is last by name, so the first page does not have it.
    project.install((0..50).map(|number| claim(&format!("a{number}"))).collect::<String>() + &claim("c").meta(&owned));

    fs::remove_file(project.path("k8s/two.yaml")).unwrap();
    project.until_gone("configmaps/idle");
    assert_eq!(watch.until("ConfigMap/owner", "orphaned")["message"], "deleting it deletes the claim c");

    let whole_lists = || {
        let of_claims = |it: &AuditEvent| it.uri.contains(&project.fill("$NS/persistentvolumeclaims"));
        requests(&project)
            .iter()
            .filter(|it| it.verb == "list" && of_claims(it) && !it.uri.ends_with("limit=50"))
            .count()
    };
    let before = whole_lists();
    project.write("k8s/three.yaml", config_map("late", "a"));
    watch.until("ConfigMap/late", "ready");
    fs::remove_file(project.path("k8s/three.yaml")).unwrap();
    project.until_gone("configmaps/late");
    assert!(before > 0, "the watch begins with a list");
    assert_eq!(whole_lists(), before);
}

/// Each run of a renderer adds its arguments to `.git/runs`.
fn watch_with_spies(project: &Project) -> Watch {
    for name in ["kustomize", "helm"] {
        let (spy, real) = (format!(".git/bin/{name}"), program(name).unwrap());
        project.write(&spy, format!("#!/bin/sh\necho \"$@\" >> .git/runs\nexec '{}' \"$@\"\n", real.display()));
        fs::set_permissions(project.path(&spy), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = project.command("watch --port 0");
    command.env("PATH", path_with([project.path(".git/bin")]));
    let watch = Watch::start(command);
    watch.until_ready();
    watch
}

/// Forgets the runs so far. It renames the file into place, since a write that stalls may rightly cost a second run.
fn save(project: &Project, file: &str, text: &str) {
    project.write(".git/runs", "");
    project.write(".git/draft", text);
    fs::rename(project.path(".git/draft"), project.path(file)).unwrap();
}

#[test]
fn a_save_runs_a_renderer_once_for_each_source_that_reads_the_file() {
    // Other tests add kinds to the shared cluster, for which charts are rendered again.
    let project = Project::alone();
    project.write("base/kustomization.yaml", "resources: [one.yaml]");
    project.write("base/one.yaml", config_map("one", "first"));
    project.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    project.write("chart/templates/one.yaml", config_map("{{ .Release.Name }}", "{{ .Values.value }}"));
    for side in ["left", "right"] {
        project.write(&format!("{side}/kustomization.yaml"), format!("namePrefix: {side}-\nresources: [../base]"));
        project.write(&format!("{side}.yaml"), "value: first");
    }
    let release = |side| format!("{{chart: chart, release: {side}-shop, values: [{side}.yaml]}}");
    project.write("devapply.yaml", format!("sources: [left, right, {}, {}]", release("left"), release("right")));
    let watch = watch_with_spies(&project);

    let runs_after = |file: &str, text: &str, changed: &[&str]| {
        save(&project, file, text);
        changed.iter().for_each(|name| project.until(&format!("configmaps/{name}"), "/data/value", "second"));
        watch.until_ready();
        fs::read_to_string(project.path(".git/runs")).unwrap().lines().count()
    };
    assert_eq!(runs_after("left.yaml", "value: second", &["left-shop"]), 1);
    assert_eq!(runs_after("base/one.yaml", &config_map("one", "second"), &["left-one", "right-one"]), 2);
    assert_eq!(runs_after("left/kustomization.yaml", "namePrefix: new-\nresources: [../base]", &["new-one"]), 1);
}

#[test]
fn kustomize_is_asked_for_origins_only_when_a_save_leaves_them_in_doubt() {
    let project = Project::new();
    let base = |rest: &str| {
        let rename =
            "{source: {name: one, fieldPath: data.value}, targets: [{select: {name: b}, fieldPaths: [metadata.name]}]}";
        let generator = "{name: made, files: [data]}";
        format!("resources: [a.yaml, b.yaml]\nconfigMapGenerator: [{generator}]\nreplacements: [{rename}]\n{rest}")
    };
    let overlay = |rest: &str| format!("resources: [../base]\npatches:\n- path: patch.yaml\n{rest}");
    let inline = |target: &str, patch: &str| overlay(&format!("- target: {{{target}}}\n  patch: '{patch}'"));
    let generator = |behavior| overlay(&format!("configMapGenerator: [{{name: made, behavior: {behavior}}}]"));
    let in_a = |value| config_map("one", value) + &config_map("patched", "a");
    let patch = config_map("patched", "b");
    project.write("base/kustomization.yaml", base(""));
    project.write("base/a.yaml", in_a("copy"));
    project.write("base/b.yaml", config_map("b", "a") + &config_map("two", "a"));
    project.write("base/data", "first");
    project.write("dev/patch.yaml", &patch);
    project.write("dev/kustomization.yaml", overlay(""));
    project.write("devapply.yaml", "sources: [dev]");
    let watch = watch_with_spies(&project);

    let places = |resources: &Value| {
        let place = |it: &Value| (it["source"]["line"] != 0).then(|| format!("{} {}", it["name"], it["source"]));
        resources["resources"].as_array().unwrap().iter().filter_map(place).collect::<BTreeSet<_>>()
    };
    let delete = "{apiVersion: v1, kind: ConfigMap, metadata: {name: any}, $patch: delete}";
    let (plain, asked, both) = (&["plain"][..], &["asked"][..], &["plain", "asked"][..]);
    // Each save changes a line, a name or an origin, so that its render can be waited for.
    for (file, text, expected) in [
        ("dev/kustomization.yaml", overlay("commonAnnotations: {a: b}"), plain),
        ("dev/kustomization.yaml", overlay(""), plain),
        ("dev/patch.yaml", patch.clone() + "immutable: false\n", plain),
        ("base/data", "second".to_owned(), plain),
        ("base/data", "third".to_owned(), plain),
        ("base/b.yaml", config_map("b", "a") + &config_map("three", "a"), plain),
        ("base/a.yaml", in_a("copy") + &config_map("two", "a"), plain),
        // This renames an object of the other file.
        ("base/a.yaml", in_a("other"), both),
        ("dev/patch.yaml", patch.clone().meta("annotations: null"), asked),
        ("dev/patch.yaml", patch.clone(), asked),
        ("dev/kustomization.yaml", generator("merge"), asked),
        ("dev/kustomization.yaml", generator("replace"), asked),
        ("dev/kustomization.yaml", inline("name: one", "- {op: add, path: /data/a, value: a}"), asked),
        ("dev/kustomization.yaml", inline("name: one", "- {op: remove, path: /data/value}"), plain),
        (
            "dev/kustomization.yaml",
            inline("name: one", "- {op: add, path: /metadata/annotations, value: {a: b}}"),
            asked,
        ),
        ("dev/kustomization.yaml", inline("name: three, labelSelector: a=b", delete), asked),
        ("base/kustomization.yaml", base("labels: [{pairs: {a: b}}]"), both),
        // The saved file generates an object, but not the one that comes back.
        ("base/kustomization.yaml", base(""), both),
    ] {
        save(&project, file, &text);
        let fresh = places(&project.run("plan -o json").exits(0).json());
        assert!(fresh.iter().all(|place| place.contains("origin")), "{fresh:?}");
        watch.until_state(|state| places(state) == fresh);
        let runs = fs::read_to_string(project.path(".git/runs")).unwrap();
        let runs: Vec<_> = runs.lines().map(|run| if run.ends_with("/dev") { "plain" } else { "asked" }).collect();
        assert_eq!(runs, expected, "{file}: {text}");
    }
}
