//! Contexts, credentials and proxies work as they do for kubectl, and may change under a running `watch`.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use devapply_sandbox::{Fault, Proxy};
use serde_json::{Value, json};

use crate::support::{Project, Watch, kubeconfig::*, manifests::*};

#[track_caller]
fn apply_with(project: &Project, environment: &[(&str, &str)]) {
    project.write("k8s/one.yaml", config_map("one", "first"));
    let mut command = project.command("apply k8s");
    for name in ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"] {
        command.env_remove(name);
    }
    Project::finish(command.envs(environment.iter().copied()), "").exits(0);
}

/// Has the credentials come from a plugin, which runs `script` in the project's folder.
fn use_plugin(project: &mut Project, script: &str) {
    let plugin = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never",
        "command": "sh", "args": ["-c", script],
    });
    project.configure("/users/0/user", json!({ "exec": plugin }));
}

fn issue(project: &Project, user: &str, lifetime: Duration) {
    let expiry = humantime::format_rfc3339_seconds(SystemTime::now() + lifetime).to_string();
    let status = json!({"token": project.token_of(user), "expirationTimestamp": expiry});
    let credential =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    project.write("credential", credential.to_string());
}

/// Revokes the token in use, and makes an edit that cannot be written.
fn revoke_and_edit(project: &Project, proxy: &Proxy, watch: &Watch) {
    let token = project.token_of("developer");
    proxy.inject(move |call| (call.token == token).then_some(Fault::Revoked));
    project.write("k8s/one.yaml", config_map("one", "second"));
    watch.until_state(|state| state["connected"] == false);
    watch.until_diagnostic("does not accept your credentials");
}

#[track_caller]
fn await_the_edit_by(user: &str, project: &Project, watch: &Watch) {
    project.until("configmaps/one", "/data/value", "second");
    watch.until_state(|state| state["connected"] == true && state["ready"] == true);
    assert_eq!(project.writes_to("configmaps/one").pop().unwrap().user, user);
}

#[test]
fn a_plugin_is_asked_again_when_its_token_expires() {
    let mut project = Project::new();
    use_plugin(&mut project, "cat credential");
    issue(&project, "developer", Duration::ZERO);
    let watch = project.watch_one();

    issue(&project, "tester", Duration::from_hours(1));
    project.write("k8s/one.yaml", config_map("one", "second"));

    await_the_edit_by("tester", &project, &watch);
}

#[test]
fn a_plugin_is_asked_again_when_its_token_is_revoked() {
    let (mut project, proxy) = Project::behind_proxy();
    use_plugin(&mut project, "cat credential");
    issue(&project, "developer", Duration::from_hours(1));
    let watch = project.watch_one();

    revoke_and_edit(&project, &proxy, &watch);
    issue(&project, "tester", Duration::from_hours(1));

    await_the_edit_by("tester", &project, &watch);
}

#[test]
fn a_plugin_that_fails_is_quoted_without_its_token() {
    let mut project = Project::new();
    use_plugin(&mut project, "echo marker-token; echo please log in >&2; exit 3");
    project.write("k8s/one.yaml", config_map("one", "first"));

    let output = project.run("apply k8s").exits(2).says("please log in");

    assert!(!output.stderr.contains("marker-token"), "{output:#?}");
}

#[test]
fn a_rewritten_kubeconfig_replaces_a_revoked_token() {
    let (mut project, proxy) = Project::behind_proxy();
    let watch = project.watch_one();

    revoke_and_edit(&project, &proxy, &watch);
    project.configure(TOKEN, project.token_of("tester"));

    await_the_edit_by("tester", &project, &watch);
}

#[test]
fn the_context_stays_pinned_when_the_current_one_changes() {
    let (mut project, proxy) = Project::behind_proxy();
    let watch = project.watch_one();
    let user = |name, token: Value| json!({"name": name, "user": {"token": token}});
    let context = |name, user| json!({"name": name, "context": {"cluster": "devapply-sandbox", "user": user}});

    let users = ["developer", "tester"].map(|name| user(name, project.token_of(name).into()));
    project.configure("/users", users.to_vec());
    project.configure("/contexts", vec![context("devapply-sandbox", "developer"), context("kind-other", "tester")]);
    project.configure("/current-context", "kind-other");
    // A new connection reads the kubeconfig again.
    revoke_and_edit(&project, &proxy, &watch);
    proxy.heal();

    await_the_edit_by("developer", &project, &watch);
    assert_eq!(watch.state()["context"], "devapply-sandbox");
}

#[test]
fn missing_and_empty_files_in_the_list_are_passed_over() {
    let project = Project::new();
    project.write("empty", "");

    apply_with(&project, &[("KUBECONFIG", &format!("missing::empty:{}", project.kubeconfig.display()))]);
}

#[test]
fn the_authority_may_be_a_file_beside_the_kubeconfig() {
    let mut project = Project::new();
    project.write("ca.crt", String::from_utf8(BASE64_STANDARD.decode(project.fill("$CA")).unwrap()).unwrap());
    let server = format!("https://{}", project.sandbox.server());
    project.configure("/clusters/0/cluster", json!({"server": server, "certificate-authority": "ca.crt"}));

    apply_with(&project, &[]);
}

#[test]
fn proxy_url_holds_even_for_loopback_and_against_no_proxy() {
    let mut project = Project::new();
    let proxy = project.sandbox.proxy();
    project.configure("/clusters/0/cluster/proxy-url", format!("http://{}", proxy.address()));

    apply_with(&project, &[("NO_PROXY", "*")]);

    assert_eq!(proxy.tunnels().first(), Some(&project.sandbox.server().to_string()));
}

#[test]
fn loopback_never_goes_to_the_proxy_of_the_environment() {
    let project = Project::new();
    let proxy = project.sandbox.proxy();

    apply_with(&project, &[("HTTPS_PROXY", &format!("http://{}", proxy.address()))]);

    assert_eq!(proxy.tunnels().first(), None);
}

#[test]
fn any_other_address_goes_to_the_proxy_of_the_environment() {
    let mut project = Project::new();
    let proxy = project.sandbox.proxy();
    project.configure(SERVER, "https://cluster.test:6443");
    project.configure("/clusters/0/cluster/tls-server-name", "127.0.0.1");

    apply_with(&project, &[("HTTPS_PROXY", &proxy.address().to_string()), ("NO_PROXY", "other.test,")]);

    assert_eq!(proxy.tunnels()[0], "cluster.test:6443");
}
