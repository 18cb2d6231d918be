//! The one endpoint of the kubelet that the API server needs: container logs.

use axum::extract::Query;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, Uri};
use serde::Deserialize;

use crate::lock::Lock;
use crate::node::Node;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    previous: bool,
    tail_lines: Option<usize>,
}

pub fn answer(node: &Node, uri: &Uri) -> Response {
    let segments: Vec<_> = uri.path().split('/').collect();
    let ["", "containerLogs", namespace, pod, container] = segments[..] else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let Query(options) = Query::<Options>::try_from_uri(uri).unwrap_or_default();
    match node.logs.locked().get(&(namespace.to_owned(), pod.to_owned())) {
        Some(log) => tail(log, options.tail_lines.unwrap_or(usize::MAX)).into_response(),
        None if options.previous => {
            let message = format!("previous terminated container \"{container}\" in pod \"{pod}\" not found");
            (StatusCode::BAD_REQUEST, message).into_response()
        }
        None => "".into_response(),
    }
}

fn tail(log: &str, count: usize) -> String {
    log.lines().skip(log.lines().count().saturating_sub(count)).flat_map(|line| [line, "\n"]).collect()
}
