"""The facts that ledgers hold, and the envelope around each. docs/format.md describes them."""
