"""The validation report, and the plots and stylesheet that other pages share with it."""
