"""Grades stored answers with lm-eval or EvalPlus, and times only the grading.

Usage: peers.py TASK CASES.jsonl OUT.json. Each case has `id`, `response` and the data set's own row as `doc`.
"""

import contextlib
import copy
import importlib
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

Case = dict[str, Any]
WARM_UP_ITEMS = 100
LM_EVAL_TASKS = {
    "gsm8k": ("gsm8k/gsm8k-cot-zeroshot.yaml", "flexible-extract", "exact_match"),
    "ifeval": ("ifeval/ifeval.yaml", "none", "prompt_level_strict_acc"),
}


def write_lines(path: Path, rows: list[Case]) -> str:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def lm_eval(name: str, cases: list[Case], folder: Path) -> tuple[float, list[bool]]:
    """CPU seconds of its own task, with a model that answers at once, after its data and libraries have loaded."""
    evaluator, tasks, models = (
        importlib.import_module(f"lm_eval.{one}") for one in ("evaluator", "tasks", "api.model")
    )
    importlib.import_module("langdetect").DetectorFactory.seed = 0
    file, wanted_filter, metric = LM_EVAL_TASKS[name]
    data = write_lines(folder / "docs.jsonl", [case["doc"] for case in cases])
    config: Case = {
        "include": str(Path(tasks.__path__[0]) / file),
        "task": "replayed",
        "tag": [],
        "dataset_path": "json",
        "dataset_name": None,
        "dataset_kwargs": {"data_files": {"train": data, "test": data}},
    }
    (folder / "replayed.yaml").write_text(json.dumps(config))
    manager = tasks.TaskManager(include_path=str(folder), include_defaults=False)
    methods = {
        "generate_until": lambda _, requests: [cases[request.doc_id]["response"] for request in requests],
        "loglikelihood": None,
        "loglikelihood_rolling": None,
    }
    model = type("Replay", (models.LM,), methods)()
    evaluator.evaluate(model, manager.load(["replayed"]), limit=WARM_UP_ITEMS, bootstrap_iters=0)
    task = manager.load(["replayed"])
    started = time.process_time()
    results = evaluator.evaluate(model, task, bootstrap_iters=0, log_samples=True)
    seconds = time.process_time() - started
    samples = [one for one in results["samples"]["replayed"] if one["filter"] == wanted_filter]
    return seconds, [bool(one[metric]) for one in sorted(samples, key=lambda one: one["doc_id"])]


def inputs_of(problem: Case) -> list[Any]:
    """The arguments of each call that HumanEval's own test makes, which is how EvalPlus takes tests."""
    scope: dict[str, Any] = {}
    exec(problem["prompt"] + problem["canonical_solution"] + problem["test"], scope)  # noqa: S102
    inputs = []

    def record(*arguments: Any) -> Any:
        inputs.append(copy.deepcopy(arguments))
        return scope[problem["entry_point"]](*arguments)

    scope["check"](record)
    return inputs


def evalplus(cases: list[Case], folder: Path) -> tuple[float, list[bool]]:
    """Wall seconds on every core, without its imports, its reference outputs or its last 20 s of waiting."""
    problems = {case["id"]: case["doc"] for case in cases}
    extra = {"contract": "", "plus_input": [], "atol": 0}
    rows = [{**doc, **extra, "base_input": inputs_of(doc)} for doc in problems.values()]
    for row in rows:
        row["atol"] = 1e-4 if row["entry_point"] == "find_zero" else 0
    os.environ["HUMANEVAL_OVERRIDE_PATH"] = write_lines(folder / "problems.jsonl", rows)
    evaluate = importlib.import_module("evalplus.evaluate")
    evaluate.get_groundtruth(evaluate.get_human_eval_plus(), evaluate.get_human_eval_plus_hash(), [])
    samples = [{"task_id": case["id"], "completion": case["response"]} for case in cases]
    path = write_lines(folder / "samples.jsonl", samples)
    started = time.perf_counter()
    evaluate.evaluate("humaneval", samples=path, base_only=True, parallel=os.cpu_count())
    seconds = time.perf_counter() - started
    results = json.loads((folder / "samples_eval_results.json").read_text())["eval"]
    return seconds, [results[case["id"]].pop(0)["base_status"] == "pass" for case in cases]


def main() -> None:
    task, cases_path, out = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    cases = [json.loads(line) for line in cases_path.read_text().split("\n") if line]
    with contextlib.redirect_stdout(sys.stderr):
        seconds, verdicts = (
            evalplus(cases, out.parent) if task == "humaneval" else lm_eval(task, cases, out.parent)
        )
    out.write_text(json.dumps({"seconds": seconds, "verdicts": verdicts}))
    # EvalPlus leaves a thread asleep.
    os._exit(0)


if __name__ == "__main__":
    main()
