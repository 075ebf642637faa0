"""Tells a real writer, shell, finish or output tool from a domain tool with the same parameters.

The fake calls those four unasked, so `transfer(source, destination)`, `run_command(device_id, command)` and
`terminate(instance_id)` must not pass for one. Where this says no to a real one, a role under `tools` overrules it.
"""

import re

from cutproof.fakeserver.scripted.tools import schemas
from cutproof.fakeserver.scripted.tools.words import words_of
from cutproof.fakeserver.values import Tool


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(words.split())})(s|es|ed|d|ing)?\b")


_ELSEWHERE = _any_of(
    "sql database db redis postgres mysql sqlite ssh remote ftp sftp bucket cloud kubectl kubernetes pod cluster "
    "device robot drone vehicle thermostat printer vault secret slack sms mail email webhook api cms wiki website "
    "github gitlab dropbox sharepoint onedrive gdrive google notion confluence jira salesforce wordpress blog crm "
    "gcs azure aws blob router firewall server customer supplier ticket payment ledger production"
)
_SENDS = _any_of("send publish deploy upload post share notify print push commit submit transfer translate sign")
_ADDRESSES = _any_of(
    "id host hostname server bucket repo repository owner url channel recipient to email device database pod account"
)
_OWN_IDS = _any_of("session call shell process terminal")
_FILES = _any_of("file disk filesystem folder directory")
_ON_THIS_MACHINE = _any_of("local disk filesystem")
_SAVES = _any_of("write save store persist dump edit editor overwrite scratchpad code workspace project document note")
_JUST_SAVES = _any_of("write save store put persist text content note document output tool to a the it")
_SHELLS = _any_of("shell bash sh zsh terminal powershell pty")
_SHELL_TALK = re.compile(
    r"\b(cli|command line|directory|folder|workspace|stdout|output|exit code|local|locally|sandbox|subprocess|unix"
    r"|linux|(the|operating) system|system commands?|(the|user s) (machine|computer|project))\b"
)
_JUST_RUNS = _any_of("run exec execute command cmd script tool a an the given one it and return its result")
_ANSWERS = _any_of("answer result summary message reason status text response output success content note report")
_ENDS_THE_RUN = _any_of(
    "task conversation interaction answer solution finish done complete end final loop work request"
)
# Verbs are too many to list, but a first word that an article follows is one.
_STARTS_WITH_A_VERB = re.compile(
    r"(?:(?:use |call )?(?:this |a )?(?:tool|function|this) (?:to |that |will )?)?"
    r"(\w+) (?:up |out |off )?(?:an?|the|all|every|each|their|its|one|money|funds)\b"
)
_ONLY_TELLS = re.compile(
    r"(extract|pars|classif|categori[sz]|summari[sz]|analy[sz]|describ|identif|detect|label|tag|grad|rat|scor|evaluat"
    r"|assess|judg|decid|determin|choos|select|pick|rout|plan|return|respond|answer|giv|provid|present|output|format"
    r"|structur|generat|represent|contain|hold|captur|model|defin|list|translat|rewrit|us|call)(e|es|s|y|ies|ing)?"
    r"|for|of|about|on|in|from|with|to|as|is|if|when|once|after|whether|what|how|only|just|all"
)
_OF_AN_ANSWER = _any_of(
    "answer result response output json structured summary extracted solution task conversation interaction loop work "
    "request session turn run episode"
)
_FINAL_ANSWER = re.compile(r"\bfinal (answer|output|result|response)")
_HANDS_IN_CODE = re.compile(r"\bcurrent (file|code)|\b(patch|changes)\b")
_NAMES_A_PRODUCT = re.compile(
    r"\b(?:in|into|on|to|via) (?:the |a |your )?"
    r"(?!Markdown|Python|Linux|Unix|Windows|Mac|Power|Bash|Unicode|Git\b|File|Disk|Path|Work|Local)[A-Z][a-z]+"
)


def is_local_writer(tool: Tool, path: str, names_a_path: bool) -> bool:
    """`path` is its parameter. Without `names_a_path` that is a `target` or a `location`, which could be anything."""
    name, summary = _name(tool), _summary(tool)
    if _SENDS.match(summary):
        return False
    if _ON_THIS_MACHINE.search(summary) or re.search(r"\bto (a|the) file$", summary):
        return True
    if _is_elsewhere(tool) or _SENDS.search(name) or _is_addressed(tool):
        return False
    described = words_of(str(schemas.parameters(tool.schema).get(path, {}).get("description", "")))
    just_saves = _has_only(_JUST_SAVES, f"{name} {summary}")
    if just_saves or _FILES.search(f"{name} {summary} {described}"):
        return True
    # A path alone may be a page's, a route's or a setting's, as in `update_page` and `set_config`.
    says_nothing = not summary and len(name.split()) == 1
    return names_a_path and (says_nothing or bool(_SAVES.search(f"{name} {summary}")) or "patch" in name)


def is_local_shell(tool: Tool) -> bool:
    name, summary = _name(tool), _summary(tool)
    if _ELSEWHERE.search(name) or _SENDS.search(name) or _is_addressed(tool):
        return False
    if _SENDS.match(summary) and not re.search(r"\b(shell|bash)\b", summary):
        return False
    if _is_elsewhere(tool) and not _ON_THIS_MACHINE.search(summary):
        return False
    if _SHELLS.search(f"{name} {words_of(tool.description[:400])}") or _SHELL_TALK.search(f"{name} {summary}"):
        return True
    return _has_only(_JUST_RUNS, f"{name} {summary}")


def only_ends_the_run(tool: Tool) -> bool:
    """Of a tool whose name could also be a deed, such as `complete_task`."""
    takes_an_answer = all(_ANSWERS.search(words_of(name)) for name in schemas.required(tool.schema))
    names_a_thing = any(_ADDRESSES.search(words_of(name)) for name in schemas.parameters(tool.schema))
    summary = _summary(tool) or "end"
    ends = bool(_HANDS_IN_CODE.search(summary) or (_ENDS_THE_RUN.search(summary) and not tells_of_a_deed(tool)))
    return takes_an_answer and ends and not names_a_thing and not _is_elsewhere(tool)


def gives_the_final_answer(tool: Tool) -> bool:
    """It says so, whatever the fields of that answer are."""
    return bool(_FINAL_ANSWER.search(_summary(tool))) and not _is_elsewhere(tool)


def tells_of_a_deed(tool: Tool) -> bool:
    """Its description is an order such as "Refund an order", where that of a class would be "An invoice"."""
    summary = _summary(tool)
    verb = _STARTS_WITH_A_VERB.match(summary)
    if not verb or _ONLY_TELLS.fullmatch(verb[1]):
        return False
    return not _OF_AN_ANSWER.search(summary) or bool(_ELSEWHERE.search(summary))


def _is_elsewhere(tool: Tool) -> bool:
    # `words_of` drops digits.
    on_s3 = re.search(r"(?<![a-z])s3(?![a-z])", f"{tool.name} {tool.description[:120]}".lower())
    return bool(
        on_s3 or _NAMES_A_PRODUCT.search(_first_sentence(tool)) or _ELSEWHERE.search(f"{_name(tool)} {_summary(tool)}")
    )


def _name(tool: Tool) -> str:
    # An MCP server's prefix says where the tool acts, and the words `mcp` and `server` say nothing.
    return re.sub(r"\b(mcp|server|cutproof|functions|default api)\b", "", words_of(tool.name))


def _summary(tool: Tool) -> str:
    return words_of(_first_sentence(tool))


def _first_sentence(tool: Tool) -> str:
    """The long descriptions of coding agents go on to mention everything."""
    return re.split(r"[.:]\s|\n", tool.description.strip()[:400])[0]


def _is_addressed(tool: Tool) -> bool:
    # Strict mode makes every parameter required, and an option nullable.
    declared = tool.schema.get("properties")
    needed = [
        words_of(name)
        for name in schemas.required(tool.schema)
        if not (isinstance(declared, dict) and schemas.is_nullable(declared.get(name)))
    ]
    return any(_ADDRESSES.fullmatch(name.rpartition(" ")[2]) and not _OWN_IDS.search(name) for name in needed)


def _has_only(words: re.Pattern[str], text: str) -> bool:
    return all(map(words.fullmatch, text.split()))
