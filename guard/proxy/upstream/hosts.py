"""How a host is reached, whatever the HTTP client."""

import ipaddress
from urllib.request import getproxies, proxy_bypass


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def environment_proxy(scheme: str, host: str) -> str | None:
    """For the upstream of the guard's proxy. A fake or a local model on plain HTTP is out of any proxy's reach."""
    if (scheme == "http" and is_loopback(host)) or proxy_bypass(host):
        return None
    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"
