"""BigCodeBench. By default it uploads answers to be graded, so the packages for that are not even installed."""

import os

import kit

PROBLEMS = kit.INPUT / "problems.jsonl"
PART = ["--split", kit.OPTIONS["split"], "--subset", kit.OPTIONS["subset"]]
kit.leave_out("e2b", "gradio_client", "transformers")


def answer() -> None:
    from bigcodebench import generate
    from bigcodebench.data import bigcodebench as data
    from bigcodebench.gen.util import openai_request

    data.BIGCODEBENCH_OVERRIDE_PATH = str(kit.OWN_DATA) if kit.JOB["has_data"] else None
    problems = list(data.get_bigcodebench(subset=kit.OPTIONS["subset"]).values())
    kit.write_lines(PROBLEMS, kit.pick([problems], lambda one: one["task_id"])[0])
    data.BIGCODEBENCH_OVERRIDE_PATH = str(PROBLEMS)
    kit.wait_for_answers()
    # Its own tries a request again for ever.
    openai_request.make_auto_request = openai_request.make_request
    kit.call(
        generate.main,
        "--model",
        kit.MODEL,
        *PART,
        "--backend",
        "openai",
        "--root",
        kit.OUTPUT,
        "--bs",
        1,
        "--greedy",
    )


def grade() -> None:
    os.environ["BIGCODEBENCH_OVERRIDE_PATH"] = str(PROBLEMS)
    from bigcodebench import evaluate

    megabytes = kit.JOB["memory_bytes"] >> 20
    kit.call(
        evaluate.main,
        *PART,
        *("--samples", next(kit.OUTPUT.glob("*calibrated.jsonl")), "--execution", "local", "--pass_k", "[1]"),
        *("--parallel", kit.JOB["graders"], "--max_as_limit", megabytes, "--max_data_limit", megabytes),
    )


kit.main(answer, grade)
