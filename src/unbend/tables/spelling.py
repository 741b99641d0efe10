"""Levels that differ only in case: a rare spelling is a slip, and joins the usual one."""

from collections.abc import Mapping
from functools import partial

from unbend.passes.blocks import Block, Labels
from unbend.passes.source import MemorySource, Source
from unbend.tables.cells.survey import MOST_WORDS
from unbend.tables.context import ReadContext
from unbend.tables.names import TRUTHS, folded
from unbend.tables.reading import TypedRows
from unbend.tables.table import Note
from unbend.tables.wording import listed, quoted


def respell(typed: TypedRows, context: ReadContext) -> tuple[Source, list[Note]]:
    """A model matches new levels to its own, so its columns need none of this."""
    slips = {}
    notes = []
    for name, survey in () if context.saved else typed.surveys.items():
        counted_whole = 1 < len(survey.words) < MOST_WORDS
        if counted_whole and typed.readings[name].kind == "category" and name not in context.kinds:
            found, sentences = _find_slips(survey.words, context.as_written)
            notes += [Note(name, f"{quoted(name)}: {sentence}") for sentence in sentences]
            if found:
                slips[name] = found
    source = typed.source
    if isinstance(source, MemorySource):
        return MemorySource(_respelled(slips, source.block)), notes
    return source.mapped(partial(_respelled, slips)) if slips else source, notes


def _find_slips(counts: Mapping[str, int], as_written: bool) -> tuple[dict[str, str], list[str]]:
    """The slips, and sentences on them and on the look-alikes that stay apart.

    Case can be the whole point, as in the genotypes AA and Aa, so short words are left alone.
    """
    if as_written and counts.keys() <= TRUTHS.keys():
        return {word: name for word in counts if word != (name := TRUTHS[word])}, []
    groups: dict[str, list[str]] = {}
    for word in counts:
        groups.setdefault(folded(word).removesuffix("."), []).append(word)
    slips = {}
    apart = []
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


def _respelled(slips: Mapping[str, Mapping[str, str]], block: Block) -> Block:
    """`slips` has, by column, the level for each slip."""
    columns = dict(block.columns)
    for name in slips.keys() & columns.keys():
        labels = block.labels(name)
        right = {level: slips[name].get(level, level) for level in labels.levels}
        codes = {level: code for code, level in enumerate(dict.fromkeys(right.values()))}
        code_of = {level: codes[usual] for level, usual in right.items()}
        columns[name] = Labels(labels.recode(code_of, unknown=-1), tuple(codes))
    return Block(columns, block.positions)
