"""Finds the SQL and the Snowpark tables in a Python procedure. The code is parsed, and never run."""

import ast
import sys
import textwrap
import warnings
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pipeline_guardian.model.names import Name
from pipeline_guardian.model.statements import Script, Statement, Verb
from pipeline_guardian.sql.procedures.python_values import (
    UNKNOWN,
    DataFrame,
    Entries,
    Items,
    Texts,
    Value,
    concatenated,
    either,
    formatted,
    items_of,
    joined,
    texts_of,
)
from pipeline_guardian.sql.procedures.snowpark import Snowpark
from pipeline_guardian.sql.scanner import Session
from pipeline_guardian.sql.statements.verbs import RUNS_OTHER_CODE

_NOT_PARSED = "its Python could not be parsed"
_DEEPEST_CALL = 6
_SAME_TEXT = ("strip", "lstrip", "rstrip", "dedent", "str")

# A branch or a call adds a layer, so that neither copies the names that it leaves alone.
Names = ChainMap[str, Value]
Function = ast.FunctionDef | ast.AsyncFunctionDef


class _OutOfSteps(Exception):
    """Loops and calls can multiply the work. Past a budget that is linear in the text, the rest is unknown."""


def scan_python(text: str, scope: Name) -> Script:
    session = Session(scope, len(text))
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(textwrap.dedent(text))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return (Statement(Verb.OTHER, unknowns=(_NOT_PARSED,)),)
    snowpark = Snowpark(session)
    try:
        _Walker(session, snowpark, 20 * len(text) + 1000).run(module)
    except (_OutOfSteps, RecursionError):
        session.in_handler = False
        session.unknown()
    return snowpark.script()


class _Walker:
    def __init__(self, session: Session, snowpark: Snowpark, steps: int) -> None:
        self._session = session
        self._snowpark = snowpark
        self._steps = steps
        self._functions: dict[str, Function] = {}
        self._imported: set[str] = set()
        self._active: list[Function] = []
        self._entered: set[Function] = set()
        self._returned: list[Value] = []

    def run(self, module: ast.Module) -> None:
        """The handler's name is not in the body, so each function that no other calls is taken to be one."""
        nodes = list(ast.walk(module))
        functions = [node for node in nodes if isinstance(node, Function)]
        self._functions = {function.name: function for function in functions}
        self._imported = set(_third_party_names(nodes))
        called = {_callee(node) for node in nodes if isinstance(node, ast.Call)}
        names: Names = ChainMap()
        self._block(module.body, names)
        for function in sorted(functions, key=lambda defined: defined.name in called):
            if function not in self._entered:
                self._enter(function, [], {}, names)

    def _enter(self, function: Function, arguments: list[Value], keywords: dict[str, Value], outer: Names) -> Value:
        if function in self._active or len(self._active) >= _DEEPEST_CALL:
            return UNKNOWN
        signature = function.args
        parameters = [arg.arg for arg in (*signature.posonlyargs, *signature.args) if arg.arg != "self"]
        defaults = zip(reversed(parameters), reversed(signature.defaults), strict=False) if self._active else ()
        own: dict[str, Value] = dict.fromkeys([*parameters, *(arg.arg for arg in signature.kwonlyargs)], UNKNOWN)
        own |= {name: self._value(default, outer) for name, default in defaults}
        self._entered.add(function)
        self._active.append(function)
        earlier, self._returned = self._returned, []
        self._block(function.body, outer.new_child(own | dict(zip(parameters, arguments, strict=False)) | keywords))
        result, self._returned = either(self._returned), earlier
        self._active.pop()
        return result

    def _block(self, statements: Iterable[ast.stmt], names: Names) -> None:
        outer = self._session.lines
        # A block within a function takes its parent's place, and a function's body adds to that of its call.
        callers = outer[: max(len(self._active) - 1, 0)]
        for statement in statements:
            self._session.lines = (*callers, (statement.lineno, statement.end_lineno or statement.lineno))
            self._statement(statement, names)
        self._session.lines = outer

    def _statement(self, node: ast.stmt, names: Names) -> None:
        match node:
            case ast.Assign(targets, value):
                result = self._value(value, names)
                for target in targets:
                    _bind(target, result, names)
            case ast.AnnAssign(target, _, ast.expr() as value):
                _bind(target, self._value(value, names), names)
            case ast.AugAssign(target, operator, value):
                _bind(target, self._value(ast.BinOp(target, operator, value), names), names)
            case ast.If(test, body, otherwise):
                self._value(test, names)
                self._branches([body, otherwise], names)
            case ast.Match(_, cases):
                self._branches([case.body for case in cases], names)
            case ast.For(target, iterable, body, otherwise):
                for element in items_of(self._value(iterable, names)):
                    _bind(target, element, names)
                    self._block(body, names)
                self._block(otherwise, names)
            case ast.Try(body, handlers, otherwise, final):
                self._block([*body, *otherwise], names)
                earlier, self._session.in_handler = self._session.in_handler, True
                self._block((statement for handler in handlers for statement in handler.body), names.new_child())
                self._session.in_handler = earlier
                self._block(final, names)
            case ast.Return(ast.expr() as value):
                self._returned.append(self._value(value, names))
            case ast.Raise():
                self._session.add(Statement(Verb.RAISE))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                pass
            case _:
                self._children(node, names)

    def _branches(self, blocks: list[list[ast.stmt]], names: Names) -> None:
        outcomes = [names.new_child() for _ in blocks]
        for block, outcome in zip(blocks, outcomes, strict=True):
            self._block(block, outcome)
        assigned: dict[str, list[Value]] = defaultdict(list)
        for outcome in outcomes:
            for name, value in outcome.maps[0].items():
                assigned[name].append(value)
        self._steps -= len(assigned)
        for name, values in assigned.items():
            may_be_unchanged = len(values) < len(blocks) and name in names
            names[name] = either([*values, names[name]] if may_be_unchanged else values)

    def _children(self, node: ast.AST, names: Names) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt):
                self._block([child], names)
            else:
                self._value(child, names)

    def _value(self, node: ast.AST, names: Names) -> Value:
        self._steps -= 1
        if self._steps < 0:
            raise _OutOfSteps
        match node:
            case ast.Constant(str() as text):
                return Texts((text,))
            case ast.Name(name):
                return names.get(name, UNKNOWN)
            case ast.JoinedStr(parts):
                return concatenated(self._value(part, names) for part in parts)
            case ast.FormattedValue(inner) | ast.Await(inner):
                return self._value(inner, names)
            case ast.BinOp(left, ast.Add(), right):
                return concatenated([self._value(left, names), self._value(right, names)])
            case ast.BinOp(left, ast.Mod(), right):
                return formatted(self._value(left, names), "%", items_of(self._value(right, names), alone=True), {})
            case ast.IfExp(test, first, second):
                return either([self._value(part, names) for part in (test, first, second)][1:])
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                return Items(tuple(self._value(part, names) for part in parts))
            case ast.Dict(keys, values) if all(keys):
                sides = (tuple(self._value(part, names) for part in side if part) for side in (keys, values))
                return Entries(*sides)
            case ast.Subscript(ast.Name(name), key) if isinstance(entries := names.get(name), Entries):
                return entries.get(self._value(key, names))
            case ast.Attribute(owner):
                # Such as `.write` or `.na`, which lead back to the same rows.
                return frame if isinstance(frame := self._value(owner, names), DataFrame) else UNKNOWN
            case ast.ListComp(element, [loop]) | ast.GeneratorExp(element, [loop]):
                return Items(tuple(self._comprehension(element, loop, names)))
            case ast.Call():
                return self._call(node, names)
        self._children(node, names)
        return UNKNOWN

    def _comprehension(self, element: ast.expr, loop: ast.comprehension, names: Names) -> Iterator[Value]:
        for value in items_of(self._value(loop.iter, names)):
            _bind(loop.target, value, names)
            yield self._value(element, names)

    def _call(self, node: ast.Call, names: Names) -> Value:
        callee = _callee(node)
        holder = node.func.value if isinstance(node.func, ast.Attribute) else None
        owner = self._value(holder, names) if holder else UNKNOWN
        arguments = [self._value(argument, names) for argument in node.args]
        keywords = {keyword.arg or "": self._value(keyword.value, names) for keyword in node.keywords}
        if callee in self._functions and (holder is None or (isinstance(holder, ast.Name) and holder.id == "self")):
            return self._enter(self._functions[callee], arguments, keywords, names)
        if self._hands_over_the_session(node):
            self._session.unknown(RUNS_OTHER_CODE)
        if isinstance(owner, Entries) and callee in ("keys", "values", "items"):
            return owner.view(callee)
        if isinstance(owner, Entries) and isinstance(holder, ast.Name) and callee not in ("get", "copy"):
            names[holder.id] = UNKNOWN
        elif callee == "append" and isinstance(holder, ast.Name) and isinstance(owner, Items):
            names[holder.id] = Items((*owner.items, *arguments))
        elif (text := _text_from(callee, owner, arguments, keywords)) is not None:
            return text
        return self._snowpark.call(callee, owner, arguments, keywords, on_an_object=holder is not None)

    def _hands_over_the_session(self, call: ast.Call) -> bool:
        """Imported code that is given the session can read and write anything."""
        root = call.func
        while isinstance(root, ast.Attribute):
            root = root.value
        sessions = {"session", *(arg.arg for function in self._active[:1] for arg in function.args.args[:1])}
        given = {getattr(value, "id", "") for value in (*call.args, *(keyword.value for keyword in call.keywords))}
        return getattr(root, "id", "") in self._imported and not sessions.isdisjoint(given)


def _third_party_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            package = (getattr(node, "module", None) or alias.name).partition(".")[0]
            if package != "snowflake" and package not in sys.stdlib_module_names:
                yield (alias.asname or alias.name).partition(".")[0]


def _callee(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")


def _bind(target: ast.expr, value: Value, names: Names) -> None:
    if isinstance(target, ast.Name):
        names[target.id] = value
    elif isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name):
        if isinstance(names.get(target.value.id), Entries):
            names[target.value.id] = UNKNOWN
    elif isinstance(target, ast.Tuple | ast.List):
        for position, part in enumerate(target.elts):
            _bind(part, UNKNOWN, names)
            with suppress(IndexError):
                _bind(part, items_of(value)[position], names)


def _text_from(callee: str, owner: Value, arguments: list[Value], keywords: dict[str, Value]) -> Value | None:
    """What a call that builds text gives. None for any other call."""
    if callee == "format":
        return formatted(owner, "{", arguments, keywords)
    if callee == "join" and isinstance(owner, Texts) and owner != UNKNOWN and arguments:
        return joined(owner, items_of(arguments[0]))
    if callee in ("upper", "lower"):
        return Texts(tuple(text.upper() if callee == "upper" else text.lower() for text in texts_of(owner)))
    if callee in _SAME_TEXT:
        return Texts(texts_of(arguments[0] if callee in ("dedent", "str") and arguments else owner))
    return None
