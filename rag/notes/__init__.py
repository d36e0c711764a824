"""Our own notes on common errors: the Markdown files here, and the small index made of them."""
