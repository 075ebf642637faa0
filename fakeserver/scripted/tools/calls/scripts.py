"""A file's content inside the text that a shell, a patch tool or a code tool takes."""

import re
import shlex

from cutproof.fakeserver.scripted.tools.roles import Writer

HEREDOC = re.compile(r"cat (?P<how>>>?) (?P<path>.+) <<'(?P<end>\w+)'\n(?P<content>(?s:.*))(?P=end)\n?")


def writing(writer: Writer, path: str, content: str) -> tuple[str, str, str]:
    """The text before the content, the content as it stands there, and the text after it."""
    if writer.way == "shell":
        end = "EOF"
        while end in content:
            end += "_"
        head = f"cat > {shlex.quote(path)} <<'{end}'\n"
        body = content
        foot = end
    else:
        head = f"*** Begin Patch\n*** Add File: {path}\n"
        foot = "*** End Patch\n"
        body = "".join(f"+{line}\n" for line in content.split("\n")[:-1])
    if writer.way == "code":
        head, body = (re.sub(r"[\\`$]", r"\\\g<0>", text) for text in (head, body))
        head = f"await tools.apply_patch(`{head}"
        foot = f"{foot}`);"
    return head, body, foot
