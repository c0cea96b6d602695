//! Which series a request comes to, and the tests of each.

use super::pool::Pools;
use super::serving::{runtimes_for, settings_for};
use super::{Line, subject_of};
use llmfleet_common::{
    Basis, LLAMA_CPP, Placement, Plan, PromptKind, Series, Settings, Source, SpeedMatrix, Subject,
    SweepRequest, Task, Test,
};
use llmfleet_store::Store;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(super) fn lines(
    request: &SweepRequest,
    tasks: &BTreeMap<Test, Task>,
    pools: &mut Pools,
    store: &Store,
) -> Vec<Line> {
    let mut lines = timed_lines(request, tasks, pools);
    for (position, subject) in request.subjects.iter().enumerate() {
        lines.extend(pooled_lines(request, tasks, position, subject, pools, store));
    }
    let mut seen = BTreeSet::new();
    let is_first: Vec<bool> = lines.iter().map(|line| seen.insert(&line.series)).collect();
    lines.into_iter().zip(is_first).filter_map(|(line, is_first)| is_first.then_some(line)).collect()
}

/// The `model` of its basis, where that is known.
fn model_of(subject: &Subject) -> Option<String> {
    match &subject.variant.source {
        Source::Endpoint(endpoint) => Some(endpoint.identity()),
        _ => subject.weights().map(|weights| weights.id.to_string()),
    }
}

/// Speed and load, which belong to a profile.
fn timed_lines(request: &SweepRequest, tasks: &BTreeMap<Test, Task>, pools: &mut Pools) -> Vec<Line> {
    let plan = &request.plan;
    let loads: Vec<_> = tasks.iter().filter(|(_, task)| matches!(task, Task::Load(_))).collect();
    let mut lines = Vec::new();
    for (position, subject) in request.subjects.iter().enumerate() {
        if plan.assistants.contains(&subject.variant.key) || (plan.skips_speed && loads.is_empty()) {
            continue;
        }
        for runtime in runtimes_for(subject, &plan.selection.runtimes, pools) {
            let (pools, settings) = match subject.variant.endpoint() {
                Some(endpoint) => (pools.for_endpoint(endpoint), &[][..]),
                None => (pools.for_runtime(&runtime), &plan.settings[..]),
            };
            let model = model_of(subject);
            for settings in settings_for(subject, &runtime, settings, !plan.skips_speed) {
                let model = match &settings.draft {
                    Some(key) => {
                        let draft = subject_of(request, key).and_then(Subject::weights);
                        model.as_ref().zip(draft).map(|(model, draft)| format!("{model} {}", draft.id))
                    }
                    None => model.clone(),
                };
                lines.extend(pools.iter().map(|pool| Line {
                    series: Series {
                        variant_key: subject.variant.key.clone(),
                        runtime: runtime.clone(),
                        settings: settings.clone(),
                        placement: pool.placement.clone(),
                    },
                    position,
                    model: model.clone(),
                    pool: pool.clone(),
                    tests: Arc::default(),
                }));
            }
        }
    }
    let speed = speed_tests(plan, &lines);
    // A fleet's thousands of lines share a few lists.
    let mut lists = BTreeMap::<_, Arc<[Test]>>::new();
    for line in &mut lines {
        let key = &line.series.variant_key;
        let has_loads = line.series.settings.prompts.is_none()
            && loads.first().is_some_and(|(_, task)| plan.asks(&task.name(), key));
        let has_speed = plan.asks(Plan::SPEED, key);
        let list = || {
            let loads = loads.iter().map(|(test, _)| *test).filter(|_| has_loads);
            speed.iter().filter(|_| has_speed).chain(loads).copied().collect()
        };
        line.tests = lists.entry((has_speed, has_loads)).or_insert_with(list).clone();
    }
    lines.retain(|line| plan.only.is_empty() || !line.tests.is_empty());
    lines
}

/// A plan of pairs alone has no use for prompt lengths.
fn speed_tests(plan: &Plan, lines: &[Line]) -> Vec<Test> {
    if plan.skips_speed {
        return Vec::new();
    }
    if lines.iter().all(|line| line.series.settings.prompts.is_some()) {
        return SpeedMatrix { prompt: vec![PromptKind::TOKENS], ..plan.speed.clone() }.tests();
    }
    plan.speed.tests()
}

/// Quality, which belongs to the weights. A variant that only judges or embeds has a line without tests.
fn pooled_lines(
    request: &SweepRequest,
    tasks: &BTreeMap<Test, Task>,
    position: usize,
    subject: &Subject,
    pools: &Pools,
    store: &Store,
) -> Vec<Line> {
    let (plan, key) = (&request.plan, &subject.variant.key);
    let is_candidate = !plan.assistants.contains(key);
    let asked = &plan.selection.runtimes;
    let mut groups: BTreeMap<(String, Vec<String>), Vec<Test>> = BTreeMap::new();
    let is_asked =
        |task: &Task| is_candidate && !matches!(task, Task::Load(_)) && plan.asks(&task.name(), key);
    for (&test, task) in tasks.iter().filter(|(_, task)| is_asked(task)) {
        let best = match task {
            Task::Harness(run) if run.may_need_likelihoods => vec![LLAMA_CPP.to_owned()],
            _ => task.runtimes(),
        };
        let able = if asked.is_empty() { runtimes_for(subject, &best, pools) } else { Vec::new() };
        let able = able.into_iter().next().map(|first| vec![first]);
        let needs = if let Task::Harness(run) = task { run.needs.clone() } else { Vec::new() };
        for runtime in able.unwrap_or_else(|| runtimes_for(subject, asked, pools)) {
            groups.entry((runtime, needs.clone())).or_default().push(test);
        }
    }
    let suites =
        || tasks.values().filter_map(|task| if let Task::Suite(run) = task { Some(run) } else { None });
    let embeds = suites().any(|run| run.embedder.as_ref() == Some(key));
    if groups.is_empty() && (embeds || suites().any(|run| run.judges.contains(key))) {
        let preferred = if embeds { vec![LLAMA_CPP.to_owned()] } else { asked.clone() };
        let runtimes =
            [&preferred[..], &[]].into_iter().flat_map(|asked| runtimes_for(subject, asked, pools));
        groups.extend(runtimes.take(1).map(|runtime| ((runtime, Vec::new()), Vec::new())));
    }

    let mut settings = vec![Settings::default()];
    if is_candidate && subject.variant.endpoint().is_none() && !plan.settings.is_empty() {
        settings = plan.settings.iter().map(Settings::for_answers).collect();
    }
    let (model, mut lines) = (model_of(subject), Vec::new());
    for ((runtime, needs), tests) in groups {
        let tests: Arc<[Test]> = tests.into();
        let is_apart = plan.each_machine && !tests.is_empty() && subject.variant.endpoint().is_none();
        let machines = if is_apart { pools.machines().map(|one| Some(one.id)).collect() } else { vec![None] };
        for (settings, &machine) in settings.iter().flat_map(|one| machines.iter().map(move |id| (one, id))) {
            let series = Series {
                variant_key: key.clone(),
                runtime: runtime.clone(),
                settings: settings.clone(),
                placement: Placement::Pooled { needs: needs.clone(), machine },
            };
            let last_answered = |basis: &Basis| {
                let basis = Basis { model: model.clone()?, ..basis.clone() };
                store.last_answered(series.speaker(&basis))
            };
            let pool = Arc::new(pools.for_answers(subject, &series, last_answered));
            lines.push(Line { series, position, model: model.clone(), pool, tests: tests.clone() });
        }
    }
    lines
}
