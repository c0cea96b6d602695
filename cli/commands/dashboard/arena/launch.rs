//! From a side of a bout to a sweep: where it runs, what it costs, and the agent that this command lends it.

use super::Dashboard;
use crate::commands::sweep::{download_bytes, pin};
use crate::failure::bad_input;
use crate::output;
use crate::tasks::load::arena::tasks_of;
use anyhow::{Result, anyhow};
use llmfleet_agent::{Station, serve_sweep};
use llmfleet_analysis::coverage::Coverage;
use llmfleet_analysis::status::{MachineState, MachineStatus, Overview, SweepStatus};
use llmfleet_common::text::{dollars, file_size};
use llmfleet_common::{
    Attachment, Bout, Contender, ENDPOINT, Heat, Pinned, Plan, Selection, SweepRequest, Variant,
};
use llmfleet_proto::Call;
use llmfleet_web::arena::HERE;
use std::collections::HashSet;
use std::time::Duration;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;

/// Someone is waiting for it, so it goes before the night's sweeps.
const PRIORITY: i32 = 100;
const LOOK_PERIOD: Duration = Duration::from_millis(500);
/// That of a main thread, on which other commands run their agent.
const STACK_BYTES: usize = 8 << 20;

/// What is left open is chosen for the user.
pub(super) struct Wish {
    pub variant_key: String,
    pub runtime: Option<String>,
    pub machine: Option<String>,
}

impl From<&Contender> for Wish {
    fn from(side: &Contender) -> Self {
        Self {
            variant_key: side.variant_key.clone(),
            runtime: Some(side.runtime.clone()).filter(|runtime| runtime != ENDPOINT),
            machine: Some(if side.is_here { HERE.into() } else { side.machine.clone() }),
        }
    }
}

/// A sweep that is ready to start.
pub(super) struct Entry {
    pub contender: Contender,
    /// A sentence for each cost or download.
    pub outlays: Vec<String>,
    request: SweepRequest,
    attachments: Vec<Attachment>,
    station: Option<Station>,
}

/// Runs `work` on a thread of its own, since an agent's futures cannot move between threads.
pub(super) fn apart<Value: Send + 'static>(
    work: impl AsyncFnOnce() -> Result<Value> + Send + 'static,
) -> impl Future<Output = Result<Value>> + Send {
    let (sender, outcome) = oneshot::channel();
    let started = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        sender.send(runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(work()))).ok();
    });
    async move {
        started?;
        outcome.await.map_err(|_| anyhow!("the arena stopped on a fault of its own"))?
    }
}

impl Entry {
    /// Spends and downloads nothing. `taken` is the other side's machine.
    pub(super) async fn plan(
        dashboard: &Dashboard,
        wish: &Wish,
        (bout, heat): (&Bout, &Heat),
        taken: Option<&str>,
    ) -> Result<Self> {
        let (context, key) = (&*dashboard.context, &wish.variant_key);
        let variant = context.registry()?.with_built_in().get(key).cloned();
        let variant = variant.ok_or_else(|| bad_input(format!("the registry has no variant `{key}`")))?;
        let resolved = tasks_of(bout, heat)?;
        let runtimes = Vec::from_iter(wish.runtime.clone().filter(|_| variant.endpoint().is_none()));
        let plan = Plan {
            name: Some("arena".into()),
            selection: Selection { runtimes, ..Selection::default() },
            skips_speed: true,
            tasks: resolved.tasks,
            priority: PRIORITY,
            ..Plan::default()
        };
        let mut request = SweepRequest { id: heat.sweep, ..SweepRequest::new(plan, [variant.clone()], true) };
        pin(&mut request.subjects, context).await?;
        if let Pinned::Failed(failure) = &request.subjects[0].pinned {
            return Err(bad_input(format!("{key} cannot run: {}", failure.cause)));
        }

        let mut obstacle = None;
        for machine in places(dashboard, wish, &variant, taken).await? {
            let station = if machine == HERE { Some(context.station().await?) } else { None };
            request.here = station.as_ref().map(|station| station.machine.clone());
            request.plan.selection.machines = Vec::from_iter(station.is_none().then(|| machine.clone()));
            let coverage: Coverage = dashboard.desk.ask(Call::Coverage(Box::new(request.clone()))).await?;
            // Only work that some machine can do has a duration.
            let Some((line, _)) = coverage.required_gaps().next().filter(|_| coverage.seconds > 0) else {
                obstacle =
                    obstacle.or(coverage.verdicts().find_map(|(_, verdict)| verdict.standing.reason.clone()));
                continue;
            };
            let contender = Contender {
                variant_key: key.clone(),
                runtime: line.series.runtime.clone(),
                machine: request.here.as_ref().map_or(machine, |here| here.name.clone()),
                is_here: station.is_some(),
            };
            let download = download_bytes(&request, &coverage, station.as_ref(), context).await;
            let outlays = [
                (coverage.cost_usd > 0.0).then(|| {
                    format!(
                        "{key} costs about {} if every answer reaches its limit.",
                        dollars(coverage.cost_usd)
                    )
                }),
                (!coverage.unpriced.is_empty()).then(|| {
                    format!("{key} is paid for at an unknown price; add it to prices.yaml in the home.")
                }),
                (download > 0).then(|| format!("{key} needs a download of {}.", file_size(download))),
            ];
            let outlays = outlays.into_iter().flatten().collect();
            return Ok(Self { contender, outlays, request, attachments: resolved.attachments, station });
        }
        let obstacle = obstacle.unwrap_or_else(|| "no machine that is online has a runtime for it".into());
        Err(bad_input(format!("{key} cannot run: {obstacle}")))
    }

    /// Gives the controller what the sweep names. It may take long, and starts nothing.
    pub(super) async fn hand_over(&mut self, dashboard: &Dashboard) -> Result<()> {
        for attachment in std::mem::take(&mut self.attachments) {
            dashboard.desk.ask::<()>(Call::Attach(attachment)).await?;
        }
        if let Some(weights) = self.request.subjects[0].weights().filter(|_| self.station.is_none()) {
            let (library, progress) = (dashboard.context.library(), output::ProgressLine::new());
            llmfleet_blobs::upload(channel(dashboard).await?, weights, &library, &progress.sink()).await?;
        }
        Ok(())
    }

    pub(super) async fn start(self, dashboard: &Dashboard) -> Result<()> {
        let (id, desk, submit) =
            (self.request.id, dashboard.desk.clone(), Call::Submit(Box::new(self.request)));
        desk.ask::<SweepStatus>(submit.clone()).await?;
        let Some(station) = self.station else { return Ok(()) };
        let channel = channel(dashboard).await?;
        drop(apart(async move || {
            let done = CancellationToken::new();
            // Submitting again also carries the sweep on under a controller that has taken over.
            let follow = async {
                while desk
                    .ask::<SweepStatus>(submit.clone())
                    .await
                    .is_ok_and(|status| status.ended_at.is_none())
                {
                    tokio::time::sleep(LOOK_PERIOD).await;
                }
                done.cancel();
            };
            let (served, ()) =
                tokio::join!(Box::pin(serve_sweep(station, id, channel, done.clone())), follow);
            served.unwrap_or_else(output::warn);
            Ok(())
        }));
        Ok(())
    }
}

async fn channel(dashboard: &Dashboard) -> Result<Channel> {
    dashboard.desk.with(|connection, _| Box::pin(async move { Ok(connection.channel()) })).await
}

/// The fleet's machines that can take work. Without its controller there are none.
pub(super) async fn machines(dashboard: &Dashboard) -> Result<Vec<MachineStatus>> {
    let overview: Overview = dashboard.desk.ask(Call::Overview).await?;
    let mut machines: Vec<MachineStatus> = dashboard.desk.ask(Call::Machines).await?;
    machines
        .retain(|one| overview.serves_fleet && matches!(one.state, MachineState::Idle | MachineState::Busy));
    Ok(machines)
}

/// Where to try, best first.
async fn places(
    dashboard: &Dashboard,
    wish: &Wish,
    variant: &Variant,
    taken: Option<&str>,
) -> Result<Vec<String>> {
    let mut machines = machines(dashboard).await?;
    match &wish.machine {
        Some(name) if name == HERE || machines.iter().any(|one| one.machine.name == *name) => {
            return Ok(vec![name.clone()]);
        }
        Some(name) => return Err(bad_input(format!("`{name}` is not online; see `llmfleet fleet list`"))),
        None => {}
    }
    if let Some(endpoint) = variant.endpoint() {
        // An agent does one job at a time, so an endpoint goes to the fleet only for a key that is not here.
        let lacks_key = endpoint.key_variable().is_some_and(|name| std::env::var_os(name).is_none());
        let host = endpoint.host();
        machines.retain(|one| {
            one.machine.local_endpoints.contains(&host)
                || (lacks_key && one.machine.key_hosts.contains(&host))
        });
    }
    machines.sort_by_key(|one| (one.state, Some(one.machine.name.as_str()) == taken));
    let mut seen = HashSet::new();
    machines.retain(|one| seen.insert(one.machine.hardware.profile()));
    let names: Vec<_> = machines.into_iter().map(|one| one.machine.name).collect();
    Ok(if names.is_empty() { vec![HERE.into()] } else { names })
}
