"""Field kinds, features, the model and linkage. Nothing here touches the database."""
