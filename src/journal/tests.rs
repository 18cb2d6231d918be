//! Stories told as changes, with times in milliseconds.

use std::sync::Arc;

use super::{Journal, history, timeline};
use crate::model::{
    Change, Moment, Overview, Reason, Resource, ResourceId,
    State::{self, Applying, Deleting, Failed, Progressing, Ready, Waiting},
    Verdict,
};

fn id(name: &str) -> ResourceId {
    format!("Pod/shop/{name}").parse().unwrap()
}

fn is(name: &str, state: State) -> Arc<Resource> {
    Arc::new(Resource::new(id(name), "v1", Verdict::new(state, Reason::Pending, ""), Moment(0)))
}

fn waits(name: &str, blocker: &str) -> Arc<Resource> {
    Arc::new(Resource { blocked_by: Some(id(blocker)), ..Arc::unwrap_or_clone(is(name, Waiting)) })
}

fn change(resources: &[Arc<Resource>]) -> Change {
    let overview = Overview { loaded: true, ..Overview::default() };
    Change { overview, resources: resources.to_vec(), ..Change::default() }
}

fn told(story: impl IntoIterator<Item = (u64, Change)>) -> Journal {
    let mut journal = Journal::new(Moment(0));
    story.into_iter().for_each(|(at, change)| journal.record(&change, Moment(at)));
    journal
}

/// The rows' names, with a star on the critical ones.
fn rows(journal: &Journal) -> Vec<String> {
    let rows = journal.timeline(Moment(0)).rows;
    rows.iter().map(|row| format!("{}{}", row.id.name(), if row.critical { "*" } else { "" })).collect()
}

#[test]
fn the_critical_path_follows_the_last_blocker_of_the_last_to_settle() {
    let journal = told([
        (1, change(&[is("quick", Applying), is("slow", Applying), waits("app", "quick")])),
        (2, change(&[is("quick", Ready), waits("app", "slow")])),
        (5, change(&[is("slow", Ready), is("app", Applying)])),
        (6, change(&[is("app", Ready)])),
    ]);
    assert_eq!(rows(&journal), ["quick", "slow*", "app*"]);
    let timeline = journal.timeline(Moment(9));
    let spans: Vec<_> = timeline.rows[2].spans.iter().map(|span| (span.state, span.from.0, span.to)).collect();
    assert_eq!(spans, [(Waiting, 1, Some(Moment(5))), (Applying, 5, Some(Moment(6)))]);
    assert_eq!((timeline.start, timeline.end), (Moment(0), Some(Moment(6))));
}

#[test]
fn during_a_run_the_path_ends_in_the_longest_unbroken_wait() {
    let journal = told([
        (1, change(&[is("relapsed", Progressing)])),
        (2, change(&[is("relapsed", Ready), is("stuck", Applying)])),
        (3, change(&[is("relapsed", Progressing)])),
        (4, change(&[is("stuck", Failed)])),
    ]);
    assert_eq!(rows(&journal), ["relapsed", "stuck*"]);
}

#[test]
fn a_run_stays_on_show_until_something_is_unsettled_again() {
    let mut journal = told([(1, change(&[is("a", Applying)])), (2, change(&[is("a", Ready)])), (3, change(&[]))]);
    assert_eq!(rows(&journal), ["a*"]);

    journal.record(&change(&[is("a", Ready), is("b", Failed)]), Moment(7));
    let timeline = journal.timeline(Moment(8));
    assert_eq!((rows(&journal), timeline.start, timeline.end), (vec!["b*".to_owned()], Moment(7), None));
}

#[test]
fn what_is_outside_the_set_takes_part_only_if_it_blocks() {
    let external = vec![is("idle", Failed), is("operator", Progressing), waits("stage", "operator")];
    let journal = told([
        (1, Change { external, ..change(&[]) }),
        (2, change(&[waits("app", "stage")])),
        (3, change(&[is("app", Ready)])),
    ]);
    assert_eq!(rows(&journal), ["app*", "stage*", "operator*"]);
    assert_eq!(journal.timeline(Moment(4)).end, Some(Moment(3)));
}

#[test]
fn blockers_that_turn_around_do_not_loop() {
    let journal = told([(1, change(&[waits("a", "b")])), (2, change(&[is("a", Applying), waits("b", "a")]))]);
    assert_eq!(rows(&journal), ["a*", "b*"]);
}

#[test]
fn a_run_that_never_ends_stays_bounded() {
    let journal = told((0..1000).map(|at| {
        let flapping = is("flapping", if at % 2 == 0 { Failed } else { Progressing });
        let removed = vec![id(&at.to_string())];
        (at, Change { removed, ..change(&[flapping, is(&(at + 1).to_string(), Deleting)]) })
    }));
    let rows = journal.timeline(Moment(1000)).rows;
    assert_eq!((rows.len(), rows[0].spans.len()), (timeline::GONE_KEPT + 2, timeline::SPANS_KEPT));
    let past = journal.history(&id("flapping"));
    assert_eq!((past.len(), past[history::KEPT - 1].at), (history::KEPT, Moment(999)));
    assert!(journal.history(&id("1")).is_empty());
}
