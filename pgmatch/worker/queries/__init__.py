"""The worker's SQL functions, each with the types of its arguments and its result. sql/50_worker says what they do."""
