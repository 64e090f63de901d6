import pytest

import radonite


@pytest.fixture(scope="session")
def gpu() -> radonite.Device:
    device = radonite.Device("auto")
    if not device.is_gpu:
        pytest.skip(f"needs a GPU: {device.why_no_gpu}")
    return device


@pytest.fixture(scope="session")
def cpu() -> radonite.Device:
    return radonite.Device("cpu")


@pytest.fixture(scope="session", params=["cpu", "gpu"])
def device(request: pytest.FixtureRequest) -> radonite.Device:
    chosen: radonite.Device = request.getfixturevalue(request.param)
    return chosen
