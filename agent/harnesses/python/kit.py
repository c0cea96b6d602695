"""What the drivers share. llmfleet starts one in a run's folder as `python DRIVER answer` or `DRIVER grade`.

`answer` fetches the data and asks the model. `grade` runs in the sandbox, with no network. Data goes under
`input`, which is deleted afterwards, and the harness's own files go under `output`.
"""

import errno
import hashlib
import importlib.abc
import importlib.machinery
import json
import multiprocessing
import os
import runpy
import shutil
import sys
import tarfile
import tempfile
import traceback
import urllib.request
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

FOLDER = Path(__file__).resolve().parent.parent
INPUT, OUTPUT = FOLDER / "input", FOLDER / "output"
OWN_DATA = INPUT / "data.jsonl"
JOB: dict[str, Any] = json.loads((FOLDER / "job.json").read_text(encoding="utf-8"))
OPTIONS: dict[str, str] = JOB["options"]
# The gateway maps any name to the model that it serves.
MODEL = "llmfleet"
WEEK_SECONDS = 7 * 24 * 3600

NO_NETWORK = (
    "ConnectionError",
    "ConnectError",
    "URLError",
    "OfflineModeIsEnabled",
    "LocalEntryNotFoundError",
)


class Refusal(Exception):
    """One sentence for the user, with what to do."""


class Unsupported(Refusal):
    """Trying again would change nothing."""


def listed(option: str) -> list[str]:
    return OPTIONS[option].split(",") if option in OPTIONS else []


def note(**facts: Any) -> None:
    """Tells llmfleet what the harness's own files do not."""
    (OUTPUT / "llmfleet.json").write_text(json.dumps(facts))


def pick[Item](
    groups: Iterable[Sequence[Item]], id_of: Callable[[Item], str], total: int = 0
) -> list[list[Item]]:
    """Applies the `ids` option, and then the limit to each group."""
    whole, ids = list(groups), set(listed("ids"))
    if unknown := sorted(ids - {id_of(item) for group in whole for item in group}):
        raise Refusal(f"it has no item `{unknown[0]}`; correct `ids`")
    picked = [[item for item in group if not ids or id_of(item) in ids][: JOB["limit"]] for group in whole]
    if not any(picked):
        raise Refusal("its options leave no item; widen them")
    note(total=total or sum(map(len, whole)), asked=sum(map(len, picked)))
    return picked


def read_lines(path: Path) -> list[Any]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def write_lines(path: Path, rows: Iterable[Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as lines:
        lines.writelines(json.dumps(row, default=str) + "\n" for row in rows)


def call(entry: str | Callable[[], object], *arguments: object) -> None:
    """Runs a harness's own command line in this process. A string is the name of a module."""
    sys.argv = [JOB["harness"], *map(str, arguments)]
    print("+", *sys.argv, flush=True)
    try:
        runpy.run_module(entry, run_name="__main__") if isinstance(entry, str) else entry()
    except SystemExit as ending:
        if ending.code:
            raise


def _anything(_: object, name: str) -> type:
    """A class that can be imported, caught, derived from and looked into."""
    if name.startswith("__"):
        raise AttributeError(name)
    return _HollowClass(name, (Exception,), {})


class _HollowClass(type):
    __getattr__ = _anything


class _HollowModule(ModuleType):
    __getattr__ = _anything


class _LeftOut(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, packages: Sequence[str]) -> None:
        self.prefixes = tuple(f"{package}." for package in packages)

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        is_left_out = f"{name}.".startswith(self.prefixes)
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_left_out else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return _HollowModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def leave_out(*packages: str) -> None:
    """Lets a harness import what it needs only for other backends or for uploads, and what is not installed."""
    sys.meta_path.insert(0, _LeftOut(packages))


def wait_for_answers() -> None:
    """The gateway has its own retries, and knows a slow model from a stuck one."""
    import openai

    create = openai.OpenAI.__init__

    def create_patient(client: object, **settings: object) -> None:
        create(client, **(settings | {"timeout": None, "max_retries": 0}))

    openai.OpenAI.__init__ = create_patient


def fetch_source(repository: str, commit: str, package: str, sha256: str) -> None:
    """Puts a package that no index has under `input`, from this machine's checkout or a download."""
    checkout = Path(JOB["folder"] or Path(os.environ["XDG_CACHE_HOME"]) / f"{package}-{commit}")
    if not JOB["folder"] and not checkout.exists():
        address = f"https://github.com/{repository}/archive/{commit}.tar.gz"
        with tempfile.TemporaryDirectory(dir=checkout.parent) as draft:
            with (
                urllib.request.urlopen(address, timeout=120) as reply,
                tarfile.open(fileobj=reply, mode="r|gz") as files,
            ):
                files.extractall(draft, filter="data")
            next(Path(draft).iterdir()).rename(checkout)
    shutil.copytree(checkout / package, INPUT / package, ignore=shutil.ignore_patterns("data", "__pycache__"))
    code = b"".join(file.read_bytes() for file in sorted((INPUT / package).rglob("*.py")))
    if hashlib.sha256(code).hexdigest() != sha256:
        raise Refusal(f"{checkout} is not commit {commit[:7]} of {repository}; check that one out")


def _sentence(error: BaseException) -> str:
    chain = [error]
    while cause := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(cause)
    kinds = {kind.__name__ for one in chain for kind in type(one).__mro__}
    words = " ".join(str(error).split())[:300]
    if isinstance(error, Refusal):
        return str(error)
    if "GatedRepoError" in kinds or "gated dataset" in words:
        return (
            f"its data is gated ({words}); accept the terms on Hugging Face, and set HF_TOKEN for the agent"
        )
    if any(getattr(one, "errno", None) == errno.ENOSPC for one in chain):
        return "the disk is full; make room in llmfleet's home"
    if kinds.intersection(NO_NETWORK):
        return f"it cannot download its data ({words}); check this machine's network"
    return f"it crashed ({type(error).__name__}: {words}); see its log"


def main(*steps: Callable[[], None]) -> None:
    # A child that started afresh, as on macOS, would lack what the driver has changed.
    multiprocessing.set_start_method("fork")
    sys.path.append(str(INPUT))
    try:
        {step.__name__: step for step in steps}[sys.argv[1]]()
    except Exception as error:  # noqa: BLE001
        traceback.print_exc()
        note(failure=_sentence(error), is_unsupported=isinstance(error, Unsupported))
        sys.stdout.flush()
        # Threads that the harness has left would keep the process alive.
        os._exit(1)
