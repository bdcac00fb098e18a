"""How each language's process is told to load an agent."""
