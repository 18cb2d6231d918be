//! `devapply prune`

use std::collections::HashSet;

use crate::{
    apply::{Policy, Pruning},
    cli::{
        Failure, output,
        remote::{Remote, RemoteArgs},
        run::{Run, Target, TimeoutArgs, writable_context},
        running::Lock,
    },
    cluster::ContextArgs,
    config::{Project, ProjectArgs},
    model::{Reason, State},
    schedule::Goal,
};

#[derive(clap::Args)]
#[command(after_help = "If this project's watch is running, it is asked, and `devapply status` shows its orphans.
Otherwise all that has left the PATHs is deleted, and `devapply diff` shows what that is.

Examples:
  devapply prune
  devapply prune ./k8s --set-name shop")]
pub struct Args {
    #[command(flatten)]
    project: ProjectArgs,

    /// Ask the watch whose dashboard has this port [default: this project's]
    #[arg(long, env = "DEVAPPLY_PORT")]
    port: Option<u16>,

    #[command(flatten)]
    timeout: TimeoutArgs,

    #[command(flatten)]
    context: ContextArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let which =
        RemoteArgs { port: args.port, set_name: args.project.set_name.clone(), context: args.context.context.clone() };
    // A watch would confirm the orphans of all its sources, and not just of these PATHs.
    let watch = if args.project.paths.is_empty() { Remote::look_for(&which)? } else { None };
    let count = match watch {
        Some(watch) => watch.prune()?.iter().inspect(|id| output::say(&format!("deleting {}", id.prose()))).count(),
        None => prune_alone(&args).await?,
    };
    if count == 0 {
        output::say("there is no orphan to confirm");
    }
    Ok(())
}

/// Returns how many members it deleted or released.
async fn prune_alone(args: &Args) -> Result<usize, Failure> {
    let project = Project::load(&args.project).map_err(Failure::invalid)?;
    let context = writable_context(&args.context, &project)?;
    let _lock = Lock::acquire(&project.set, &context)?;
    let policy = Policy { pruning: Pruning::On, ..Policy::default() };
    let mut run = Run::start(&project, Target::Cluster(context), Goal::Prune, policy, None);
    let mut removed = HashSet::new();
    let end = run.finish(args.timeout.timeout, |change| {
        for resource in &change.resources {
            let verb = match resource.verdict.reason {
                Reason::Deleting => "deleting",
                Reason::Releasing => "releasing",
                _ => continue,
            };
            if removed.insert(resource.id.clone()) {
                output::say(&format!("{verb} {}", resource.id.prose()));
            }
        }
    });
    let end = end.await?;
    run.conclude(end, &args.timeout, "deleted")?;
    for kept in run.engine.snapshot().resources.iter().filter(|it| it.verdict.state == State::Orphaned) {
        output::say(&format!("kept {}: {}", kept.id.prose(), kept.verdict.message));
    }
    Ok(removed.len())
}
