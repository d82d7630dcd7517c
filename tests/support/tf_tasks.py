"""A command for tf-config to run, which prints what its task was given."""

import json

# mpirun's ranks all have SLURM_PROCID=0, so its own variable comes first.
PROBE = """
import json, os, socket
rank = os.environ.get("OMPI_COMM_WORLD_RANK", os.environ.get("SLURM_PROCID", 0))
names = "CUDA_VISIBLE_DEVICES", "no_proxy", "NO_PROXY", "no_grpc_proxy"
task = json.loads(os.environ["TF_CONFIG"]) | {name: os.environ.get(name) for name in names}
os.write(1, (json.dumps(task | {"rank": int(rank), "host": socket.gethostname()}) + "\\n").encode())
"""
PROBE_COMMAND = ("/usr/bin/python3", "-ISc", PROBE)


def tasks_in(output):
    """The probes' reports by rank, once it is checked that they describe one valid cluster."""
    lines = [line for line in output.splitlines() if line.startswith("{")]
    tasks = sorted(map(json.loads, lines), key=lambda task: task["rank"])
    assert [task["rank"] for task in tasks] == list(range(len(lines))), output
    assert all(task["cluster"] == tasks[0]["cluster"] for task in tasks), output

    members = [task for task in tasks if task["task"]["type"] != "evaluator"]
    for task in members:
        address = task["cluster"][task["task"]["type"]][task["task"]["index"]]
        host, port = address.split(":")
        assert host == task["host"], output
        task.update(address=address, port=int(port))
    listed = [address for role in tasks[0]["cluster"].values() for address in role]
    assert len({task["address"] for task in members}) == len(members) == len(listed), output
    return tasks


def column(tasks, name):
    return [task[name] for task in tasks]


def roles(tasks):
    return ["{type} {index}".format(**task["task"]) for task in tasks]
