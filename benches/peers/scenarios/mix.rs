//! The saves of every day, in sets of Deployments, RBAC and large CRDs.

use std::{
    fs,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::REPEATS;
use crate::{
    lab::{Lab, Project},
    manifests::{PER_FILE, app, crd, secret, yaml},
    report::{Times, at_most, row},
    running::Running,
};

const SIZES: [usize; 3] = [300, 3000, 30_000];
const SAVES: [&str; 5] = ["An image change", "An RBAC edit", "A new object", "A removed object", "A branch switch"];
const SWITCHED_FILES: usize = 10;
const CRDS: usize = 5;

pub fn run() {
    let results = SIZES.map(measure);
    for (at, save) in SAVES.into_iter().enumerate() {
        let [small, medium, large] = results.each_ref().map(|(times, _)| &times[at]);
        let growth = at_most(large.over(small), 1.5, "times that among 300");
        row(
            &format!("{save} among 300, 3,000 and 30,000 mixed objects"),
            format!("{small}; {medium}; {large}"),
            "",
            &[growth],
        );
    }
    let memory = results.each_ref().map(|(_, megabytes)| format!("{megabytes:.0} MB"));
    row("Peak memory of those sets", memory.join("; "), "", &[]);
}

/// Two apps. The first is the one that changes.
fn file(number: usize, image: &str, verb: &str) -> Vec<Value> {
    [app(&format!("app-{number}"), image, verb), app(&format!("other-{number}"), "app:0", "get")].concat()
}

fn path(number: usize) -> String {
    format!("k8s/{number:04}.yaml")
}

fn measure(size: usize) -> ([Times; 5], f64) {
    let lab = Lab::start();
    let project = lab.project(0);
    (0..size / PER_FILE).for_each(|number| project.write(&path(number), &yaml(file(number, "app:0", "get"))));
    project.write("k8s/crds.yaml", &yaml((0..CRDS).map(|number| crd(&format!("large{number}"), 500))));
    let watch = Running::watch(&project);
    let mut times = <[Times; 5]>::default();
    for round in 1..=REPEATS {
        saves(&project, &watch, round).into_iter().zip(&mut times).for_each(|(time, all)| all.push(time));
    }
    (times, watch.peak_megabytes())
}

/// One of each, in the order of [`SAVES`].
fn saves(project: &Project<'_>, watch: &Running, round: usize) -> [Duration; 5] {
    let [image, switched, verb] = ["app:", "app:branch-", "verb"].map(|stem| format!("{stem}{round}"));
    let time = |subjects: &[Value], save: &dyn Fn(), has_arrived: &dyn Fn(&Value) -> bool| {
        let follow = |subject| project.lab.client.follow(&project.namespace, subject);
        let arrivals: Vec<_> = subjects.iter().map(follow).collect();
        watch.rest();
        let saved = Instant::now();
        save();
        arrivals.iter().map(|it| it.first(has_arrived)).max().unwrap() - saved
    };
    let write = |objects: &[Value]| project.write(&path(0), &yaml(objects.to_vec()));
    let runs = |object: &Value, image: &str| object["spec"]["template"]["spec"]["containers"][0]["image"] == image;
    let (with_image, with_verb) = (file(0, &image, "get"), file(0, &image, &verb));
    let new = [secret(&format!("new-{round}"))];
    let checkout = || {
        for number in 0..SWITCHED_FILES {
            fs::remove_file(project.path(&path(number))).unwrap();
            project.write(&path(number), &yaml(file(number, &switched, "get")));
        }
    };
    let workloads: Vec<_> = (0..SWITCHED_FILES).map(|number| file(number, "", "").swap_remove(0)).collect();
    [
        time(&with_image[..1], &|| write(&with_image), &|it| runs(it, &image)),
        time(&with_verb[1..2], &|| write(&with_verb), &|it| it["rules"][0]["verbs"][0] == verb),
        time(&new, &|| write(&[&with_verb[..], &new].concat()), &|_| true),
        time(&new, &|| write(&with_verb), &|it| it["isDeleted"] == true),
        time(&workloads, &checkout, &|it| runs(it, &switched)),
    ]
}
