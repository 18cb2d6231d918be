//! `devapply apply`

use std::time::Duration;

use crate::{
    cli::{
        Failure,
        output::{self, Progress},
        run::{End, PolicyArgs, Run, Target, writable_context},
    },
    cluster::ContextArgs,
    config::{Project, ProjectArgs},
    model::count,
    schedule::Goal,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  devapply apply ./k8s
  devapply apply operator.yaml samples/ --wait=applied
  generate | devapply apply - --set-name shop")]
pub struct Args {
    #[command(flatten)]
    project: ProjectArgs,

    /// What to wait for. Gates hold either way
    #[arg(long, value_name = "UNTIL", default_value = "ready", env = "DEVAPPLY_WAIT")]
    wait: Until,

    /// How long to wait
    #[arg(long, value_name = "TIME", default_value = "5m", env = "DEVAPPLY_TIMEOUT", value_parser = humantime::parse_duration)]
    timeout: Duration,

    /// Print the result to standard output
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    #[command(flatten)]
    context: ContextArgs,

    #[command(flatten)]
    policy: PolicyArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Until {
    Ready,
    Applied,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// The state of every resource
    Json,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let project = Project::load(&args.project).map_err(Failure::invalid)?;
    let context = writable_context(&args.context, &project)?;
    let (goal, word) = if args.wait == Until::Ready { (Goal::Ready, "ready") } else { (Goal::Applied, "applied") };
    let mut run = Run::start(&project, Target::Cluster(context), goal, (&args.policy).into(), None);
    let mut progress = Progress::brief();
    let end = run.finish(args.timeout, |change| progress.show(change)).await;

    let snapshot = run.engine.snapshot();
    if args.output == Some(Format::Json) {
        output::json(&snapshot);
    }
    let unfinished = run.engine.scheduler().unfinished();
    let verb = match end? {
        End::Reached => {
            output::say(&format!("{} {word}", count(run.engine.scheduler().applied_count(), "resource")));
            return Ok(());
        }
        End::Stuck => "failed".to_owned(),
        End::TimedOut => format!("timed out after {}", humantime::format_duration(args.timeout)),
        End::Interrupted => "interrupted".to_owned(),
    };
    output::root_causes(&snapshot, &unfinished);
    Err(Failure::unsuccessful(format!("{verb}, with {} not {word}", count(unfinished.len(), "resource"))))
}
