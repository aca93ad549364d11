"""Settings, each declared once. Node parameters, command-line options and the reference page derive from here."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from kde_tracker.errors import InputError


class Setting(NamedTuple):
    """One declaration. The default's type is the setting's type."""

    name: str
    default: bool | int | float | str
    help: str
    unit: str
    limits: tuple[float, float] | None
    choices: tuple[str, ...] | None


def setting(default: Any, help: str, unit: str = "", limits: tuple[float, float] | None = None,
            choices: tuple[str, ...] | None = None) -> Any:
    """Declare a field of a `Settings` class."""
    return field(default=default, metadata={"help": help, "unit": unit, "limits": limits, "choices": choices})


@dataclass(frozen=True)
class Settings:
    """Base of a group of settings. Values are checked on construction."""

    @classmethod
    def declared(cls) -> list[Setting]:
        return [Setting(entry.name, entry.default, **entry.metadata) for entry in fields(cls)]  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        for entry in self.declared():
            value = getattr(self, entry.name)
            if entry.limits and not entry.limits[0] <= value <= entry.limits[1]:
                span = f"{entry.limits[0]:g} to {entry.limits[1]:g} {entry.unit}".strip()
                raise InputError(f"{entry.name} is {value}; give a value from {span}")
            if entry.choices and value not in entry.choices:
                raise InputError(f"{entry.name} is '{value}'; choose one of {', '.join(entry.choices)}")


@dataclass(frozen=True)
class TrackerSettings(Settings):
    """What a user may change about tracking."""

    max_people: int = setting(4, "Most people tracked at once.", limits=(1, 16))
    height: float = setting(0.0, "The person's height, or 0 to measure it from the images.", "m", (0.0, 2.5))
    workspace: str = setting("", "A box in the world, outside which nobody is tracked: its least x, y and z and then "
                                 "its greatest, in metres, joined by commas. Empty for everywhere.")
    hidden_time: float = setting(0.5, "How long a person hidden from every camera is predicted.", "s", (0.0, 5.0))
    prior_weight: float = setting(1.0, "Strength of the motion prior; 0 leaves constant velocity.", limits=(0.0, 10.0))
    grow_prior: bool = setting(True, "Add confidently tracked motion to the prior.")
    descriptor_weights: str = setting(
        "facebook/dinov2-small", "Folder or model-hub name of the pretrained patch descriptor that the voter uses.")
    exact_descriptor: bool = setting(False, "Run that descriptor in float32, for processors that have no fast int8.")
