"""Runs one reply's code or query in a child of the sandbox's fork server. Returning is a pass."""

import ast
import dis
import json
import random
import re
import sys
import textwrap
import types
import warnings
from collections import Counter
from typing import Any

# Imported once here, so that no job pays for them.
for common in ("bisect", "copy", "hashlib", "heapq", "itertools", "math", "sqlite3", "string"):
    __import__(common)
warnings.simplefilter("ignore")

Work = dict[str, Any]
Row = tuple[Any, ...]

IMPORTS = (ast.Import, ast.ImportFrom)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign, ast.AugAssign)
MOST_PROSE_LINES = 50
CODE_LINE = re.compile(r"\s|(?:async|class|def|else|elif|except|from|import|return)\b|[@)\]}]")
SQL_NOISE = re.compile(r"'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
SQL_TOKEN = re.compile(r"[();]|\w+")


class Wrong(Exception):
    """The text says why."""


class Unreadable(Exception):
    """The reply holds nothing that can be run."""


def handle(job: bytes) -> None:
    request = json.loads(job)
    if "vet" in request:
        for name, work in request["vet"]:
            vet(name, work)
    elif request["work"]["kind"] == "sql":
        run_sql(request["work"], request["reply"]["code"])
    else:
        run_python(request["work"], request["reply"]["code"], request["reply"]["is_body"])


def vet(name: str, work: Work) -> None:
    try:
        if work["kind"] == "python":
            compile_stub(work["stub"])
            compile(work["tests"], "tests", "exec")
        elif work["kind"] == "sql":
            expected_rows(work, open_database(work))
        elif not work["interpreter"]:
            compile(work["source"], "source", "exec")
    except Exception as error:
        raise Wrong(f"the `{work['kind']}` check of item `{name}` is faulty: {error}") from error


def compile_stub(stub: str) -> types.CodeType:
    try:
        return compile(stub, "stub", "exec")
    except IndentationError:
        return compile(stub.rstrip() + "\n    pass\n", "stub", "exec")


def join_body(stub: str, body: str) -> str:
    """Indents the body as the stub's last line is."""

    def indent(line: str) -> str:
        return line[: len(line) - len(line.lstrip())]

    lines = body.split("\n")
    given = indent(next(line for line in lines if line.strip()))
    last = stub.rstrip().rsplit("\n", 1)[-1]
    wanted = indent(last) + "    " if last.endswith(":") else indent(last) or given
    moved = [wanted + line[len(given) :] if line.startswith(given) else line for line in lines]
    return "\n".join([stub.rstrip(), *moved])


def parse(code: str) -> ast.Module:
    """Skips the prose that a reply with no fence has around its code."""
    lines, first = code.split("\n"), None
    for _ in range(MOST_PROSE_LINES):
        try:
            return ast.parse("\n".join(lines), "reply")
        except (SyntaxError, ValueError) as error:
            first = first or error
            number = (getattr(error, "lineno", None) or 0) - 1
            if not 0 <= number < len(lines) or not lines[number] or CODE_LINE.match(lines[number]):
                raise Wrong(f"its code does not compile: {error}") from error
            lines[number] = ""
    raise Wrong(f"its code does not compile: {first}")


def is_kept(statement: ast.stmt) -> bool:
    is_optional_import = isinstance(statement, ast.Try) and all(
        isinstance(one, IMPORTS) for one in statement.body
    )
    return is_optional_import or isinstance(statement, IMPORTS + DEFINITIONS)


def compile_reply(stub: str, code: str, is_body: bool) -> types.CodeType:
    try:
        tree = parse(join_body(stub, code) if is_body else textwrap.dedent(code))
    except Wrong:
        if is_body and not re.search(r"\b(?:return|yield|raise)\b|[=(]", code):
            raise Unreadable("it holds prose and no code") from None
        raise
    tree.body = list(filter(is_kept, tree.body))
    return compile(tree, "reply", "exec")


def missing_calls(tests: types.CodeType, entry_point: str) -> list[str]:
    """Calls of the tests that are only defined. Left like that, they would pass any code."""
    inner = [one for one in tests.co_consts if isinstance(one, types.CodeType)]
    named = [one for one in inner if one.co_name == "check" or one.co_name.startswith(("test", "Test"))]
    if not named:
        return []
    used = {step.argval for step in dis.get_instructions(tests) if step.opname == "LOAD_NAME"}
    helpers = {name for one in inner for name in one.co_names}
    calls = []
    for one in named:
        name = one.co_name
        if name in used or one.co_argcount and name in helpers:
            continue
        if not name.startswith("Test"):
            calls.append(f"{name}({entry_point if one.co_argcount else ''})")
        elif "unittest" not in tests.co_names:
            calls += [f"{name}().{method}()" for method in one.co_names if method.startswith("test")]
    return calls


def run_python(work: Work, code: str, is_body: bool) -> None:
    # All is compiled and bound before the reply runs, since it could replace any global.
    stub, reply = compile_stub(work["stub"]), compile_reply(work["stub"], code, is_body)
    source = work["tests"]
    tests = compile(source, "tests", "exec")
    calls = missing_calls(tests, work["entry_point"] or "")
    has_cases = "unittest" in source
    steps = [stub, reply, tests, *(compile(call, "call", "exec") for call in calls)]
    if has_cases:
        steps.insert(0, compile("import unittest; unittest.main = lambda *_, **__: None", "call", "exec"))
    module, run, finish = types.ModuleType("__main__"), exec, run_cases if has_cases else id
    sys.modules["__main__"] = module
    random.seed(0)
    try:
        for step in tuple(steps):
            run(step, module.__dict__)
        finish(module)
    except Wrong:
        raise
    except BaseException as error:
        raise Wrong(describe(error, source)) from error


def run_cases(module: types.ModuleType) -> None:
    import unittest

    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromModule(module).run(result)
    for case, trace in result.errors + result.failures:
        raise Wrong(f"{case.id().removeprefix('__main__.')}: {trace.strip().splitlines()[-1]}")
    if result.skipped:
        raise Wrong("a test was skipped")


def describe(error: BaseException, tests: str) -> str:
    text, place, trace = f"{type(error).__name__}: {error}".removesuffix(": ")[:200], "", error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == "tests":
            place = " at `" + tests.split("\n")[trace.tb_lineno - 1].strip()[:150] + "`"
        trace = trace.tb_next
    return text + place


def open_database(work: Work) -> Any:
    database = sys.modules["sqlite3"].connect(":memory:")
    database.executescript(work["database"])
    database.execute("PRAGMA query_only = ON")
    return database


def outer_words(sql: str) -> list[tuple[str, int]]:
    """The words and semicolons outside brackets, texts and comments, in upper case, each with its place."""
    words, depth = [], 0
    for token in SQL_TOKEN.finditer(SQL_NOISE.sub(lambda noise: " " * len(noise[0]), sql)):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth == 0 and token[0] != ")":
            words.append((token[0].upper(), token.start()))
    return words


def last_query(sql: str) -> str:
    query, start, first = sql, 0, None
    for word, place in [*outer_words(sql), (";", len(sql))]:
        first = first or word
        if word == ";":
            if first in ("SELECT", "WITH"):
                query = sql[start:place]
            start, first = place + 1, None
    return query


def comparable(row: Any) -> Row:
    """Two ways to compute one number differ in their last digits."""
    values = row if isinstance(row, (list, tuple)) else row.values() if isinstance(row, dict) else [row]
    return tuple(
        float(f"{one:.10g}") if isinstance(one, float) and not one.is_integer() else one for one in values
    )


def expected_rows(work: Work, database: Any) -> list[Row]:
    answer = work["answer"]
    return [comparable(row) for row in (database.execute(answer) if isinstance(answer, str) else answer)]


def run_sql(work: Work, sql: str) -> None:
    database = open_database(work)
    expected, is_ordered = expected_rows(work, database), work["ordered"]
    if is_ordered is None:
        is_ordered = isinstance(work["answer"], str) and any(
            word == "ORDER" for word, _ in outer_words(work["answer"])
        )
    try:
        rows = [comparable(row) for row in database.execute(last_query(sql)).fetchmany(len(expected) + 1)]
    except (database.Error, database.Warning) as error:
        raise Wrong(f"its query fails: {error}") from error
    if Counter(rows) != Counter(expected):
        raise Wrong(f"its query gives {str(rows)[:150]}, not {str(expected)[:150]}")
    if is_ordered and rows != expected:
        raise Wrong("its query gives the right rows in another order")
