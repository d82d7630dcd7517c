"""`bench scaling` and `bench links` across two nodes."""

import json

SHORT = "--workload=mnist_cnn --warmup=1 --steps=3"


def test_the_script_fills_the_nodes_in_turn_and_a_slowed_cluster_fails_its_job(cluster, user):
    script = "$RINGTRAIN_ROOT/share/ringtrain/slurm/scaling.sbatch"
    job = cluster.job(user.run(f"sbatch {script} {SHORT}"))
    assert "Strong scaling: 64 images in total" in job.wait()
    folder = user.folder / f"scaling-{job.id}"
    result = json.loads((folder / "scaling.json").read_text())
    weak = [point for point in result["points"] if point["mode"] == "weak"]
    hosts = [[rank["host"] for rank in point["by_rank"]] for point in weak]
    assert hosts == [["n1"], ["n1", "n1"], ["n1", "n1", "n2", "n2"]]
    assert "n1, n2" in (folder / "scaling.html").read_text()

    for point in weak:
        point["items_per_second"] *= 1e6 if point["nodes"] == 2 else 1e-6
    (user.folder / "baseline.json").write_text(json.dumps(result))
    submit = "ringtrain submit --nodes=2 --ranks_per_node=2 --wait --"
    bench = f"ringtrain bench scaling {SHORT} --mode=weak --baseline=baseline.json"
    log = cluster.job(user.run(f"{submit} {bench}", status=1)).wait("FAILED")
    (slowed,) = (
        line for line in log.splitlines() if "The loss comes" in line and "2 nodes" in line
    )
    assert "weak scaling on 4 ranks (2 nodes)" in slowed
    assert "failed first" not in log


def test_the_acceptance_script_measures_the_links_and_then_applies_the_thresholds(cluster, user):
    script = "$RINGTRAIN_ROOT/share/ringtrain/slurm/acceptance.sbatch"
    settings = user.folder / ".config/ringtrain/settings.conf"
    settings.parent.mkdir(parents=True)
    settings.write_text("min_memory = 999T\n")
    flags = "--tolerance=0.99 --device cpu --min_free_disk 999999T"
    job = cluster.job(user.run(f"sbatch --nodes=2 --ntasks-per-node=2 {script} {flags}"))
    log = job.wait("FAILED")
    assert "Passed: " in log
    assert "but min_memory is" in log
    assert "but min_free_disk is" in log
    assert "training would use cpu" in log
    assert "bench links passed, and doctor failed" in log
    result = json.loads((user.folder / f"acceptance-{job.id}/links.json").read_text())
    assert [(pair["from"], pair["to"]) for pair in result["pairs"]] == [("n1", "n2"), ("n2", "n1")]
    assert [rank["host"] for rank in result["ranks"]] == ["n1", "n1", "n2", "n2"]
