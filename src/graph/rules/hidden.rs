//! A Secret that no manifest holds ties a workload to the custom resource or Job that produces it.
//!
//! These edges gate nothing. They keep other rules from making the producer wait for the workload, and explain its wait.

use std::collections::HashMap;

use super::prelude::*;
use crate::model::shape::{Detail, Mentions};

pub fn edges(world: &World<'_>, _: &Inferred<'_>, edges: &mut Edges) {
    let mut producers: HashMap<&str, Vec<(&ResourceId, &Mentions)>> = HashMap::new();
    let mut custom: HashMap<(&str, &str), Vec<&ResourceId>> = HashMap::new();
    for (id, desired) in world.applied() {
        let Some(mentions) = desired.object.shape.mentions() else { continue };
        if matches!(desired.object.shape.detail, Detail::Custom(_)) {
            custom.entry((&id.kind().group, id.name())).or_default().push(id);
        }
        mentions.secrets.iter().for_each(|secret| producers.entry(secret).or_default().push((id, mentions)));
    }
    if producers.is_empty() {
        return;
    }
    let hidden = |on, because| Edge::soft(Rule::Reference, Need::Hidden, on, because);
    for (id, _, workload) in world.servers(None) {
        let required = workload.uses.iter().filter(|((kind, _), optional)| *kind == kinds::SECRET && !**optional);
        for ((_, secret), _) in
            required.filter(|((_, name), _)| world.manifest(&id.sibling(kinds::SECRET, name)).is_none())
        {
            let nearby = |other: &ResourceId| other.namespace().is_none() || other.namespace() == id.namespace();
            for (producer, mentions) in producers.get(secret.as_str()).into_iter().flatten().filter(|(p, _)| nearby(p))
            {
                edges.add(id, hidden(producer, format!("it makes the Secret {secret}, which the pods need")));
                // A Certificate produces nothing without its Issuer.
                let named = mentions.references.iter().filter_map(|name| custom.get(&(&producer.kind().group, name)));
                for other in named.flatten().filter(|other| nearby(other)) {
                    edges.add(id, hidden(other, format!("it takes part in making the Secret {secret}")));
                }
            }
        }
    }
}
