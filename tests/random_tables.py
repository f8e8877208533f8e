"""Random tables, and random ways of saving them."""

import csv
import io

import numpy as np
import pandas as pd

WESTERN = ["mass", "body mass", "Größe (µm)", "temp °C", "a, b", "len; cm", 'say "x"', "it's", "%"]
WESTERN += ["# of eggs", "p|q", "wing length (mm)", "x.1", "été", "Ka", "ratio a/b", "t 0"]
OTHER_SCRIPTS = ["δ13C", "花弁の長さ", "длина крыла", "طول", "길이"]
WORDS = ["north", "New York", "a, b", "x; y", 'the "big" one', "O'Neil", "two\nlines", "café"]
WORDS += ["# 4", "12 High St,\nTown, 4000", "a|b", "one two three", "5 kg", "back\\slash"]
SEPARATORS = [",", ";", "\t", "|", " "]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


def _numbers(rng, n):
    values = rng.normal(rng.normal() * 3, 1, n) * 10.0 ** rng.integers(-1, 4)
    digits = rng.choice([0, 1, 2, 4, 17])
    values = values.round(digits) if digits < 17 else values
    values[2:][rng.random(n - 2) < rng.choice([0, 0, 0.2])] = np.nan
    return values


def _ids(rng, n):
    kinds = [
        [f"{i:04d}" for i in range(n)],
        [f"{i // 12 + 1}.{i % 12 + 1}" for i in range(n)],
        ["12E3", "NA", *(f"S {i}" for i in range(n - 2))],
        [f"# {i}" for i in range(n)],
    ]
    return kinds[rng.integers(len(kinds))]


def random_table(rng, western=False):
    n = rng.choice([4, 12, 40, 150, 1200], p=[0.15, 0.3, 0.3, 0.2, 0.05])
    names = rng.permutation(WESTERN if western else WESTERN + OTHER_SCRIPTS).tolist()
    columns = {names.pop(): _numbers(rng, n) for _ in range(rng.integers(2, 6))}
    for _ in range(rng.integers(3)):
        words = pd.Series(rng.choice(rng.choice(WORDS, 3), n), dtype=str)
        columns[names.pop()] = words.mask((rng.random(n) < 0.1) & (np.arange(n) > 1))
    if rng.random() < 0.5:
        columns["sample_id"] = _ids(rng, n)
    table = pd.DataFrame(columns)[rng.permutation(list(columns)).tolist()]
    return table.loc[: table.last_valid_index()]  # empty rows at the end are only padding


def by_pandas(table, sep, decimal, rng):
    ending = rng.choice(["\n", "\r\n"])
    return table.to_csv(index=False, sep=sep, decimal=decimal, lineterminator=ending)


def by_csv(table, sep, decimal, rng):
    def written(cell):
        if isinstance(cell, str):
            return cell
        return "" if np.isnan(cell) else repr(cell).removesuffix(".0").replace(".", decimal)

    text = io.StringIO(newline="")
    quoting = [csv.QUOTE_MINIMAL, csv.QUOTE_ALL][rng.integers(2)]
    writer = csv.writer(text, delimiter=sep, quoting=quoting)
    writer.writerow(table.columns)
    writer.writerows(map(written, row) for row in table.to_numpy(object).tolist())
    return text.getvalue()


def random_text_file(rng):
    """A table, its bytes, and its separator."""
    sep, encoding = str(rng.choice(SEPARATORS)), str(rng.choice(ENCODINGS))
    table = random_table(rng, western=encoding == "cp1252")
    write = [by_pandas, by_csv][rng.integers(2)]
    text = write(table, sep, str(rng.choice([".", ","])), rng)
    return table, text.encode(encoding), sep
