from rag.jobs.cgroup import MemoryWatch


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def test_version_2_counts_this_jobs_kills_under_the_tightest_limit(tmp_path):
    job, step = "sys/fs/cgroup/job", "sys/fs/cgroup/job/step"
    write(
        tmp_path,
        {
            "proc/self/cgroup": "0::/job/step",
            f"{job}/memory.events": "oom_kill 9",
            f"{job}/memory.max": 4096,
            f"{step}/memory.events": "oom 5\noom_kill 2\noom_group_kill 0",
            f"{step}/memory.max": "max",
            f"{step}/memory.peak": 4000,
        },
    )
    watch = MemoryWatch(tmp_path)
    assert watch.facts()["oom_kills"] == 0
    write(tmp_path, {f"{step}/memory.events": "oom 6\noom_kill 3"})
    assert watch.facts() == {"oom_kills": 1, "limit": 4096, "peak": 4000}


def test_version_1_in_a_container_without_a_limit(tmp_path):
    top = "sys/fs/cgroup/memory"
    write(
        tmp_path,
        {
            "proc/self/cgroup": "4:memory:/docker/1f\n1:cpu,cpuacct:/\n0::/",
            f"{top}/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 4",
            f"{top}/memory.limit_in_bytes": 9223372036854771712,
            f"{top}/memory.max_usage_in_bytes": 77,
        },
    )
    assert MemoryWatch(tmp_path).facts() == {"oom_kills": 0, "peak": 77}


def test_nothing_is_claimed_without_cgroups(tmp_path):
    assert MemoryWatch(tmp_path).facts() is None
