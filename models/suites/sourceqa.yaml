description: Questions on OpenAI's human-eval repository (MIT), which is fetched. They are model-written and model-labelled.
defaults:
  repo: https://github.com/openai/human-eval
  commit: 6d43fb980f9fee3c892a914eda09951f772ad10d
tasks:
  - id: defaults
    question: Which values of k, how many workers and which timeout does the command line use by default?
    evidence_paths: [human_eval/evaluate_functional_correctness.py]
    required_any: [["1,10,100", "1, 10, 100", "1, 10, and 100", "1, 10 and 100"], ["4", four], ["3.0", 3 seconds]]
  - id: isolation
    question: Which function runs a completion in another process, which class starts that process, and how much longer than the timeout does it wait before killing it?
    evidence_paths: [human_eval/execution.py]
    required_any: [[check_correctness], [multiprocessing.Process], [timeout + 1, timeout+1, 1 second, one second]]
  - id: time-limit
    question: Which signal and which timer enforce the time limit inside the child, and which exception results?
    evidence_paths: [human_eval/execution.py]
    required_any: [[SIGALRM], [ITIMER_REAL, setitimer], [TimeoutException]]
    forbidden: [SIGXCPU]
  - id: blocked-modules
    question: Which modules does the guard make impossible to import?
    evidence_paths: [human_eval/execution.py]
    required_any: [[ipdb], [joblib], [resource], [psutil], [tkinter]]
    forbidden: [socket, numpy]
  - id: macos
    question: Which resource limits does the guard set when it is given a memory limit, and which does it skip on which system?
    evidence_paths: [human_eval/execution.py]
    required_any: [[RLIMIT_AS], [RLIMIT_DATA], [RLIMIT_STACK], [Darwin, macOS]]
    forbidden: [RLIMIT_CPU, RLIMIT_NPROC]
  - id: missing-samples
    question: What is the exact message when the sample file leaves out some problems, and which executor class runs the checks?
    evidence_paths: [human_eval/evaluation.py]
    required_any: [[Some problems are not attempted], [ThreadPoolExecutor]]
    forbidden: [ProcessPoolExecutor]
  - id: output-name
    question: The command's docstring and the code that it calls disagree about the name of the results file. What does each say?
    evidence_paths: [human_eval/evaluate_functional_correctness.py, human_eval/evaluation.py]
    required_any: [[_results.jsonl.gz], [out_file, sample_file +, without, uncompressed, not compressed, "no .gz", "no `.gz`"]]
  - id: reading
    question: Which function gives the problems by task id, which generator does it use, and how does that decide whether to decompress?
    evidence_paths: [human_eval/data.py]
    required_any: [[read_problems], [stream_jsonl], [endswith, ends with, ends in, extension, suffix], [.gz]]
    forbidden: [magic number]
