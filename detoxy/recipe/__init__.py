"""The steps of the recipe: what each needs, whether it is fresh, and who holds it."""
