//! All that two results do not have in common.

use llmfleet_analysis::ledger::Entry;
use serde::{Deserialize, Serialize};

pub(crate) const WEIGHTS: &str = "weights";
pub(crate) const MACHINE: &str = "machine";
pub(crate) const RUNTIME: &str = "runtime";
const OTHERS: usize = 15;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    pub what: String,
    /// One for each side, in their order. `None` is unknown.
    pub values: Vec<Option<String>>,
}

pub(crate) fn between<Figures>(entries: &[&Entry<Figures>]) -> Vec<Difference> {
    let facts: Vec<_> = entries.iter().map(|entry| facts(entry)).collect();
    let named = (0..OTHERS).filter_map(|number| {
        Some((
            facts.first()?[number].0,
            facts.iter().map(|facts| facts[number].1.clone()).collect::<Vec<_>>(),
        ))
    });
    let settings = || entries.iter().map(|entry| Some(&entry.visit.setup.engine.as_ref()?.settings));
    let options = || entries.iter().map(|entry| Some(&entry.visit.setup.foreign()?.options));
    let keys: std::collections::BTreeSet<_> =
        settings().chain(options()).flatten().flat_map(|all| all.keys()).collect();
    let set = keys.into_iter().map(|key| {
        let value = settings()
            .zip(options())
            .map(|(ours, theirs)| [ours, theirs].into_iter().flatten().find_map(|all| all.get(key)));
        (key.as_str(), value.map(|value| value.cloned()).collect::<Vec<_>>())
    });
    // Runtimes name their settings differently, so one that a side lacks is no difference.
    let set = set.filter(|(_, values)| {
        values.iter().flatten().any(|value| Some(value) != values.iter().flatten().next())
    });
    let differing = named.filter(|(_, values)| values.iter().any(|value| *value != values[0])).chain(set);
    differing.map(|(what, values)| Difference { what: what.into(), values }).collect()
}

fn facts<Figures>(entry: &Entry<Figures>) -> [(&'static str, Option<String>); OTHERS] {
    let (visit, setup) = (&entry.visit, &entry.visit.setup);
    let (basis, engine) = (&setup.basis, setup.engine.as_ref());
    let unhashed =
        || Some(basis.model.chars().take(if setup.weight_bytes.is_some() { 12 } else { 200 }).collect());
    let method = match setup.foreign() {
        Some(imported) => format!("{}: {}", imported.tool, imported.method),
        None => format!("llmfleet's, version {}", basis.method),
    };
    let build = engine.and_then(|engine| engine.build.clone().or(engine.version.clone()));
    [
        (WEIGHTS, setup.sha256.as_ref().map(|hash| hash.short().to_owned()).or_else(unhashed)),
        ("method", Some(method)),
        (MACHINE, visit.machine.as_ref().map(|machine| machine.name.clone())),
        (RUNTIME, Some(visit.series.runtime.clone())),
        ("runtime build", build.or_else(|| basis.runtime_build.clone())),
        (
            "settings",
            Some(visit.series.settings.to_string())
                .map(|asked| if asked.is_empty() { "default".into() } else { asked }),
        ),
        ("device", engine.map(|engine| engine.device.clone())),
        ("driver", basis.driver.clone()),
        ("OS", basis.os.clone()),
        ("power mode", basis.power_mode.clone()),
        ("threads", engine.and_then(|engine| Some(engine.threads?.to_string()))),
        ("context", engine.map(|engine| engine.context.to_string())),
        (
            "chat template",
            engine.and_then(|engine| Some(engine.chat_template_sha256.as_ref()?.short().into())),
        ),
        ("power meters", entry.remarks.power_covers.clone()),
        ("served model", entry.remarks.served_model.clone()),
    ]
}
