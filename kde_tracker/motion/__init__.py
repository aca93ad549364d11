"""The motion prior: snippets, prediction and synthesis."""
