//! The files of `web/page`, embedded in the binary.

use axum::{Router, routing::get};
use http::header;

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../web/page/", $name)))),*]
    };
}

/// Each file's name and content. A test fails if one is missing here.
const FILES: &[(&str, &str)] = embed![
    "api.js",
    "causes.js",
    "client.js",
    "coalesce.js",
    "dom.js",
    "format.js",
    "graph-camera.js",
    "graph-edge.js",
    "graph-members.js",
    "graph-node.js",
    "graph-scene.js",
    "graph-shape.js",
    "graph.js",
    "index.html",
    "keys.js",
    "listing.js",
    "main.js",
    "refresh.js",
    "route.js",
    "store.js",
    "stream.js",
    "summary.js",
    "timeline-path.js",
    "timeline-rows.js",
    "timeline-scale.js",
    "timeline.js",
    "view.js",
    "panel/code.js",
    "panel/inquiry.js",
    "panel/panel.js",
    "panel/part.js",
    "panel/status.js",
    "styles/base.css",
    "styles/cards.css",
    "styles/controls.css",
    "styles/graph.css",
    "styles/header.css",
    "styles/panel.css",
    "styles/resources.css",
    "styles/timeline.css",
    "views/actions.js",
    "views/age.js",
    "views/blocks.js",
    "views/card.js",
    "views/cause.js",
    "views/confirm.js",
    "views/diagnostic.js",
    "views/findings.js",
    "views/header.js",
    "views/icon.js",
    "views/name.js",
    "views/notices.js",
    "views/orphans.js",
    "views/resources.js",
    "views/row.js",
    "views/section.js",
    "views/stage.js",
    "views/tab.js",
    "views/theme.js",
    "views/toolbar.js",
];

pub fn router() -> Router {
    FILES.iter().fold(Router::new(), |router, &(name, content)| {
        let path = if name == "index.html" { "/".to_owned() } else { format!("/{name}") };
        router.route(&path, get(([(header::CONTENT_TYPE, media_type(name))], content)))
    })
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        _ => "text/plain; charset=utf-8",
    }
}
