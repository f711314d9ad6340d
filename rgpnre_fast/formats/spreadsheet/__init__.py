"""CSV files and Excel workbooks: texts and labels read from them, and results written to them."""
