"""Rewrite the generated tables in docs/ from the declarations in the code: python -m docs.tables"""

import argparse
import pkgutil
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from kde_tracker.body import skeleton
from kde_tracker.cli.main import build_parser
from kde_tracker.cli.options import option_name, shown_default

DOCS = Path(__file__).parent
_BLOCK = re.compile(r"(<!-- generated: (\w+) ?([\w .]*?) -->\n).*?(<!-- end -->)", re.DOTALL)


def current(page: str) -> str:
    """The text of `page`, with each block `<!-- generated: FUNCTION ARGUMENT -->` made anew."""
    makers = {"angles": angles, "settings": settings, "options": options}
    return _BLOCK.sub(lambda block: block[1] + makers[block[2]](*block[3].split()) + block[4], page)


def angles() -> str:
    by_name = {angle.name: angle for angle in skeleton.ANGLES}
    rows = []
    for bone in skeleton.BONES:
        for angle in bone.angles:
            if not angle.name.startswith("right_"):
                right = by_name.get(angle.name.replace("left_", "right_")) if "left_" in angle.name else None
                turned = bone.name.removeprefix("left_").replace("_", " ")
                rows.append([f"`{angle.name.replace('left_', '*_')}`", turned, _axis(angle.axis),
                             _axis(right.axis) if right else "", angle.positive, _span(angle.limits_deg)])
    return _table(["Angle", "Turns the", "Axis", "Axis on the right", "A positive value", "Limits, degrees"], rows)


def settings(dotted_name: str) -> str:
    return _table(["Setting", "Option", "Default", "Allowed", "Meaning"], [
        [f"`{entry.name}`", f"`{option_name(entry.name)}`", shown_default(entry),
         _span(entry.limits) if entry.limits else ", ".join(entry.choices or ()), entry.help]
        for entry in pkgutil.resolve_name(dotted_name).declared()])


def options(command: str) -> str:
    """A command's options, other than its declared settings."""
    (commands,) = (action for action in build_parser([command])._actions
                   if isinstance(action, argparse._SubParsersAction))
    return _table(["Option", "Meaning"], [
        [f"`{' '.join([*action.option_strings[:1], action.metavar or '/'.join(action.choices or ())]).strip()}`",
         action.help % vars(action)]
        for group in commands.choices[command]._action_groups if group.title != "settings"
        for action in group._group_actions if action.dest != "help"])


def _axis(axis: Sequence[float]) -> str:
    terms = "".join(f"{'+' if part > 0 else '-'}{name}" for part, name in zip(axis, "xyz", strict=True) if part)
    return terms if len(terms) == 2 else f"({terms})/√2"


def _span(limits: tuple[float, float]) -> str:
    return f"{limits[0]:g} to {limits[1]:g}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        text = path.read_text(encoding="utf-8")
        if current(text) != text:
            path.write_text(current(text), encoding="utf-8")
            print(f"rewrote {path}")
