"""Feature packets for stories: each task writes one file, and is checked by it."""

import json

# The worker of task FEATURE-ID writes "done" into src/ID; that of a follow-up, into its first task's file.
NODE = "node=${GIT_LOOP_TASK#*-}; file=src/${node%%-*}"
WORKER = f'{NODE}; echo done > "$file"'


def task(name, *needs, check=None, **fields):
    commands = [{"id": "test", "command": check or f"grep -qx done src/{name}"}]
    return {
        "id": name,
        "title": f"Build {name}",
        "depends_on": list(needs),
        "acceptance_refs": [f"AC-{name}"],
        "constraints": {"allowed_paths": [f"src/{name}"]},
        "verify": {"commands": commands},
        **fields,
    }


def packet(*tasks):
    """Its files, by path. JSON is YAML too, and with an indent each value has a line of its own."""
    wanted = dict.fromkeys(ref for each in tasks for ref in each["acceptance_refs"])
    nodes = [{"id": each["id"], "task": f"{each['id']}.yaml", "depends_on": each["depends_on"]} for each in tasks]
    documents = {
        "acceptance.yaml": {"acceptance": [{"id": ref, "title": f"{ref} holds", "priority": "must"} for ref in wanted]},
        "tasks/task-graph.yaml": {"nodes": nodes},
        **{f"tasks/{each['id']}.yaml": {k: v for k, v in each.items() if k != "depends_on"} for each in tasks},
    }
    return {path: json.dumps(document, indent=1) for path, document in documents.items()}


def write(repo, name, *tasks):
    repo.write({f"features/{name}/{path}": text for path, text in packet(*tasks).items()})


def approved(repo, name, *tasks):
    write(repo, name, *tasks)
    return repo.json("feature", "approve", name)


def states(review):
    return {node["id"]: node["state"] for node in review["nodes"]}


def classes(review):
    return {each["id"]: (each["class"], each["remedy"]) for each in review["blockers"]}
