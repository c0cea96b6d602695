"""Terminal-Bench. A model's commands run in each task's container."""

import os
from pathlib import Path

import kit

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
kit.leave_out("boto3", "streamlit", "supabase")


def answer() -> None:
    import litellm
    from terminal_bench.cli.tb.main import app
    from terminal_bench.dataset.dataset import Dataset
    from terminal_bench.llms import lite_llm

    name, version, folder = kit.OPTIONS["dataset"], kit.OPTIONS["release"], kit.JOB["folder"]
    dataset = Dataset(path=Path(folder)) if folder else Dataset(name=name, version=version)
    # Its own limit takes other tasks on each run.
    ids = kit.pick([sorted(dataset.task_ids)], str)[0]
    litellm.request_timeout = kit.WEEK_SECONDS
    # Few servers enforce a schema, and without one it puts the schema in the prompt.
    lite_llm.get_supported_openai_params = lambda _: ["temperature"]
    kit.call(
        app,
        "run",
        *(("--dataset-path", folder) if folder else ("--dataset", f"{name}=={version}")),
        *(f"--task-id={one}" for one in ids),
        *(
            "--output-path",
            kit.OUTPUT,
            "--run-id",
            f"llmfleet-{os.getpid()}",
            "--no-upload-results",
            "--cleanup",
        ),
        *("--agent", kit.OPTIONS["agent"], "--model", f"openai/{kit.MODEL}", "--n-concurrent", 1),
        *("--global-agent-timeout-sec", kit.OPTIONS["agent_seconds"]),
        *("--global-test-timeout-sec", kit.OPTIONS["test_seconds"]),
    )


kit.main(answer)
