"""Text that suits a parameter's name and format. Every address is one that is reserved for examples."""

import re

from cutproof.fakeserver.scripted.tools.examples import patterns
from cutproof.fakeserver.scripted.tools.schemas import Schema, count
from cutproof.fakeserver.scripted.tools.words import words_of

# `#` stands for a digit that differs from one variant to the next.
_BY_FORMAT = {
    "date-time": "2024-05-1#T09:30:00Z",
    "date": "2024-05-1#",
    "time": "09:3#:00Z",
    "duration": "PT3#M",
    "email": "ada.moreno#@example.com",
    "idn-email": "ada.moreno#@example.com",
    "name-email": "Ada Moreno <ada.moreno#@example.com>",
    "hostname": "shop#.example.com",
    "idn-hostname": "shop#.example.com",
    "ipv4": "192.0.2.1#",
    "ipvanyaddress": "192.0.2.1#",
    "ipv4network": "192.0.2.1#/32",
    "ipv6": "2001:db8::1#",
    "uri": "https://example.com/orders/104#",
    "url": "https://example.com/orders/104#",
    "iri": "https://example.com/orders/104#",
    "uri-reference": "https://example.com/orders/104#",
    "uuid": "3f2b8c1e-7d4a-4e6b-9a5c-1b2d3e4f5a6#",
    "uuid4": "3f2b8c1e-7d4a-4e6b-9a5c-1b2d3e4f5a6#",
    "json-pointer": "/orders/#",
    "json-string": '{"order": 104#}',
    "regex": "order-#",
    "byte": "b3JkZXI#",
    "base64": "b3JkZXI#",
    "decimal": "42.7#",
    "int64": "4815#",
    "path": "order-104#.txt",
    "file-path": "order-104#.txt",
}
PROSE = "The parcel came # days late and the lamp inside was broken."
_BY_LAST_WORD = (
    (
        "reason|message|body|text|content|contents|note|notes|comment|description|summary|details|explanation|memo"
        "|instructions|prompt|question|answer|feedback|reply|response|input|task|justification|bio|thought|reasoning",
        PROSE,
    ),
    ("sql|statement", "SELECT 1# AS late_orders WHERE 1 = 0"),
    ("query|search|q|keywords|term|topic", "orders that came # days late"),
    ("subject|title|headline|label|caption", "Broken lamp in order 104#"),
    ("command|cmd|script", "echo order 104#"),
    ("expression|formula", "1250 + 300#"),
    ("email|mail|to|cc|bcc|recipient|sender", _BY_FORMAT["email"]),
    ("url|uri|link|website|endpoint|webhook", _BY_FORMAT["uri"]),
    ("host|hostname|domain", _BY_FORMAT["hostname"]),
    ("ip", _BY_FORMAT["ipv4"]),
    ("uuid|guid", _BY_FORMAT["uuid"]),
    ("datetime|timestamp|at|start|end|when", _BY_FORMAT["date-time"]),
    ("date|day|deadline|due|since|until|birthday|dob", _BY_FORMAT["date"]),
    ("time", "09:3#"),
    ("timezone|tz", "Europe/Lisbon"),
    ("phone|mobile|tel|telephone", "+1202555014#"),
    ("path|file|filename|filepath", _BY_FORMAT["path"]),
    ("dir|directory|folder", "orders-#"),
    ("amount|price|total|cost", _BY_FORMAT["decimal"]),
    ("currency", "EUR"),
    ("country", "Portugal"),
    ("city|location|destination|origin|place", "Lisbon"),
    ("address|street", "1# Orchard Lane"),
    ("zip|zipcode|postcode", "9410#"),
    ("language|lang|locale", "en"),
    ("name|author|customer|user|owner|assignee|person", "Ada Moreno"),
    ("id|ref|reference|number|no|code|key|sku|account|order|ticket|token", "A-104#"),
)
_BY_WORD = {word: text for words, text in _BY_LAST_WORD for word in words.split("|")}
_THINGS = ("desk lamp", "oak shelf", "wool rug", "wall clock", "tea kettle")
# A list holds no value twice, so one of names would otherwise have a single item, and no place to cut.
_OTHERS_LIKE = {
    "Ada Moreno": ("Ben Okafor", "Cleo Tanaka"),
    "Lisbon": ("Dublin", "Vienna"),
    "Portugal": ("Ireland", "Austria"),
    "EUR": ("USD", "GBP"),
    "en": ("de", "fr"),
}
_SQL = re.compile(r"\bsql|sqlite|postgres")


def is_prose(text: str) -> bool:
    """Whether a made-up text is a sentence. `is_sql` and `is_path` likewise say what a parameter was taken for."""
    return text.startswith(PROSE.partition("#")[0])


def is_sql(text: str) -> bool:
    return text.startswith(_BY_WORD["sql"].partition("#")[0])


def is_path(value: object) -> bool:
    return any(str(value).startswith(_BY_WORD[word].partition("#")[0]) for word in ("path", "folder"))


def text_for(name: str, schema: Schema, variant: int, context: str) -> str:
    """A text for a parameter. `context` describes the tool: a `query` is SQL only in one that says so."""
    words = words_of(name).split()
    if words[-1:] == ["query"] and _SQL.search(words_of(f"{name} {context} {schema.get('description', '')}")):
        words = ["sql"]
    if words[-2:] == ["phone", "number"] or words[-2:] == ["email", "address"]:
        words.pop()
    named = (_BY_WORD.get(word) or _BY_WORD.get(word.removesuffix("s")) for word in reversed(words))
    text = formatted(schema) or next(filter(None, named), None) or _THINGS[variant % len(_THINGS)]
    alike = (text, *_OTHERS_LIKE.get(text, ()))
    return alike[variant % len(alike)].replace("#", str((variant + 2) % 10))


def formatted(schema: Schema) -> str | None:
    return _BY_FORMAT.get(str(schema.get("format")))


def nearest_text(schema: Schema, wanted: str, variant: int) -> str | None:
    """`wanted` at a valid length if it matches the pattern, or else the schema's example, or a text that does."""
    shortest = count(schema, "minLength", 0)
    longest = count(schema, "maxLength", shortest + len(wanted) + 4096)
    padded = wanted
    while len(padded) < shortest:
        padded += f" {PROSE.replace('#', '2')}"
    sized = padded[: min(max(len(wanted), shortest), longest)]
    # Frameworks strip text, which would make it too short, or other than it was sent.
    sized = sized[:-1] + "." if sized.endswith(" ") else sized
    if not isinstance(pattern := schema.get("pattern"), str):
        return sized if shortest <= longest else None
    examples = schema.get("examples")
    known = [sized, *(examples if isinstance(examples, list) else ()), schema.get("example")]

    def is_valid(text: object) -> bool:
        return isinstance(text, str) and shortest <= len(text) <= longest and patterns.fits(pattern, text)

    for candidates in (known, patterns.spellings(pattern, shortest, variant), [schema.get("default")]):
        for text in candidates:
            # A pattern that is not anchored at its end leaves room to fill.
            if isinstance(text, str) and is_valid(filled := text.ljust(shortest, "x")):
                return filled
    return None
