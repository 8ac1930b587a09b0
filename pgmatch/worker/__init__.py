"""The service loop, and the steps that it runs between the database and the model."""
