"""Results as HTML pages, Markdown and plots."""
