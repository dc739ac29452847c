"""A made-up shop's MCP server. Run as a script, it writes synthetic traces of an agent that uses it."""

import argparse
import json
import random
from pathlib import Path

from fastmcp import FastMCP

# Each tool's description, and what customers say when they need it. The two seldom share a word.
TOOLS = {
    "track_parcel": (
        "Give a shipment's latest carrier scan.",
        "Where is my {}?|My {} still has not come|When will the {} get here?|Has the {} left yet?"
        "|I have waited a week for my {}|Is the {} on its way?|No sign of the {} so far"
        "|When does my {} arrive?",
    ),
    "create_rma": (
        "Open a return merchandise authorisation.",
        "I want to send the {} back|The {} is not what I hoped for|Please take this {} back"
        "|I do not want to keep the {}|The {} is the wrong colour|How do I return a {}?"
        "|The {} I got does not suit me|Can you collect the {} again?",
    ),
    "void_order": (
        "Void an order before fulfilment.",
        "Cancel my {}|Do not send the {}|I ordered the {} by mistake|Stop the {} before it ships"
        "|I clicked buy on the {} by accident|Call off my {} order|Scrap the order for the {}"
        "|Please drop my {} order",
    ),
    "check_sku": (
        "Read the inventory level of a SKU.",
        "Do you have the {}?|Is the {} sold out?|Any {} left?|When is the {} back in stock?"
        "|Can I still get a {}?|Is the {} available?|Have you run out of the {}?|Do you still sell the {}?",
    ),
    "open_claim": (
        "File a claim under the manufacturer's warranty.",
        "My {} broke|The {} stopped working|My {} fell apart after a month|The {} needs mending"
        "|There is a crack in my {}|Can you fix my {}?|The {} is faulty|Something snapped on the {}",
    ),
    "send_invoice": (
        "Email the VAT invoice of an order.",
        "I need a receipt for the {}|Can I have proof that I paid for the {}?|Send me the bill for the {}"
        "|My accountant wants the paperwork for the {}|I want to put the {} on expenses"
        "|I lost the receipt of my {}|I need a tax document for the {}|Mail me proof of purchase for the {}",
    ),
    "reroute": (
        "Amend the destination of an order.",
        "Send the {} to my office|I have moved, and the {} goes to my old flat|Wrong street on my {} order"
        "|Deliver the {} to my mother instead|Change the address for the {}|Can the {} go somewhere else?"
        "|The postcode for my {} is wrong|Bring the {} to another address",
    ),
    "apply_promo": (
        "Apply a promotion to a basket.",
        "I have a voucher for the {}|Any discount on the {}?|Can I get the {} cheaper?"
        "|Use my coupon on the {}|Is there a deal on the {}?|Take my gift code off the {}"
        "|I have a discount code for the {}|Is the {} on sale?",
    ),
}
THINGS = ["lamp", "kettle", "desk", "rucksack", "blender", "chair", "tent", "radio", "toaster", "bicycle"]
THANKS = ["Thanks, that is all.", "Great, goodbye.", "Thank you!", "Lovely, have a good day.", "Cheers, bye."]


def pretend(item: str) -> str:
    return "Done."


mcp = FastMCP("shop")
for name, (description, _) in TOOLS.items():
    mcp.tool(pretend, name=name, description=description)


def trace(rng: random.Random, wordings: slice) -> dict:
    name, thing = rng.choice(list(TOOLS)), rng.choice(THINGS)
    call = {"name": name, "arguments": json.dumps({"item": thing})}
    messages = [
        {"role": "user", "content": rng.choice(TOOLS[name][1].split("|")[wordings]).format(thing)},
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "1", "content": pretend(thing)},
        {"role": "assistant", "content": "That is done. Is there anything else?"},
        {"role": "user", "content": rng.choice(THANKS)},
        {"role": "assistant", "content": "You are welcome."},
    ]
    return {"messages": messages[: rng.choice([2, 2, 2, 6])]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    if (folder := parser.parse_args().folder).exists():
        parser.error(f"{folder} exists. Name a new folder.")
    folder.mkdir(parents=True)
    rng = random.Random(0)
    for file, count, wordings in [("traces.jsonl", 240, slice(6)), ("later.jsonl", 80, slice(6, None))]:
        with (folder / file).open("w", encoding="utf-8") as lines:
            lines.writelines(json.dumps(trace(rng, wordings)) + "\n" for _ in range(count))
