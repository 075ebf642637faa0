import gc
import os
import signal
from pathlib import Path

import pytest
import trustme
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

RECORDINGS = Path(__file__).parents[2] / "shared" / "recordings"

# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Third-party code talks to loopback only, with dummy keys and telemetry off.
for name in list(os.environ):
    if name.upper().endswith(("_PROXY", "_API_KEY", "_BASE_URL")) or name.startswith(("AWS_", "OTEL_", "ANTHROPIC_")):
        del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    OPENAI_AGENTS_DISABLE_TRACING="1",
)

# The tests that start pytest need none of these plugins, which are slow to import.
UNUSED_PLUGINS = ("anyio", "huggingface_hub", "hypothesispytest", "langsmith_plugin", "pytest_cov", "respx", "syrupy")
FEW_PLUGINS = " ".join(f"-p no:{name}" for name in UNUSED_PLUGINS)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The SDKs' modules and the collected tests live to the end, so searching them for garbage only costs time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.fixture(scope="session", autouse=True)
def one_trusted_authority():
    """Each new HTTP client parses every trusted certificate, and no test needs the system's."""
    with trustme.CA().cert_pem.tempfile() as file, pytest.MonkeyPatch.context() as patch:
        for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            patch.setenv(name, file)
        yield


@pytest.fixture(scope="session", autouse=True)
def few_plugins():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_ADDOPTS", FEW_PLUGINS)
        yield


@pytest.fixture
def recordings():
    if not RECORDINGS.is_dir():
        pytest.skip("the recordings are other people's data and are not in ../shared/recordings")
    return RECORDINGS
