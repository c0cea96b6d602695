//! Loads a model on one of the machine's runtimes.

use crate::choices::{Capacity, Choices};
use crate::server::Launch;
use crate::traffic::joined_header;
use crate::{Error, Kind, Runtimes, Server, described, llama_cpp, offload, ollama};
use llmfleet_artifacts::LocalWeights;
use llmfleet_common::{GpuLayers, Settings};
use std::path::Path;

impl Runtimes {
    /// Loads `weights` with room for `depth` tokens of prompt and answer. The runtime must be installed.
    pub async fn start(
        &self,
        runtime: &str,
        weights: &LocalWeights,
        settings: &Settings,
        depth: u32,
        log: &Path,
    ) -> Result<Server, Error> {
        self.start_with_draft(runtime, weights, None, settings, Capacity::of(depth), log).await
    }

    /// `draft` holds the weights of the variant that `settings.draft` names.
    pub async fn start_with_draft(
        &self,
        runtime: &str,
        weights: &LocalWeights,
        draft: Option<&LocalWeights>,
        settings: &Settings,
        capacity: Capacity,
        log: &Path,
    ) -> Result<Server, Error> {
        let kind = self.config.kind(runtime)?;
        let program = self.locate(kind, &self.source(kind)?);
        let program = program.ok_or_else(|| Error::NotInstalled { kind: kind.to_string() })?;
        let probe = self.probe(kind, &program).await?;
        let uses_gpu = self.uses_gpu(kind, &probe);
        if let Some(reason) = settings.refusal(runtime, &kind.lacks(), &self.hardware, uses_gpu) {
            return Err(Error::Settings(reason));
        }
        if let (Some(key), None) = (&settings.draft, draft) {
            return Err(Error::Settings(format!("the job has no weights for the draft {key}")));
        }
        let Capacity { depth, slots, embeds } = capacity;
        let choices = Choices::new(settings, &self.hardware, uses_gpu, depth)?;
        // A text is embedded in one pass.
        let batch = if embeds { choices.context } else { choices.batch };
        let choices = Choices { slots, embeds, batch, ..choices };
        let header = joined_header(&weights.files);
        let launch = Launch {
            program: &program,
            container: self.container(kind),
            probe: &probe,
            hardware: &self.hardware,
            weights,
            header: header.as_ref(),
            draft: draft.filter(|_| settings.draft.is_some()),
            asked: settings,
            choices: &choices,
            log,
        };
        let attempts = layer_attempts(kind, &launch).unwrap_or_else(|| vec![choices.gpu_layers]);
        let mut attempts = attempts.into_iter().peekable();
        loop {
            let choices =
                Choices { gpu_layers: attempts.next().unwrap_or(choices.gpu_layers), ..choices.clone() };
            match load(kind, &Launch { choices: &choices, ..launch }).await {
                Err(error) if error.is_out_of_memory() && attempts.peek().is_some() => {}
                outcome => return outcome,
            }
        }
    }
}

/// `None` where the layers are not ours to share out: the plan fixes them, or the GPU's memory is the RAM.
fn layer_attempts(kind: &Kind, launch: &Launch) -> Option<Vec<GpuLayers>> {
    let Launch { asked, choices, .. } = launch;
    if kind.description().is_some() || asked.gpu_layers.is_some() || choices.gpu_layers != GpuLayers::All {
        return None;
    }
    let cards = asked.gpus_of(launch.hardware).map(|gpu| gpu.memory_bytes.filter(|_| !gpu.unified));
    let cards = cards.collect::<Option<Vec<_>>>().filter(|cards| !cards.is_empty())?;
    offload::attempts(
        launch.header?,
        choices,
        &cards,
        launch.draft.and_then(LocalWeights::size_on_disk).unwrap_or(0),
    )
}

async fn load(kind: &Kind, launch: &Launch<'_>) -> Result<Server, Error> {
    let loaded = match (kind, launch.weights.files.as_slice()) {
        (_, []) => return Err(Error::Settings("the variant has no weights to load".into())),
        (Kind::LlamaCpp, [first, ..]) => llama_cpp::start(launch, first).await?,
        (Kind::Ollama, [only]) => ollama::start(launch, only).await?,
        (Kind::Ollama, _) => return Err(Error::NotForOllama("it is split into several files".into())),
        (Kind::Described(description), [first, ..]) => described::start(description, launch, first).await?,
    };
    Server::new(loaded, launch)
}
