"""Definition -> Activation: call the formula on symbols, and check what comes back."""

import inspect
import keyword
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import sympy as sp
from sympy import Basic, Expr, Symbol, oo
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import ITE, BooleanAtom

from ..algebra.functions import bell, sigmoid, softplus
from ..algebra.numbers import exact, exact_floats
from ..algebra.trees import subexpressions
from ..claims import Claim
from ..definition import Definition, Param
from ..errors import SymactError
from ..limits import MAX_COEFFICIENTS, SIMPLIFY, bounded_work, check_size
from ..mistakes import explained, reject_silent_mistakes
from ..model import Activation, Argument, Preset
from ..presets import Fit

FUNCTIONS = (
    *(sp.Abs, sp.sign, sp.Min, sp.Max, sp.Heaviside, sp.Piecewise, sp.exp, sp.log),
    *(sp.tanh, sp.sinh, sp.cosh, sp.erf, sp.erfc, sp.sin, sp.cos, sp.atan, sigmoid, softplus),
)
_STRUCTURE = (
    *(bell, sp.Add, sp.Mul, sp.Pow, Symbol, sp.Number, sp.NumberSymbol, ExprCondPair),
    *(sp.Rel, sp.And, sp.Or, sp.Not, ITE, BooleanAtom),
)


# The generated functions and modules take these keywords, or have these attributes.
_RESERVED_ARGUMENTS = {
    *("dim", "axis", "num_groups", "init", "learnable", "device", "dtype", "layout", "self"),
    *("in_features", "out_features", "proj", "forward", "training", "parameters", "super"),
    *("apply", "buffers", "children", "compile", "cpu", "cuda", "xpu", "eval", "train", "to"),
    *("double", "float", "half", "bfloat16", "type", "modules", "state_dict", "extra_repr"),
    *("reset_parameters", "name", "trainable"),
}


def define(definition: Definition) -> Activation:
    try:
        return _define(definition)
    except SymactError as error:
        raise SymactError(error.cause, error.fix, error.location or definition.location) from None


def _define(definition: Definition) -> Activation:
    name, location = definition.name, definition.location
    class_name = definition.class_name or "".join(w[:1].upper() + w[1:] for w in name.split("_"))
    if class_name == name and name.isidentifier():
        raise SymactError(
            f"the function and its class would both be called {name}",
            f"name the function {name.lower()}, and give class_name={name!r}",
        )
    for exported in (name, class_name, *definition.aliases):
        if not str(exported).isidentifier() or keyword.iskeyword(exported) or exported[0] == "_":
            fix = "use a `def`, and a Python name that does not start with _"
            raise SymactError(f"{exported!r} cannot be the name of an export", fix)
    arguments = _arguments(definition)
    reject_silent_mistakes(definition.formula, [argument.name for argument in arguments])
    symbols = {a.name: list(a.symbols) if a.vector else a.symbols[0] for a in arguments}
    with explained(location.file, tracing=location), bounded_work(name):
        formula = definition(**symbols)
    _check_formula(name, formula, arguments)
    if not (isinstance(definition.dim, int) and isinstance(definition.num_groups, int)):
        raise SymactError("dim and num_groups must be integers")
    return Activation(
        name=name,
        class_name=class_name,
        doc=inspect.cleandoc(definition.formula.__doc__ or ""),
        arguments=arguments,
        formula=formula,
        domain=_domain(definition.domain),
        positional=bool(definition.positional),
        aliases=tuple(definition.aliases.items()),
        presets=tuple(_preset(*item, arguments) for item in definition.presets.items()),
        claims=_claims(definition, symbols, arguments),
        dim=definition.dim,
        num_groups=definition.num_groups,
        location=location,
        self_normalizing=_solved_for(definition, arguments),
    )


def _arguments(definition: Definition) -> tuple[Argument, ...]:
    arguments = tuple(map(_argument, inspect.signature(definition.formula).parameters.values()))
    inputs = sum(argument.kind == "input" for argument in arguments)
    if inputs not in (1, 2):
        raise SymactError(
            f"{definition.name} has {inputs} inputs, and an activation takes one or two",
            "give each other argument a default: Param(0.5) to learn it, or a plain number",
        )
    symbols = [symbol.name for argument in arguments for symbol in argument.symbols]
    if len(symbols) - inputs > MAX_COEFFICIENTS:
        raise SymactError(
            f"{definition.name} has more than {MAX_COEFFICIENTS} coefficients", SIMPLIFY
        )
    if clash := next((name for name in symbols if symbols.count(name) > 1), None):
        raise SymactError(f"{clash} is an argument and also a coefficient", "rename the argument")
    return arguments


def _argument(parameter: inspect.Parameter) -> Argument:
    name, default = parameter.name, parameter.default
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise SymactError(f"the argument {parameter} must be a plain, named one", "remove * or /")
    if name in _RESERVED_ARGUMENTS or name.startswith("_"):
        raise SymactError(f"the generated code needs the name {name!r}", "rename the argument")
    if default is parameter.empty:
        return Argument(name, "input", (Symbol(name, real=True),))
    if not isinstance(default, Param):
        value = _number(default, name)
        sign = {"positive": True} if value > 0 else {"negative": True} if value < 0 else {}
        return Argument(name, "setting", (Symbol(name, real=True, **sign),), (value,))
    values, vector = _numbers(default.default, name)
    names = [f"{name}_{i}" for i in range(len(values))] if vector else [name]
    if default.positive and min(values) <= 0:
        raise SymactError(f"{name} is declared positive and starts at {min(values)}")
    if default.shape and abs(math.prod(default.shape)) != len(values):
        raise SymactError(f"shape={default.shape} does not hold the {len(values)} values of {name}")
    return Argument(
        name,
        "parameter",
        # Real, never positive: SymPy would drop the Abs that a trained value needs.
        tuple(Symbol(item, real=True) for item in names),
        values,
        vector=vector,
        learnable=bool(default.learnable),
        shared=bool(default.shared),
        positive=bool(default.positive),
        shape=default.shape and tuple(map(int, default.shape)),
    )


def _number(value: Any, name: str) -> float:
    constant = isinstance(value, Expr) and value.is_number and value.is_real
    if isinstance(value, bool) or not (constant or isinstance(value, Real)):
        fix = "use a number, Param(number) or Param([numbers])"
        raise SymactError(f"{name} cannot start at {value!r}", fix)
    number = float(value.evalf(30) if constant else value)
    if not abs(number) < 3e38:
        raise SymactError(f"{name} cannot start at {value!r}", "use a number that fits float32")
    return number


def _numbers(value: Any, name: str) -> tuple[tuple[float, ...], bool]:
    """The values, and whether they were given as a vector."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple) and value:
        return tuple(_number(item, name) for item in value), True
    return (_number(value, name),), False


def _preset(name: str, values: Any, arguments: Sequence[Argument]) -> Preset:
    sizes = {a.name: len(a.symbols) for a in arguments if a.kind == "parameter"}
    if not hasattr(values, "items"):
        raise SymactError(f"the preset {name!r} must map parameter names to values")
    chosen = {key: _numbers(value, key)[0] for key, value in values.items()}
    for key, numbers in chosen.items():
        if sizes.get(key) != len(numbers):
            fix = f"the parameters and their sizes are {sizes}"
            raise SymactError(f"the preset {name!r} gives {len(numbers)} values for {key!r}", fix)
    measured = (values.error, values.interval) if isinstance(values, Fit) else (None, None)
    return Preset(str(name), tuple(chosen.items()), *measured)


def _solved_for(definition: Definition, arguments: Sequence[Argument]) -> tuple[Symbol, ...]:
    asked = definition.self_normalizing
    if not asked:
        return ()
    scalars = {a.name: a for a in arguments if a.kind == "parameter" and not a.vector}
    names = list(asked) if isinstance(asked, list | tuple) else list(scalars)
    if len(names) > 2 and asked is True:
        names = [name for name in names if scalars[name].learnable]
    one_input = sum(argument.kind == "input" for argument in arguments) == 1
    if not (one_input and len(set(names)) == len(names) == 2 and set(names) <= set(scalars)):
        raise SymactError(
            "self_normalizing needs one input, and two scalar parameters to solve for",
            'where there are more, name the two: self_normalizing=("alpha", "scale")',
        )
    if "self_normalizing" in definition.presets:
        raise SymactError("the preset 'self_normalizing' is both given and solved for")
    return tuple(scalars[name].symbols[0] for name in names)


def _claims(
    definition: Definition, symbols: Mapping[str, Any], arguments: Sequence[Argument]
) -> tuple[Claim, ...]:
    """With every value a SymPy expression in the definition's symbols."""

    def resolved(value: Any, kind: str) -> Expr:
        if inspect.isfunction(value):
            names = inspect.signature(value).parameters
            if unknown := [name for name in names if name not in symbols]:
                raise SymactError(f"the claim {kind} uses {unknown[0]}, which is not an argument")
            with explained(definition.location.file, tracing=definition.location), exact_floats():
                value = value(**{name: symbols[name] for name in names})
        _check_formula(f"the claim {kind}", value := exact(value), arguments)
        if kind != "derivative" and value.has(*(a.symbols[0] for a in arguments if not a.default)):
            raise SymactError(f"the claim {kind} cannot depend on an input")
        return value

    given = definition.claims
    if not isinstance(given, list | tuple) or not all(isinstance(c, Claim) for c in given):
        raise SymactError("claims must be a list of claims", "write claims=[symact.claims.odd()]")
    claims = tuple(Claim(c.kind, tuple(resolved(v, c.kind) for v in c.values)) for c in given)
    if any(claim.kind == "limit" and claim.values[0] not in (oo, -oo) for claim in claims):
        raise SymactError("a limit is claimed at oo or at -oo")
    return claims


def _domain(domain: Any) -> tuple[Expr, Expr]:
    if domain is None:
        return -oo, oo
    if isinstance(domain, list | tuple) and len(domain) == 2:
        low, high = (
            end if d is None else exact(d) for d, end in zip(domain, (-oo, oo), strict=True)
        )
        if all(isinstance(end, Expr) and end.is_comparable for end in (low, high)) and low < high:
            return low, high
    raise SymactError(f"domain={domain!r} is not a range", "write domain=(low, high)")


def _check_formula(name: str, formula: Any, arguments: Sequence[Argument]) -> None:
    if not isinstance(formula, Expr):
        kind = "a condition" if isinstance(formula, Basic) else type(formula).__name__
        raise SymactError(f"{name} returns {kind}, not a formula", "return one SymPy expression")
    nodes = subexpressions(formula)
    check_size(name, nodes)
    known = {symbol for argument in arguments for symbol in argument.symbols}
    for node in nodes:
        if node.is_Symbol and node not in known:
            fix = f"use the function's own argument, or add one, as in {node}=Param(1.0)"
            raise SymactError(f"the symbol {node} is not an argument of {name}", fix)
        if isinstance(node, ExprCondPair) and (
            not isinstance(node.expr, Expr) or node.cond.is_Symbol
        ):
            fix = "write each as (value, condition), as in Piecewise((x, x > 0), (0, True))"
            raise SymactError(f"{tuple(node.args)} is not a branch of a Piecewise", fix)
        if node in (sp.I, sp.zoo, sp.nan) or isinstance(node, sp.re | sp.im | sp.arg):
            fix = "look for a division by zero, or a root or logarithm of a negative number"
            raise SymactError(f"{name} is not real: it contains {node}", fix)
        if not isinstance(node, FUNCTIONS + _STRUCTURE):
            vocabulary = ", ".join(function.__name__ for function in FUNCTIONS)
            fix = f"write it with arithmetic, powers, sqrt, clamp, {vocabulary}"
            raise SymactError(f"{type(node).__name__} is not supported", fix)
