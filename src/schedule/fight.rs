//! Drift is undone at once, but not for ever: another writer that insists is given room, and reported.

use std::time::Duration;

use super::Scheduler;
use crate::{
    apply::{self, Intent},
    graph::Index,
    model::{Moment, Reason, Verdict},
};

/// How many times in a row a change is undone at once.
const PATIENCE: u32 = 3;
/// A fight is over after this long with no new change.
const TRUCE: Duration = Duration::from_secs(30);

pub struct Fight {
    opponent: String,
    rounds: u32,
    /// When the last change was undone, or will be.
    due: Moment,
    /// Whether that has yet to happen.
    open: bool,
}

impl Fight {
    /// The object is as intended again.
    pub fn end_round(&mut self) {
        self.open = false;
    }
}

impl Scheduler {
    /// Holds back a write that would undo another writer's change once too often.
    pub(super) fn held_by_fight(&mut self, index: Index, intent: &Intent) -> Option<Verdict> {
        let entry = &mut self.entries[index];
        // The user's own edit is never kept waiting.
        if entry.synced.as_ref().is_none_or(|synced| synced.key != intent.key()) {
            entry.fight = None;
            return None;
        }
        if !entry.fight.as_ref().is_some_and(|fight| fight.open) {
            let opponent = match self.live.get(&intent.id) {
                Some(live) => format!("{} keeps changing it", apply::drifted_by(intent, live, &self.settings.set)),
                None => "something keeps deleting it".to_owned(),
            };
            let last =
                entry.fight.take().filter(|fight| fight.opponent == opponent && self.now.since(fight.due) < TRUCE);
            let rounds = last.map_or(0, |fight| fight.rounds) + 1;
            let pause =
                if rounds > PATIENCE { Duration::from_secs(1 << (rounds - PATIENCE).min(6)) } else { Duration::ZERO };
            entry.fight = Some(Fight { opponent, rounds, due: self.now + pause, open: true });
        }
        let fight = entry.fight.as_ref().filter(|fight| fight.due > self.now)?;
        self.timers.insert((fight.due, Some(intent.id.clone())));
        let message = format!("in a fight: {}, {} times so far; backing off", fight.opponent, fight.rounds);
        Some(Verdict::waiting(Reason::Fight, message))
    }
}
