"""Everyday statements and wishes, each with two bare Nouls whose answers are opposite."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from jeva.data.synthetic.phrases import read_phrases
from jeva.decisions import Choice, Gold, Noul, Question, Record

DENIED_SHARE = 0.3  # of statements and of questions: "not cold" in place of "hot"
SAME_WORD_SHARE = 0.4
IMPLIED_SHARE = 0.4
DISTRACTOR_SHARE = 0.3
CHOICE_FRACTION = 0.3

Fillers = list[dict[str, str]]  # alternative values for a form's placeholders


class Scene(NamedTuple):
    """A sentence, a question that it makes true and one that it makes false, and two such options."""

    sentence: str
    questions: tuple[str, str]
    options: tuple[str, str]
    names_its_subject: bool = True


def everyday_records(split: str, count: int, seed: int = 0) -> list[Record]:
    """Validation has qualities, events and actions of its own."""
    scenes = Scenes(split, Random(f"everyday {split} {seed}"))
    random, records = scenes.random, []
    for number in range(1, count + 1):
        scene, other = scenes.draw(), scenes.draw()
        sentences = [scene.sentence]
        if random.random() < DISTRACTOR_SHARE and not _may_bear_on(scene, other):
            sentences.insert(random.randrange(2), other.sentence)
        plain = random.randrange(2)
        questions: dict[str, Question] = {
            "plain": Noul(instructions=scene.questions[plain]),
            "negated": Noul(instructions=scene.questions[1 - plain]),
        }
        gold = {"plain": _truth(plain == 0), "negated": _truth(plain == 1)}
        if random.random() < CHOICE_FRACTION:
            questions["which"], gold["which"] = scenes.choice(scene, "ab" if plain else "ba")
        records.append(Record(" ".join(sentences), questions, gold, f"{split}-{number}"))
    return records


def wish_records(split: str, count: int, seed: int = 0) -> list[Record]:
    """A wish for or against something, and a Choice between doing it and leaving it."""
    scenes, records = Scenes(split, Random(f"wishes {split} {seed}")), []
    for number in range(1, count + 1):
        scene = scenes.wish()
        question, gold = scenes.choice(scene, scenes.random.choice(["ab", "ba"]))
        records.append(Record(scene.sentence, {"which": question}, {"which": gold}, f"{split}-{number}"))
    return records


def held_out_nouls(split: str, count: int, seed: int = 0) -> list[Record]:
    """Whole sentences, which share no topic or wording with any generator."""
    records = []
    for number, (state, *pair) in enumerate(read_phrases("everyday_nouls")[split][:count], 1):
        plain = number % 2
        questions = {"plain": Noul(instructions=pair[plain]), "negated": Noul(instructions=pair[1 - plain])}
        gold = {"plain": _truth(plain == 0), "negated": _truth(plain == 1)}
        records.append(Record(state, questions, gold, f"{split}-{number}"))
    return records


class Scenes:
    """Draws scenes from one split's phrases."""

    def __init__(self, split: str, random: Random) -> None:
        self.phrases, self.random, self._is_training = read_phrases("everyday"), random, split == "train"

    def draw(self) -> Scene:
        kinds = self._quality, self._opposite, self._event, self.wish
        return self.random.choices(kinds, weights=(9, 3, 4, 4))[0]()

    def choice(self, scene: Scene, labels: str) -> tuple[Choice, Gold]:
        """The first label goes to the right option."""
        criteria = dict(sorted(zip(labels, scene.options, strict=True)))
        question = Choice(instructions=self.random.choice(self.phrases["choosing"]), criteria={**criteria})
        return question, Gold((labels[0],))

    def _quality(self) -> Scene:
        subjects, words, implied = self._entry("qualities").split(": ")
        side = self.random.randrange(2)
        subject, hints = self._one_of(subjects), implied.split(" | ")[side].split("/")
        # Where the sentences do not name their subject, they are what it said: use them more.
        is_named = "{}" in hints[0]
        if self.random.random() < (IMPLIED_SHARE if is_named else 2 * IMPLIED_SHARE):
            sentence = _capital(self.random.choice(hints).format(subject))
            scene = self._scene("is", *_sides(subject, words, side), is_graded=False)
            return scene._replace(sentence=sentence, names_its_subject=is_named)
        return self._described(subject, words, side)

    def _opposite(self) -> Scene:
        subject = self.random.choice(self.phrases["things"])
        return self._described(subject, self._entry("opposites"), self.random.randrange(2))

    def _described(self, subject: str, words: str, side: int) -> Scene:
        is_graded = words.replace(",", " ").split()[0] not in self.phrases["either_or"]
        return self._scene("is", *_sides(subject, words, side), is_graded)

    def _event(self) -> Scene:
        subjects, verbs = self._entry("events").split(": ")
        subject = self._one_of(subjects)
        sides = [
            [
                dict(zip(("s", "verb", "past"), (subject, *verb.split(">")), strict=True))
                for verb in part.split(", ")
            ]
            for part in verbs.split(" | ")
        ]
        self.random.shuffle(sides)
        return self._scene("did", sides[0], sides[1], is_graded=True)

    def _scene(
        self,
        kind: str,
        holds: Fillers,
        fails: Fillers,
        is_graded: bool,
    ) -> Scene:
        option = {"is": "{s} is {w}", "did": "{s} {past}"}[kind]

        def worded(forms: Sequence[str], fillers: Fillers) -> str:
            return _capital(self.random.choice(forms).format(**self.random.choice(fillers)))

        def question(answer: bool) -> str:
            if self.random.random() < DENIED_SHARE:
                return worded(self.phrases[f"{kind}_it_not"], fails if answer else holds)
            return worded(self.phrases[f"{kind}_it"], holds if answer else fails)

        if is_graded and self.random.random() < SAME_WORD_SHARE:
            # "Not cold" need not be hot, so a denied word is asked about itself. An affirmed one is too, as
            # often, or a "not" in the question would give the answer away.
            word, is_denied = [self.random.choice(holds)], self.random.random() < 0.5
            plain, negated = (
                worded(self.phrases[f"{kind}_it"], word),
                worded(self.phrases[f"{kind}_it_not"], word),
            )
            options = worded([option], word), worded([option], fails)
            if is_denied:
                return Scene(worded(self.phrases[f"{kind}_not"], word), (negated, plain), options[::-1])
            return Scene(worded(self.phrases[kind], word), (plain, negated), options)
        is_denied = not is_graded and self.random.random() < DENIED_SHARE
        sentence = (
            worded(self.phrases[f"{kind}_not"], fails) if is_denied else worded(self.phrases[kind], holds)
        )
        return Scene(
            sentence, (question(True), question(False)), (worded([option], holds), worded([option], fails))
        )

    def wish(self) -> Scene:
        action, choice = self._entry("actions"), self.random.choice
        to_do, not_to = (wording.format(action) for wording in choice(self.phrases["wishes"]).split(" | "))
        neutral = action.replace(" my ", " the ")
        doing = _capital(neutral)
        keeping = choice(self.phrases["keeping"]).format(action=neutral, object=neutral.partition(" ")[2])
        if self.random.randrange(2):
            return Scene(choice(self.phrases["wanted"]).format(action), (to_do, not_to), (doing, keeping))
        return Scene(choice(self.phrases["unwanted"]).format(action), (not_to, to_do), (keeping, doing))

    def _entry(self, kind: str) -> str:
        entries = enumerate(self.phrases[kind], 1)
        return self.random.choice([entry for n, entry in entries if bool(n % 10) == self._is_training])

    def _one_of(self, alternatives: str) -> str:
        return self.random.choice(alternatives.split(", "))


def _sides(subject: str, words: str, side: int) -> tuple[Fillers, Fillers]:
    """The words that hold of the subject, and those that fail."""
    sides = [[{"s": subject, "w": word} for word in part.split(", ")] for part in words.split(" | ")]
    return sides[side], sides[1 - side]


def _may_bear_on(first: Scene, second: Scene) -> bool:
    """Two scenes that share a word, or that both quote a speaker, might answer each other's questions."""
    ours, theirs = (set(" ".join(scene.options).lower().split()) - {"the", "is"} for scene in (first, second))
    return not ours.isdisjoint(theirs) or not (first.names_its_subject or second.names_its_subject)


def _truth(value: bool) -> Gold:
    return Gold(("true" if value else "false",))


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
