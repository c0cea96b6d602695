"""LiveCodeBench's code generation. It has no limit of its own, so it is handed the problems that were picked."""

import io
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any, NoReturn

import kit

SOURCE = (
    "LiveCodeBench/LiveCodeBench",
    "28fef95ea8c9f7a547c8329f2cd3d32b92c1fa24",
    "lcb_runner",
    "b508cba2a3687df16312b9540e878d55a0521069067f5d1eb92998a2d92817fb",
)
PROBLEMS = kit.INPUT / "problems.jsonl"
# It takes only the names in its own table. This one has the plain chat prompt.
ARGUMENTS = [
    *("--model", "gpt-4o-mini-2024-07-18", "--scenario", "codegeneration", "--n", 1),
    *("--tensor_parallel_size", 1, "--openai_timeout", kit.WEEK_SECONDS),
]
kit.leave_out("anthropic", "torch")


class TextOnly(pickle.Unpickler):
    """Hidden tests come pickled, and a pickle can hold code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise kit.Refusal("its data holds code where tests should be; get another copy")


def run(*arguments: object) -> None:
    os.chdir(kit.INPUT)
    from lcb_runner.benchmarks import code_generation
    from lcb_runner.runner import base_runner, main

    code_generation.pickle = SimpleNamespace(loads=lambda data: TextOnly(io.BytesIO(data)).load())
    code_generation.load_dataset = lambda *_, **__: kit.read_lines(PROBLEMS)
    # Its own pool starts fresh processes, which would lack these changes.
    pool = ThreadPoolExecutor(kit.JOB["slots"])
    base_runner.BaseRunner.run_batch = lambda runner, prompts: list(pool.map(runner._run_single, prompts))
    os.chdir(kit.FOLDER)
    kit.call(main.main, *ARGUMENTS, *arguments)


def download() -> list[Any]:
    from datasets import load_dataset

    if kit.OPTIONS.get("all_tests") == "true":
        return list(load_dataset("livecodebench/code_generation", split="test"))
    release = {"version_tag": kit.OPTIONS["release"], "trust_remote_code": True}
    return list(load_dataset("livecodebench/code_generation_lite", split="test", **release))


def answer() -> None:
    kit.fetch_source(*SOURCE)
    problems = kit.read_lines(kit.OWN_DATA) if kit.JOB["has_data"] else download()
    first, last = kit.OPTIONS.get("start_date", ""), kit.OPTIONS.get("end_date", "9999")
    within = [one for one in problems if first <= one["contest_date"][:10] <= last]
    within.sort(key=lambda one: one["question_id"])
    kit.write_lines(PROBLEMS, kit.pick([within], lambda one: one["question_id"], total=len(problems))[0])
    del problems, within
    os.environ["OPENAI_KEY"] = os.environ["OPENAI_API_KEY"]
    kit.wait_for_answers()
    run()


def grade() -> None:
    run("--continue_existing", "--evaluate", "--num_process_evaluate", kit.JOB["graders"])


kit.main(answer, grade)
