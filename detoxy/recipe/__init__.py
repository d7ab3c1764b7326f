"""The engine behind run.sh: it plans, judges freshness, locks and submits. The steps are in local/."""
