//! Faults that depend on what a kubelet really does.

use std::sync::Arc;

use devapply_sandbox::Sandbox;

use crate::support::{Project, manifests::*};

#[test]
#[ignore = "needs root"]
fn a_short_life_fails_apply_and_a_corrected_stateful_set_recovers() {
    let project = Project::on(Arc::new(Sandbox::start_with_real_node().unwrap_or_else(|error| panic!("{error}"))));
    project.write("image/empty", "");
    project.sandbox.load_image("example.com/shell:1", &project.path("image"));
    let database = |script: &str| {
        let workload = deployment("db", 0)
            .with("Deployment", "StatefulSet")
            .with("registry.k8s.io/pause:3.10", "example.com/shell:1");
        let command = format!("command: [sh, -c, '{script}']\n      terminationGracePeriodSeconds: 0");
        workload.with("readinessProbe: {tcpSocket: {port: 8443}, initialDelaySeconds: 0}", &command)
    };

    project.write("k8s/a.yaml", database("sleep 2; echo no licence; exit 1"));
    project.run("apply --timeout 15s").exits(1).says("no licence");

    project.write("k8s/a.yaml", database("sleep 1000"));
    project.apply("");
    assert_eq!(project.kubectl("get pod db-0 -o jsonpath={.spec.containers[0].command[2]}"), "sleep 1000");
}
