"""Who owns a change, read from the repository."""

from gitloop.core import code_owners
from gitloop.git.store import Store


def owners_of(store: Store, base: str, commit: str) -> tuple[code_owners.Group, ...]:
    """Return each group that owns a path which differs between the two, by the CODEOWNERS of `base`."""
    tree = store.tree(base)
    changed = (path for path, _ in store.differences(tree, store.tree(commit)))
    return code_owners.groups(code_owners.find(lambda path: store.content(store.item(tree, path))), changed)
