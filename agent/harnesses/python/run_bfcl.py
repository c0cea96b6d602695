"""BFCL's single-turn categories. Its grader calls `eval` on what a model wrote."""

import json
import os

import kit

os.environ["BFCL_PROJECT_ROOT"] = str(kit.OUTPUT)
kit.leave_out("anthropic", "boto3", "cohere", "google", "mistralai", "qwen_agent", "writerai")


def run(command: str, *arguments: object) -> None:
    from bfcl_eval.__main__ import cli
    from bfcl_eval.constants.model_config import MODEL_CONFIG_MAPPING, ModelConfig
    from bfcl_eval.model_handler.api_inference.openai_completion import OpenAICompletionsHandler

    has_tools = kit.OPTIONS["mode"] == "tools"
    MODEL_CONFIG_MAPPING[kit.MODEL] = ModelConfig(
        *(kit.MODEL, kit.MODEL, "", "", ""),
        model_handler=OpenAICompletionsHandler,
        is_fc_model=has_tools,
        underscore_to_dot=has_tools,
    )
    kit.call(cli, command, "--model", kit.MODEL, "--test-category", kit.OPTIONS["categories"], *arguments)


def answer() -> None:
    from bfcl_eval.constants.eval_config import TEST_IDS_TO_GENERATE_PATH
    from bfcl_eval.utils import load_dataset_entry

    categories = kit.listed("categories")
    ids = kit.pick(([entry["id"] for entry in load_dataset_entry(category)] for category in categories), str)
    TEST_IDS_TO_GENERATE_PATH.write_text(json.dumps(dict(zip(categories, ids, strict=True))))
    kit.wait_for_answers()
    run("generate", "--run-ids", "--temperature", 0, "--num-threads", kit.JOB["slots"])


def grade() -> None:
    from bfcl_eval.model_handler.api_inference import openai_completion

    # It makes a client even to grade, which would look for a key and for certificates.
    openai_completion.OpenAI = dict
    run("evaluate", "--partial-eval")


kit.main(answer, grade)
