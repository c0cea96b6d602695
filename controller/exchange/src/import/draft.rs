//! What every reader of another tool's files makes, and how that becomes a result.

use super::{ImportError, Known};
use jiff::Timestamp;
use llmfleet_common::{
    About, Accelerator, Basis, BuiltInRuntime, Caveat, Cell, Digest, ENDPOINT, Ending, EngineStamp, Evidence,
    Format, Hardware, Imported, MachineStamp, ModelLabel, OutsideMethod, OutsideTool, Placement, ReportedRun,
    ReportedSpeed, Round, Scenario, Scores, Settings, Stamp, TaskId, Test, Variant, Vendor, WholeResult,
};
use llmfleet_registry::{Registry, UNKNOWN_QUANT, quant_in, tier_of};
use std::collections::{BTreeMap, BTreeSet};

const UNKNOWN: &str = "unknown";

/// What was measured.
#[derive(Clone)]
pub(super) struct Subject {
    pub key: String,
    pub model: ModelLabel,
    pub runtime: String,
}

impl Subject {
    pub(super) fn of(variant: &Variant) -> Self {
        let runtime = variant.runtime.clone().unwrap_or_else(|| usual_runtime(variant.format).into());
        Self { key: variant.key.clone(), model: variant.into(), runtime }
    }

    /// The registry's variant, or else what the name itself spells out.
    pub(super) fn named(name: &str, registry: &Registry) -> Self {
        if let Some(variant) = registry.get(name) {
            return Self::of(variant);
        }
        let formats = [Format::Gguf, Format::Mlx].into_iter();
        let format = formats.into_iter().find(|format| name.to_lowercase().contains(&format.to_string()));
        let quant = quant_in(name).unwrap_or_else(|| UNKNOWN_QUANT.into());
        Self {
            runtime: format.map_or(UNKNOWN, usual_runtime).into(),
            ..Self::new(name, name, format.unwrap_or(Format::Api), &quant)
        }
    }

    /// A model that answered over HTTP.
    pub(super) fn hosted(key: &str, model_id: &str, registry: &Registry) -> Self {
        let unlisted = || Self::new(key, model_id, Format::Api, UNKNOWN_QUANT);
        registry.get(key).map_or_else(unlisted, Self::of)
    }

    pub(super) fn new(key: &str, model_id: &str, format: Format, quant: &str) -> Self {
        let (quant, tier) = (quant.to_owned(), tier_of(quant).to_owned());
        let model = ModelLabel { model_id: model_id.into(), format, quant, tier, about: About::default() };
        Self { key: key.into(), model, runtime: usual_runtime(format).into() }
    }
}

fn usual_runtime(format: Format) -> &'static str {
    BuiltInRuntime::ALL
        .iter()
        .find(|runtime| runtime.format == format)
        .map_or(UNKNOWN, |runtime| runtime.name)
}

pub(super) struct Draft {
    pub tool: OutsideTool,
    pub method: OutsideMethod,
    pub subject: Subject,
    pub settings: Settings,
    pub options: BTreeMap<String, String>,
    pub limits: Vec<Caveat>,
    pub origins: Vec<Digest>,
    pub at: Timestamp,
    /// As the file names it.
    pub hardware: Option<Hardware>,
    pub engine: Option<EngineStamp>,
    pub weight_bytes: Option<u64>,
    test: Test,
    evidence: Evidence,
}

impl Draft {
    pub(super) fn of_runs(
        tool: OutsideTool,
        method: OutsideMethod,
        subject: Subject,
        scenario: Scenario,
        runs: Vec<ReportedRun>,
    ) -> Self {
        Self {
            tool,
            method,
            subject,
            settings: Settings::default(),
            options: BTreeMap::new(),
            limits: Vec::new(),
            origins: runs.iter().filter_map(|run| run.origin).collect(),
            at: runs.iter().filter_map(|run| run.at).max().unwrap_or_default(),
            hardware: None,
            engine: None,
            weight_bytes: None,
            test: Test::Speed(scenario),
            evidence: Evidence::ReportedSpeed(ReportedSpeed { runs, figures: None }),
        }
    }

    /// Runs of any size share a cell, so that a full one can go before a partial one.
    pub(super) fn of_scores(
        tool: OutsideTool,
        method: OutsideMethod,
        subject: Subject,
        scores: Scores,
        at: Timestamp,
        origins: Vec<Digest>,
    ) -> Self {
        let scorer = tool.to_string().to_lowercase();
        let label = if scores.task == scorer { scorer } else { format!("{scorer}/{}", scores.task) };
        Self {
            at,
            origins,
            limits: scores.is_limited.then_some(Caveat::Partial).into_iter().collect(),
            test: Test::Harness(TaskId::new(label, Digest::of(&(tool, &scores.task)))),
            evidence: Evidence::Scores(scores),
            ..Self::of_runs(tool, method, subject, Scenario::default(), Vec::new())
        }
    }

    fn into_result(mut self, stated: Option<&MachineStamp>) -> WholeResult {
        let Subject { key: variant_key, model, runtime } = self.subject;
        let is_speed = self.test.scenario().is_some();
        let machine = stated.cloned().or_else(|| {
            let doubt = if self.hardware.is_some() { Caveat::ChipOnly } else { Caveat::UnknownMachine };
            self.limits.extend((is_speed && runtime != ENDPOINT).then_some(doubt));
            let hardware = self.hardware?;
            let name = hardware.accelerators.first().map(|gpu| gpu.name.clone()).or(hardware.chip.clone())?;
            Some(machine_of(name, hardware))
        });
        if let Evidence::Scores(scores) = &mut self.evidence {
            scores.machines.extend(machine.iter().map(|machine| machine.name.clone()));
        }
        let placement = match &machine {
            _ if !is_speed => Placement::Pooled { needs: Vec::new(), machine: None },
            Some(machine) => Placement::Profile(machine.profile.clone()),
            None if runtime == ENDPOINT => Placement::Once,
            None => Placement::Profile(UNKNOWN.into()),
        };
        let basis = Basis {
            method: 0,
            runtime_build: self.engine.as_ref().and_then(|engine| engine.build.clone()),
            ..Basis::on(None, &runtime, format!("{} {} {}", self.tool, model.model_id, model.quant))
        };
        let cell = Cell { variant_key, runtime, settings: self.settings, placement, test: self.test };
        let id = Digest::of(&(&cell, machine.as_ref().map(|machine| machine.id), &self.origins));
        let round = Round {
            id: id.into(),
            sweep: id.into(),
            cell,
            model,
            stamp: Stamp { basis, machine, engine: self.engine, sha256: None },
            opened_at: self.at,
            load_ms: None,
            weight_bytes: self.weight_bytes,
            price: None,
            imported: Some(Imported {
                options: self.options,
                limits: self.limits,
                origins: self.origins,
                ..imported(self.tool, self.method)
            }),
        };
        let (closed_at, evidence) = (self.at, Some(self.evidence));
        WholeResult { round, closed_at, ending: Ending::Completed, samples: Vec::new(), evidence }
    }
}

/// The store fills in which import it is of.
pub(super) fn imported(tool: OutsideTool, method: OutsideMethod) -> Imported {
    Imported {
        import: Digest::of(&()).into(),
        tool,
        method,
        options: BTreeMap::new(),
        limits: Vec::new(),
        origins: Vec::new(),
        replaces: Vec::new(),
        also_from: Vec::new(),
    }
}

/// Of drafts of the same run, as when a folder has it in two formats, the fullest is kept.
pub(super) fn finish(mut drafts: Vec<Draft>, known: &Known) -> Result<Vec<WholeResult>, ImportError> {
    drafts.sort_by_key(|draft| std::cmp::Reverse(draft.origins.len()));
    let mut seen = BTreeSet::new();
    drafts.retain(|draft| draft.origins.iter().filter(|&&origin| seen.insert(origin)).count() > 0);
    drafts.sort_by_key(|draft| draft.at);
    if let Some(key) = known.variant {
        let keys = BTreeSet::from_iter(drafts.iter().map(|draft| (&draft.subject.key, draft.weight_bytes)));
        if keys.len() > 1 {
            let several =
                format!("--variant names one model, and the files have {}; leave it out", keys.len());
            return Err(ImportError::Refused(several));
        }
        for Draft { subject, .. } in &mut drafts {
            subject.key = key.into();
            if let Some(variant) = known.registry.get(key) {
                (subject.key, subject.model) = (variant.key.clone(), variant.into());
            }
        }
    }
    if drafts.iter().any(|draft| draft.subject.key.is_empty()) {
        return Err(ImportError::Refused(
            "a file names no model; import it alone, with --variant KEY".into(),
        ));
    }
    Ok(drafts.into_iter().map(|draft| draft.into_result(known.machine.as_ref())).collect())
}

/// A machine of which only a name such as `Apple M5 Max 128GB` or `RTX 4090` is known.
pub fn chip_as_machine(text: &str) -> MachineStamp {
    let name = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let lower = name.to_ascii_lowercase();
    let sized = lower.trim_end_matches(')').strip_suffix("gb").and_then(|rest| {
        let (chip, size) = rest.trim_end().rsplit_once([' ', ',', '('])?;
        Some((chip.trim_end_matches([' ', ',']).len(), u64::from(size.parse::<u16>().ok()?) << 30))
    });
    let (chip, memory_bytes) = sized.map_or((&*name, None), |(end, bytes)| (&name[..end], Some(bytes)));
    let hardware = match gpu_named(chip) {
        Some(gpu) if !gpu.unified => {
            let accelerators = vec![Accelerator { memory_bytes, ..gpu }];
            Hardware { chip: Some(chip.into()), accelerators, ..Hardware::default() }
        }
        gpu => Hardware {
            chip: Some(chip.into()),
            memory_bytes,
            accelerators: gpu.into_iter().collect(),
            ..Hardware::default()
        },
    };
    machine_of(name, hardware)
}

pub(super) fn gpu_named(name: &str) -> Option<Accelerator> {
    let lower = name.to_lowercase();
    let has = |marks: &[&str]| lower.split([' ', '-', '(']).any(|word| marks.contains(&word));
    let is_m_series = lower.strip_prefix('m').is_some_and(|rest| {
        rest.starts_with(|digit: char| digit.is_ascii_digit())
            && rest[1..].chars().next().is_none_or(|next| next == ' ')
    });
    let vendor = if has(&["apple"]) || is_m_series {
        Vendor::Apple
    } else if has(&["nvidia", "geforce", "rtx", "gtx", "tesla", "quadro"]) {
        Vendor::Nvidia
    } else if has(&["radeon", "instinct"]) {
        Vendor::Amd
    } else {
        has(&["arc"]).then_some(Vendor::Intel)?
    };
    let unified = vendor == Vendor::Apple;
    Some(Accelerator {
        name: name.into(),
        vendor,
        memory_bytes: None,
        unified,
        driver: None,
        bandwidth_gbps: None,
    })
}

fn machine_of(name: String, hardware: Hardware) -> MachineStamp {
    let profile = hardware.profile();
    // A name in another script leaves nothing of itself in a profile.
    let profile = if profile.starts_with(UNKNOWN) { name.to_lowercase() } else { profile };
    MachineStamp { id: Digest::of(&profile).into(), name, profile, labels: Vec::new(), hardware }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chip_is_one_machine_however_it_is_typed() {
        let typed = ["Apple M5 Max 128GB", "m5 max, 128 gb", "Apple  M5 Max (128 GB)"].map(chip_as_machine);
        assert!(typed.iter().all(|one| one.id == typed[0].id && one.profile == "m5-max-128gb"));
        assert_eq!(typed[1].hardware.accelerators[0].vendor, Vendor::Apple);
        let card = chip_as_machine("RTX 4090 24GB").hardware;
        assert_eq!((card.memory_bytes, card.model_memory_bytes()), (None, Some(24 << 30)));
        assert!(chip_as_machine("m7g metal").hardware.accelerators.is_empty());
    }
}
