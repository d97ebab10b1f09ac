"""What caplib adds to JupyterLab."""
