__version__ = "2.0.0.dev0"
ISSUER = f"tailcert {__version__}"
