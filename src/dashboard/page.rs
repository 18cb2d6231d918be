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
    "dom.js",
    "format.js",
    "index.html",
    "main.js",
    "store.js",
    "stream.js",
    "summary.js",
    "styles/base.css",
    "styles/cards.css",
    "styles/header.css",
    "styles/resources.css",
    "views/age.js",
    "views/card.js",
    "views/cause.js",
    "views/diagnostic.js",
    "views/findings.js",
    "views/header.js",
    "views/icon.js",
    "views/name.js",
    "views/notices.js",
    "views/resources.js",
    "views/row.js",
    "views/tab.js",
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
