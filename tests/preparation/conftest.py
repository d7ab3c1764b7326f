from tests.corpora.conftest import standins  # noqa: F401
