"""The one graph runner: work through nodes in parallel, each after those that it depends on."""

from collections.abc import Callable, Collection, Mapping


def run(
    needs: Mapping[str, Collection[str]],
    work: Callable[[str], bool],
    jobs: int,
    at_once: Callable[[str], bool] = lambda name: False,
) -> dict[str, bool]:
    """Call `work` on each node whose needs succeeded, earlier keys first. Needs that are not nodes count as met.

    Returns each called node's success. A failure holds up only its own dependants. A waiting node for which
    `at_once` holds, such as one that was told to stop, is called without its turn.
    """
    if len(needs) == 1:
        return {name: work(name) for name in needs}
    from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

    done: dict[str, bool] = {}
    waiting = dict(needs)
    running: dict[Future[bool], str] = {}
    with ThreadPoolExecutor(jobs) as pool:
        while True:
            for name in list(filter(at_once, waiting)):
                del waiting[name]
                done[name] = work(name)
            ready = [
                name for name, after in waiting.items() if all(done.get(each, each not in needs) for each in after)
            ]
            for name in ready[: jobs - len(running)]:
                del waiting[name]
                running[pool.submit(work, name)] = name
            if not running:
                return done
            for finished in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                done[running.pop(finished)] = finished.result()
