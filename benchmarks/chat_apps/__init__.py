"""`encode --robust`: training its networks, and measuring what it survives, beside other tools, and who can tell."""
