//! The engine's loop, with a model for the cluster and a number for the clock.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;

use super::{
    cluster::Cluster,
    objects::{self, HOME},
    oracle::{Oracle, Replica},
    project::Project,
    wire::{Move, Wire},
};
use crate::{
    model::{Moment, Resource, ResourceId, Rules, SourceRule},
    reconcile::{Policy, Set},
    schedule::{Action, Event, Goal, Scheduler, Settings},
};

/// Several times what the largest project needs. A run that takes more is going round in circles.
const MAX_STEPS: usize = 5000;

pub struct Simulation {
    pub rng: Rng,
    pub set: Arc<Set>,
    pub scheduler: Scheduler,
    pub cluster: Cluster,
    /// `None` while there is no connection.
    pub wire: Option<Wire>,
    /// The manifests as the scheduler last read them.
    pub project: Project,
    /// How many requests it has made, watches aside.
    pub requests: usize,
    oracle: Oracle,
    replica: Replica,
    /// Whether anything has happened that the scheduler has yet to settle.
    unsettled: bool,
}

impl Simulation {
    /// Nothing is read or connected yet. The cluster holds the default namespace, unless `project` will make it.
    pub fn new(goal: Goal, project: &Project, rng: Rng) -> Self {
        let set = Arc::new(Set::new("test", HOME, crate::reconcile::Writer::default()));
        let scheduler = Scheduler::new(Settings {
            goal,
            set: set.clone(),
            context: "model".to_owned(),
            default_namespace: HOME.to_owned(),
            rules: Rules { sources: vec![SourceRule::default()], ..Rules::default() },
            policy: Policy::default(),
        });
        let (mut cluster, home) = (Cluster::default(), objects::namespace(HOME));
        if project.get(&home).is_none() {
            cluster.apply(&home, objects::bare(&home), "admin").unwrap();
        }
        let (project, oracle, replica) = Default::default();
        Self { rng, set, scheduler, cluster, wire: None, project, requests: 0, oracle, replica, unsettled: false }
    }

    pub fn save(&mut self, project: Project) {
        self.tell(Event::Sources(project.changes_since(&self.project)));
        self.project = project;
    }

    pub fn connect(&mut self) {
        (self.wire, self.oracle) = (Some(Wire::new(self.set.clone())), Oracle::default());
        self.tell(Event::Connected(self.cluster.catalog()));
    }

    pub fn disconnect(&mut self) {
        self.wire = None;
        self.tell(Event::Disconnected("the cable is cut".to_owned()));
    }

    pub fn moves(&mut self) -> Vec<Move> {
        self.wire.as_mut().map(|wire| wire.moves(&self.cluster)).unwrap_or_default()
    }

    /// Events pile up between passes, as they do when the engine is busy.
    pub fn play(&mut self, next: Move) {
        let Some(wire) = &mut self.wire else { return };
        if let Some(event) = wire.play(next, &mut self.cluster) {
            self.oracle.hear(&event, wire, &self.set);
            self.tell(event);
        }
        if self.rng.bool() {
            self.settle();
        }
    }

    pub fn advance(&mut self, now: Moment) {
        self.cluster.advance(now);
        self.settle();
    }

    /// Lets `span` pass with no faults, playing the moves that are `allowed` in a random order.
    pub fn run(&mut self, span: Duration, allowed: impl Fn(&Move) -> bool) {
        let end = self.cluster.now + span;
        for _ in 0..MAX_STEPS {
            let moves: Vec<Move> = self.moves().into_iter().filter(&allowed).collect();
            match self.rng.choice(moves) {
                Some(next) => self.play(next),
                None if self.unsettled => self.settle(),
                None if self.cluster.now == end => return,
                None => {
                    let deadlines = [self.scheduler.deadline(), self.cluster.deadline()].into_iter().flatten();
                    self.advance(deadlines.fold(end, Moment::min).max(self.cluster.now));
                }
            }
        }
        panic!("still busy after {MAX_STEPS} steps");
    }

    pub fn status(&self, id: &ResourceId) -> Resource {
        self.scheduler.snapshot().find(id).unwrap_or_else(|| panic!("{id} has no status")).clone()
    }

    fn tell(&mut self, event: Event) {
        self.scheduler.handle(event, self.cluster.now);
        self.unsettled = true;
    }

    /// As in the engine, a pass takes an event or a deadline. Any other would hide a missing timer.
    fn settle(&mut self) {
        let due = self.scheduler.deadline().is_some_and(|at| at <= self.cluster.now);
        if !std::mem::take(&mut self.unsettled) && !due {
            return;
        }
        for action in self.scheduler.settle(self.cluster.now) {
            let wire = self.wire.as_mut();
            if let Action::Write(order) = &action {
                assert!(wire.is_some(), "{} is written with no connection", order.intent.id);
                self.oracle.check_write(order, &self.project, &self.cluster, &self.set);
            }
            self.requests += usize::from(!matches!(action, Action::Watch(..) | Action::Unwatch(_)));
            if let Some(wire) = wire {
                wire.send(action);
            }
        }
        self.replica.check(self.scheduler.take_change(), self.scheduler.snapshot());
    }
}
