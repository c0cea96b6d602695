//! Batch schedules: named lists of batches of real prompts, each at its concurrency.

use super::script::{self, Reading};
use super::values::{Effort, Few, Tokens, Wait};
use crate::context::{Context, read_input};
use crate::failure::bad_input;
use crate::output::ProgressLine;
use crate::tasks::Resolved;
use anyhow::Result;
use llmfleet_common::text::nearest;
use llmfleet_common::{Item, LatencyTarget, LoadTest, Pacing, PageBatch, ScriptLine, StopRule, Tags};
use llmfleet_registry::parse_yaml;
use serde::Deserialize;
use serde::de::{self, Deserializer, value::MapAccessDeserializer};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

const BUILT_IN: [(&str, &str); 1] = [("standard", include_str!("../../../models/batches/standard.yaml"))];
/// A label has three digits for a batch's number.
const MOST_BATCHES: usize = 999;

pub(crate) fn built_in_schedule(name: &str) -> Result<&'static str> {
    let found = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|(_, text)| *text).ok_or_else(|| {
        let known = nearest(name, BUILT_IN.map(|(name, _)| name)).unwrap_or_default();
        bad_input(format!(
            "`{name}` is neither a schedule's file nor a built-in one; did you mean `{known}`?"
        ))
    })
}

/// How a schedule is run. In a plan, its name alone will do.
#[derive(Default, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub(crate) struct BatchSpec {
    pub(super) schedule: String,
    #[serde(rename = "gen")]
    pub(super) generate: Option<Tokens>,
    #[serde(default)]
    pub(super) verbatim: bool,
    pub(super) thinking: Option<Effort>,
    pub(super) timeout: Option<Wait>,
    pub(super) slots: Option<Few>,
}

impl<'de> Deserialize<'de> for BatchSpec {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        yaml.deserialize_any(NameOrFields)
    }
}

struct NameOrFields;

impl<'de> de::Visitor<'de> for NameOrFields {
    type Value = BatchSpec;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a schedule's name or file, or fields with a `schedule`")
    }

    fn visit_str<E: de::Error>(self, schedule: &str) -> Result<BatchSpec, E> {
        Ok(BatchSpec { schedule: schedule.into(), ..BatchSpec::default() })
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<BatchSpec, A::Error> {
        BatchSpec::deserialize(MapAccessDeserializer::new(map))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Schedule {
    name: Option<String>,
    suite: Option<String>,
    prompts: Option<PathBuf>,
    #[serde(rename = "gen")]
    generate: Option<Tokens>,
    batches: Vec<Batch>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Batch {
    /// `None` is one slot for each item.
    concurrency: Option<Few>,
    difficulty: Option<String>,
    category: Option<String>,
    #[serde(default, deserialize_with = "llmfleet_registry::comma_list")]
    items: Vec<String>,
    repeat: Option<Few>,
}

type Prompts = Vec<(Tags, ScriptLine)>;

impl BatchSpec {
    /// A file of that name comes before a built-in schedule.
    pub(crate) async fn resolve(
        &self,
        folder: &Path,
        context: &Context,
        may_fetch: bool,
        resolved: &mut Resolved,
    ) -> Result<()> {
        let file = folder.join(&self.schedule);
        let is_file = file.is_file() || file.extension().is_some();
        let text = if is_file { read_input(&file)? } else { built_in_schedule(&self.schedule)?.into() };
        let schedule: Schedule = parse_yaml(&text, &file).map_err(bad_input)?;
        let Some(prompts) = schedule.prompts(&file, context, may_fetch).await? else { return Ok(()) };
        let batches =
            schedule.slots(&prompts).map_err(|fault| bad_input(format!("{}: {fault}", file.display())))?;
        let limit = self.generate.or(schedule.generate).map(|tokens| tokens.0);
        let mut name = schedule.name.as_deref().map_or_else(|| script::name_of(&file), crate::output::plain);
        name.extend(self.generate.map(|tokens| format!("_g{}", tokens.0)));
        let thinking = self.thinking.map(|effort| effort.0).unwrap_or_default();
        for (number, lines) in (1..).zip(batches) {
            let pacing = Pacing::Batch { number, slots: lines.len() as u32 };
            let lines = script::limited(lines, limit, thinking);
            let test = LoadTest {
                source: script::attach(name.clone(), lines, 0.0, self.verbatim, resolved)?,
                pacing,
                stop: StopRule::default(),
                target: LatencyTarget::default(),
                search_up_to: None,
                thinking,
                slots: self.slots.map(|slots| slots.0),
                timeout_s: self.timeout.map(|time| time.0),
                seed: 0,
            };
            super::add(test, resolved);
        }
        Ok(())
    }
}

impl Schedule {
    /// `None` where they would have to be downloaded, and may not be.
    async fn prompts(&self, file: &Path, context: &Context, may_fetch: bool) -> Result<Option<Prompts>> {
        let folder = file.parent().unwrap_or(Path::new(""));
        match (&self.suite, &self.prompts) {
            (None, Some(prompts)) => {
                let lines = script::read(&folder.join(prompts), Reading::default())?;
                Ok(Some(lines.into_iter().map(|line| (Tags::default(), line)).collect()))
            }
            (Some(suite), None) => {
                let (library, progress) = (context.library(), ProgressLine::new().sink());
                let options = llmfleet_suites::Options {
                    folder,
                    library: &library,
                    download: may_fetch.then_some(&progress),
                    seed: None,
                };
                let loaded = Box::pin(llmfleet_suites::load(suite, &options)).await;
                let loaded = loaded
                    .map_err(|error| if error.is_bad_input() { bad_input(error) } else { error.into() })?;
                Ok(loaded.suite.map(|suite| suite.items.into_iter().filter_map(prompt_of).collect()))
            }
            _ => Err(bad_input(format!("{}: name either a `suite` or a file of `prompts`", file.display()))),
        }
    }

    /// Batches of the same items take them in turn, each going on where the last left off.
    fn slots(&self, prompts: &Prompts) -> Result<Vec<Vec<ScriptLine>>, String> {
        let (mut batches, mut taken) = (Vec::new(), HashMap::<Vec<usize>, usize>::new());
        for (entry, batch) in (1..).zip(&self.batches) {
            let picked =
                batch.pick(prompts).map_err(|fault| format!("entry {entry} of `batches`: {fault}"))?;
            let slots = batch.concurrency.map_or(picked.len(), |slots| slots.0 as usize);
            let taken = taken.entry(picked.clone()).or_default();
            for _ in 0..batch.repeat.map_or(1, |times| times.0) {
                if batches.len() == MOST_BATCHES {
                    return Err(format!("a schedule has at most {MOST_BATCHES} batches"));
                }
                let line = |turn: usize| ScriptLine {
                    follow_ups: Vec::new(),
                    ..prompts[picked[turn % picked.len()]].1.clone()
                };
                batches.push((*taken..*taken + slots).map(line).collect());
                *taken += slots;
            }
        }
        if batches.is_empty() { Err("it has no `batches`".into()) } else { Ok(batches) }
    }
}

impl Batch {
    /// Places in `prompts`, at least one.
    fn pick(&self, prompts: &Prompts) -> Result<Vec<usize>, String> {
        let ids = || prompts.iter().map(|(_, line)| line.id.as_str());
        let named = self.items.iter().map(|id| {
            ids().position(|known| known == id).ok_or_else(|| {
                format!("there is no item `{id}`; did you mean `{}`?", nearest(id, ids()).unwrap_or_default())
            })
        });
        let mut picked: Vec<_> = if self.items.is_empty() {
            (0..prompts.len()).collect()
        } else {
            named.collect::<Result<_, _>>()?
        };
        let fits = |wanted: &Option<String>, tag: &Option<String>| {
            wanted
                .as_ref()
                .is_none_or(|wanted| tag.as_ref().is_some_and(|tag| tag.eq_ignore_ascii_case(wanted)))
        };
        picked.retain(|&at| {
            fits(&self.difficulty, &prompts[at].0.difficulty) && fits(&self.category, &prompts[at].0.category)
        });
        match (picked.len(), self.concurrency) {
            (0, _) => Err("no item matches it".into()),
            (items, None) if items.to_string().parse::<Few>().is_err() => {
                Err(format!("{items} items are more than the 256 of a batch; give it a `concurrency`"))
            }
            _ => Ok(picked),
        }
    }
}

/// The slots of each batch of the `pages` suite.
pub(super) fn of_pages(entries: &[PageBatch]) -> Result<Vec<Vec<ScriptLine>>, String> {
    let batch = |entry: &PageBatch| Batch {
        concurrency: Some(Few(entry.concurrency)),
        difficulty: entry.difficulty.clone(),
        category: None,
        items: entry.items.clone(),
        repeat: Some(Few(entry.repeat)),
    };
    let batches = entries.iter().map(batch).collect();
    let items = llmfleet_suites::built_in("pages").into_iter().flat_map(|suite| suite.items);
    Schedule { name: None, suite: None, prompts: None, generate: None, batches }
        .slots(&items.filter_map(prompt_of).collect())
}

/// An item that is no conversation has none.
fn prompt_of(item: Item) -> Option<(Tags, ScriptLine)> {
    let Item { id, messages, max_tokens, tags, criteria, .. } = item;
    let line =
        ScriptLine { id, messages, max_tokens: max_tokens.unwrap_or(0), criteria, ..ScriptLine::default() };
    (!line.messages.is_empty()).then_some((tags, line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_standard_schedule_runs_each_of_sixteen_pages_seven_times_in_twenty_two_batches() {
        let schedule: Schedule = parse_yaml(built_in_schedule("standard").unwrap(), Path::new("")).unwrap();
        let prompts =
            llmfleet_suites::built_in("pages").unwrap().items.into_iter().filter_map(prompt_of).collect();
        let batches = schedule.slots(&prompts).unwrap();
        let sizes: Vec<_> = batches.iter().map(Vec::len).collect();
        assert_eq!(sizes, [16, 16, 12, 12, 8, 8, 6, 6, 4, 4, 3, 3, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1]);
        let runs = |batches: &[Vec<ScriptLine>], id: &str| {
            batches.iter().flatten().filter(|line| line.id == id).count()
        };
        assert_eq!(prompts.iter().map(|(_, line)| runs(&batches, &line.id)).collect::<Vec<_>>(), [7; 16]);
        // The first batch of twelve doubles the first half of its tier, and the second the rest.
        let doubled = |batch: usize| {
            batches[0][..8].iter().map(|line| runs(&batches[batch..=batch], &line.id)).collect::<Vec<_>>()
        };
        assert_eq!([doubled(2), doubled(3)], [[2, 2, 2, 2, 1, 1, 1, 1], [1, 1, 1, 1, 2, 2, 2, 2]]);
    }
}
