"""PolicyBench-style tickets: the rule that picks one of two actions is stated only in their definitions."""

from itertools import combinations, product
from random import Random
from typing import NamedTuple

from jeva.data.synthetic.phrases import items_of_split, read_phrases
from jeva.decisions import Choice, Content, Gold, Record

Attributes = dict[str, bool]


class Policy(NamedTuple):
    """A ticket takes `if_all` when it has every one of `facts`, and `otherwise` when it lacks one."""

    facts: Attributes
    if_all: str
    otherwise: str

    def holds(self, ticket: Attributes) -> bool:
        return self.facts.items() <= ticket.items()


def policies(split: str) -> list[Policy]:
    """Every rule over one or two attributes belongs to one split. An `or` is the other side of an `and`."""
    phrases = read_phrases("policies")
    rules = [{name: True} for name in phrases["attributes"]]
    for names in combinations(phrases["attributes"], 2):
        rules += [dict(zip(names, values, strict=True)) for values in product((True, False), repeat=2)]
    random = Random("policies")  # not the caller's seed, or one seed's test rules would be another's training
    random.shuffle(rules)
    # Either action may go with the `and`, so that a label says nothing about the rule.
    return items_of_split(
        split, [Policy(rule, *random.sample(random.choice(phrases["actions"]), 2)) for rule in rules]
    )


def policy_records(split: str, count: int, seed: int = 0, *, wide: bool = False) -> list[Record]:
    """Each policy in turn gets a ticket for either action. No other split has these rules or wordings.

    `wide` gives the training split many more wordings, too many to learn one by one.
    """
    attributes = read_phrases("policies")["attributes"]
    random = Random(f"policies {split} {seed}")

    def worded(kind: str, name: str, value: bool) -> str:
        more = read_phrases("policies_wide")[name][value][kind] if wide and split == "train" else []
        return random.choice(items_of_split(split, attributes[name][value][kind]) + more)

    def asked(policy: Policy) -> dict[str, Choice]:
        facts = policy.facts.items()
        sides = {
            policy.if_all: " and ".join(worded("rule", name, value) for name, value in facts),
            policy.otherwise: " or ".join(worded("rule", name, not value) for name, value in facts),
        }
        criteria: dict[str, Content | None] = {
            label: f"{rule[0].upper()}{rule[1:]}." for label, rule in sorted(sides.items())
        }
        return {"policy": Choice(instructions="Which applies to this ticket?", criteria=criteria)}

    rules, records = policies(split), []
    for number in range(count):
        policy, holds = rules[number // 2 % len(rules)], number % 2 == 0
        ticket: Attributes = {}
        while not ticket or policy.holds(ticket) != holds:
            ticket = {name: random.random() < 0.5 for name in attributes}
        sentences = [worded("ticket", name, value) for name, value in ticket.items()]
        random.shuffle(sentences)
        gold = {"policy": Gold((policy.if_all if holds else policy.otherwise,))}
        records.append(Record(" ".join(sentences), asked(policy), gold, f"{split}-{number + 1}"))
    return records
