"""Pages that people read, print and file. Each is one HTML file that asks for nothing else."""
