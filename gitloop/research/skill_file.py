"""What a skill declares, and which skills each kind of work needs."""

import re
from typing import Any, NamedTuple

RESEARCH = (
    "research-task-tree",
    "invariant-contract",
    "bounded-experiment-loop",
    "deterministic-verification",
    "independent-crosscheck",
    "result-provenance-audit",
    "manuscript-consistency-audit",
    "skill-compliance-audit",
)


def _named(*first_words: str) -> tuple[str, ...]:
    return tuple(name for name in RESEARCH if name.startswith(first_words))


PROFILES = {
    "research-core": _named("research", "invariant", "deterministic", "skill"),
    "physics-sim": _named("research", "invariant", "bounded", "deterministic", "independent", "result", "skill"),
    "manuscript": _named("research", "deterministic", "result", "manuscript", "skill"),
    "full-research": RESEARCH,
}
KINDS = {
    "generic": (),
    "fullstack": (),
    "physics-research": _named("invariant", "deterministic"),
    "research-writing": _named("manuscript", "deterministic"),
    "data-analysis": _named("invariant", "deterministic", "result"),
}
# Paths whose change suggests a skill, as in .gitignore. Narrow, so that an ordinary web project hears of none.
TRIGGERS = {
    "research-task-tree": ("/research/", "research[-_]plan*"),
    "invariant-contract": (
        "*integrator*",
        "*hamiltonian*",
        "*lagrangian*",
        "*conservation*",
        "*boundary[-_]condition*",
        "solver.*",
        "*[-_]solver.*",
        "solvers/",
        "physics/",
        "simulations/",
        "*.f90",
        "*.F90",
    ),
    "bounded-experiment-loop": ("sweep*", "*[-_]sweep.*", "param*[-_]scan*", "/experiments/", "*.sbatch", "*.slurm"),
    "deterministic-verification": ("*.ipynb", "numerics/", "/analysis/", "*convergence*", "*tolerances*"),
    "independent-crosscheck": ("/results/", "*crosscheck*", "*cross[-_]check*"),
    "result-provenance-audit": (
        "figures/",
        "plots/",
        "/results/",
        "*.h5",
        "*.hdf5",
        "*.npy",
        "*.npz",
        "*.nc",
        "*.fits",
    ),
    "manuscript-consistency-audit": ("*.tex", "*.bib", "*.typ", "*.qmd", "*.Rmd", "/paper/", "/manuscript/"),
    "skill-compliance-audit": ("*skill[-_]compliance*", "*skill[-_]usage*"),
}

_FRONT = re.compile(r"\s*---[ \t]*\n(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)


class Declared(NamedTuple):
    """What a SKILL.md declares."""

    description: str
    # Files that a checkpoint must have, filled in.
    requires: tuple[str, ...]
    # Those of them that speak of one task, so that an earlier task's copy will not do.
    per_task: tuple[str, ...]
    # A change to a path that matches one of these suggests the skill.
    triggers: tuple[str, ...]
    # A changed file that matches one of these must stand in a provenance table.
    traces: tuple[str, ...]
    body: str


def parse(text: str) -> Declared:
    """Parse a SKILL.md, or raise ValueError.

    Each list may stand under `metadata`, as the Agent Skills format asks, or at the top.
    """
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    front = _FRONT.match(text)
    if not front:
        raise ValueError("it does not begin with front matter between two lines of ---")
    try:
        fields = _lowered(YAML(typ="safe", pure=True).load(front[1]), "its front matter")
    except (YAMLError, RecursionError) as error:
        raise ValueError(f"its front matter is not YAML: {' '.join(str(error).split())[:200]}") from error
    places = fields, _lowered(fields.get("metadata") or {}, "metadata")
    if misspelt := {"require", "required", "required-files"} & {key for place in places for key in place}:
        raise ValueError(f"{min(misspelt)}: required files are listed under `requires`")

    def listed(key: str) -> tuple[str, ...]:
        return tuple(item for place in places for item in _listed(key, place.get(key)))

    requires = listed("requires")
    per_task = listed("per-task")
    triggers = listed("triggers")
    traces = listed("traces")
    per_task = tuple(map(_path, per_task))
    requires = tuple(dict.fromkeys([*map(_path, requires), *per_task]))
    return Declared(
        description=" ".join(str(fields.get("description") or "").split()),
        requires=requires,
        per_task=per_task,
        triggers=triggers,
        traces=traces,
        body=text[front.end() :].strip(),
    )


def _lowered(fields: Any, what: str) -> dict[str, Any]:
    if not isinstance(fields, dict):
        raise ValueError(f"{what} is not a mapping of names to values")
    return {re.sub("[_ ]", "-", str(key).strip().lower()): value for key, value in fields.items()}


def _listed(key: str, value: Any) -> list[str]:
    items = value.replace(",", " ").split() if isinstance(value, str) else value or []
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise ValueError(f"{key}: expected a list of paths")
    return [item.strip() for item in items]


def _path(given: str) -> str:
    parts = [part for part in given.replace("\\", "/").split("/") if part not in ("", ".")]
    if not parts or given.startswith("/") or {"..", ".git"} & {part.lower() for part in parts}:
        raise ValueError(f"requires: {given!r} is no file of the repository")
    return "/".join(parts)
