"""Small made-up texts, sounds and mixed tables. A set of files is a dict of path to content, as in `pictures`."""

import io

import numpy as np
import pandas as pd
import soundfile

from tests.support import pictures

TOPICS = {"card": ["card", "visa", "debit"], "loan": ["loan", "mortgage", "borrow"], "pin": ["pin", "code", "digits"]}
FILLERS = ["please", "my", "the", "help", "with", "today", "about", "is", "new", "what", "thanks", "for", "you", "and"]
WORDS = [*FILLERS, *(word for words in TOPICS.values() for word in words)]
TUNES = {"falling": (1500, 500), "level": (900, 900), "rising": (500, 1500)}  # the first and last pitch


def message(topics, random):
    words = [*random.choice(FILLERS, random.randint(4, 9)), *(random.choice(TOPICS[topic]) for topic in topics)]
    return " ".join(random.permutation(words))


def messages(n_rows=150, seed=0):
    random = np.random.RandomState(seed)
    topics = random.choice(list(TOPICS), n_rows)
    return pd.DataFrame({"text": [message([topic], random) for topic in topics], "topic": topics})


def tagged_messages(n_rows=240, seed=0, write="|".join):
    """Each has any of the topics, or none."""
    random = np.random.RandomState(seed)
    lists = [[str(topic) for topic in random.permutation(list(TOPICS)) if random.rand() < 0.4] for _ in range(n_rows)]
    return pd.DataFrame({"text": [message(topics, random) for topics in lists], "topics": list(map(write, lists))})


def text_files(n_rows=90, seed=0, encoding="utf-8"):
    rows = messages(n_rows, seed).itertuples()
    return {f"{row.topic}/{row.Index:04}.txt": f"{row.text} café".encode(encoding) for row in rows}


def sound(tune="level", seed=0, *, form="WAV", rate=8000, channels=1, seconds=None):
    """The same clip, whatever its format, rate and channels."""
    random = np.random.RandomState([seed, *tune.encode()])
    pitches, length = np.multiply(TUNES[tune], random.uniform(0.9, 1.1)), random.uniform(0.3, 0.5)
    n_samples = int(rate * (seconds or length))
    wave = 0.4 * np.sin(2 * np.pi * np.linspace(*pitches, n_samples).cumsum() / rate) * np.hanning(n_samples) ** 0.3
    content = io.BytesIO()
    soundfile.write(content, np.tile(wave[:, None], channels), rate, format=form)
    return content.getvalue()


def sounds(n_each=14, *, start=0, form="WAV", **saving):
    return {
        f"{tune}/{seed:04}.{form.lower()}": sound(tune, seed, form=form, **saving)
        for tune in TUNES
        for seed in range(start, start + n_each)
    }


def mixed(n_rows=240, seed=0, *, rule="most", medium="image"):
    """A table and its files. A number, a text and a file each say yes or no. The label asks for `most`, or `odd`."""
    random = np.random.RandomState(seed)
    amounts, votes = random.normal(size=n_rows).round(3), random.rand(2, n_rows) < 0.5
    n_votes = votes.sum(0) + (amounts > 0)
    if medium == "image":
        drawn = (
            pictures.picture(("across", "down")[int(v)], seed * n_rows + n, (32, 32)) for n, v in enumerate(votes[1])
        )
        files = {f"media/{n}.png": pictures.saved(image) for n, image in enumerate(drawn)}
    else:
        files = {
            f"media/{n}.wav": sound(("rising", "level")[int(v)], seed * n_rows + n) for n, v in enumerate(votes[1])
        }
    columns = {"amount": amounts, "note": [message([("card", "loan")[int(v)]], random) for v in votes[0]]}
    label = np.where(n_votes >= 2 if rule == "most" else n_votes % 2, "yes", "no")
    return pd.DataFrame({**columns, medium: list(files), "label": label}), files


def with_table(table, files):
    return {"table.csv": table.to_csv(index=False).encode(), **files}
