//! The Helm that `watch` starts before a save. Each test has its own cluster, since a new kind has charts rendered again.

use std::{fs, process::Command};

use super::{CHART, helm, hook, write_chart};
use crate::support::{Project, Watch, manifests::*, spies, until};

fn until_one_waits(project: &Project, watch: &Watch) {
    watch.until_ready();
    until("a Helm to stand by", || (spies::waiting(project).len() == 1).then_some(()));
}

fn folders(project: &Project) -> usize {
    fs::read_dir(project.path(".git/tmp")).unwrap().count()
}

/// Who has rendered since the last save.
fn renders(project: &Project) -> Vec<&'static str> {
    spies::runs(project).iter().map(|run| if run.contains("--values - ") { "waiting" } else { "new" }).collect()
}

#[test]
fn a_helm_that_was_started_before_a_save_renders_what_was_saved() {
    let project = Project::alone();
    let shows = |value: &str| config_map("shown", &format!("{{{{ {value} }}}}"));
    write_chart(&project, &shows("list .Values.colour .Values.size .Values.shape | join `-`"));
    project.write("dev.yaml", "{size: small, shape: flat}");
    project.write("devapply.yaml", "sources: [{chart: chart, values: [dev.yaml, {shape: round}]}]");
    project.write("part/Chart.yaml", "{apiVersion: v2, name: part, version: 1.0.0}");
    project.write("part/values.yaml", "name: wheel");
    let depends = CHART.replace('}', ", dependencies: [{name: part, version: 1.0.0, repository: 'file://../part'}]}");
    let watch = spies::watch(&project);

    let looks_up = "(lookup `v1` `ConfigMap` .Release.Namespace `settings`).data.value";
    let saves = [
        ("chart/values.yaml", "colour: blue".to_owned(), "blue-small-round"),
        ("dev.yaml", "{size: large, shape: flat}".to_owned(), "blue-large-round"),
        ("chart/templates/all.yaml", shows(looks_up), "blue"),
        ("chart/templates/all.yaml", shows("print .Release.Name .Release.IsUpgrade"), "shoptrue"),
        ("chart/templates/all.yaml", shows(".Files.Get `note` | default `absent`"), "absent"),
        ("chart/note", "present".to_owned(), "present"),
        ("chart/.helmignore", "note".to_owned(), "absent"),
        ("chart/templates/all.yaml", shows("(.Values.part).name | default `none`"), "none"),
        ("chart/Chart.yaml", depends, "wheel"),
        ("part/values.yaml", "name: axle".to_owned(), "axle"),
    ];
    for (file, text, expected) in saves {
        until_one_waits(&project, &watch);
        spies::save(&project, file, &text);
        project.until("configmaps/shown", "/data/value", expected);
        assert_eq!(renders(&project), ["waiting"], "{file}");
    }
}

#[test]
fn a_save_during_a_render_finds_the_next_helm_waiting() {
    let project = Project::alone();
    write_chart(&project, "");
    project.write("devapply.yaml", "sources: [{chart: chart}]");
    let watch = spies::watch(&project);
    until_one_waits(&project, &watch);
    let first = spies::waiting(&project).remove(0);
    let id = first.split(' ').next().unwrap();
    // Its render cannot end now.
    assert!(Command::new("kill").args(["-STOP", id]).status().unwrap().success());

    spies::save(&project, "chart/values.yaml", "colour: green");
    until("the next to stand by", || {
        (spies::waiting(&project).len() == 2 && renders(&project).len() == 1).then_some(())
    });
    spies::save(&project, "chart/values.yaml", "colour: blue");

    project.until("configmaps/settings", "/data/value", "blue");
    assert_eq!(renders(&project), ["waiting"]);
}

#[test]
fn one_stands_by_for_an_archive_is_replaced_when_the_settings_change_and_leaves_nothing_if_devapply_is_killed() {
    let project = Project::alone();
    write_chart(&project, "");
    helm(&project, "package chart").exits(0);
    project.write("dev.yaml", "{}");
    let settings = |values| format!("sources: [{{chart: ./shop-1.0.0.tgz, values: {values}}}]");
    project.write("devapply.yaml", settings("[{colour: green}, dev.yaml]"));
    let watch = spies::watch(&project);
    until_one_waits(&project, &watch);
    let first = spies::waiting(&project);

    spies::save(&project, "devapply.yaml", &settings("[dev.yaml]"));
    project.until("configmaps/settings", "/data/value", "red");
    until("the first to end", || (!spies::waiting(&project).contains(&first[0])).then_some(()));
    until_one_waits(&project, &watch);
    spies::save(&project, "dev.yaml", "colour: blue");
    project.until("configmaps/settings", "/data/value", "blue");
    assert_eq!(renders(&project), ["waiting"]);

    until_one_waits(&project, &watch);
    watch.signal("KILL");
    until("it to be gone", || (spies::waiting(&project).is_empty() && folders(&project) == 0).then_some(()));
}

#[test]
fn a_new_helm_takes_over_for_another_release_name_and_to_name_the_users_file_in_an_error() {
    let project = Project::alone();
    write_chart(&project, &config_map("shown", "{{ .Release.Name }}"));
    project.write("dev.yaml", "{}");
    project.write("devapply.yaml", "sources: [{chart: chart, values: [dev.yaml]}]");
    let watch = spies::watch(&project);

    until_one_waits(&project, &watch);
    spies::save(&project, "chart/Chart.yaml", &CHART.replace("shop", "store"));
    project.until("configmaps/shown", "/data/value", "store");
    assert_eq!(renders(&project), ["new"]);

    until_one_waits(&project, &watch);
    spies::save(&project, "dev.yaml", "colour: [");
    let error = watch.until_diagnostic("cannot render").to_string();
    assert!(error.contains("dev.yaml") && !error.contains(".git/tmp"), "{error}");
}

#[test]
fn saves_during_an_install_that_is_stuck_are_rendered_as_an_install() {
    let project = Project::alone();
    let stuck = hook(config_map("Not_A_Name", "a"), "post-install");
    write_chart(&project, &(config_map("shown", "{{ .Values.colour }}-{{ .Release.IsUpgrade }}") + &stuck));
    project.write("devapply.yaml", "sources: [{chart: chart}]");
    let _watch = spies::start(&project);
    project.until("configmaps/shown", "/data/value", "red-false");

    for (colour, renderer) in [("blue", "new"), ("green", "waiting")] {
        until("a Helm to stand by", || (spies::waiting(&project).len() == 1).then_some(()));
        spies::save(&project, "chart/values.yaml", &format!("colour: {colour}"));
        project.until("configmaps/shown", "/data/value", format!("{colour}-false"));
        assert_eq!(renders(&project), [renderer]);
    }
}

#[test]
fn a_kind_that_appears_while_a_helm_waits_is_shown_to_the_chart() {
    let project = Project::alone();
    write_chart(&project, &config_map("shown", "{{ .Capabilities.APIVersions.Has `$NS.example.com/v1/Widget` }}"));
    project.write("k8s/other.yaml", config_map("other", "a"));
    project.write("devapply.yaml", "sources: [{chart: chart}, k8s]");
    let watch = spies::watch(&project);

    until_one_waits(&project, &watch);
    project.write("k8s/crd.yaml", crd("Widget"));
    project.until("configmaps/shown", "/data/value", "true");
}

#[test]
fn a_wrapper_that_reads_the_files_at_once_renders_nothing_stale() {
    let project = Project::alone();
    write_chart(&project, "");
    project.write("devapply.yaml", "sources: [{chart: chart}]");
    // As a container that is given no standard input does.
    let wrapper =
        "#!/bin/sh\nREAL \"$@\" < /dev/null\ncase \"$*\" in *'--values - '*) echo $$ >> .git/waiting; cat;; esac\n";
    let watch = spies::start_through(&project, wrapper);

    until_one_waits(&project, &watch);
    spies::save(&project, "chart/values.yaml", "colour: blue");
    project.until("configmaps/settings", "/data/value", "blue");
}

#[test]
fn only_four_stand_by_and_they_end_with_the_watch_and_leave_no_files() {
    let project = Project::alone();
    project.write("chart/Chart.yaml", CHART);
    project.write("chart/templates/one.yaml", config_map("{{ .Release.Name }}", "{{ .Values.value }}"));
    let names = ["a", "b", "c", "d", "e", "f"];
    names.iter().for_each(|name| project.write(&format!("{name}.yaml"), "value: first"));
    let sources = names.map(|name| format!("{{chart: chart, release: {name}, values: [{name}.yaml]}}"));
    project.write("devapply.yaml", format!("sources: [{}]", sources.join(", ")));
    let watch = spies::watch(&project);
    let releases = || -> Vec<String> {
        spies::waiting(&project).iter().map(|note| note.rsplit(' ').nth(1).unwrap().to_owned()).collect()
    };

    for name in names {
        spies::save(&project, &format!("{name}.yaml"), "value: second");
        project.until(&format!("configmaps/{name}"), "/data/value", "second");
        until("its Helm to stand by", || releases().iter().any(|it| it == name).then_some(()));
    }
    until("only the last four to be left", || (releases() == ["c", "d", "e", "f"]).then_some(()));
    assert_eq!(folders(&project), 4);

    assert_eq!(watch.interrupt(), Some(0));
    assert_eq!(folders(&project), 0);
    until("them to end", || spies::waiting(&project).is_empty().then_some(()));
}
