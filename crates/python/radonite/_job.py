from collections.abc import Sequence
from os import PathLike

from radonite import _native
from radonite._native import Device
from radonite._plan import as_device

Path = str | PathLike[str]


def reconstruct(
    input: Path | None,
    output: Path,
    *,
    recipe: Path | None = None,
    device: Device | str | Sequence[Device | str] = "auto",
    memory: int | None = None,
    overwrite: bool = False,
    resume: bool = False,
    strict: bool = False,
    **settings: object,
) -> None:
    """Reconstructs a scan of any size from disk to disk, as the command `radonite reconstruct` does.

    Doubts come as warnings with a `kind`, and stand in the output's record. MBIR's choices and a solver's end go
    to the logger `radonite`. After Ctrl-C, finished slabs and a solver's last checkpoint are kept for `resume`.

    Args:
        input: A scan file or an instrument's own. None takes the recipe's.
        output: The volume, whose ending picks its format.
        recipe: A recipe's file (.toml), or an earlier output, whose record holds one.
        device: One device, or several to share the slabs.
        memory: The bytes of host memory that the job may add to the process. Default: four fifths of what is free.
        overwrite: Replaces an output that exists.
        resume: Goes on from the slabs or the checkpoint that an interrupted run of the same job left.
        strict: Makes every doubt about the data or the geometry a ValueError.
        settings: Any of a recipe's, such as `algorithm="cgls"` or `slices=slice(10, 20)`. They replace those of
            `recipe`, and None returns one to its default.
    """
    devices = [device] if isinstance(device, Device | str) else device
    running: dict[str, object] = {
        "output": output,
        "devices": [as_device(each) for each in devices],
        "memory": memory,
        "overwrite": overwrite,
        "resume": resume,
        "strict": strict,
    }
    _native.reconstruct(recipe, settings if input is None else {"input": input, **settings}, running)
