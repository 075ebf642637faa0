"""Which models bind their thinking to the conversation before it.

Such a model rejects a thinking block that it wrote after a notice, once the history lacks that notice. It accepts a
turn with no thinking at all, so the block is left out. Older models have the opposite rule, and keep theirs.
"""

import re

_FIRST_BINDING_CLAUDE = 5
_CLAUDE_VERSION = re.compile(r"(?:claude|opus|sonnet|haiku|fable|mythos)-(\d)(?!\d)")
# These imitate Claude's API, and want their thinking back whatever the request's mode.
_OTHER_VENDORS = re.compile(r"deepseek|kimi|minimax|glm|qwen|mimo")


def binds_thinking(model: str, *, adaptive: bool = False) -> bool:
    """Where the name is an alias, `adaptive` settles it: under adaptive thinking, Claude needs no block back."""
    name = model.lower()
    version = _CLAUDE_VERSION.search(name)
    if version:
        return int(version[1]) >= _FIRST_BINDING_CLAUDE
    return adaptive and not _OTHER_VENDORS.search(name)
