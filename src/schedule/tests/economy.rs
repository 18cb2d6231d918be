//! Work that is left undone while nothing calls for it, and done once something does.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    objects::{self, HOME},
    project::Project,
    properties::PROMPTLY,
    simulation::Simulation,
    wire::Move,
};
use crate::{
    model::{GroupKind, Reason, ResourceId, State, keys, kinds},
    redact::Text,
    schedule::{Action, Event, Goal, Observation, RemoveMode},
};

fn config_map(number: usize) -> ResourceId {
    ResourceId::new(kinds::CONFIG_MAP, Some(HOME), &format!("c{number}"))
}

fn start(config_maps: usize, fields: &Value) -> Simulation {
    let mut project = Project::default();
    (0..config_maps).for_each(|number| _ = project.add(&config_map(number), fields.clone()));
    let mut simulation = Simulation::pruning(&project, Rng::with_seed(0));
    simulation.double_checks = false;
    simulation.save(project);
    simulation.connect();
    simulation
}

fn save(simulation: &mut Simulation, edit: impl FnOnce(&mut Project)) {
    let mut project = simulation.project.clone();
    edit(&mut project);
    simulation.save(project);
    simulation.run(PROMPTLY, |_| true);
}

#[test]
fn an_edit_has_only_its_own_object_evaluated_and_moves_the_lines_of_those_below() {
    let mut simulation = start(20, &Value::Null);
    simulation.run(Duration::from_secs(60), |_| true);
    let line = |simulation: &Simulation| simulation.status(&config_map(19)).source.as_ref().unwrap().line;
    let before = line(&simulation);
    simulation.scheduler.applier.take_evaluated();

    save(&mut simulation, |project| project.manifests[10].body["immutable"] = false.into());

    assert_eq!(simulation.scheduler.applier.take_evaluated(), [config_map(10)].into());
    assert_eq!(line(&simulation), before + 1);
}

#[test]
fn standing_orphans_are_not_reviewed_for_the_saves_and_events_of_other_objects() {
    let mut simulation = start(20, &Value::Null);
    simulation.run(PROMPTLY, |_| true);
    // The first deletion starts a watch.
    save(&mut simulation, |project| _ = project.manifests.remove(10));
    save(&mut simulation, |project| project.manifests.truncate(3));
    assert_eq!(simulation.status(&config_map(19)).verdict.reason, Reason::MassRemoval);
    // The timers that were set while they were in the files run out.
    simulation.run(Duration::from_secs(60), |_| true);
    let reviews = simulation.scheduler.pruner.reviews_of_all;

    save(&mut simulation, |project| project.manifests[0].edit(1));
    save(&mut simulation, |project| _ = project.add(&config_map(20), Value::Null));
    save(&mut simulation, |project| _ = project.manifests.remove(2));
    simulation.cluster.delete(&config_map(19));
    simulation.cluster.apply(&config_map(21), objects::bare(&config_map(21)), "stranger").unwrap();
    simulation.cluster.delete(&config_map(1));
    simulation.run(PROMPTLY, |_| true);

    assert_eq!([0, 1, 20].map(|number| simulation.status(&config_map(number)).verdict.state), [State::Ready; 3]);
    assert_eq!(simulation.cluster.deletions(&config_map(2)), 1);
    assert_eq!(simulation.scheduler.pruner.reviews_of_all, reviews);
}

#[test]
fn a_standing_orphan_is_reviewed_again_when_the_member_that_needed_it_leaves_the_set() {
    let (mut simulation, namespace) = (start(1, &Value::Null), objects::namespace("other"));
    // With a CRD in the set, every Role is watched, and one that loses its label does not seem deleted.
    let crd = ResourceId::new(kinds::CRD, None, "widgets.example.com");
    save(&mut simulation, |project| {
        project.add(&crd, objects::crd(&GroupKind::new("example.com", "Widget")));
        project.add(&namespace, Value::Null);
    });
    let role = ResourceId::new(GroupKind::new("rbac.authorization.k8s.io", "Role"), Some("other"), "one");
    let mut body = objects::bare(&role);
    body["metadata"]["labels"][keys::PART_OF] = simulation.set.id.as_str().into();
    body["metadata"]["annotations"][keys::SOURCE] = "../unread.yaml".into();
    simulation.cluster.apply(&role, body, &simulation.set.manager).unwrap();
    save(&mut simulation, |project| _ = project.manifests.pop());
    simulation.run(Duration::from_secs(60), |_| true);
    assert_eq!(simulation.status(&namespace).verdict.reason, Reason::InUse);

    simulation.cluster.remove_label(&role, keys::PART_OF);
    simulation.run(PROMPTLY, |_| true);

    assert_eq!(simulation.status(&namespace).verdict.reason, Reason::Guarded);
}

#[test]
fn a_resource_of_another_tool_is_judged_again_when_its_crd_comes_to_show_a_condition() {
    let (mut simulation, kind) = (start(1, &Value::Null), GroupKind::new("example.com", "Widget"));
    let (crd, widget) =
        (ResourceId::new(kinds::CRD, None, "widgets.example.com"), ResourceId::new(kind.clone(), Some(HOME), "one"));
    let mut definition = objects::bare(&crd);
    definition["spec"] = objects::crd(&kind)["spec"].take();
    simulation.cluster.apply(&crd, definition.clone(), "stranger").unwrap();
    simulation.run(PROMPTLY, |_| true);
    simulation.cluster.apply(&widget, objects::bare(&widget), "stranger").unwrap();
    save(&mut simulation, |project| _ = project.add(&config_map(1), Value::Null).depends_on(&widget));
    simulation.run(Duration::from_secs(60), |_| true);
    assert_eq!(simulation.status(&widget).verdict.state, State::Ready);

    let column = json!({"name": "Ready", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"});
    definition["spec"]["versions"][0]["additionalPrinterColumns"] = json!([column]);
    simulation.cluster.apply(&crd, definition, "stranger").unwrap();
    simulation.run(PROMPTLY, |next| matches!(next, Move::Report(_)));

    assert_eq!(simulation.status(&widget).verdict.reason, Reason::ConditionNotMet);
}

#[test]
fn a_release_that_has_been_sent_is_shown_as_one_while_the_claims_are_listed() {
    let mut simulation = start(2, &Value::Null);
    save(&mut simulation, |project| _ = project.manifests[1].annotate(keys::PRUNE, "false"));
    simulation.restart(Goal::Down);
    simulation.run(Duration::ZERO, |_| false);
    let is_sent =
        |it: &Simulation| it.wire.iter().flat_map(|wire| &wire.requests).any(|it| matches!(it, Action::Remove(_)));
    let play_next = |simulation: &mut Simulation| {
        let next = simulation.moves()[0];
        simulation.play(next);
        simulation.run(Duration::ZERO, |_| false);
    };
    while !is_sent(&simulation) {
        play_next(&mut simulation);
    }

    play_next(&mut simulation);

    assert!(simulation.scheduler.facts.cache.is_listing());
    assert_eq!(simulation.status(&config_map(1)).verdict.reason, Reason::Releasing);
}

#[test]
fn large_objects_are_written_a_few_at_a_time() {
    for (bytes, at_once) in [(10, 8), (400_000, 3)] {
        let mut simulation = start(8, &json!({"data": {"value": "x".repeat(bytes)}}));
        while simulation.writes_in_flight() == 0 {
            let next = simulation.moves().pop();
            next.into_iter().for_each(|next| simulation.play(next));
            simulation.run(Duration::ZERO, |next| !matches!(next, Move::Serve(..)));
        }
        assert_eq!(simulation.writes_in_flight(), at_once);

        simulation.run(PROMPTLY, |_| true);
        assert_eq!(simulation.status(&config_map(7)).verdict.state, State::Ready);
    }
}

/// How many claims a deletion must ask the server about while this kind's watch fails. `None` stands for all.
fn suspects_while_failing(failing: Option<GroupKind>) -> Option<usize> {
    let mut simulation = start(3, &Value::Null);
    let [owner, claim] = [kinds::SECRET, kinds::CLAIM].map(|kind| ResourceId::new(kind, Some(HOME), "data"));
    save(&mut simulation, |project| _ = project.add(&owner, Value::Null));
    let (mut body, uid) = (objects::bare(&claim), &simulation.cluster.get(&owner).unwrap()["metadata"]["uid"]);
    body["metadata"]["ownerReferences"] = json!([{"apiVersion": "v1", "kind": "Secret", "name": "data", "uid": uid}]);
    simulation.cluster.apply(&claim, body, "stranger").unwrap();
    // The first deletion starts the watch of claims.
    save(&mut simulation, |project| _ = project.manifests.remove(0));

    let mut watches = simulation.wire.iter().flat_map(|wire| &wire.watches);
    if let Some((id, _)) = watches.find(|(_, it)| Some(&it.spec.endpoint.kind) == failing.as_ref()) {
        let failure = Observation::Failing(Text::own("the server is away"));
        simulation.scheduler.handle(Event::Watch(*id, failure), simulation.cluster.now);
    }
    let mut project = simulation.project.clone();
    project.manifests.remove(0);
    simulation.save(project);
    simulation.run(PROMPTLY, |next| !matches!(next, Move::Serve(..)));
    let [Action::Remove(removal)] = &simulation.wire.as_ref().unwrap().requests[..] else { panic!("no deletion") };
    let RemoveMode::DeleteUnlessClaims { watched, .. } = &removal.mode else { panic!("it spares no claims") };
    watched.as_ref().map(|it| it.suspects.len())
}

#[test]
fn a_deletion_believes_only_sound_watches_of_a_claim_and_its_owners() {
    assert_eq!([None, Some(kinds::SECRET), Some(kinds::CLAIM)].map(suspects_while_failing), [Some(0), Some(1), None]);
}
