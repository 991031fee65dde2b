"""The three layouts of a proof."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ....model import Activation
from ..report import Finding, Phrase, Proof, joined, say
from .notation import GREEK, Latex, Notation, latex_letter

WIDTH = 100
_NICKNAMES = {"lam": "lambda", "lambd": "lambda", "eps": "epsilon"}
# Stands in for the spaces at which a line must not break.
_GLUE = "\0"
_PREAMBLE = r"""\documentclass{article}
\usepackage{amsmath}
\usepackage[margin=1in]{geometry}
\setlength{\parindent}{0pt}
\setlength{\parskip}{4pt}
\newenvironment{proofrows}{\begin{list}{}{\raggedright
  \setlength{\leftmargin}{8.5em}\setlength{\labelwidth}{8em}\setlength{\itemsep}{1pt}
  \setlength{\lineskip}{4pt}\setlength{\lineskiplimit}{2pt}
  \renewcommand{\makelabel}[1]{##1\hfil}}}{\end{list}}
\begin{document}
"""


def _names(activation: Activation) -> dict[str, str]:
    """Shorter names for symbols: Greek letters, and one letter for a vector with a long name."""
    taken = {argument.name for argument in activation.arguments}
    names = {}
    for argument in activation.arguments:
        stem, _, index = argument.name.partition("_")
        short = GREEK.get(_NICKNAMES.get(stem, stem), stem) + f"_{index}" * bool(index)
        if argument.vector and len(short) > 1:
            short = next((letter for letter in "abcdpqrs" if letter not in taken), short)
        if short not in taken:
            taken.add(short)
            names[argument.name] = short
            names |= {s.name: short + s.name.removeprefix(argument.name) for s in argument.symbols}
    return names


@dataclass(frozen=True)
class _Writer:
    notation: Notation
    escape: Callable[[str], str]
    enclose: Callable[[str], str]

    def __call__(self, phrase: Phrase, in_math: bool = False) -> str:
        if in_math and phrase.template == "({})":  # brackets as tall as what they hold
            return self.notation.group(self.notation(*phrase.parts))
        parts = iter(phrase.parts)
        chunks = []
        for i, chunk in enumerate(phrase.template.split("$")):
            is_math = in_math or i % 2 == 1
            first, *rest = map(
                self.notation.operators if is_math else self.escape, chunk.split("{}")
            )
            for literal in rest:
                part = next(parts)
                if isinstance(part, Phrase):
                    spelled = self(part, is_math)
                else:
                    spelled = self.notation(part) if is_math else self.escape(part)
                first += spelled + literal
            chunks.append(self.enclose(first) if i % 2 else first)
        return "".join(chunks)


def _arguments(activation: Activation) -> Phrase:
    names = _names(activation)
    parts = []
    for a in (a for a in activation.arguments if a.kind != "input"):
        symbol = a.symbols[0].func(a.name)
        value = joined(say("{}", repr(v).removesuffix(".0")) for v in a.default)
        template = "${} = ({})$" if a.vector else "${} = {}$"
        parts.append(say(template + " ({})" * (a.name in names), symbol, value, a.name))
    domain = say("The domain is $({}, {})$.", *activation.domain)
    is_whole = all(end.is_infinite for end in activation.domain)
    defaults = [say("The defaults are {}.", joined(parts))] if parts else []
    return joined([*defaults, *[domain] * (not is_whole)], " ")


def _sentences(finding: Finding) -> tuple[Phrase, Phrase]:
    return joined([finding.statement, finding.assuming]), finding.reason


def _wrapped(text: str, first: str = "", rest: str = "", break_words: bool = True) -> list[str]:
    lines = textwrap.wrap(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
        break_long_words=break_words,
    )
    return [line.replace(_GLUE, " ") for line in lines]


def _paragraphs(proof: Proof, write: _Writer) -> list[str]:
    doc = [write.escape(" ".join(part.split())) for part in proof.activation.doc.split("\n\n")]
    return list(filter(None, [*doc, write(_arguments(proof.activation))]))


def text(proofs: Sequence[Proof]) -> str:
    return "\n\n".join("\n".join(_text(proof)) + "\n" for proof in proofs)


def _glued(formula: str) -> str:
    """So that a line breaks between brackets, and not inside a short one."""
    spans, opened = [(0, len(formula))], []
    for i, character in enumerate(formula):
        if character in "([":
            opened.append(i)
        elif character in ")]" and opened:
            spans.append((opened.pop(), i))
    for start, stop in (span for span in spans if span[1] - span[0] < 44):
        formula = formula[:start] + formula[start:stop].replace(" ", _GLUE) + formula[stop:]
    return re.sub(r"(?<= [+−=]) ", _GLUE, formula)


def _text(proof: Proof) -> Iterator[str]:
    write = _Writer(Notation(_names(proof.activation)), str, _glued)
    title = proof.activation.class_name
    yield from (title, "=" * len(title))
    for paragraph in _paragraphs(proof, write):
        yield from _wrapped(paragraph)
    yield from ("", "Derivation", "-" * 10)
    for i, working in enumerate(proof.workings):
        yield from [""] * bool(i) + _wrapped(
            _capital(write(working.where)) + ":" * bool(working.where)
        )
        for j, run in enumerate(working.runs):
            yield from [""] * bool(j and len(run) + len(working.runs[j - 1]) > 2)
            for step in run:
                yield from _wrapped(write(step.equation), f"  {step.rule:19}", " " * 25)
    for topic in proof.topics:
        yield from ("", topic.title, "-" * len(topic.title), *_wrapped(write(topic.note)))
        for finding in topic.findings:
            statement, reason = map(write, _sentences(finding))
            yield from _wrapped(statement, f"  {finding.status.value:11}", " " * 13)
            yield from _wrapped(reason, " " * 15, " " * 15)


def markdown(proofs: Sequence[Proof]) -> str:
    return "\n".join("\n".join(_markdown(proof)) + "\n" for proof in proofs)


def _markdown(proof: Proof) -> Iterator[str]:
    def enclose(formula: str) -> str:
        # GitHub reads backslash-comma and angle brackets as Markdown, even between dollar signs.
        safe = formula.replace(r"\,", r"\thinspace ").replace("<", r"\lt ").replace(">", r"\gt ")
        return f"${_GLUE.join(safe.split())}$"

    def escape(words: str) -> str:
        # A docstring's `code` is Markdown already, and is kept whole on its line.
        return re.sub(
            r"(`[\w .,=()\[\]-]+`)(?!`)|[\\`*_$<\[#]",
            lambda found: found[1].replace(" ", _GLUE) if found[1] else f"\\{found[0]}",
            words,
        )

    def block(words: str, first: str = "") -> list[str]:
        return _wrapped(words, first, " " * len(first), break_words=False)

    write = _Writer(Latex(_names(proof.activation)), escape, enclose)
    yield f"# {escape(proof.activation.class_name)}"
    for paragraph in _paragraphs(proof, write):
        yield from ("", *block(paragraph))
    yield from ("", "## Derivation")
    for working in proof.workings:
        yield from ["", *block(f"{_capital(write(working.where))}:")] * bool(working.where)
        yield from ("", "| Rule | Step |", "|---|---|")
        for step in (step for run in working.runs for step in run):
            yield f"| {step.rule} | {write(step.equation)} |".replace(_GLUE, " ")
    for topic in proof.topics:
        yield from (
            "",
            f"## {topic.title}",
            "",
            *[*block(write(topic.note)), ""] * bool(topic.note),
        )
        for finding in topic.findings:
            yield from block(f"**{finding.status.value}**: {_prose(finding, write)}", "- ")


def latex(proofs: Sequence[Proof]) -> str:
    body = "\n".join("\n".join(_latex(proof)) + "\n" for proof in proofs)
    return f"{_PREAMBLE}\n{body}\n\\end{{document}}\n"


def _latex(proof: Proof) -> Iterator[str]:
    def escape(words: str) -> str:
        quoted = re.sub(r'"([^"]*)"', r"``\1''", words)
        return "".join(map(_latex_character, quoted))

    def rows(items: Sequence[tuple[str, str]]) -> Iterator[str]:
        yield r"\begin{proofrows}"
        for label, body in items:
            yield from _wrapped(rf"\item[{label}] {body}", "", "  ", break_words=False)
        yield r"\end{proofrows}"

    names = _names(proof.activation)
    write = _Writer(Latex(names), escape, "${}$".format)
    display = _Writer(Latex(names), escape, r"$\displaystyle {}$".format)
    yield rf"\section*{{{escape(proof.activation.class_name)}}}"
    for paragraph in _paragraphs(proof, write):
        yield from (*_wrapped(rf"{{\raggedright {paragraph}\par}}", break_words=False), "")
    yield r"\subsection*{Derivation}"
    for working in proof.workings:
        yield from [f"{_capital(write(working.where))}:"] * bool(working.where)
        steps = [step for run in working.runs for step in run]
        yield from rows([(rf"\emph{{{escape(s.rule)}}}", display(s.equation)) for s in steps])
    for topic in proof.topics:
        yield from (rf"\subsection*{{{topic.title}}}", *_wrapped(write(topic.note)))
        yield from rows(
            [(rf"\textsc{{{f.status.value}}}", _prose(f, write)) for f in topic.findings]
        )


def _latex_character(character: str) -> str:
    if character in "#$%&_{}":
        return "\\" + character
    special = {"\\": r"\backslash", "~": r"\sim", "^": r"\wedge", "<": "<", ">": ">", "|": "|"}
    if character.isascii():
        return f"${special[character]}$" if character in special else character
    return (
        character
        if "À" <= character <= "ÿ" and character not in "ÐðÞþ"
        else f"${latex_letter(character)}$"
    )


def _prose(finding: Finding, write: _Writer) -> str:
    return " ".join(f"{_capital(write(part))}." for part in _sentences(finding) if part)


def _capital(words: str) -> str:
    return words if words.startswith("init=") else words[:1].upper() + words[1:]
