"""The formula tree, and its exact, interval, polynomial and vectorised evaluators."""
