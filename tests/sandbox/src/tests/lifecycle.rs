//! Starting, stopping, witnessing and cleaning up.

use std::env;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::*;

#[test]
fn audit_log_holds_a_request_as_soon_as_it_is_answered() {
    for round in 0..50 {
        let name = format!("witness-{round}");
        SANDBOX.get(&format!("/api/v1/namespaces/default/configmaps/{name}"));
        let event = SANDBOX.audit().into_iter().find(|event| event.name == name).unwrap();
        assert_eq!((&*event.user, &*event.verb, &*event.resource, event.code), ("tester", "get", "configmaps", 404));
    }
}

#[test]
fn tenant_starts_with_no_rights() {
    let mut kubectl = SANDBOX.kubectl_command();
    let output = kubectl.env("KUBECONFIG", SANDBOX.kubeconfig_for("tenant")).args(["get", "pods"]).output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains(r#"User "tenant" cannot list"#));
}

#[test]
fn cluster_carries_on_after_its_api_server_restarts() {
    let sandbox = Sandbox::start().unwrap();
    sandbox.hold("default", "survivor");
    apply(&sandbox, &[pod("survivor")]);

    sandbox.stop_api_server();
    assert!(std::net::TcpStream::connect(sandbox.server()).is_err());
    sandbox.release("default", "survivor");
    sandbox.start_api_server();

    await_pod(&sandbox, "survivor", Value::is_ready);
    assert!(sandbox.audit().iter().any(|event| event.user == "tester" && event.verb == "patch"));
    let folder = sandbox.kubeconfig().parent().unwrap().to_owned();
    drop(sandbox);
    assert!(!folder.exists());
}

/// Runs itself again as the victim, which starts a sandbox and says where.
#[test]
fn nothing_is_left_after_sigkill() {
    const VICTIM: &str = "DEVAPPLY_SANDBOX_VICTIM";
    if env::var_os(VICTIM).is_some() {
        eprintln!("{}", SANDBOX.kubeconfig().parent().unwrap().display());
        io::read_to_string(io::stdin()).unwrap();
        return;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["nothing_is_left_after_sigkill", "--nocapture"]).env(VICTIM, "1");
    let mut victim = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let folder = PathBuf::from(BufReader::new(victim.stderr.take().unwrap()).lines().next().unwrap().unwrap());
    let children: Vec<_> = living().into_iter().filter(|(_, parent)| *parent == victim.id()).collect();
    assert!(folder.exists() && children.len() >= 3);

    victim.kill().unwrap();
    victim.wait().unwrap();

    let survives = |(id, _): &(u32, u32)| children.iter().any(|(child, _)| child == id);
    until("the processes to end", || (!living().iter().any(survives)).then_some(()));
    assert!(!folder.exists());
}

/// The id and the parent of each process but the zombies, which a container's init may never reap.
fn living() -> Vec<(u32, u32)> {
    let table = Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="]).output().unwrap().stdout;
    let table = String::from_utf8(table).unwrap();
    let rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| !row[2].starts_with('Z')).map(|row| (row[0].parse().unwrap(), row[1].parse().unwrap())).collect()
}
