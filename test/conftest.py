import hashlib
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder `shared` beside the checkout, whose `data` holds footage that is not ours to ship."""
    if not (SHARED / "data").is_dir():
        pytest.skip(f"there is no test footage in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def finder():
    """The voter that needs the pretrained weights. They are downloaded once."""
    from kde_tracker.errors import ModelUnavailableError
    from kde_tracker.voting.learned import PersonFinder

    try:
        return PersonFinder()
    except ModelUnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session", autouse=True)
def remembered_descriptors():
    """Many tests track the same film, so the network is asked about each picture only once."""
    from kde_tracker.voting.learned.descriptor import PatchFeatures

    describe, known = PatchFeatures.__call__, {}

    def remembering(self, image):
        key = self, image.shape, hashlib.sha1(image.tobytes()).digest()
        if len(known) > 600:
            del known[next(iter(known))]
        return known[key] if key in known else known.setdefault(key, describe(self, image))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PatchFeatures, "__call__", remembering)
        yield
