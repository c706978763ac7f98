"""One folder for each analysis: `analysis.py` computes, and `report.py` shows."""
