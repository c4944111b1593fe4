"""MkDocs hooks for the pages whose source lies outside docs/: the README, the weights' cards and the API."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
ROOMS = ("phy", "semantic", "links", "hil", "perilune")
SITE_LINKS = {r"\]\((\.\./)?links/weights/": "](weights/", r"\]\(docs/": "](", r"\]\(\.\./\.\./docs/": "](../"}
NOT_IN_SITE = r"\[([^]]+)\]\((?:LICENSE|\.\./examples[^)]*)\)"


def api_page(room):
    exports = re.findall(r"from \.(\S*) import (\w+)", (ROOT / room / "__init__.pyi").read_text())
    paths = (".".join(filter(None, (room, module, name))) for module, name in sorted(exports, key=lambda x: x[1]))
    return f"# {room}\n\nEach name is imported from `{room}` itself.\n\n" + "\n\n".join(f"::: {x}" for x in paths)


def on_files(files, config):
    cards = {f"weights/{card.name}": card.read_text() for card in ROOT.glob("links/weights/*.md")}
    pages = {"index.md": (ROOT / "README.md").read_text()} | cards | {f"api/{x}.md": api_page(x) for x in ROOMS}
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown, **_):
    for pattern, target in SITE_LINKS.items():
        markdown = re.sub(pattern, target, markdown)
    return re.sub(NOT_IN_SITE, r"\1", markdown)
