"""The rules in the search's `Settings`, each with the value that switches it off.

Left out: limits that only bound time and memory, priors, which have no off, and the rules of
forecasts, which these tables do not reach.
"""

NEVER = 10**9

RULES: dict[str, object] = {
    "least_level_rows": 1,
    "levels_per_mean": NEVER,
    "stray_gap": NEVER,
    "stray_charge": 0.0,
    "tail_reach": NEVER,
    "unbelievable": (NEVER, NEVER, NEVER, NEVER, 1.0),
    "transform_charge": 0.0,
    "skew_charge": 0.0,
    "long_tail": NEVER,
    "evening_charge": NEVER,
    "most_product_columns": 0,
    "surface_rounds": 0,
    "rank_share": 0.0,
    "wave_decay": 0.0,
    "full_curves": NEVER,
    "flexed_forms": 1,
    "telling_loss": NEVER,
    "cell_rows": NEVER,
    "cell_charge": 1.0,  # At 0 the steps need never end.
    "table_charge": 0.0,
    "cell_haste": 1.0,
    "cell_optimism": 0.0,
    "optimism": 0.0,
    "likelihood_share": 0.0,
    "form_charge": 0.0,
    "tie_errors": 0.0,
    "tie_share": 0.0,
    "equation_charge": 0.0,
    "flexible_charge": 0.0,
    "earning_charge": -NEVER,
    "lasso_charge": 0.0,
    "leading_correlation": 2.0,
    "weak_margin": 0.5,  # That of the other lines.
    "screening_optimism": 0.0,
    "blend_rows": 1e-9,
    "firmer": (),
    "line_margin": NEVER,
    "tail_margin": 0.5,  # That of the other lines.
    "target_margin": NEVER,
    "caution": 0.0,
    "student_rows": 1e-9,
    # These are measured with --max-terms 8.
    "short_rebate": 0.0,
    "short_entry": 0.0,
    "short_bend": (0.0, 0.0),
    "short_hinge": 0.0,
    "short_product": (0.0, 0.0),
    "short_in_product": 1.0,
    "short_again": 0.0,
    "short_crowding": 0.0,
    "short_likelihood_share": 0.0,
    "short_least_gain": 0.0,
    "short_concentration": 1.0,
    "short_reach": NEVER,
    "short_form_charge": 0.0,
    "short_patience": 1,
    "short_optimism": 0.0,
}
