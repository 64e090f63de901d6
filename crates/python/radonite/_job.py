import json
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import Any

from radonite import _native
from radonite._native import Calibration, Device, Sweep
from radonite._plan import as_device

Path = str | PathLike[str]
Devices = Device | str | Sequence[Device | str]
Progress = Callable[[float], object]


def reconstruct(
    input: Path | None,
    output: Path,
    *,
    recipe: Path | None = None,
    device: Devices = "auto",
    memory: int | None = None,
    overwrite: bool = False,
    resume: bool = False,
    strict: bool = False,
    preview: Path | None = None,
    overview: Path | None = None,
    progress: Progress | None = None,
    **settings: object,
) -> None:
    """Reconstructs a scan of any size from disk to disk, as the command `radonite reconstruct` does.

    Doubts come as warnings with a `kind`, and stand in the output's record. What the data settles, and a solver's
    end, go to the logger `radonite`. After Ctrl-C, finished slabs and a checkpoint are kept for `resume`.

    Args:
        input: A scan file or an instrument's own. None takes the recipe's.
        output: The volume, whose ending picks its format.
        recipe: A recipe's file (.toml), or an earlier output, whose record holds one.
        device: One device, or several to share the slabs.
        memory: The bytes of host memory that the job may add to the process. Default: four fifths of what is free.
        overwrite: Replaces an output that exists.
        resume: Goes on from the slabs or the checkpoint that an interrupted run of the same job left.
        strict: Makes every doubt about the data or the geometry a ValueError.
        preview: A PNG of the middle slice.
        overview: A PNG of three middle slices, with a scale bar and a histogram.
        progress: Is given the share that is done, from 0 to 1. What it raises stops the job.
        settings: Any of a recipe's, such as `algorithm="cgls"` or `slices=slice(10, 20)`. They replace those of
            `recipe`, and None returns one to its default.
    """
    running = _running(locals())
    _native.reconstruct(recipe, _with_input(input, settings), running)


def reconstruct_batch(
    inputs: Iterable[Path],
    output: Path,
    *,
    recipe: Path | None = None,
    device: Devices = "auto",
    memory: int | None = None,
    overwrite: bool = False,
    resume: bool = False,
    strict: bool = False,
    preview: Path | None = None,
    overview: Path | None = None,
    progress: Progress | None = None,
    same_range: bool = False,
    **settings: object,
) -> list[dict[str, Any]]:
    """`reconstruct` for many scans. In the outputs' names, `{name}` and `{folder}` stand for each input's.

    A scan that fails gives a warning, and stops no other. `resume` passes over the finished ones, and `same_range`
    gives all one `range="auto"`. Each scan's summary has its input, output, status ("done", "skipped" or "failed"),
    error, center, range, doubts and seconds.
    """
    running = _running(locals())
    if isinstance(inputs, str):
        raise TypeError("inputs must be a list of paths; for a pattern, use glob.glob")
    return list(json.loads(_native.reconstruct_batch(list(inputs), same_range, recipe, settings, running)))


def save_recipe(path: Path, *, recipe: Path | None = None, overwrite: bool = False, **settings: object) -> None:
    """Writes the settings, over those of `recipe`, as a recipe's file (.toml)."""
    _native.save_recipe(path, overwrite, recipe, settings)


def sweep(
    input: Path | None,
    setting: str,
    values: Iterable[float],
    *,
    recipe: Path | None = None,
    device: Device | str = "auto",
    progress: Progress | None = None,
    **settings: object,
) -> Sweep:
    """Reconstructs the middle one of the `slices` with each value of a numeric setting, and all else as given.

    A value of "beam_hardening" is the factor of the square. The other arguments are those of `reconstruct`.
    """
    if setting in settings:
        raise TypeError(f"{setting} has no use here, since the sweep gives its values")
    return Sweep._run(as_device(device), setting, list(values), recipe, _with_input(input, settings), progress)


def calibrate(
    input: Path,
    *,
    per_view: bool = False,
    device: Device | str = "auto",
    memory: int | None = None,
    strict: bool = False,
    **geometry: object,
) -> Calibration:
    """Finds the centre, the central row, the detector's roll and yaw, a tilt and the direction from a scan's own data.

    `per_view` also finds each view's shift. `geometry` takes a recipe's settings that replace what the file says.
    """
    return Calibration._run(as_device(device), input, geometry, per_view, memory, strict)


def _with_input(input: Path | None, settings: dict[str, object]) -> dict[str, object]:
    return settings if input is None else {"input": input, **settings}


def _running(arguments: dict[str, Any]) -> dict[str, object]:
    devices = [arguments["device"]] if isinstance(arguments["device"], Device | str) else arguments["device"]
    return {**arguments, "devices": [as_device(each) for each in devices]}
