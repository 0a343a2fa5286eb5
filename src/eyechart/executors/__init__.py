"""Where work units run: in this process, on a pool of processes, or on Ray."""

from importlib.util import find_spec

from eyechart.core.errors import InputError
from eyechart.core.limits import MAX_WORKERS
from eyechart.engine.worker import Executor, Worker
from eyechart.executors.dispatch import Dispatcher


def open_executor(workers: int | None, ray: str | None) -> Executor:
    """Nothing starts until there is work."""
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"The number of workers must be 1 to {MAX_WORKERS:,}, not {workers}.")
    if ray:
        if find_spec("ray") is None:
            raise InputError('Ray is not installed. In the checkout, run: pip install ".[ray]"')
        from eyechart.executors.ray_cluster import RayCluster

        return Dispatcher(RayCluster(ray, workers))
    if workers is None or workers == 1:
        return Worker()
    from eyechart.executors.process_pool import ProcessPool

    return Dispatcher(ProcessPool(workers))
