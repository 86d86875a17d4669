"""Around DVC: stages side by side, experiments, plans, grids and new projects."""
