from jeva.data.holdout import HeldOutOptions, hold_out_rows

__all__ = ["HeldOutOptions", "hold_out_rows"]
