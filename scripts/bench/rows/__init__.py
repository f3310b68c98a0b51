"""Each module measures some rows of the table, and judges them against their targets."""
