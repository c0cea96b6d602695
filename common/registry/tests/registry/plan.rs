use crate::seeded;
use llmfleet_common::{GpuLayers, Plan, SpeedMatrix};
use llmfleet_registry::{Registry, built_in_plan, built_in_plan_names, parse_plan};
use proptest::prelude::*;

fn plan(text: &str) -> Result<Plan, String> {
    parse_plan(text, "night.yaml".as_ref(), &Registry::built_in()).map_err(|invalid| invalid.to_string())
}

#[test]
fn quick_is_three_quantizations_in_one_scenario() {
    assert_eq!(
        built_in_plan_names(),
        ["quick", "speculative", "divergence", "smoke", "full", "long", "preflight"]
    );
    assert_eq!(plan(built_in_plan("speculative").unwrap()).unwrap().settings.len(), 1);
    let quick = plan(built_in_plan("Quick").unwrap()).unwrap();
    assert_eq!(quick.selection.variants, ["smollm2-135m-f16", "smollm2-135m-q8_0", "smollm2-135m-q4_k_m"]);
    assert_eq!(
        quick.speed,
        SpeedMatrix { prompt: vec![256], generate: vec![128], runs: 3, max_runs: Some(3), sustained_s: None }
    );
}

#[test]
fn a_list_may_be_one_value_and_what_is_left_out_is_the_default() {
    let read = plan("Models: qwen*, gemma*\nruntimes: [LlamaCpp, llama.cpp]\nspeed: {gen: 64}\nmax-age: 7d")
        .unwrap();
    assert_eq!(read.selection.models, ["qwen*", "gemma*"]);
    assert_eq!(read.selection.runtimes, ["llama.cpp"]);
    assert_eq!(read.speed, SpeedMatrix { generate: vec![64], ..SpeedMatrix::default() });
    assert_eq!((read.max_age_s, read.settings.len(), read.each_machine), (Some(7 * 86_400), 0, false));
    let fleet = plan("machines: [vendor=nvidia+memory>=24, 7]\neach_machine: yes\npriority: -1").unwrap();
    assert_eq!(fleet.selection.machines, ["vendor=nvidia+memory>=24", "7"]);
    assert_eq!((fleet.each_machine, fleet.priority), (true, -1));
}

#[test]
fn ages_take_the_usual_units() {
    for (age, seconds) in
        [("90s", 90), ("30min", 1800), ("1.5h", 5400), ("2 Weeks", 1_209_600), ("1d 12h", 129_600)]
    {
        assert_eq!(plan(&format!("max_age: {age}")).unwrap().max_age_s, Some(seconds));
    }
    for age in ["7", "0d", "-1d", "1M", "1 month", "soon"] {
        assert!(plan(&format!("max_age: {age}")).unwrap_err().contains("7d"), "{age}");
    }
}

#[test]
fn lists_in_settings_stand_for_every_combination() {
    let text = "settings:\n- {}\n- {threads: [2, 4], flash_attention: [on, off]}\n- {threads: 2, flash_attention: true}";
    let shown: Vec<_> = plan(text).unwrap().settings.iter().map(ToString::to_string).collect();
    let flash = |threads, on| format!("threads={threads} flash_attention={on}");
    assert_eq!(shown, [String::new(), flash(2, true), flash(2, false), flash(4, true), flash(4, false)]);
    let lone = plan("settings:\n  gpu_layers: [0, All]\n  kv_type: Q8_0").unwrap().settings;
    assert_eq!((lone[0].gpu_layers, lone[1].gpu_layers), (Some(GpuLayers::Count(0)), Some(GpuLayers::All)));
    assert_eq!(lone[0].kv_type.as_deref(), Some("q8_0"));
}

#[test]
fn drafts_and_mtp_are_settings() {
    let shown = |text| plan(text).unwrap().settings.iter().map(ToString::to_string).collect::<Vec<_>>();
    assert_eq!(
        shown("settings: {draft: SmolLM2-135M-Q8_0, batch: 64}"),
        ["batch=64 draft=smollm2-135m-q8_0"]
    );
    assert_eq!(shown("settings: {draft: [none, smollm2-135m-f16]}"), ["", "draft=smollm2-135m-f16"]);
    assert_eq!(shown("settings: {mtp: on, fans: MAX}"), ["mtp=true fans=max"]);
    assert_eq!(
        shown("settings: {gpus: [0, 1+0, '0,1', all], cpu_experts: all}"),
        ["cpu_experts=all gpus=0", "cpu_experts=all gpus=0+1", "cpu_experts=all"]
    );
}

#[test]
fn runs_are_added_only_where_the_plan_leaves_room() {
    let limits =
        |speed| plan(speed).map(|plan| (plan.speed.runs, plan.speed.max_runs, plan.speed.sustained_s));
    assert_eq!(limits("speed: {sustained: 10min}"), Ok((3, None, Some(600))));
    assert_eq!(limits("speed: {runs: 5}"), Ok((5, Some(5), None)));
    assert_eq!(limits("speed: {runs: 5, max_runs: 9}"), Ok((5, Some(9), None)));
}

#[test]
fn a_plan_may_recur_and_keeps_its_webhook_out_of_errors() {
    let read = plan("schedule: 0 22 * * MON-FRI\ntimezone: utc\nuntil: 7:30\nwebhook: env:HOOK").unwrap();
    let schedule = read.schedule.unwrap();
    assert_eq!((schedule.cron.as_str(), schedule.timezone.as_str()), ("0 22 * * MON-FRI", "UTC"));
    assert_eq!(
        (read.until.unwrap().to_string().as_str(), read.webhook.as_deref()),
        ("07:30:00", Some("env:HOOK"))
    );
    assert!(!plan("webhook: hooks.example/s3cret").unwrap_err().contains("s3cret"));
}

#[test]
fn a_wrong_plan_gets_its_line_its_cause_and_the_nearest_name() {
    let many = format!("{:?}", (1..=40).collect::<Vec<_>>());
    for (text, line, cause) in [
        ("variants:\n  - smollm2-135m-f16\n  - smollm2-135m-q8", 3, "did you mean `smollm2-135m-q8_0`?"),
        ("name: a\nmodels: smolm2-135m", 2, "did you mean `smollm2-135m`?"),
        ("name: a\nvariants: ['*f16']\nmodels: gpt-oss-20b", 2, "drop one of the two filters"),
        ("runtimes: [lama.cpp]", 1, "did you mean `llama.cpp`?"),
        ("machines: [lable=lab]", 1, "`label=lab`"),
        ("varients: [a]", 1, "did you mean `variants`?"),
        ("runs: 3", 1, "belongs under `speed`"),
        ("speed:\n  prompts: [256]", 2, "did you mean `prompt`?"),
        ("speed:\n  prompt:\n    - 256\n    - 4", 4, "from 16 to 2000000"),
        ("speed:\n  prompt: 32,768", 2, "plain digits"),
        ("speed:\n  prompt: [32,064]", 2, "plain digits"),
        ("speed:\n  prompt: [4k]", 2, "plain digits"),
        ("speed:\n  gen: []", 2, "1 to 256 values"),
        ("speed:\n  runs: 0", 2, "from 1 to 1000"),
        ("settings:\n  thread: 2", 2, "did you mean `threads`?"),
        ("settings:\n  - kv_type: q8", 2, "did you mean `q8_0`?"),
        ("settings:\n  - gpu_layers: -1", 2, "`all`"),
        ("settings:\n  - gpus: first", 2, "0+1"),
        ("settings:\n  - draft: smollm2-135m-q8", 2, "did you mean `smollm2-135m-q8_0`?"),
        ("settings:\n  - draft: qwen3-8b-awq", 2, "GGUF"),
        ("speed:\n  runs: 5\n  max_runs: 4", 3, "from 5 to 1000"),
        ("speed:\n  sustained: 2d", 2, "at most 24h"),
        ("name: a\nschedule: nightly", 2, "cron"),
        ("schedule: 0 0 30 2 *\ntimezone: UTC", 1, "never comes"),
        ("schedule: 0 22 * * *\ntimezone: Mars/Olympus", 2, "Europe/Berlin"),
        ("timezone: UTC", 1, "`schedule`"),
        ("until: 25:00", 1, "07:00"),
        ("name: a\nsettings: fast", 2, "`name: value` fields"),
        (&format!("settings: {{threads: {many}, gpu_layers: {many}}}"), 1, "1000 combinations"),
        ("# nothing", 1, "the plan is empty"),
    ] {
        let message = plan(text).unwrap_err();
        assert!(
            message.starts_with(&format!("night.yaml:{line}:")) && message.contains(cause),
            "{text}\n{message}"
        );
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_matrix_is_accepted_exactly_within_its_limits(prompt in -5i64..40, generate in -2i64..6, runs in 995i64..1005) {
        let read = plan(&format!("speed: {{prompt: [{prompt}], gen: {generate}, runs: {runs}}}"));
        prop_assert_eq!(read.is_ok(), prompt >= 16 && generate >= 2 && runs <= 1000);
        if let Ok(Plan { speed, .. }) = read {
            prop_assert_eq!([speed.prompt[0], speed.generate[0], speed.runs].map(i64::from), [prompt, generate, runs]);
        }
    }
}

#[test]
fn a_plan_with_suites_measures_speed_where_it_says_so_in_any_letter_case() {
    let skips = |text| parse_plan(text, "night.yaml".as_ref(), &Registry::built_in()).unwrap().skips_speed;
    assert!(skips("suites: smoke") && !skips("suites: smoke\nSpeed: {runs: 1}"));
}
