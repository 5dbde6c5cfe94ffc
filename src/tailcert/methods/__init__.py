"""The mathematics: one subpackage for each family of methods."""
