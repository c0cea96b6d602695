"""EvalPlus. It grades only a whole data set, so it gets one of just the problems that were picked."""

import os
import sys

import kit

DATASET = kit.JOB["task"]
PROBLEMS = kit.INPUT / "problems.jsonl"
os.environ[f"{DATASET.upper()}_OVERRIDE_PATH"] = str(PROBLEMS)
kit.leave_out("datasets")


def answer() -> None:
    from evalplus import codegen
    from evalplus.data import humaneval, mbpp, utils
    from evalplus.gen.util import openai_request

    source = str(kit.OWN_DATA)
    if not kit.JOB["has_data"]:
        releases = {
            "humaneval": ("HumanEvalPlus", humaneval.HUMANEVAL_PLUS_VERSION),
            "mbpp": ("MbppPlus", mbpp.MBPP_PLUS_VERSION),
        }
        address, source = utils.get_dataset_metadata(*releases[DATASET], mini=False)
        utils.make_cache(address, source)
    kit.write_lines(PROBLEMS, kit.pick([list(utils.stream_jsonl(source))], lambda one: one["task_id"])[0])
    kit.wait_for_answers()
    # Its own gives a request 100 s, and then starts it again for ever.
    openai_request.make_auto_request = openai_request.make_request
    kit.call(codegen.main, kit.MODEL, DATASET, "--backend", "openai", "--root", kit.OUTPUT, "--greedy")


def grade() -> None:
    from evalplus import evaluate

    if sys.platform == "darwin":
        os.environ["EVALPLUS_MAX_MEMORY_BYTES"] = "-1"
    samples = kit.OUTPUT / DATASET / f"{kit.MODEL}_openai_temp_0.0.jsonl"
    kit.call(evaluate.main, DATASET, "--samples", samples, "--parallel", kit.JOB["graders"])
    # A thread of its own looks for stuck workers every 20 s, and would be waited for.
    sys.stdout.flush()
    os._exit(0)


kit.main(answer, grade)
