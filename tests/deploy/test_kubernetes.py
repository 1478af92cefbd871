"""deploy/, as kustomize builds it, held against the real commands, settings, routes and tables."""

import os
import subprocess
from pathlib import Path

import psycopg
import pytest
from flower.urls import handlers

from keirin.runtime import broker
from keirin.runtime.stack import QUEUES
from keirin.settings import Settings
from keirin_worker.runtime.lease import Lease
from keirin_worker.runtime.supervisor import _SECONDS_TO_HAND_BACK, ALIVE
from tests.deploy import files
from tests.support import samples
from tests.support.inline import Inline

DEPLOY = samples.ROOT / "deploy"


@pytest.fixture(scope="module", params=sorted(path.parent.name for path in DEPLOY.glob("*/kustomization.yaml")))
def built(request):
    return files.manifests(DEPLOY / request.param)


def pods(built):
    """Each deployment's pod and its one container, by component."""
    for name, deployment in built["Deployment"].items():
        pod = deployment["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        yield name.removeprefix("keirin-"), pod, container


def container_of(built, component):
    return built["Deployment"][f"keirin-{component}"]["spec"]["template"]["spec"]["containers"][0]


def stage(container):
    return container["image"].removeprefix("keirin-")


def settings_of(built, container):
    environment = files.image_environment(stage(container))
    for source in container["envFrom"]:
        if "configMapRef" in source:
            environment |= built["ConfigMap"][source["configMapRef"]["name"]]["data"]
    return files.settings_of(environment | {each["name"]: each.get("value", "secret") for each in container["env"]})


def probes(container):
    return {name.removesuffix("Probe"): probe for name, probe in container.items() if name.endswith("Probe")}


def test_commands_and_variables_are_those_of_the_cli_and_every_queue_is_served_once(built):
    served = []
    for name, pod, container in pods(built):
        (command, options), settings = files.parsed(container["command"]), settings_of(built, container)
        assert settings.database_url and settings.broker_url and settings.blob_url and settings.task_events
        assert bool(settings.flower_password) == (name == "flower")
        assert pod["terminationGracePeriodSeconds"] > settings.grace_seconds + _SECONDS_TO_HAND_BACK
        assert pod["enableServiceLinks"] is False
        assert (stage(container) == "api") == (command != "worker")
        if command == "worker":
            served += options["queues"].split(",")
        else:
            assert (options["host"], options["port"]) == ("0.0.0.0", container["ports"][0]["containerPort"])
    assert sorted(served) == sorted(QUEUES)


def test_pods_run_as_the_images_user_with_no_privileges_and_a_writable_home(built):
    for _, pod, container in pods(built):
        context = pod["securityContext"]
        assert context["runAsNonRoot"] and context["seccompProfile"] == {"type": "RuntimeDefault"}
        assert [f"{context['runAsUser']}:{context['runAsGroup']}"] == files.instructions(stage(container), "USER")
        assert container["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }
        scratch = {volume["name"] for volume in pod["volumes"] if "emptyDir" in volume}
        writable = {Path(mount["mountPath"]) for mount in container["volumeMounts"] if mount["name"] in scratch}
        assert {settings_of(built, container).home.parent, Path("/tmp")} <= writable
        assert {"cpu", "memory"} <= container["resources"]["requests"].keys()
        assert "memory" in container["resources"]["limits"]


def test_no_secret_is_shipped_and_the_manual_makes_every_one_that_is_needed(built):
    assert "Secret" not in built
    needed = list(built["TriggerAuthentication"]["keirin-database"]["spec"]["secretTargetRef"])
    for _, _, container in pods(built):
        needed += [each["valueFrom"]["secretKeyRef"] for each in container["env"] if "valueFrom" in each]
    made = files.example("bash", "create secret generic keirin ")
    assert all(each["name"] == "keirin" and f"--from-literal={each['key']}=" in made for each in needed)


def test_services_and_budgets_select_their_own_pods(built):
    templates = {name: deployment["spec"]["template"] for name, deployment in built["Deployment"].items()}
    selectors = [(name, service["spec"]["selector"]) for name, service in built["Service"].items()]
    selectors += [
        (name, each["spec"]["selector"]["matchLabels"]) for name, each in built["PodDisruptionBudget"].items()
    ]
    for name, labels in selectors:
        selected = [other for other, pod in templates.items() if labels.items() <= pod["metadata"]["labels"].items()]
        assert selected == [name]
    for name, service in built["Service"].items():
        assert service["spec"]["ports"][0]["targetPort"] == templates[name]["spec"]["containers"][0]["ports"][0]["name"]


def test_http_probes_ask_for_routes_that_need_no_token(built, home):
    api, flower = container_of(built, "api"), container_of(built, "flower")
    for container in (api, flower):
        assert {probe["httpGet"]["port"] for probe in probes(container).values()} == {container["ports"][0]["name"]}
    anybody = Inline(Settings(home=home)).app.test_client()
    answers = {name: anybody.get(probe["httpGet"]["path"]).json["status"] for name, probe in probes(api).items()}
    assert answers == {"startup": "ok", "liveness": "ok", "readiness": "ready"}  # a database outage restarts no pod
    routes = {route[0]: route[1].__name__ for route in handlers if isinstance(route, tuple)}
    assert {routes[probe["httpGet"]["path"]] for probe in probes(flower).values()} == {"Healthcheck"}


@pytest.mark.parametrize("component", ["control", "predict", "train"])
def test_a_workers_probes_pass_only_while_its_file_is_fresh(built, component, home):
    def results():
        found = probes(container_of(built, component)).items()
        return {name: subprocess.run(p["exec"]["command"], capture_output=True).returncode == 0 for name, p in found}

    home.mkdir()
    assert results() == {"startup": False, "liveness": False}
    (home / ALIVE).touch()
    assert results() == {"startup": True, "liveness": True}
    os.utime(home / ALIVE, (0, 0))
    assert results() == {"startup": False, "liveness": False}


def test_only_train_pods_scale_to_zero_and_they_have_a_gpu_exactly_if_they_use_one(built):
    scaling, train = built["ScaledObject"]["keirin-train"]["spec"], container_of(built, "train")
    (trigger,) = scaling["triggers"]
    replicas = {name: deployment["spec"].get("replicas") for name, deployment in built["Deployment"].items()}
    assert replicas.pop(scaling["scaleTargetRef"]["name"]) is None and scaling["minReplicaCount"] == 0
    assert all(replicas.values())
    assert trigger["authenticationRef"]["name"] in built["TriggerAuthentication"]
    assert trigger["metadata"]["targetQueryValue"] == str(files.parsed(train["command"])[1]["workers"])
    hardware = stage(train), settings_of(built, train).device, train["resources"]["limits"].get("nvidia.com/gpu")
    assert hardware in [("worker-cuda", "cuda", 1), ("worker", "cpu", None)]


def test_the_manuals_overlay_replaces_every_image(tmp_path):
    overlay = files.example("yaml", "newName").replace("../base", os.path.relpath(DEPLOY / "base", tmp_path))
    (tmp_path / "kustomization.yaml").write_text(overlay)
    built = files.manifests(tmp_path)
    assert {container["image"].partition("/")[0] for _, _, container in pods(built)} == {"REGISTRY"}
    assert built["ScaledObject"]["keirin-train"]["spec"]["maxReplicaCount"] == 32


def test_the_scalers_query_counts_the_train_work_that_is_pending_or_under_way(postgres, home):
    (trigger,) = files.manifests(DEPLOY / "base")["ScaledObject"]["keirin-train"]["spec"]["triggers"]
    assert files.example("sql", "tasks").strip() == trigger["metadata"]["query"]
    url = postgres.new_database()
    stack = Inline(Settings(home=home, database_url=url))

    def wanted():
        with psycopg.connect(url) as connection:
            ((count,),) = connection.execute(trigger["metadata"]["query"])
        series = [line for line in stack.http.get("/metrics").text.splitlines() if 'tasks{queue="train"' in line]
        assert count == sum(float(line.split()[-1]) for line in series)
        return count

    assert wanted() == 0
    job = stack.submit(samples.small_spec(n_definitions=5))
    assert wanted() == 0  # preparing the dataset needs no train pod

    stack.run(until=lambda: stack.messages[0][0] == broker.TRAIN_CHUNK)
    assert (wanted(), stack.store.broker.depth("train")) == (5, 2)

    lease = Lease.claim(stack.slot, stack.take(broker.TRAIN_CHUNK))
    assert wanted() == 5
    stack.http.post(f"{job}/pause")
    assert wanted() == 1  # the chunk under way keeps its pod
    with lease.commit():
        pass
    stack.run()
    assert wanted() == 0

    stack.http.post(f"{job}/resume")
    stack.run(until=lambda: stack.messages[0][0] == broker.TRAIN_CHUNK)
    assert wanted() == 5
    stack.run(until=lambda: stack.messages[0][0] == broker.FINALIZE_JOB)
    assert wanted() == 1
    stack.run()
    assert (stack.get(job)["status"], wanted()) == ("succeeded", 0)

    stack.http.post(f"{job}/models")
    assert wanted() == 1  # packing a model wakes a pod, though no race is on
    stack.run()
    assert wanted() == 0
    stack.store.close()
