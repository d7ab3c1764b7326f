"""The one trainer of classifiers, and what feeds it."""
