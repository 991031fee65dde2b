"""`Program`, the last representation: operations in a fixed order, which SymPy cannot keep."""
