"""The rules in the search's `Settings`, each with the value that switches it off.

Left out: limits that only bound time and memory, and priors, which have no off.
"""

from dataclasses import replace

from unbend.search.settings import DEFAULTS, Settings

NEVER = 10**9

RULES: dict[str, object] = {
    "columns.least_level_rows": 1,
    "columns.levels_per_mean": NEVER,
    "columns.optional_errors": -NEVER,
    "typos.least_rows": NEVER,
    "typos.least_factor": 1.0,
    "typos.gap": 1.0,
    "typos.tail_chance": 2.0,
    "typos.stray_gap": NEVER,
    "transforms.charge": 0.0,
    "transforms.skew_charge": 0.0,
    "transforms.long_tail": NEVER,
    "transforms.deskewing_charge": NEVER,
    "penalties.stronger": 1.0,
    "curves.telling_loss": NEVER,
    "curves.rank_share": 0.0,
    "curves.wave_decay": 0.0,
    "curves.product_columns": (0, 0),
    "curves.surface_rounds": 0,
    "curves.most_holidays": 0,
    "cells.least_rows": NEVER,
    "cells.step_charge": 1.0,  # At 0 the steps need never end.
    "wide.crowded": (NEVER, 1),
    "choice.step_charge": 0.0,
    "choice.step_margin": 0.0,
    "choice.form_charge": 0.0,
    "choice.least_gain": 0.0,
    "choice.likelihood_share": 0.0,
    "choice.optimism": 0.0,
    "guards.close_correlation": 2.0,
    "guards.line_margin": NEVER,
    "guards.tail_margin": 0.0,
    "guards.weak_margin": 0.5,  # That of the other lines.
    "guards.target_margin": NEVER,
    "guards.tail_reach": 0.0,
    "intervals.inflation": (0.0, 0.0),
    "intervals.student_rows": 1e-9,
    # These are measured with --max-terms 8.
    "short.rebate": 0.0,
    "short.entry": 0.0,
    "short.transform_charges": (0.0, 0.0),
    "short.hinge_charge": 0.0,
    "short.product_charge": (0.0, 0.0),
    "short.in_product": 1.0,
    "short.second_line_charge": 0.0,
    "short.crowding": 0.0,
    "short.likelihood_share": 0.0,
    "short.least_gain": 0.0,
    "short.concentration": 1.0,
    "short.reach": NEVER,
    "short.patience": 1,
    "short.optimism": 0.0,
}


def without(rule: str) -> Settings:
    group, name = rule.split(".")
    return replace(DEFAULTS, **{group: replace(getattr(DEFAULTS, group), **{name: RULES[rule]})})
