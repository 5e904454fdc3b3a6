"""The engine that steps any decision rule to its bound."""
