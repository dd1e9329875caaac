"""Which addresses a URL may lead to. The web must not be able to point birds at a home network."""

import ipaddress
import socket
from collections.abc import Iterable
from dataclasses import dataclass

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")


@dataclass(frozen=True)
class Reach:
    """Public addresses, and those others that the user's own setting or list points at."""

    anywhere: bool = False
    loopback: bool = False
    private: frozenset[Address] = frozenset()

    def allows(self, text: str) -> bool:
        address = _parse(text)
        return (
            self.anywhere
            or _is_public(address)
            or (self.loopback and address.is_loopback)
            or address in self.private
        )


PUBLIC = Reach()
ANYWHERE = Reach(anywhere=True)


def reach_from(addresses: Iterable[str]) -> Reach:
    """What may be reached by following a server at these addresses."""
    inside = {address for address in map(_parse, addresses) if not _is_public(address)}
    private = frozenset(address for address in inside if not address.is_loopback)
    return Reach(loopback=inside != private, private=private)


def addresses_of(host: str) -> list[str]:
    """Look a host up. One that is unknown has no addresses."""
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(host, None)]
    except (OSError, UnicodeError):
        return []


def _parse(text: str) -> Address:
    """The address that is really meant, also where IPv6 only wraps an IPv4 address."""
    address = ipaddress.ip_address(text.partition("%")[0])
    if isinstance(address, ipaddress.IPv4Address):
        return address
    if address in _NAT64:
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: Address) -> bool:
    site_local = isinstance(address, ipaddress.IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or site_local)
