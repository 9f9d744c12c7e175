"""Image encoders in torch: loading, fine-tuning, and export for answering."""
