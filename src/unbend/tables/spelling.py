"""Levels that differ only in case: a rare spelling is a slip, and joins the usual one."""

from collections.abc import Mapping
from functools import partial

from unbend.passes.blocks import Block, Labels
from unbend.passes.source import MemorySource, Source
from unbend.tables.names import TRUTHS, folded
from unbend.tables.wording import listed, quoted

Respellings = Mapping[str, Mapping[str, str]]  # By column, from each slip to its level.


def find_slips(counts: Mapping[str, int], *, as_written: bool) -> tuple[dict[str, str], list[str]]:
    """The slips, and sentences on them and on the look-alikes that stay apart.

    Case can be the whole point, as in the genotypes AA and Aa, so short words are left alone.
    """
    if as_written and counts and counts.keys() <= TRUTHS.keys():
        return {word: name for word in counts if word != (name := TRUTHS[word])}, []
    groups: dict[str, list[str]] = {}
    for word in counts:
        groups.setdefault(folded(word).removesuffix("."), []).append(word)
    slips, apart = {}, []
    for key, words in groups.items():
        if len(words) == 1 or (len(key) < 3 and key != "no"):
            continue
        usual = max(sorted(words), key=counts.__getitem__)
        for word in sorted(set(words) - {usual}):
            if 3 * counts[word] <= counts[usual] and not as_written:
                slips[word] = usual
            else:
                apart.append(f"{quoted(word)} from {quoted(usual)}")
    notes = [f"kept apart {listed(apart)}, though they are spelled alike."] if apart else []
    if slips:
        pairs = [f"{quoted(slip)} as {quoted(level)}" for slip, level in slips.items()]
        notes.append(f"read {listed(pairs)}; --as COL=category keeps them apart.")
    return slips, notes


def respelled(source: Source, slips: Respellings) -> Source:
    if not slips:
        return source
    if isinstance(source, MemorySource):
        return MemorySource(_respell(slips, source.block))
    return source.mapped(partial(_respell, slips))


def _respell(slips: Respellings, block: Block) -> Block:
    columns = dict(block.columns)
    for name in slips.keys() & columns.keys():
        labels = block.labels(name)
        right = {level: slips[name].get(level, level) for level in labels.levels}
        codes = {level: code for code, level in enumerate(dict.fromkeys(right.values()))}
        code_of = {level: codes[usual] for level, usual in right.items()}
        columns[name] = Labels(labels.recode(code_of, unknown=-1), tuple(codes))
    return Block(columns, block.positions)
