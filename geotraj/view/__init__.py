"""Pictures, web maps and reports of plain layers and tables. It knows no result class."""
