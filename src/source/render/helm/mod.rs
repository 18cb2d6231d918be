//! Renders a chart as `helm upgrade --install` would, but draws its random values only when it has changed.

mod cache;
mod command;
mod dependencies;
mod inputs;
mod objects;
mod pool;
mod program;
mod sameness;
mod scratch;
mod standby;
mod template;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use self::{inputs::gather, objects::finish, pool::Pool};
use self::{
    program::{Failed, Helm},
    standby::Standby,
    template::Template,
};
use super::{Recipe, process::Outcome};
use crate::{
    cluster::{ChartView, Context},
    config::{Chart, ChartOrigin, Values},
    model::{Digest, RenderRequest, Rendering},
};

/// Two renders that are this far apart also differ wherever a chart prints the time.
const CLOCK_TICK: Duration = Duration::from_secs(1);

pub async fn render(recipe: &Recipe, chart: &Chart, request: &RenderRequest) -> (Outcome, Option<Arc<Rendering>>) {
    let (result, stderr, rendering) = match rendering(recipe, chart, request).await {
        Ok(rendering) => (Ok(rendering.text.clone().into_bytes()), String::new(), Some(rendering)),
        Err(Failed { failure, stderr }) => (Err(failure), stderr, None),
    };
    (Outcome { program: "helm".to_owned(), result, stderr }, rendering)
}

async fn rendering(recipe: &Recipe, chart: &Chart, request: &RenderRequest) -> Result<Arc<Rendering>, Failed> {
    let helm = Helm { root: &recipe.root, timeout: recipe.timeout };
    let inputs = inputs::digest(chart, &recipe.root, &recipe.surroundings.default_namespace).await?;
    let waiting = recipe.pool.upgrade().and_then(|pool| pool.with(recipe.source, |it| it.view_for(request))).flatten();
    let view = match (waiting, &recipe.surroundings.cluster) {
        (Some(view), _) => Some(view),
        (None, Some(context)) => Some(open_view(recipe, context, chart, request).await?),
        (None, None) => None,
    };
    let capabilities = view.as_deref().map_or_else(|| Digest::of(&request.catalog.apis()), ChartView::capabilities);
    let [recorded, last] = [&request.recorded, &request.last].map(|it| it.as_ref().filter(|it| it.inputs == inputs));
    if let Some(recorded) = recorded.filter(|it| it.capabilities == capabilities && it.looked_up.is_none()) {
        return Ok(recorded.clone());
    }

    let template = Template::prepare(helm, chart, namespace(recipe, chart), view.as_deref(), &request.catalog).await?;
    if let Some(recorded) = recorded
        && still_holds(recorded, &template).await?
    {
        return Ok(Arc::new(Rendering { capabilities, ..Rendering::clone(recorded) }));
    }
    let is_upgrade = request.is_upgrade || request.recorded.is_none() && template.is_installed_by_helm().await?;
    let standby = recipe.pool.upgrade().and_then(|pool| pool.take(recipe.source));
    let (text, crd_bytes) = match standby.filter(|it| template.suits(it, is_upgrade)) {
        // The next starts at once, for a save that follows this one closely.
        Some(standby) => {
            let next = stand_by(recipe, chart, request.clone(), true);
            tokio::join!(template.render_by(standby, is_upgrade), next).0?
        }
        None => template.render(is_upgrade, None).await?,
    };
    // Some charts hold a CRD only while the cluster lacks it.
    let (text, crd_bytes) = match recorded.or(last) {
        Some(earlier) if sameness::count_crds(&text) < sameness::count_crds(&earlier.text) => {
            (earlier.text.clone(), earlier.crd_bytes)
        }
        _ => (text, crd_bytes),
    };
    let looked_up = view.as_deref().and_then(ChartView::looked_up);
    Ok(Arc::new(Rendering { text, crd_bytes, inputs, capabilities, is_upgrade, looked_up }))
}

/// Starts the Helm for the next save, if the chart has files to save and a place in the pool, and none that suits waits.
pub async fn stand_by(recipe: &Recipe, chart: &Chart, request: RenderRequest, was_saved: bool) {
    let has_files = matches!(chart.origin, ChartOrigin::Local(_))
        || chart.values.iter().any(|values| matches!(values, Values::File(_)));
    let Some(context) = &recipe.surroundings.cluster else { return };
    // An install is expected to finish before the first save. If it has not, the user is at work on it.
    let request = RenderRequest { is_upgrade: request.is_upgrade || !was_saved, ..request };
    let is_wanted = |pool: Arc<Pool>| {
        pool.reserve(recipe.source, was_saved) && pool.with(recipe.source, |it| it.is_for(&request)) != Some(true)
    };
    if !has_files || !recipe.pool.upgrade().is_some_and(is_wanted) {
        return;
    }
    let start = async {
        let helm = Helm { root: &recipe.root, timeout: recipe.timeout };
        let view = open_view(recipe, context, chart, &request).await?;
        Standby::start(helm, chart, namespace(recipe, chart), view, request).await
    };
    // Whatever is wrong, the next render meets it too and reports it.
    match (start.await, recipe.pool.upgrade()) {
        (Ok(standby), Some(pool)) => pool.put(recipe.source, standby),
        _ => tracing::debug!(chart = chart.stored(), "no Helm stands by"),
    }
}

async fn open_view(
    recipe: &Recipe,
    context: &Context,
    chart: &Chart,
    request: &RenderRequest,
) -> Result<Arc<ChartView>, String> {
    let server = recipe.upstream.reach(context, request.serial).await?;
    ChartView::open(server, chart.stored(), request.catalog.clone()).await.map(Arc::new)
}

fn namespace<'a>(recipe: &'a Recipe, chart: &'a Chart) -> &'a str {
    chart.namespace.as_deref().unwrap_or(&recipe.surroundings.default_namespace)
}

/// Whether what has changed in the cluster makes no difference to the chart.
async fn still_holds(recorded: &Rendering, template: &Template<'_>) -> Result<bool, Failed> {
    let render = || template.render(recorded.is_upgrade, recorded.looked_up.clone());
    let (first, _) = render().await?;
    let rendered = Instant::now();
    for pause in [Duration::ZERO, CLOCK_TICK] {
        if first == recorded.text || first.lines().count() != recorded.text.lines().count() {
            return Ok(first == recorded.text);
        }
        tokio::time::sleep_until((rendered + pause).into()).await;
        if sameness::differs_only_by_chance(&recorded.text, &first, &render().await?.0) {
            return Ok(true);
        }
    }
    Ok(false)
}
