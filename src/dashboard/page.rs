//! The files of `web/page`, embedded in the binary.

use axum::{Router, routing::get};
use http::header;

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../web/page/", $name)))),*]
    };
}

/// Each file's name and content. A test fails if one is missing here.
const FILES: &[(&str, &str)] = embed!["index.html"];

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
