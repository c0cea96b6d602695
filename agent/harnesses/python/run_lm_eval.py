"""lm-eval: generative tasks through the chat template, and log-likelihood tasks without it."""

import difflib
import json
import os
import random
from typing import Any

import numpy
from lm_eval import simple_evaluate
from lm_eval.loggers import EvaluationTracker
from lm_eval.models.openai_completions import LocalChatCompletion, LocalCompletionsAPI
from lm_eval.tasks import TaskManager
from lm_eval.utils import make_table, setup_logging

import kit

RUNS_CODE = kit.Unsupported(
    "it would run generated code outside the sandbox; use `--suite humaneval`, `mbpp` or `evalplus/humaneval`"
)


class Tokens(list[int]):
    context_length = 1


class Completions(LocalCompletionsAPI):  # type: ignore[misc]
    """Says where each continuation starts, since every token that is scored costs a request."""

    def batch_loglikelihood_requests(self, chunks: Any) -> tuple[list[Tokens], list[int], Any]:
        inputs, lengths, keys = super().batch_loglikelihood_requests(chunks)
        prompts = [Tokens(tokens) for tokens in inputs]
        for prompt, length in zip(prompts, lengths, strict=True):
            prompt.context_length = length
        return prompts, lengths, keys

    def _create_payload(self, messages: Any, generate: bool = False, **settings: Any) -> Any:
        payload = super()._create_payload(messages, generate=generate, **settings)
        return payload if generate else payload | {"score_from": [one.context_length for one in messages]}


def load(name: str) -> tuple[TaskManager, list[Any]]:
    own = kit.INPUT if kit.JOB["has_data"] else None
    # Indexing the built-in tasks takes longer than a small run.
    manager = TaskManager(include_path=own, include_defaults=False)
    if name not in manager.all_subtasks:
        manager = TaskManager(include_path=own)
    if name not in manager.all_tasks:
        nearest = difflib.get_close_matches(name, manager.all_tasks, n=1, cutoff=0)[0]
        raise kit.Refusal(f"it has no task `{name}`; did you mean `{nearest}`?")
    if manager.task_index[name].cfg and manager.task_index[name].cfg.get("unsafe_code"):
        raise RUNS_CODE
    # Some tasks shuffle their choices as they load, which lm-eval does after setting these seeds.
    random.seed(0)
    numpy.random.seed(1234)
    loaded = manager.load([name])
    manager.load = lambda _: loaded
    return manager, list(loaded["tasks"].values())


def answer() -> None:
    setup_logging("INFO")
    os.chdir(kit.INPUT)
    manager, tasks = load(kit.JOB["task"])
    if any(getattr(task, "UNSAFE_CODE", False) for task in tasks):
        raise RUNS_CODE
    generates = all(task.OUTPUT_TYPE == "generate_until" for task in tasks)
    chats = generates and kit.OPTIONS.get("chat") != "false"
    if not generates and not kit.JOB["tokenizes"]:
        raise kit.Unsupported(
            "it needs token probabilities, which only llama.cpp gives; use `--runtime llama.cpp`"
        )
    if not generates and kit.OPTIONS.get("chat") == "true":
        raise kit.Refusal("a log-likelihood task runs without the chat template; leave out `chat`")
    model = (LocalChatCompletion if chats else Completions)(
        model=kit.MODEL,
        base_url=os.environ["OPENAI_BASE_URL"] + ("/chat/completions" if chats else "/completions"),
        auth_token=os.environ["OPENAI_API_KEY"],
        tokenizer_backend=None if generates else "remote",
        num_concurrent=kit.JOB["slots"],
        # The gateway may put the model's start token in front.
        max_length=kit.JOB["context"] - 2,
        max_retries=1,
        timeout=kit.WEEK_SECONDS,
    )
    tracker = EvaluationTracker(output_path=str(kit.OUTPUT))
    results = simple_evaluate(
        model=model,
        model_args={"model": kit.MODEL},
        tasks=[kit.JOB["task"]],
        task_manager=manager,
        evaluation_tracker=tracker,
        limit=kit.JOB["limit"],
        num_fewshot=json.loads(kit.OPTIONS.get("fewshot", "null")),
        system_instruction=kit.OPTIONS.get("instruction"),
        apply_chat_template=chats,
        fewshot_as_multiturn=chats,
    )
    samples = results.pop("samples")
    tracker.save_results_aggregated(results=results, samples=samples)
    for name in results["configs"]:
        tracker.save_results_samples(task_name=name, samples=samples[name])
    print(make_table(results))


kit.main(answer)
