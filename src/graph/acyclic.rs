//! Turns the rules' edges into a graph with no cycle, in dependency order.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use petgraph::{algo::kosaraju_scc, graph::DiGraph};

use super::{Edge, Index, Need, Node, World, edge::Edges};
use crate::{
    manifest::{Part, locate},
    model::{Diagnostic, FieldPath, ResourceId, Rule, keys, kinds},
};

const MOST_SPELLED: usize = 10;

struct Arrow {
    from: Index,
    to: Index,
    edge: Edge,
}

pub fn order(world: &World<'_>, mut edges: Edges) -> (Vec<Node>, Vec<Diagnostic>) {
    let mentioned = edges.from.iter().flat_map(|(from, all)| all.iter().map(|edge| &edge.on).chain([from]));
    let others: BTreeSet<&ResourceId> = mentioned.filter(|id| !world.desired.contains(id)).collect();
    let ids: Vec<ResourceId> = world.desired.iter().map(|(id, _)| id).chain(others).cloned().collect();
    let position: HashMap<&ResourceId, Index> = ids.iter().zip(0..).collect();
    let mut arrows = Vec::new();
    for (from, id) in ids.iter().enumerate() {
        let mut seen = HashSet::new();
        let distinct = edges
            .from
            .remove(id)
            .into_iter()
            .flatten()
            .filter(|edge| seen.insert((edge.on.clone(), edge.rule, edge.need)));
        arrows.extend(distinct.map(|edge| Arrow { from, to: position[&edge.on], edge }));
    }

    let mut diagnostics = Vec::new();
    let mut cycles = take_hard_cycles(world, &ids, &mut arrows, &mut diagnostics);
    for Arrow { from, edge, .. } in take_closing_edges(ids.len(), &mut arrows) {
        diagnostics.extend((edge.need != Need::Hidden).then(|| dropped(world, &ids[from], &edge)));
    }

    let sorted = sort(ids.len(), &arrows);
    let mut rank = vec![0; ids.len()];
    let mut nodes = Vec::with_capacity(ids.len());
    for (place, old) in sorted.into_iter().enumerate() {
        rank[old] = place;
        let (id, cycle) = (ids[old].clone(), cycles.remove(&old));
        let own_webhooks = edges.own_webhooks.remove(&id).unwrap_or_default();
        nodes.push(Node { id, edges: Vec::new(), dependents: Vec::new(), cycle, own_webhooks });
    }
    for Arrow { from, to, edge } in arrows {
        nodes[rank[from]].edges.push((rank[to], edge));
        nodes[rank[to]].dependents.push(rank[from]);
    }
    (nodes, diagnostics)
}

/// For each node, the number of its strongly connected component.
fn components<'a>(nodes: usize, arrows: impl Iterator<Item = &'a Arrow>) -> Vec<usize> {
    let mut graph = DiGraph::<(), (), usize>::with_capacity(nodes, 0);
    for _ in 0..nodes {
        graph.add_node(());
    }
    graph.extend_with_edges(arrows.map(|arrow| (arrow.from, arrow.to)));
    let mut component = vec![0; nodes];
    for (number, members) in kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|node| component[node.index()] = number);
    }
    component
}

/// Removes the edges of every hard cycle, reports it, and returns its text for each member.
fn take_hard_cycles(
    world: &World<'_>,
    ids: &[ResourceId],
    arrows: &mut Vec<Arrow>,
    diagnostics: &mut Vec<Diagnostic>,
) -> HashMap<Index, String> {
    let component = components(ids.len(), arrows.iter().filter(|arrow| arrow.edge.hard));
    let mut tangles: BTreeMap<usize, BTreeMap<Index, Index>> = BTreeMap::new();
    for arrow in arrows.extract_if(.., |arrow| arrow.edge.hard && component[arrow.from] == component[arrow.to]) {
        tangles.entry(component[arrow.from]).or_default().entry(arrow.from).or_insert(arrow.to);
    }
    let mut cycles = HashMap::new();
    for next in tangles.values() {
        // Every member has a successor in the tangle, so a walk from any of them comes round.
        let (mut walk, mut seen) = (Vec::new(), HashSet::new());
        let mut at = next.keys().next().copied().unwrap_or_default();
        while seen.insert(at) {
            walk.push(at);
            at = next[&at];
        }
        let round: Vec<&ResourceId> =
            walk.into_iter().skip_while(|node| *node != at).chain([at]).map(|node| &ids[node]).collect();
        let spelled = spell(&round);
        let declaring =
            round.iter().filter_map(|id| world.manifest(id)).find(|d| !d.object.declared.depends_on.is_empty());
        let place = declaring.map(|d| locate(&d.object, &FieldPath::annotation(keys::DEPENDS_ON), Part::Value));
        let problem = Diagnostic::error(format!("dependency cycle: {spelled}")).at(place.unwrap_or_default());
        diagnostics.push(problem.fix("remove one of these dependencies"));
        cycles.extend(next.keys().map(|member| (*member, spelled.clone())));
    }
    cycles
}

/// Every member repeats it, so a long one is cut short.
fn spell(round: &[&ResourceId]) -> String {
    let mut names: Vec<String> = round.iter().map(|id| id.prose()).collect();
    let last = names.len() - 1;
    if last > MOST_SPELLED + 1 {
        names.splice(MOST_SPELLED..last, [format!("{} more", last - MOST_SPELLED)]);
    }
    names.join(" → ")
}

/// Of two soft edges that cannot both stay, the one that is lower here does. What cannot work otherwise beats what
/// would merely race, and that beats a wave.
fn weakness(edge: &Edge) -> u8 {
    match (edge.rule, edge.need) {
        _ if edge.hard => 0,
        (_, Need::Hidden) => 1,
        (Rule::Owner, _) => 2,
        (Rule::Webhook | Rule::ApiService, _) => 4,
        (Rule::Controller, _) => 5,
        (Rule::Declared, _) if edge.on.is(&kinds::BARRIER) => 6,
        _ => 3,
    }
}

/// Removes and returns the soft edges that would close a cycle.
fn take_closing_edges(nodes: usize, arrows: &mut Vec<Arrow>) -> Vec<Arrow> {
    let component = components(nodes, arrows.iter());
    let mut suspects: Vec<Arrow> =
        arrows.extract_if(.., |arrow| component[arrow.from] == component[arrow.to]).collect();
    suspects.sort_by_key(|arrow| (weakness(&arrow.edge), arrow.to));
    let mut kept: HashMap<Index, Vec<Index>> = HashMap::new();
    let mut dropped = Vec::new();
    // A kept edge into a node cannot change what that node reaches, so one search serves all edges into it.
    let (mut searched, mut reached) = (None, HashSet::new());
    for arrow in suspects {
        if searched.replace(arrow.to) != Some(arrow.to) {
            reached.clear();
            let mut stack = vec![arrow.to];
            while let Some(node) = stack.pop() {
                if reached.insert(node) {
                    stack.extend(kept.get(&node).into_iter().flatten());
                }
            }
        }
        if reached.contains(&arrow.from) {
            dropped.push(arrow);
        } else {
            kept.entry(arrow.from).or_default().push(arrow.to);
            arrows.push(arrow);
        }
    }
    dropped
}

fn dropped(world: &World<'_>, from: &ResourceId, edge: &Edge) -> Diagnostic {
    let (waiter, target) = (from.prose(), edge.on.prose());
    let place = world.manifest(from).map(|desired| desired.object.origin.place());
    let message = format!("{waiter} does not wait for {target} ({}), as that would close a cycle", edge.because);
    Diagnostic::note(message).at(place.unwrap_or_default())
}

/// Breadth first, so that nodes which wait for little come first.
fn sort(nodes: usize, arrows: &[Arrow]) -> Vec<Index> {
    let mut unmet = vec![0_usize; nodes];
    let mut dependents = vec![Vec::new(); nodes];
    for arrow in arrows {
        unmet[arrow.from] += 1;
        dependents[arrow.to].push(arrow.from);
    }
    let mut free: VecDeque<Index> = (0..nodes).filter(|node| unmet[*node] == 0).collect();
    let mut sorted = Vec::with_capacity(nodes);
    while let Some(node) = free.pop_front() {
        sorted.push(node);
        for &dependent in &dependents[node] {
            unmet[dependent] -= 1;
            free.extend((unmet[dependent] == 0).then_some(dependent));
        }
    }
    sorted
}
