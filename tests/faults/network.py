"""Network namespaces, each with a cable to the test's own and no route to another, or to anywhere else."""

import ipaddress
import json
import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Machine:
    host: str = "127.0.0.1"
    prefix: tuple[str, ...] = ()  # runs a command on it


@dataclass(frozen=True)
class Network:
    host: str = "127.0.0.1"  # the one address that every machine can reach
    subnet: str | None = None  # None where no namespace can be made, and all share the loopback
    machines: dict[str, Machine] = field(default_factory=dict)


@contextmanager
def separate(names):
    with ExitStack() as stack:
        try:
            network = _wire(stack, names) if shutil.which("ip") else None
        except subprocess.CalledProcessError:
            network = None
        yield network or Network(machines=dict.fromkeys(names, Machine()))


def _wire(stack, names):
    subnet, tag, machines = _unused_subnet(), secrets.token_hex(3), {}
    hub, *addresses = map(str, subnet.hosts())
    for number, (name, address) in enumerate(zip(names, addresses, strict=False)):
        space, cable = f"keirin-{tag}-{name}", f"kr{tag}{number}"
        _ip(f"netns add {space}")
        stack.callback(_ip, f"netns delete {space}")
        _ip(f"link add {cable} type veth peer name eth0 netns {space}")
        stack.callback(_ip, f"link delete {cable}")
        _ip(f"address add {hub} peer {address} dev {cable}")
        _ip(f"link set {cable} up")
        _ip(f"-n {space} address add {address} peer {hub} dev eth0")
        _ip(f"-n {space} link set eth0 up")
        _ip(f"-n {space} link set lo up")
        machines[name] = Machine(address, ("ip", "netns", "exec", space))
    return Network(hub, str(subnet), machines)


def _unused_subnet():
    """Every interface's own addresses and networks are among the routes."""
    routes = json.loads(_ip("-4 -json route show table all"))
    used = [ipaddress.ip_network(route["dst"]) for route in routes if route["dst"] != "default"]
    blocks = map(ipaddress.ip_network, ["10.213.0.0/16", "172.29.0.0/16", "192.168.213.0/24"])
    subnets = (subnet for block in blocks for subnet in block.subnets(new_prefix=28))
    return secrets.choice([subnet for subnet in subnets if not any(map(subnet.overlaps, used))])


def _ip(arguments):
    return subprocess.run(["ip", *arguments.split()], check=True, capture_output=True, text=True).stdout
