"""Tell whether a user's prompt asks for a loop. A yes can set a repository up, so any doubt is a no."""

import re

# A request stands near the start or the end; the middle of a long prompt is something pasted.
_EDGE = 2000
_MARKS = ("git loop", "git-loop", "until", " goal", "start a", "begin a", "run a", "kick off")
_NOT_THEIRS = r"""(?ms)```.*?(?:```|\Z)|^>[^\n]*|`(?!git.loop`)[^`\n]*`|"[^"\n]*\""""
_QUESTION = r"(?:what|why|how|when|where|which|who|is|are|does|did|should|explain|describe|(?:can|could|do) i)\b"
_AGAINST = r"\b(?:not|dont|never|without|no|stop|avoid|instead of|rather than|before|familiar)\b|n['\u2019]t\b|不|别"
_ABOUT = r"\b(?:bugs?|problems?|issues?|trouble|wrong|errors?|compare|docs?|document|readme|help)\b"
_ONLY_TALK = r"\b(?:compar(?:e|ing|ison)|summari[sz]e|differences?|blog|how we|later|not (?:now|yet)|some ?day)\b"
_OURS = r"`?git[ -]loop\b(?![-/.]\w|'s)`?"
_BY = r"\b(?:use|using|with|via|through|under|start|run|set ?up|(?:this|it|that) to) (?:an? |the )?|用 ?|通过 ?"
_REQUESTS = (
    rf"(?:{_BY}){_OURS}"
    r"(?! (?:status|show|logs?|diff|doctor|audit|resume|-))",
    rf"^{_OURS}(?:[:,]| this\b| it\b| start\b)",
    r"^(?:please )?(?:start|begin|run|kick off) an? (?:new )?(?:(?:agent|dev|supervised|goal) )?loop"
    r"(?:$|:| (?:to|on|for) (?:fix|implement|build|add|this|that|issue))",
    r"^(?:please )?(?:loop|keep looping)(?: on (?:this|it|that))? until\b.*\b(?:pass|passes|green|verified)\b",
    r"^(?:please )?set (?:a|the|this|your) (?:new )?goal(?::| to\b)",
)


def asks_for_loop(prompt: str) -> bool:
    text = prompt.strip().lower()
    if text.startswith(("/goal ", "/loop ", "/goal\n", "/loop\n")):
        timer = re.match(r"/loop\s+\d+ ?[smhd]", text)  # Claude Code's way to repeat a prompt.
        return not timer and text[6:].strip() not in ("clear", "pause", "resume", "stop", "status", "off", "cancel")
    if text.startswith(("/git-loop:loop-supervisor", "$git-loop:loop-supervisor", "$loop-supervisor")):
        return True
    # Most prompts end here, before any pattern is compiled.
    if ("loop" not in text and "goal" not in text) or not any(mark in text for mark in _MARKS):
        return False
    text = re.sub(_NOT_THEIRS, " ", text)
    text = text if len(text) < 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}"
    return any(_is_request(" ".join(sentence.split())) for sentence in re.split(r"[.!?;](?:\s|$)|[\n。]", text))


def _is_request(sentence: str) -> bool:
    found = next(filter(None, (re.search(request, sentence) for request in _REQUESTS)), None)
    if found is None or re.match(_QUESTION, sentence) or re.search(_ONLY_TALK, sentence):
        return False
    before = " ".join(sentence[: found.start()].split()[-3:])
    # "Fix the bug with git loop" is a request, and "there is a bug with git loop" is not.
    is_imperative = re.match(r"(?:please )?(?:fix|resolve|handle|close|do|work on)\b", sentence)
    return not re.search(_AGAINST, before) and bool(is_imperative or not re.search(_ABOUT, before))


def asks_for_repair(prompt: str) -> bool:
    return bool(re.search(r"(?i)\bfsck\b|loop-recovery|\b(?:repair|recover|mend)\b.*\b(?:records?|ledgers?)\b", prompt))
