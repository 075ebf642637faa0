"""What the fake relies on that uvicorn and respx do not promise. After an upgrade, a failure here names the cause."""

import inspect
import re
from pathlib import Path

import httpx2
import pytest
from respx.mocks import HTTPCoreMocker, Mocker
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

import cutproof.fakeserver
from cutproof.fakeserver.scripted import respx_mount
from cutproof.fakeserver.serving.server import ServerThread


@pytest.mark.parametrize(("library", "home"), [("uvicorn", "uvicorn_internals.py"), ("respx", "respx_mount.py")])
def test_one_module_imports_the_library(library, home):
    modules = Path(cutproof.fakeserver.__file__).parent.rglob("*.py")
    imports = re.compile(rf"^\s*(from|import) {library}\b", re.MULTILINE)
    assert [module.name for module in modules if imports.search(module.read_text(encoding="utf-8"))] == [home]


def test_uvicorns_protocol_is_built_from_a_config_a_state_and_a_loop():
    assert list(inspect.signature(HttpToolsProtocol).parameters)[:4] == ["config", "server_state", "app_state", "_loop"]


@pytest.mark.parametrize(
    "method", ["connection_made", "connection_lost", "data_received", "_unsupported_upgrade_warning"]
)
def test_uvicorns_protocol_has_the_method_that_is_overridden(method):
    assert method in vars(HttpToolsProtocol)


def test_uvicorns_connection_shows_its_transport_its_cycle_and_its_log_switch():
    seen = {}

    async def app(scope, receive, send):
        connection = scope["state"]["connection"]
        seen["socket"] = connection.cycle.transport.get_extra_info("socket") is not None
        seen["disconnected"] = connection.cycle.disconnected
        seen["access_log"] = connection.cycle.access_log
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    with ServerThread() as server:
        assert httpx2.get(server.listen(app), trust_env=False).status_code == 204
    assert seen == {"socket": True, "disconnected": False, "access_log": False}


def test_respx_registers_a_mocker_by_its_name_and_patches_httpcore_by_dotted_paths():
    assert Mocker.registry[HTTPCoreMocker.name] is HTTPCoreMocker
    assert Mocker.registry["cutproof-httpcore2"] is respx_mount._HTTPCore2Mocker
    assert {target.partition(".")[0] for target in HTTPCoreMocker.targets} == {"httpcore"}
