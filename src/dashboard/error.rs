//! Why a request failed: a status code and one plain sentence.

use axum::response::{IntoResponse, Response};
use http::StatusCode;

use crate::schedule::Declined;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{0}")]
    BadRequest(String),
    #[error(transparent)]
    Declined(#[from] Declined),
    #[error("there is no such {0}; only the recent ones are kept")]
    Forgotten(&'static str),
    #[error("the graph could not be laid out")]
    Layout,
    /// The engine no longer answers.
    #[error("devapply is stopping")]
    Stopping,
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = match self {
            Self::BadRequest(_) => StatusCode::BAD_REQUEST,
            Self::Declined(Declined::Unknown(_)) | Self::Forgotten(_) => StatusCode::NOT_FOUND,
            Self::Declined(_) => StatusCode::CONFLICT,
            Self::Layout => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Stopping => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, format!("{self}\n")).into_response()
    }
}
