//! The dashboard's page, in a real browser.

use std::{fs, path::Path};

use serde_json::json;

use crate::support::{Project, browser::Browser, manifests::*, until};

/// Opens the page, and leaves a mark on it that a reload would wipe.
fn open(url: &str) -> Browser {
    let page = Browser::open(url);
    page.run("window.marked = true");
    page
}

#[track_caller]
fn assert_never_reloaded(page: &Browser) {
    assert_eq!(page.run("return window.marked"), true);
}

/// The selector for the row of a resource such as `Widget/one`.
fn row(resource: &str) -> String {
    let (kind, name) = resource.split_once('/').unwrap();
    format!("[data-id^='{kind}'][data-id$='/{name}']")
}

/// This also leaves the README's picture in `target/tmp/dashboard.png`.
#[test]
#[ignore = "needs Chromium and chromedriver"]
fn waiting_turns_ready_with_no_reload() {
    let project = Project::alone();
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/quickstart")).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), project.path("k8s").join(file.file_name())).unwrap();
    }
    let sandbox = &project.sandbox;
    sandbox.hold("quickstart", "greeter");
    let watch = project.watch("k8s --set-name quickstart");
    let page = open(&watch.url);

    page.sees(&row("Greeting/hello"), "controller quickstart/greeter has 0 of 1 replicas ready");
    page.sees(&format!("{} .state", row("Greeting/hello")), "waiting");
    page.sees(&format!("{} .because", row("Greeting/hello")), "its ServiceAccount may");
    page.sees(".card", "blocks 1 resource");
    page.screenshot(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("dashboard.png"));

    sandbox.release("quickstart", "greeter");
    page.sees("#headline", "Ready");
    page.sees(&format!("{} .state", row("Greeting/hello")), "ready");
    assert_eq!(page.text(".card"), None);
    assert_eq!(page.run("return document.title"), "Ready · quickstart · devapply");
    assert_never_reloaded(&page);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn edits_appear_as_they_are_saved() {
    let project = Project::new();
    project.write("k8s/a.yaml", config_map("one", "1"));
    let watch = project.watch("k8s");
    let page = open(&watch.url);
    page.sees("#counts [data-state=ready]", "1");

    project.write("k8s/a.yaml", config_map("one", "1") + &config_map("two", "2"));
    page.sees(&row("ConfigMap/two"), "k8s/a.yaml:9");

    project.write("k8s/a.yaml", config_map("one", "1").meta("annotations: {scrape: true}"));
    page.sees("#problems", "k8s/a.yaml:5");
    assert_eq!(page.text("#problems mark").unwrap(), "true");

    project.write("k8s/a.yaml", config_map("one", "1"));
    until("the second row to go", || page.text(&row("ConfigMap/two")).is_none().then_some(()));
    page.sees("#headline", "Ready");
    assert_never_reloaded(&page);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_failed_object_is_one_problem_with_its_line() {
    let project = Project::new();
    project.write("k8s/a.yaml", deployment("web", 0).with("apps/v1", "apps/v1beta1"));
    let watch = project.watch("k8s");
    let page = open(&watch.url);

    page.sees("#problems .excerpt", "apps/v1beta1");
    assert_eq!(page.text("#headline").unwrap(), "1 problem");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn markup_in_a_message_or_a_log_line_stays_text() {
    const MARKUP: &str = "<img src=x><i>oops</i>";
    let project = Project::new();
    project.sandbox.crash(&project.namespace, "web", MARKUP);
    project.write("k8s/a.yaml", crd("Widget") + &custom("Widget", "one", 1) + &deployment("web", 0));
    let watch = project.watch("k8s");
    let page = open(&watch.url);

    watch.until("Widget/one", "ready");
    let status = json!({"status": {"conditions": [{"type": "Ready", "status": "False", "message": MARKUP}]}});
    project.sandbox.patch(&project.url("widgets/one/status"), "tester", status);

    page.sees(&row("Widget/one"), MARKUP);
    page.sees("#problems", "CrashLoopBackOff");
    page.sees("#problems pre", MARKUP);
    assert_eq!(page.run("return document.querySelectorAll('img, i').length"), 0);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn page_reconnects_after_a_restart_and_forgets_the_old_state() {
    let project = Project::new();
    project.write("k8s/a.yaml", config_map("before", "1"));
    let watch = project.watch("k8s");
    let page = open(&watch.url);
    page.sees("#headline", "Ready");

    let port = watch.url.rsplit(':').next().unwrap().to_owned();
    watch.interrupt();
    page.sees("#headline", "Disconnected");
    page.sees("#banner", "last known state");

    project.write("k8s/a.yaml", config_map("after", "1"));
    let _watch = project.watch(&format!("k8s --port {port}"));
    page.sees(&row("ConfigMap/after"), "ready");
    assert_eq!(page.text(&row("ConfigMap/before")), None);
    assert_eq!(page.text("#banner .notice"), None);
    assert_never_reloaded(&page);
}
