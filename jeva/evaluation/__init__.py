"""Decision rules, baselines, suites and reports."""
