//! The dependency graph as a picture: what to show, what to draw as one, and where. It holds no states, so the page
//! can colour it live without asking again.

mod group;
mod layout;
mod outline;
mod scope;
#[cfg(test)]
mod tests;

use serde::Serialize;
use tokio::{sync::Semaphore, task};

use self::{group::Grouping, layout::Layout, outline::Outline, scope::Scope};
use crate::model::{ResourceId, Snapshot};

#[derive(Debug, Serialize)]
pub struct Picture {
    grouping: Grouping,
    #[serde(flatten)]
    layout: Layout,
}

impl Picture {
    /// Of everything, or of the chains through `focus`, with the finest grouping that can still be read.
    fn new(snapshot: &Snapshot, focus: &[ResourceId]) -> Self {
        let scope = Scope::new(snapshot, focus);
        let (grouping, outline) = [Grouping::Alike, Grouping::Kind]
            .into_iter()
            .find_map(|grouping| Some((grouping, Outline::new(&scope, grouping).readable()?)))
            .unwrap_or_else(|| (Grouping::Stage, Outline::new(&scope, Grouping::Stage).reduced()));
        Self { grouping, layout: Layout::new(outline) }
    }
}

/// Draws off the async threads, one picture at a time, so that many open pages cannot take the scheduler's cores.
/// Gives `None` if the layout crate panics.
pub async fn draw(snapshot: Snapshot, focus: Vec<ResourceId>) -> Option<Picture> {
    static TURN: Semaphore = Semaphore::const_new(1);
    let turn = TURN.acquire().await.ok()?;
    let drawing = task::spawn_blocking(move || {
        // Held here, because the work goes on when a client hangs up.
        let _turn = turn;
        Picture::new(&snapshot, &focus)
    });
    drawing.await.ok()
}
