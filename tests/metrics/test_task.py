from mcpbench import seeds
from mcpbench.metrics.catalog import METRICS
from mcpbench.task import Task


def test_a_task_is_written_and_digested_as_its_plain_string():
    for task in Task:
        assert repr([task]) == repr([task.value])
        assert seeds.digest({"task": task}) == seeds.digest({"task": task.value})


def test_each_task_has_a_default_metric_of_its_own_kind():
    assert [METRICS[task.default_metric].task for task in Task] == list(Task)
