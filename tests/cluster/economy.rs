//! How little is asked of the server. The benchmark has the times.

use devapply_sandbox::AuditEvent;

use crate::support::{Project, manifests::*};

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
