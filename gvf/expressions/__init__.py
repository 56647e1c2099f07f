"""The expression language. Text is parsed, then compiled to arithmetic on registers; it is never run."""
