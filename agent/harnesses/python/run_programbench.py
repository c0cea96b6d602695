"""ProgramBench, which asks no model: it builds and tests submissions in containers."""

import os
import re
import shutil
from pathlib import Path

import kit


def answer() -> None:
    from programbench.cli.main import app
    from programbench.constants import TASKS_DIR, TESTS_JSON

    source = Path(kit.JOB["folder"] or "") / kit.OPTIONS.get("run", kit.JOB["variant"])
    known = {task.name for task in TASKS_DIR.iterdir()}
    submitted = sorted(known.intersection(file.parent.name for file in source.glob("*/submission.tar.gz")))
    if not submitted:
        raise kit.Refusal(
            f"{source} holds no TASK/submission.tar.gz; put the submissions there, or set `run`"
        )
    # One of its tasks is only an example.
    ids = kit.pick([submitted], str, total=len(known) - 1)[0]
    for one in ids:
        (kit.OUTPUT / "tasks" / one).mkdir(parents=True)
        shutil.copy(TASKS_DIR / one / TESTS_JSON, kit.OUTPUT / "tasks" / one)
    kit.call(
        app,
        *(
            "eval",
            source,
            "--output",
            kit.OUTPUT / "graded",
            "--filter",
            f"({'|'.join(map(re.escape, ids))})$",
        ),
        *("--docker-cpus", min(10, os.cpu_count() or 1)),
        *(f"--image-tag={tag}" for tag in kit.listed("image_tag")),
    )
    for one in ids:
        if not any(kit.OUTPUT.glob(f"graded/*/{one}/*.eval.json")):
            raise kit.Refusal(f"it could not grade {one}; check Docker, and that Hugging Face can be reached")


kit.main(answer)
