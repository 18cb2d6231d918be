//! A container's last words.

use super::api::{Api, Call, QUICK, object_path};
use crate::{
    model::{Endpoint, ResourceId, kinds},
    redact::Text,
};

const LINES: usize = 10;

/// Empty if the log cannot be read: it only adds to an explanation.
pub async fn last_lines(api: &Api, pod: &ResourceId, container: &str) -> Vec<Text> {
    let pods = Endpoint::core(kinds::POD, "pods");
    // Once it has been restarted, the crash is in the previous run's log.
    for previous in [true, false] {
        let call = Call::get(format!("{}/log", object_path(&pods, pod))).accept("*/*").within(QUICK);
        let call = call.query("container", container).query("tailLines", LINES).query("limitBytes", 16 * 1024);
        let Ok((bytes, _)) = api.bytes(call.query_if(previous, "previous", true)).await else { continue };
        let text = String::from_utf8_lossy(&bytes);
        // The kubelet says this with a 200 when it has already collected the container.
        if !text.trim().is_empty() && !text.starts_with("unable to retrieve container logs") {
            return text.lines().filter(|line| !line.trim().is_empty()).map(Text::quoted).collect();
        }
    }
    Vec::new()
}
