//! The examples run as they are, and in the order that their comments promise.

use std::{path::Path, time::SystemTime};

use crate::support::Project;

/// Applies an example to a sandbox that is set up as `cargo demo` sets it up.
fn apply(example: &str) -> Project {
    let project = Project::alone();
    project.sandbox.play_controllers();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(example);
    // The project knows its writes by its namespace in the URL, where the set's name goes as field manager.
    Project::finish(project.command("apply --set-name $NS").arg(folder), "").exits(0);
    project
}

/// When the first attempt arrived, even if it was refused.
fn first_write(project: &Project, object: &str) -> SystemTime {
    project.writes_to(object)[0].received
}

#[test]
fn quickstart_holds_the_greeting_until_the_greeter_is_ready() {
    let project = apply("quickstart");

    let greeter = project.sandbox.ready_at("Deployment", "quickstart", "greeter").unwrap();
    assert!(greeter < first_write(&project, "greetings/hello"));
    project.assert_no_write_failed();
}

#[test]
fn operator_chain_comes_up_link_by_link() {
    let project = apply("operator-chain");
    let ready = |deployment| project.sandbox.ready_at("Deployment", "chain", deployment).unwrap();
    let written = |object| first_write(&project, object);

    let chain = [
        written("mutatingwebhookconfigurations/chain-labeller"),
        written("jobs/certificate"),
        ready("labeller"),
        written("databases/orders"),
        written("deployments/shop-operator"),
        ready("shop-operator"),
        written("shops/corner"),
    ];
    assert!(chain.is_sorted(), "{chain:#?}");
    assert!(ready("database-operator") < written("databases/orders"));
    assert!(!project.sandbox.admissions().is_empty(), "the webhook was never called");
}
