"""The one graph runner: work through nodes in parallel, each after those that it depends on."""

import time
from collections.abc import Callable, Collection, Mapping

_POLL_SECONDS = 0.2


def run(
    needs: Mapping[str, Collection[str]],
    work: Callable[[str], bool],
    jobs: int,
    held_up: Callable[[str], bool] = lambda node: False,
    at_once: Callable[[str], bool] = lambda node: False,
    placeless: Collection[str] = (),
) -> None:
    """Call `work` on each node whose needs succeeded, earlier keys first. Needs that are not nodes count as met.

    A node takes no place while something outside has it `held_up`, so two runs that wait for each other cannot jam.
    One for which `at_once` holds, such as one that was told to stop, is called without its turn. Those in
    `placeless` wait for their needs, but do not count against `jobs`. A failure stops only its own dependants, and a
    crash is raised when the other nodes are done.
    """
    waiting = list(needs)
    if len(waiting) == 1 and not held_up(waiting[0]):
        work(waiting[0])
        return
    from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

    begun: dict[str, Future[bool]] = {}

    def met(need: str) -> bool:
        if need not in needs:
            return True
        future = begun.get(need)
        return bool(future and future.done() and not future.exception() and future.result())

    with ThreadPoolExecutor(max(len(needs), 1)) as pool:
        while waiting:
            running = [future for future in begun.values() if not future.done()]
            placed = [node for node, future in begun.items() if node not in placeless and not future.done()]
            free = jobs - len(placed)
            ready = {node for node in waiting if all(map(met, needs[node]))}
            for node in list(waiting):
                has_place = free > 0 or node in placeless
                if (node in ready and has_place and not held_up(node)) or at_once(node):
                    waiting.remove(node)
                    begun[node] = pool.submit(work, node)
                    running.append(begun[node])
                    if node not in placeless:
                        free -= 1
            if running:
                wait(running, _POLL_SECONDS, FIRST_COMPLETED)
            elif ready:
                time.sleep(_POLL_SECONDS)
            else:
                break
    for future in begun.values():
        future.result()
