"""How values and beliefs change with experience."""
