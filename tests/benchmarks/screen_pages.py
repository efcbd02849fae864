"""Generates web pages whose facts are known, and renders them in Chromium, for screens.py."""

import base64
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "modalities/layout"))
from make_data import opened, snapshot_of

SIZE = (1280, 720)
FACTS_A_PAGE = 13
CLICKS_A_PAGE = 4

Values = Callable[[random.Random], str]


def digits(count: int) -> Values:
    return lambda dice: str(dice.randrange(10 ** (count - 1), 10**count))


def price(dice: random.Random) -> str:
    return f"${dice.randrange(20, 990)}.{dice.randrange(10, 100)}"


def one_of(words: str) -> Values:
    return lambda dice: dice.choice(words.split())


FACTS: dict[str, Values] = {
    "Order number": digits(6),
    "Postcode": digits(5),
    "Room number": digits(3),
    "Tracking code": digits(7),
    "Loyalty balance": digits(4),
    "Extension": digits(3),
    "Total": price,
    "Deposit": price,
    "Shipping fee": price,
    "Discount": price,
    "City": one_of("Lisbon Nairobi Denver Krakow Sapporo Adelaide"),
    "Country": one_of("Norway Chile Ghana Vietnam Canada Austria"),
    "Surname": one_of("Okafor Lindqvist Moreau Tanaka Alvarez Novak"),
    "Language": one_of("Finnish Korean Spanish Swahili Turkish"),
    "Status": one_of("Pending Cancelled Approved Delayed Refunded"),
    "Colour": one_of("Crimson Olive Indigo Amber Turquoise"),
    "Material": one_of("Walnut Copper Linen Granite Bamboo"),
    "Delivery day": one_of("Monday Tuesday Thursday Friday Saturday"),
    "Department": one_of("Finance Marketing Logistics Research"),
}
# A button's label, and a task that it serves.
BUTTONS = {
    "Print": "get a paper copy",
    "Delete": "remove this record",
    "Log out": "end the session",
    "Download": "download the file",
    "Share": "share this page",
    "Edit": "change the details",
    "Help": "get assistance",
    "Pay now": "make the payment",
}
PROSE = (
    "Changes take effect at the start of the next billing period. We keep a copy of each record for seven years, "
    "and write to you before anything expires. Items that were made to measure cannot be sent back. "
)
STYLE = """
* { box-sizing: border-box } body { margin: 0; font: 15px "DejaVu Sans"; color: var(--ink); background: var(--page) }
header { display: flex; gap: 28px; padding: 16px 24px; background: var(--bar); color: white } a { color: inherit }
nav { float: left; width: 180px; height: 670px; padding: 12px 24px; background: var(--card) }
nav a { display: block; padding: 10px 0; text-decoration: none } main { overflow: hidden; padding: 0 28px }
button { margin: 16px 12px 0 0; padding: 8px 16px; border: 0; border-radius: 4px; font: inherit; color: white;
         background: var(--bar) }
.grid { display: grid; gap: 14px; grid-template-columns: repeat(4, 1fr) } .grid b { display: block; font-size: 22px }
.card { padding: 14px; background: var(--card); border: 1px solid #8886; border-radius: 6px }
table { width: 70%; border-collapse: collapse; background: var(--card) }
td { padding: 7px 14px; border-bottom: 1px solid #8886 }
input { display: block; width: 100%; margin: 4px 0 12px; padding: 8px; font: inherit; color: inherit;
        background: var(--card); border: 1px solid #888 }
article { font-family: "DejaVu Serif"; line-height: 1.5 } ul { columns: 2; line-height: 2 }
"""
THEMES = [
    "--ink: #1c2430; --page: #f3f5f8; --card: white; --bar: #24507a",
    "--ink: #e8e8ea; --page: #17181c; --card: #25272e; --bar: #5a3d8a",
]
# The markup around all facts, and that of one fact: cards, a table, a form and an article.
DESIGNS = [
    ("<div class=grid>{}</div>", "<div class=card>{}<b>{}</b></div>"),
    ("<table>{}</table>", "<tr><td>{}<td>{}"),
    ("<div class=grid>{}</div>", '<label>{}<input value="{}"></label>'),
    (f"<article><p>{2 * PROSE}<ul>{{}}</ul><p>{PROSE}</article>", "<li>{}: {}"),
]


@dataclass(frozen=True)
class Page:
    screenshot: Path
    layout: Path
    facts: dict[str, str]
    clicks: dict[str, str]  # from a task to its button's label


def make_page(number: int, folder: Path) -> Page:
    dice = random.Random(number)
    facts = {name: FACTS[name](dice) for name in dice.sample(list(FACTS), FACTS_A_PAGE)}
    labels = dice.sample(list(BUTTONS), 6)
    around, each = DESIGNS[number % len(DESIGNS)]
    links = "".join(f"<a href=#>{name}</a>" for name in ["Overview", "Customers", "Reports", "Archive", "Settings"])
    html = folder / f"{number}.html"
    html.write_text(
        f"<!doctype html><style>:root {{ {THEMES[number // len(DESIGNS) % len(THEMES)]} }} {STYLE}</style>"
        f"<header><b>Harbour Supplies</b><a href=#>News</a><a href=#>Contact</a></header><nav>{links}</nav>"
        f"<main><h1>Record details</h1>{around.format(''.join(each.format(*fact) for fact in facts.items()))}"
        f"{''.join(f'<button>{label}</button>' for label in labels)}</main>"
    )
    clicks = {BUTTONS[label]: label for label in dice.sample(labels, CLICKS_A_PAGE)}
    page = Page(html.with_suffix(".png"), html.with_suffix(".json"), facts, clicks)
    with opened(str(html), *SIZE) as browser:
        page.screenshot.write_bytes(base64.b64decode(browser.call("Page.captureScreenshot")["data"]))
        page.layout.write_text(snapshot_of(browser, for_clicks=True))
    return page
