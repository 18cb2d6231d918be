//! Turns the server's refusal of an object into the faults of its fields.

use super::api::{Api, Call, QUICK};
use crate::{
    apply::{Refusal, ServerError},
    model::Object,
    schema::Schema,
};

/// The server stops at a mapping's first unknown field, suggests no name, and does not say which value it could not
/// convert. The schema that it publishes tells all three, so it is fetched for those errors and no others.
pub async fn explain(api: &Api, error: &ServerError, object: &Object) -> Refusal {
    if !error.is_schema_mismatch() {
        return error.refusal_of(object, None);
    }
    let root = if object.kind.group.is_empty() { "api" } else { "apis" };
    let path = format!("/openapi/v3/{root}/{}", object.kind.api_version(&object.version));
    let document = api.json(Call::get(path).within(QUICK)).await.map(|answer| answer.body).unwrap_or_default();
    error.refusal_of(object, Schema::published(&document, object).as_ref())
}
