//! All that is known about one resource. These types are the JSON of `/api/v1/resource`.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::{Json, Moment, Resource, ResourceId, Rule, Verdict};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Detail {
    pub resource: Arc<Resource>,
    pub dependents: Vec<Dependent>,
    pub conditions: Vec<Condition>,
    pub events: Vec<ClusterEvent>,
    pub manifest: Option<String>,
    pub last_change: Option<LastChange>,
    pub history: Vec<Transition>,
}

/// An edge, seen from the end that is waited for.
#[derive(Serialize)]
pub struct Dependent {
    pub id: ResourceId,
    pub rule: Rule,
    pub because: Arc<str>,
}

#[derive(Serialize)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub since: Option<Moment>,
}

/// A Kubernetes Event.
#[derive(Serialize)]
pub struct ClusterEvent {
    pub r#type: String,
    pub reason: String,
    pub message: String,
    pub count: i64,
    /// When it last happened.
    pub at: Moment,
}

#[derive(Serialize)]
pub struct LastChange {
    pub at: Moment,
    pub diff: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Transition {
    pub at: Moment,
    #[serde(flatten)]
    pub verdict: Verdict,
}

impl Condition {
    /// `clean` takes Secrets' values out of what a controller wrote.
    pub fn read(condition: &Value, clean: impl Fn(&str) -> String) -> Self {
        Self {
            r#type: condition["type"].text().to_owned(),
            status: condition["status"].text().to_owned(),
            reason: clean(condition["reason"].text()),
            message: clean(condition["message"].text()),
            since: moment(&condition["lastTransitionTime"]),
        }
    }
}

impl ClusterEvent {
    /// Recorders fill in the fields of either the old events API or the new one.
    pub fn read(event: &Value, clean: impl Fn(&str) -> String) -> Self {
        let series = &event["series"];
        let times = [
            &series["lastObservedTime"],
            &event["lastTimestamp"],
            &event["eventTime"],
            &event["metadata"]["creationTimestamp"],
        ];
        Self {
            r#type: event["type"].text().to_owned(),
            reason: clean(event["reason"].text()),
            message: clean(event["message"].text()),
            count: series["count"].int().max(event["count"].int()).max(1),
            at: times.into_iter().find_map(moment).unwrap_or_default(),
        }
    }
}

fn moment(timestamp: &Value) -> Option<Moment> {
    let time = humantime::parse_rfc3339(timestamp.text()).ok()?;
    Some(Moment::default() + time.duration_since(std::time::UNIX_EPOCH).ok()?)
}
