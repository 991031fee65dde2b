"""What every activation shares: dispatch, layouts, launching and reductions."""
