import functools

import families
import pytest


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Gives a family's folder, as transformers 5 saves it, and its logits by eager attention."""

    @functools.cache
    def by_name(name):
        model = families.build(families.MODELS[name])
        return families.save(model, tmp_path_factory.mktemp(name)), families.reference_logits(model)

    return by_name
