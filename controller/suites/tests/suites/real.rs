use crate::Folder;

#[test]
#[ignore = "needs ../shared"]
fn other_projects_own_files_load() {
    let folder = Folder::empty();
    let files = [
        ("benchpress/prompts.json", "prompts", 80),
        ("ai-eval/quick-test.yaml", "quick-test", 5),
        ("compare-llms", "compare-llms", 16),
        ("gsm8k/test-first300.jsonl", "gsm8k@test-first300", 300),
        ("humaneval/HumanEval.jsonl", "humaneval", 164),
        ("ifeval/input_data.jsonl", "ifeval", 541),
    ];
    for (file, name, total) in files {
        let path = format!("{}/../../../shared/data/quality/{file}", env!("CARGO_MANIFEST_DIR"));
        let loaded = folder.load(&path).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!((loaded.name.as_str(), loaded.total), (name, total));
        assert!(folder.load(name).is_err() || folder.load(name).unwrap().version == loaded.version);
    }
}
