"""deploy/, applied to a real API server by the manual's own steps."""

import json
import shutil

import pytest

from tests.containers.api_server import ApiServer, Etcd
from tests.deploy import files
from tests.support.samples import ROOT

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def record(**properties):
    return {"type": "object", "properties": properties}


def listed(**properties):
    return {"type": "array", "items": record(**properties)}


# Those fields of KEDA's documentation that Keirin may use. The server refuses any other.
TRIGGER = {"type": TEXT, "authenticationRef": record(name=TEXT), "metadata": record(query=TEXT, targetQueryValue=TEXT)}
COUNTS = dict.fromkeys(("minReplicaCount", "maxReplicaCount", "pollingInterval", "cooldownPeriod"), WHOLE)
KEDA = {
    "ScaledObject": record(scaleTargetRef=record(name=TEXT), triggers=listed(**TRIGGER), **COUNTS),
    "TriggerAuthentication": record(secretTargetRef=listed(parameter=TEXT, name=TEXT, key=TEXT)),
}


def resource_definition(kind):
    version = {
        "name": "v1alpha1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": record(spec=KEDA[kind])},
    }
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.keda.sh"},
        "spec": {"group": "keda.sh", "scope": "Namespaced", "names": names, "versions": [version]},
    }


@pytest.fixture(scope="module")
def server():
    with Etcd() as etcd, ApiServer(etcd) as server:
        steps = [server.shell("kubectl apply -f -", input=json.dumps(resource_definition(kind))) for kind in KEDA]
        steps.append(server.shell("kubectl wait --for condition=established crd --all"))
        steps.append(server.shell(files.example("bash", "kubectl create namespace")))
        assert [done.stderr for done in steps] == [""] * len(steps)
        yield server


@pytest.mark.parametrize("base", ["base", "cpu"])
def test_the_server_takes_the_manifests_and_admits_each_pod_as_restricted(server, tmp_path, base):
    def admission(template):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "tried"}, "spec": template["spec"]}
        return server.shell("kubectl -n keirin create --dry-run=server -f -", input=json.dumps(pod)).stderr

    (site := shutil.copytree(ROOT / "deploy", tmp_path / "deploy") / "site").mkdir()
    (site / "kustomization.yaml").write_text(files.example("yaml", "newName").replace("../base", f"../{base}"))
    done = server.shell(files.example("bash", "kubectl apply -k").splitlines()[0], cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")

    deployments = json.loads(server.shell("kubectl -n keirin get deployments -o json").stdout)["items"]
    templates = [deployment["spec"]["template"] for deployment in deployments]
    assert list(map(admission, templates)) == [""] * 5
    del templates[0]["spec"]["securityContext"]
    assert 'violates PodSecurity "restricted' in admission(templates[0])
