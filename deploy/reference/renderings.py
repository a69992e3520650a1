"""Writes the blocks of pages.py as a man page or as Markdown."""

import os
import re
import time

from pages import Block
from tables import Program

ROFF_ESCAPES = str.maketrans(
    {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "^": r"\(ha", "~": r"\(ti"}
)


def roff(text: str) -> str:
    escaped = text.strip().translate(ROFF_ESCAPES)
    escaped = re.sub(r"[^\x00-\x7f]", lambda found: f"\\[u{ord(found[0]):04X}]", escaped)
    return re.sub(r"^\.", r"\\&.", escaped, flags=re.MULTILINE).replace("\n\n", "\n.PP\n")


def man_block(block: Block) -> str:
    match block:
        case "heading", 1, text:
            return f".SH {roff(text.upper())}"
        case "heading", _, text:
            return f".SS {roff(text)}"
        case "text", text:
            return f".PP\n{roff(text)}"
        case "code", lines:
            return "\n".join(f".IP\n\\fB{roff(line)}\\fR" for line in lines)
        case "terms", _, rows:
            return "\n".join(f".TP\n\\fB{roff(term)}\\fR\n{roff(text)}" for term, text in rows)
    raise ValueError(f"a man page cannot hold {block}")


def man(program: Program, section: str, blocks: list[Block]) -> str:
    moment = time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH", time.time())))
    title = f"{roff(program.name.upper())} {section} {time.strftime('%Y-%m-%d', moment)}"
    head = f'.TH {title} "fleetprof {program.version}"\n.nh\n.ad l'
    page = "\n".join([head, *map(man_block, blocks), ""])
    return re.sub(r"^(\.S[HS] .*\n)\.PP\n", r"\1", page, flags=re.MULTILINE)


def prose(text: str) -> str:
    """Options and what help puts in quotes become code; nothing else can be taken for markup."""
    code = r"`([^`]+)`|(?<!\w)'([^'\n]+)'(?!\w)|(?<![\w-])(--[a-z][a-z0-9-]*)"

    def mark(found: re.Match[str]) -> str:
        if found[4]:
            return f"\\{found[4]}"
        return f"`{found[1] or found[2] or found[3]}`"

    return re.sub(code + r"|([\\*<\[]|\b_|^[-+#>])", mark, text.strip(), flags=re.MULTILINE)


def table_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def markdown_block(block: Block) -> str:
    match block:
        case "heading", level, text:
            return f"{'#' * level} {text}"
        case "text", text:
            return prose(text)
        case "markdown", str(text):
            return text
        case "code", lines:
            return "\n".join(["```text", *lines, "```"])
        case "terms", titles, rows:
            body = (table_row(f"`{term}`", prose(text)) for term, text in rows)
            return "\n".join([table_row(*titles), "|---|---|", *body])
    raise ValueError(f"Markdown cannot hold {block}")


def markdown(blocks: list[Block]) -> str:
    return "\n\n".join(map(markdown_block, blocks)) + "\n"
