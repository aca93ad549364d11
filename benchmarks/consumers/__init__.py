"""Scripts that open our exports in the programs that they are for. Each runs in an environment of its own."""
