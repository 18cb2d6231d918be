//! Chains of causes, for `why` and for a failed `apply`.

use std::{collections::BTreeMap, fmt::Write, time::Duration};

use super::{
    logs_json,
    style::{self, BOLD, DIM, PLAIN, WARNING, paint},
    tell,
};
use crate::{
    engine::time_of_day,
    model::{Resource, ResourceId, RootCause, Rule, Snapshot, State, count, kinds},
};

/// `chain` leads from a resource to its root cause.
pub fn why(chain: &[&Resource]) -> String {
    let Some((first, last)) = chain.first().zip(chain.last()) else { return String::new() };
    let age = humantime::format_duration(Duration::from_secs(time_of_day().since(first.since).as_secs()));
    let mut text = format!("{} {} ({age})\n", paint(BOLD, first.id.prose()), predicate(first));
    let mut indent = String::new();
    for (waiter, blocker) in chain.iter().zip(&chain[1..]) {
        let edge = waiter.depends_on.iter().filter(|edge| edge.id == blocker.id).min_by_key(|edge| edge.met);
        let role = edge.map_or("", |edge| role(edge.rule, &blocker.id));
        let because = edge.map(|edge| paint(DIM, format!("({})", edge.because))).unwrap_or_default();
        let _ = writeln!(text, "{indent}└─ {role}{} {} {because}", paint(BOLD, blocker.id.prose()), predicate(blocker));
        indent.push_str("   ");
    }
    let _ = writeln!(text, "{indent}└─ {}", paint(PLAIN, &last.verdict.message));
    let details = last.root_cause.as_deref().map(details).unwrap_or_default().into_iter().map(|it| paint(PLAIN, it));
    let warnings = first.warnings.iter().map(|it| paint(WARNING, format!("warning: {it}")));
    text.extend(details.chain(warnings).map(|detail| format!("{indent}   {detail}\n")));
    text
}

fn role(rule: Rule, blocker: &ResourceId) -> &'static str {
    match rule {
        Rule::Controller => "its controller ",
        Rule::Webhook if kinds::SERVERS.contains(blocker.kind()) => "its webhook's backend ",
        Rule::Owner => "its owner ",
        _ => "",
    }
}

fn predicate(resource: &Resource) -> String {
    let words = match resource.verdict.state {
        _ if resource.root_cause.as_ref().is_some_and(|cause| cause.stalled && cause.id == resource.id) => {
            "is stalled".to_owned()
        }
        State::Failed => "has failed".to_owned(),
        State::Progressing => "is not ready".to_owned(),
        state => format!("is {state}"),
    };
    paint(style::of(resource.verdict.state), words)
}

/// What a root cause knows beyond its message.
pub fn details(cause: &RootCause) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(pod) = &cause.pod {
        let container = pod.container.as_ref().map(|name| format!(", container {name}")).unwrap_or_default();
        let message = if pod.message.is_empty() { String::new() } else { format!(": {}", pod.message) };
        lines.push(format!("pod {}{container}: {}{message}", pod.name, pod.reason));
        lines.extend(pod.event.iter().map(|event| format!("latest warning: {event}")));
        lines.extend(pod.logs.iter().map(|line| format!("log | {line}")));
    }
    lines.extend(cause.fix.iter().map(|fix| format!("fix: {fix}")));
    lines
}

/// Each root cause of the `unfinished` once, with what it blocks.
pub fn root_causes(snapshot: &Snapshot, unfinished: &[ResourceId]) {
    let mut causes: BTreeMap<&ResourceId, (&RootCause, Vec<String>)> = BTreeMap::new();
    for resource in snapshot.resources.iter().filter(|resource| unfinished.binary_search(&resource.id).is_ok()) {
        let Some(cause) = resource.root_cause.as_deref() else { continue };
        let (_, blocked) = causes.entry(&cause.id).or_insert((cause, Vec::new()));
        blocked.extend((cause.id != resource.id).then(|| resource.id.prose()));
    }
    for (id, (cause, blocked)) in causes {
        let mut lines = details(cause);
        if let Some(first) = blocked.first() {
            let others = if blocked.len() > 1 {
                format!(" and {}", count(blocked.len() - 1, "other resource"))
            } else {
                String::new()
            };
            lines.push(format!("it blocks {first}{others}"));
        }
        if logs_json() {
            tracing::error!(%id, reason = ?cause.verdict.reason, details = lines.join("\n"), "{}", cause.verdict.message);
            continue;
        }
        let Some(root) = snapshot.find(id) else { continue };
        let place =
            root.source.as_ref().map(|source| format!(" ({}:{})", source.file, source.line)).unwrap_or_default();
        let mut text = format!("\n{}{} {}\n", paint(BOLD, id.prose()), paint(DIM, place), predicate(root));
        let _ = writeln!(text, "└─ {}", paint(PLAIN, &cause.verdict.message));
        text.extend(lines.iter().map(|line| format!("   {}\n", paint(PLAIN, line))));
        tell(&text);
    }
}
