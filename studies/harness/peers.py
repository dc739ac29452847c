"""Other ways to train a classifier on a table. Each returns its answers to the test rows, and its time."""

import re
import time
from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from accelerate.state import AcceleratorState
from datasets import Dataset
from pandas import DataFrame
from sentence_transformers import (
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, normalize

from jeva.calibration.tags import best_threshold
from jeva.model.hardware import pick_dtype

SPARE_TOKENS = 8  # for the special tokens, and a word that a cut has split
Answers = tuple[list[Any], float]  # with the CPU seconds of training


def windows(encoder: SentenceTransformer, text: str) -> list[str]:
    tokens = encoder.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    width = encoder.max_seq_length - SPARE_TOKENS
    cuts = [start for start, _ in tokens["offset_mapping"][width::width]]
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]


def read_whole(encoder: SentenceTransformer, texts: Iterable[str]) -> np.ndarray:
    """The mean of each text's windows, by their lengths."""
    pieces = [windows(encoder, text) for text in texts]
    vectors = iter(encoder.encode([piece for own in pieces for piece in own], normalize_embeddings=True))
    return normalize([sum(max(len(piece), 1) * next(vectors) for piece in own) for own in pieces])


def regression(encoder: SentenceTransformer, train: DataFrame, test: DataFrame) -> Answers:
    """Its penalty, and any threshold, are chosen on a fifth of the training rows."""
    began, is_tagged = time.process_time(), isinstance(train.label.iloc[0], list)
    vectors, binarizer = read_whole(encoder, train.text), MultiLabelBinarizer()
    labels = binarizer.fit_transform(train.label) if is_tagged else train.label.to_numpy()
    fitted, held = train_test_split(range(len(train)), test_size=0.2, random_state=0)

    def fit(penalty: float, rows: Any) -> Any:
        model = LogisticRegression(C=penalty, max_iter=500)
        return (OneVsRestClassifier(model) if is_tagged else model).fit(vectors[rows], labels[rows])

    def trial(penalty: float) -> tuple[float, float, float]:
        model = fit(penalty, fitted)
        if not is_tagged:
            return model.score(vectors[held], labels[held]), penalty, 0
        chances = model.predict_proba(vectors[held])
        threshold = best_threshold(chances.ravel(), labels[held].ravel())
        return f1_score(labels[held], chances >= threshold, average="micro"), penalty, threshold

    _, penalty, threshold = max(map(trial, (1, 10, 100, 1000)))
    model, seconds = fit(penalty, slice(None)), time.process_time() - began
    asked = read_whole(encoder, test.text)
    if is_tagged:
        return list(map(list, binarizer.inverse_transform(model.predict_proba(asked) >= threshold))), seconds
    return model.predict(asked).tolist(), seconds


def setfit(folder: Path, encoder: str, train: DataFrame, test: DataFrame, steps: int) -> Answers:
    """Its tuned encoder gets the same regression, which is stronger than its default one."""
    from setfit import SetFitModel, Trainer, TrainingArguments

    began, strategy = time.process_time(), "one-vs-rest" if isinstance(train.label.iloc[0], list) else None
    model = SetFitModel.from_pretrained(encoder, multi_target_strategy=strategy)
    arguments = TrainingArguments(str(folder), max_steps=steps, save_strategy="no", report_to="none")
    rows = train.assign(text=train.text.map(partial(windows, model.model_body))).explode("text")
    rows = rows.sample(min(len(rows), 2000), random_state=0)  # it lists all pairs
    labels = MultiLabelBinarizer().fit_transform(rows.label).tolist() if strategy else list(rows.label)
    Trainer(model=model, args=arguments).train_embeddings(list(rows.text), labels, args=arguments)
    seconds = time.process_time() - began
    answers, more = regression(model.model_body, train, test)
    return answers, seconds + more


def cosine_classifier(
    encoder: SentenceTransformer, train: DataFrame, test: DataFrame, steps: int = 150
) -> Answers:
    """One vector a class, from the mean of its rows, and then full-batch steps at a scale of 30."""
    began, (answers, labels) = time.process_time(), train.label.factorize()
    vectors, gold = _embedded(encoder, train), torch.from_numpy(answers)
    weights = F.normalize(F.one_hot(gold).float().T @ vectors).requires_grad_()
    optimizer = torch.optim.Adam([weights], 0.005)
    for _ in range(steps):
        optimizer.zero_grad()
        F.cross_entropy(30 * vectors @ F.normalize(weights).T, gold).backward()
        optimizer.step()
    seconds = time.process_time() - began
    return labels[(_embedded(encoder, test) @ F.normalize(weights).T).argmax(1).numpy()].tolist(), seconds


def _embedded(encoder: SentenceTransformer, rows: DataFrame) -> torch.Tensor:
    return torch.from_numpy(encoder.encode(list(rows.text), normalize_embeddings=True)).float()


def fasttext(folder: Path, train: DataFrame, test: DataFrame) -> Answers:
    """With word pairs and character n-grams."""
    import fasttext

    def words(rows: DataFrame) -> list[str]:
        return [" ".join(re.findall(r"\w+|\S", text.lower())) for text in rows.text]

    began, (answers, labels) = time.process_time(), train.label.factorize()
    lines = [f"__label__{answer} {text}\n" for answer, text in zip(answers, words(train), strict=True)]
    (file := folder / "fasttext.txt").write_text(
        "".join(np.random.default_rng(0).permutation(lines)), "utf-8"
    )
    settings = {"lr": 1.0, "epoch": 25, "wordNgrams": 2, "minn": 3, "maxn": 5, "dim": 50, "bucket": 200_000}
    model = fasttext.train_supervised(str(file), thread=1, verbose=0, **settings)
    seconds = time.process_time() - began
    return [labels[int(top.removeprefix("__label__"))] for (top,) in model.predict(words(test))[0]], seconds


def sentence_transformers(
    folder: Path, encoder: str, train: DataFrame, test: DataFrame, steps: int
) -> Answers:
    """The whole encoder is tuned on pairs of a text and its label, and then gets the cosine classifier."""
    began, model = time.process_time(), SentenceTransformer(encoder)
    pairs = Dataset.from_dict({"text": list(train.text), "name": list(train.label.str.replace("_", " "))})
    arguments = SentenceTransformerTrainingArguments(
        str(folder),
        max_steps=steps,
        per_device_train_batch_size=32,
        learning_rate=1e-4,
        warmup_steps=steps // 10,
        batch_sampler="no_duplicates_hashed",
        bf16=pick_dtype("auto", torch.device("cpu")) == torch.bfloat16,
        use_cpu=True,
        save_strategy="no",
        report_to="none",
    )
    SentenceTransformerTrainer(model, arguments, pairs, loss=MultipleNegativesRankingLoss(model)).train()
    AcceleratorState._reset_state(reset_partial_state=True)
    seconds = time.process_time() - began
    answers, more = cosine_classifier(model, train, test)
    return answers, seconds + more
