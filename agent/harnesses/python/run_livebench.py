"""LiveBench. Its own runner puts the key on a shell's command line, so the two scripts behind it run here."""

import os
from collections import defaultdict
from typing import Any

import nltk

import kit

SOURCE = (
    "LiveBench/LiveBench",
    "b0fb577be60ea5ba6e3e677a84af127c893af0ef",
    "livebench",
    "66fbef8ced9d163525915ed9ee77e322e6ad68000ff9f06e8892d81f35e588c0",
)
RELEASE = kit.OPTIONS["release"]
ARGUMENTS = ["--model", kit.MODEL, "--bench-name", "live_bench", "--question-source", "jsonl"]
# Only releases that are not public have questions for these.
kit.leave_out("livebench.agentic_code_runner", "livebench.if_runner.ifbench")


class Question(dict[str, Any]):
    """Its grader of instruction following puts questions in a set."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self["question_id"])


def run(script: str, *arguments: object) -> None:
    os.chdir(kit.OUTPUT)
    kit.call(f"livebench.{script}", *ARGUMENTS, "--livebench-release-option", RELEASE, *arguments)


def answer() -> None:
    kit.fetch_source(*SOURCE)
    from livebench import common

    releases, categories = (
        {one for one in common.LIVE_BENCH_RELEASES if one <= RELEASE},
        kit.listed("categories"),
    )
    if kit.JOB["has_data"]:
        questions = common.load_questions_jsonl(str(kit.OWN_DATA), releases, RELEASE)
    else:
        datasets = map(common.get_hf_dataset, categories)
        questions = [one for dataset in datasets for one in common.load_questions(dataset, releases, RELEASE)]
    tasks: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for question in questions:
        if question["category"] in categories and question["task"].isidentifier():
            tasks[question["category"], question["task"]].append(question)
    for (category, task), picked in zip(
        tasks, kit.pick(tasks.values(), lambda one: one["question_id"]), strict=True
    ):
        kit.write_lines(kit.OUTPUT / "data/live_bench" / category / task / "question.jsonl", picked)
    if any(category == "instruction_following" for category, _ in tasks):
        try:
            nltk.data.find("tokenizers/punkt_tab")
        except LookupError:
            if not nltk.download("punkt_tab", os.environ["NLTK_DATA"]):
                raise ConnectionError("NLTK's punkt_tab") from None
    os.environ["LIVEBENCH_API_KEY"] = os.environ["OPENAI_API_KEY"]
    kit.wait_for_answers()
    run("gen_api_answer", "--api-base", os.environ["OPENAI_BASE_URL"], "--parallel", kit.JOB["slots"])


def grade() -> None:
    from livebench import common

    match = common.MatchSingle
    common.MatchSingle = lambda question, *rest, **named: match(Question(question), *rest, **named)
    nltk.download = lambda *_: True
    run("gen_ground_truth_judgment")


kit.main(answer, grade)
