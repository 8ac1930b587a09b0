"""The fitted model, its stored form, and the scoring of pairs with it. No database."""
