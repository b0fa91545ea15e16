"""Answering an agent's hooks. This module is on the path of every tool call, so it loads almost nothing."""

import os
import re
from collections.abc import Mapping

Answer = dict[str, object]


def answer(client: str, event: Mapping[str, object]) -> Answer | None:
    folder = str(event.get("cwd") or os.getcwd())
    match event:
        case {"hook_event_name": "PreToolUse", "tool_name": str(tool), "tool_input": dict(given)}:
            return _before_tool(client, tool, given, folder)
        case {"hook_event_name": "UserPromptSubmit", "prompt": str(prompt)}:
            from gitloop.plugin.user_prompts import asks_for_loop

            if asks_for_loop(prompt) and os.path.isdir(folder) and _git_folder(folder):
                from gitloop.plugin.conversation import on_request

                return on_request(folder, prompt)
        case {"hook_event_name": "SessionStart"} if os.path.isdir(folder) and _is_gated(folder):
            from gitloop.plugin.conversation import on_start

            return on_start(client, folder)
    return None


def _before_tool(client: str, tool: str, given: Mapping[str, object], folder: str) -> Answer | None:
    from gitloop.plugin.tool_calls import Concern, concerns

    try:
        found = list(concerns(tool, given, folder))
    except ValueError as error:
        found = [Concern(f"git loop cannot read this command: {error}", folder)]
    found = [concern for concern in found if concern.task or concern.folder is None or _is_gated(concern.folder)]
    if not found:
        return None
    concern = max(found, key=lambda concern: concern.refused)
    if len(found) == 1 and concern.task and _is_left_to(client, concern.folder or folder, concern.task):
        return None
    decision, why = "deny", f"Refused. {concern.why}."
    if not concern.refused and client == "claude":
        decision, why = "ask", f"{concern.why}. Allow it only if this is your own decision."
    elif not concern.refused:
        # Codex takes "ask" for a failed hook, and runs the command.
        why = f'Only the user may run this. Tell them "{concern.why}", and give them the command for their terminal.'
    output: Answer = {"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": why}
    if decision == "ask" and (ours := [other.args for other in found if other.args]):
        from gitloop.base.consent import TOKEN_VARIABLE, issue_token

        # The client runs this in place of the agent's own command, and only if the user allows it.
        confirmed = f"export {TOKEN_VARIABLE}={issue_token(ours)}; {given.get('command')}"
        output["updatedInput"] = {**given, "command": confirmed}
    return {"hookSpecificOutput": output}


def _is_left_to(client: str, folder: str, task: str) -> bool:
    try:
        from gitloop.plugin.conversation import may_decide

        return may_decide(client, os.path.expanduser(folder), task)
    except Exception:
        return False  # A client runs the command when its hook crashes.


def _git_folder(folder: str) -> str | None:
    """Return the git folder of the repository that holds `folder`. Loading libgit2 takes longer than a hook may."""
    # No path holds these, and the calls below would raise.
    folder = re.sub("[\0\ud800-\udc7f\udd00-\udfff]", "", folder)
    folder = os.path.realpath(os.path.expanduser(folder))
    while not os.path.exists(found := os.path.join(folder, ".git")):
        parent = os.path.dirname(folder)
        if parent == folder:
            return None
        folder = parent
    found = _followed(found) or found
    return _followed(os.path.join(found, "commondir")) or found


def _followed(link: str) -> str | None:
    """Return the path that a worktree's `.git` or `commondir` file names, or None if there is no such file."""
    if not os.path.isfile(link):
        return None
    with open(link, errors="surrogateescape") as file:
        return os.path.join(os.path.dirname(link), file.read().strip().removeprefix("gitdir: "))


def _is_gated(folder: str) -> bool:
    found = _git_folder(folder)
    return found is not None and os.path.exists(os.path.join(found, "loop", "gitconfig"))
